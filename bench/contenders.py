# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts the programs that are compared, and reads what they cost."""

import contextlib
import http.client
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

TRACING = Path("/sys/kernel/tracing/events")
# These hardly ever fire, so counting them does not slow the contenders themselves.
QUIET_SUBSYSTEMS = ("xfs", "btrfs", "erofs", "compaction", "huge_memory", "thermal", "xdp", "ras", "oom")
EXPORTER_PORT = 9100  # in the benchmark's own network namespace


def quiet_tracepoints(count: int) -> list[str]:
    found = [path.parent for path in sorted(TRACING.glob("*/*/id")) if path.parent.parent.name != "ftrace"]
    found.sort(key=lambda path: path.parent.name not in QUIET_SUBSYSTEMS)
    if len(found) < count:
        raise SystemExit(f"bench: needs {count} tracepoints, and this kernel has {len(found)}")
    return [f"{path.parent.name}:{path.name}" for path in found[:count]]


def tracepoint_id(name: str) -> str:
    return (TRACING / name.replace(":", "/") / "id").read_text().strip()


def cross_call_tracepoint() -> str:
    """The id of one that fires when another CPU has this one run a function."""
    for name in ("irq_vectors:call_function_single_entry", "csd:csd_function_entry", "ipi:ipi_entry"):
        with contextlib.suppress(FileNotFoundError):
            return tracepoint_id(name)
    raise SystemExit("bench: this kernel has no tracepoint for interrupts from other CPUs")


def online_cpus() -> str:
    return Path("/sys/devices/system/cpu/online").read_text().strip()


def value_metric(event: str) -> str:
    return f"perfevent.hwcounters.{re.sub(r'[^A-Za-z0-9_.]', '_', event)}.value"


def cpu_us(pid: int) -> float:
    """The CPU time of all of a process's threads, by its POSIX CPU clock."""
    return time.clock_gettime_ns(~pid << 3 | 2) / 1000


def status_field(path: Path, name: str) -> int:
    return next(int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(f"{name}:"))


def wake_ups(pid: int) -> int:
    return sum(status_field(path, "voluntary_ctxt_switches") for path in Path(f"/proc/{pid}/task").glob("*/status"))


def resident_mb(pid: int) -> float:
    return status_field(Path(f"/proc/{pid}/status"), "VmRSS") / 1024


def call_interrupts(except_cpu: int) -> int:
    """The function-call interrupts that all other CPUs have had."""
    header, *rows = Path("/proc/interrupts").read_text().splitlines()
    counts = next(row for row in rows if "Function call" in row).split()[1:]
    return sum(int(count) for cpu, count in zip(header.split(), counts, strict=False) if cpu != f"CPU{except_cpu}")


def wait_for(what: str, is_done: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise SystemExit(f"bench: gave up waiting for {what}")
        time.sleep(0.1)


class Program:
    """A child that answers each line on its stdin with a line, and ends when stdin does."""

    def __init__(self, command: list[str], env: dict[str, str] | None = None) -> None:
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, line: str) -> str:
        assert self.process.stdin
        assert self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"bench: {self.process.args!r} ended")
        return answer

    def close(self) -> None:
        self.process.communicate()


class Agent:
    """An agent under a pmcd of its own."""

    def __init__(self, build: Path, options: list[str]) -> None:
        self.build = build
        self.clients: dict[tuple[str, ...], Program] = {}
        script = "read -r _; env -0 | tr '\\0\\n' '\\t '; echo; exec cat"
        self.sandbox = Program([str(build / "pmtally"), "sandbox", *options, "--", "sh", "-c", script])
        pairs = (entry.partition("=") for entry in self.sandbox.ask("").split("\t"))
        self.env = {name: value for name, equals, value in pairs if equals}
        self.pid = int(self.env["PMTALLY_AGENT_PID"])

    def fetch(self, metrics: list[str], count: int, hertz: int = 0) -> tuple[int, float]:
        """The values in the last result, and the microseconds that a fetch took."""
        key = tuple(metrics)
        if key not in self.clients:
            self.clients[key] = Program([str(self.build / "bench/fetcher"), *metrics], self.env)
        values, elapsed_ns = self.clients[key].ask(f"{count} {hertz}").split()
        return int(values), int(elapsed_ns) / count / 1000

    def await_values(self, metrics: list[str], count: int) -> None:
        wait_for("every value", lambda: self.fetch(metrics, 1)[0] == count)

    def run(self, *command: str) -> str:
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def close(self) -> None:
        for client in self.clients.values():
            client.close()
        self.sandbox.close()


def modelled(build: Path, config: Path, n_cpus: int, *options: str) -> contextlib.closing[Agent]:
    agent = f"{build / 'tests/agents/pmdatally-model'} --cpus {n_cpus}"
    return contextlib.closing(Agent(build, [*options, "--config", str(config), "--agent", agent]))


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[int]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


@dataclass
class Sampler:
    """A program that takes a number of samples at a rate."""

    pid: int
    sample: Callable[[int], object]


@contextlib.contextmanager
def perf_stat(events: list[str], hertz: int, output: Path) -> Iterator[Sampler]:
    output.unlink(missing_ok=True)
    command = ["perf", "stat", "-a", "-I", str(1000 // hertz), "-e", ",".join(events), "-o", str(output)]
    with running(command) as pid:
        wait_for("perf stat", lambda: output.exists() and events[-1] in output.read_text())
        yield Sampler(pid, lambda count: time.sleep(count / hertz))


@contextlib.contextmanager
def node_exporter(events: list[str], hertz: int) -> Iterator[Sampler]:
    command = [
        "prometheus-node-exporter",
        "--collector.disable-defaults",
        "--web.disable-exporter-metrics",
        f"--web.listen-address=127.0.0.1:{EXPORTER_PORT}",
        "--collector.perf",
        f"--collector.perf.cpus={online_cpus()}",  # by default, only as many as it may run on
        *(f"--collector.perf.tracepoint={event}" for event in events),
    ]
    connection = http.client.HTTPConnection("127.0.0.1", EXPORTER_PORT)

    def scrape() -> bytes:
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read()
        except ConnectionRefusedError:
            connection.close()
            return b""

    def sample(count: int) -> None:
        start = time.monotonic()
        for i in range(1, count + 1):
            scrape()
            time.sleep(max(0, start + i / hertz - time.monotonic()))

    with running(command) as pid, contextlib.closing(connection):
        wait_for("node_exporter", lambda: events[-1].encode() in scrape())
        yield Sampler(pid, sample)


def pmdaperfevent() -> str:
    settings = dict(line.split("=", 1) for line in Path("/etc/pcp.conf").read_text().splitlines() if "=" in line)
    return os.path.join(settings["PCP_PMDAS_DIR"], "perfevent/pmdaperfevent")
