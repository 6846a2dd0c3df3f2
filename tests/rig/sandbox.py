# SPDX-License-Identifier: GPL-2.0-or-later
"""`pmtally sandbox`, and clients of its pmcd."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rig.machine import Machine, Process, Runner, wait_for

EVENT_FACTS = ("state", "reason", "dutycycle", "since", "gaps", "holders")
DEATH = re.compile(r"^pmtally sandbox: (?:pmcd|the agent) (?:was killed by signal|exited with status) \d+", re.M)


class Values(dict[Any, Any]):
    """A metric's values by instance name, or under None if it has no instances. Empty if it has no value."""

    def __init__(self, pairs: Iterable[Any], error: str | None) -> None:
        super().__init__(pairs)
        self.error = error  # PCP's text for it

    def __repr__(self) -> str:
        return self.error or super().__repr__()


class Reader:
    def fetch(self, *names: str, **who: Any) -> dict[str, Values]:
        """Several leaf metrics, in one fetch."""
        raise NotImplementedError

    def values(self, name: str, **who: Any) -> Values:
        return self.fetch(name, **who)[name]

    def value(self, name: str, instance: str | None = None, **who: Any) -> Any:
        """None if there is no such value."""
        return self.values(name, **who).get(instance)

    def total(self, name: str, **who: Any) -> Any:
        """The sum over all instances. Having no value fails the test."""
        values = self.values(name, **who)
        assert values, f"{name} has no value: {values.error or self.events(**who)}"
        return sum(values.values())

    def events(self, **who: Any) -> dict[str, SimpleNamespace]:
        """tally.event.* by instance, each with .state, .reason, .dutycycle, .since, .gaps and .holders."""
        found = self.fetch(*(f"tally.event.{fact}" for fact in EVENT_FACTS), **who)
        return {
            name: SimpleNamespace(**{fact: found[f"tally.event.{fact}"].get(name) for fact in EVENT_FACTS})
            for name in found["tally.event.state"]
        }

    def event(self, name: str, **who: Any) -> SimpleNamespace:
        return self.events(**who)[name]


class Client(Reader):
    """One connection to pmcd, which lasts until close()."""

    def __init__(self, process: Process) -> None:
        self.process = process.ready()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, *request: str) -> Any:
        self.process.writeline(json.dumps(request))
        return json.loads(self.process.readline())

    def fetch(self, *names: str, **who: Any) -> dict[str, Values]:
        assert not who, "a connection keeps the user that made it"
        return {name: Values(got["values"], got["error"]) for name, got in self._ask("fetch", *names).items()}

    def store(self, name: str, value: Any) -> str | None:
        """Stores without fetching first. Gives None, or PCP's text for the error."""
        return self._ask("store", name, str(value))

    def close(self) -> None:
        if self.process.poll() is None:
            self.process.finish()
        self.process.close()


class Sandbox(Runner, Reader):
    """
    A private pmcd with the agent. Programs that it runs, and its fetches, reach that pmcd.

    config is a config's text, or the Path of one. agent is a command line to run in place of pmdatally, and
    wrap one to put before `pmtally sandbox`. Further keywords become options: pipe=True, port, hostname, timeout.
    """

    def __init__(
        self,
        machine: Machine,
        config: str | Path | None = None,
        *,
        agent: str | Sequence[Any] | None = None,
        wrap: Sequence[Any] = (),
        user: Any = None,
        env: dict[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.machine = machine
        self.scratch = machine.temporary_directory()
        machine.show_logs(self.scratch)
        self.config = self.scratch / "perfevent.conf" if isinstance(config, str) else config
        if isinstance(config, str):
            machine.write(self.config, config)
        if agent is not None and not isinstance(agent, str):
            agent = shlex.join(str(word) for word in agent)
        options.update(config=self.config, agent=agent, logs=self.scratch)
        flags = [f"--{name}" if given is True else f"--{name}={given}" for name, given in options.items() if given]
        self.expected_deaths = 0  # of pmcd or the agent; any more fail the test
        self._programs = contextlib.ExitStack()
        self._stopped = False
        self.process = machine.spawn(
            *wrap, "pmtally", "sandbox", *flags, "--", "sh", "-c", "env; echo END; read -r _", user=user, env=env
        )
        lines = (line.partition("=") for line in iter(self.process.readline, "END"))
        self.env = {name: value for name, _, value in lines if re.fullmatch(r"PCP_\w+|PM\w+|PATH", name)}
        self.root = Path(self.env["PMTALLY_SANDBOX"])
        self.socket = Path(self.env["PMCD_SOCKET"])
        self.port = int(self.env["PMCD_PORT"])
        self.tcp = f"127.0.0.1:{self.port}"  # for host=, to arrive without credentials
        self.lock = Path(self.env["PCP_PMDAS_DIR"], "perfevent/perflock")
        self.state = Path(self.env["PCP_VAR_DIR"], "pmtally")
        machine.cleanup.callback(self.stop)

    def spawn(self, *argv: Any, user: Any = None, env: dict[str, str] | None = None, cwd: Any = None) -> Process:
        process = self.machine.spawn(*argv, user=user, env={**self.env, **(env or {})}, cwd=cwd)
        return self._programs.enter_context(process)

    def client(self, user: Any = None, host: str | None = None) -> Client:
        return Client(self.spawn("client", host or "unix:", user=user))

    def fetch(self, *names: str, **who: Any) -> dict[str, Values]:
        with self.client(**who) as client:
            return client.fetch(*names)

    def store(self, name: str, value: Any, host: str | None = None, **how: Any) -> subprocess.CompletedProcess[str]:
        """Runs pmstore. With check=False, a refusal is in .returncode, and its text in .stdout."""
        return self.run("pmstore", "-h", host or "unix:", name, value, **how)

    def names(self, root: str, **how: Any) -> list[str]:
        return self.run("pminfo", root, **how).stdout.split()

    def reload(self, config: str, **how: Any) -> subprocess.CompletedProcess[str]:
        self.machine.write(self.config, config)
        return self.run("pmtally", "reload", **how)

    @property
    def log(self) -> str:
        """The agent's, since it last started. Still there after stop()."""
        return self.machine.read(self.scratch / "perfevent.log")

    @property
    def agent_pid(self) -> int:
        return int(self.machine.read(self.root / "agent.pid"))

    @property
    def pmcd_pid(self) -> int:
        return int(self.machine.read(self.root / "pmcd.pid"))

    def status(self, pid: int, field: str) -> str:
        return re.findall(rf"^{field}:\s+(\S+)", self.machine.read(f"/proc/{pid}/status"), re.M)[0]

    @property
    def keeper_pid(self) -> int:
        """The process that starts pmcd and the agent again."""
        return int(self.status(self.pmcd_pid, "PPid"))

    def pause(self, pid: int) -> None:
        """Returns once the process has stopped, so that no system call of its is still under way."""
        self.machine.kill(pid, signal.SIGSTOP)
        wait_for(lambda: self.status(pid, "State") == "T", f"process {pid} to stop")

    def open_files(self) -> int:
        """The agent's. It saves its state after it has replied, so a request that changes nothing comes first."""
        return len(self.machine.run("ls", f"/proc/{self.value('tally.agent.pid')}/fd").stdout.split())

    def _restart(self, which: str, number: int) -> None:
        old = getattr(self, which)
        self.expected_deaths += 1
        self.machine.kill(old, number)
        wait_for(lambda: getattr(self, which) != old, f"a new {which}")

    def restart_agent(self, number: int = signal.SIGKILL) -> None:
        """Returns once the new one answers through pmcd."""
        self._restart("agent_pid", number)

    def restart_pmcd(self, number: int = signal.SIGTERM) -> None:
        self._restart("pmcd_pid", number)

    def stop(self) -> str:
        """Gives the sandbox's standard error, which has valgrind's report."""
        if self._stopped:
            return ""
        self._stopped = True
        self._programs.close()
        errors = self.process.finish("\n").stderr
        if len(DEATH.findall(errors)) > self.expected_deaths:
            raise AssertionError(f"pmcd or the agent died:\n{errors}")
        return errors
