# SPDX-License-Identifier: GPL-2.0-or-later
"""How long the largest requests keep other clients waiting. docs/performance.md has the method."""

import contextlib
import resource
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import contenders
from contenders import Agent, Program
from report import Measure

MOST_CPUS = 8192
MOST_EVENTS = 2048
MOST_TALLIES = 2_097_152
THREADS = 10_000
TRACEPOINTS = 128
ROUNDS = 3
PMCD_TIMEOUT_MS = 5000


def is_settled(agent: Agent) -> bool:
    lines = agent.run("pmprobe", "-v", "tally.agent.descriptors", "tally.agent.descriptors_needed").splitlines()
    opened, needed = (int(line.split()[2]) for line in lines)
    return opened == needed


def keep_asking(agent: Agent, done: threading.Event) -> float:
    longest_us = 0.0
    while not done.wait(0.01):
        values, took_us = agent.fetch(["perfevent.version"], 1)
        if values != 1:
            raise SystemExit("bench: pmcd has dropped the agent")
        longest_us = max(longest_us, took_us)
    return longest_us / 1000


def time_request(wait: Measure, name: str, agent: Agent, *command: str) -> None:
    """Records the longest wait of another client, until the command's counters are all opened or closed."""
    done = threading.Event()
    agent.fetch(["perfevent.version"], 1)
    with ThreadPoolExecutor(1) as pool:
        longest_ms = pool.submit(keep_asking, agent, done)
        try:
            agent.run(*command)
            contenders.wait_for("the counters to open or close", lambda: is_settled(agent))
        finally:
            done.set()
    wait.add(name, longest_ms.result())


def judged(wait: Measure) -> Measure:
    worst_ms = max(ms for samples in wait.samples.values() for ms in samples)
    wait.at_most("the worst, as a share of pmcd's timeout", worst_ms / PMCD_TIMEOUT_MS, 0.5)
    return wait


def at_the_limits(build: Path, config: Path, n_cpus: int) -> Measure:
    wait = Measure(f"Longest wait for a reply, {n_cpus} modelled CPUs", "ms")
    events = [f"r{number << 8 | 1:x}" for number in range(MOST_EVENTS)]
    fitting = events[: MOST_TALLIES // n_cpus]

    def reload(name: str, *lines: str) -> None:
        config.write_text("\n".join(["[perf]", *lines, ""]))
        time_request(wait, name, agent, "pmtally", "reload")

    for _ in range(ROUNDS):
        config.write_text("[perf]\n")
        with contenders.modelled(build, config, n_cpus) as agent:
            time_request(wait, "enable all", agent, "pmstore", "papi.control.enable", "all")
        with contenders.modelled(build, config, n_cpus) as agent:
            reload(f"reload with {MOST_EVENTS} new core events", *events)
            values = map(contenders.value_metric, fitting)
            time_request(wait, f"fetch the {len(fitting)} that fit", agent, "pmprobe", "-b", str(MOST_EVENTS), *values)
            time_request(wait, "fetch tally.event.*", agent, "pmprobe", "tally.event")
            time_request(wait, "release", agent, "pmtally", "release", "true")
            reload("reload with all CPUs but one excluded", *events, "[settings]", f"exclude_cpus 1-{n_cpus - 1}")
            reload("reload with them back", *events)
            reload("reload with no events")
            time_request(
                wait, f"enable {len(fitting)} events", agent, "pmstore", "papi.control.enable", ",".join(fitting)
            )
    return judged(wait)


@contextlib.contextmanager
def waiting_process(build: Path, n_threads: int) -> Iterator[str]:
    command = [str(build / "tests/workloads/workload"), "threads", str(n_threads), "wait"]
    with contextlib.closing(Program(command)) as workload:
        assert workload.process.stdout
        workload.process.stdout.readline()
        yield str(workload.process.pid)


def on_this_kernel(build: Path) -> Measure:
    wait = Measure("Longest wait for a reply, this kernel", "ms")
    # Each event takes a descriptor for each thread.
    room = resource.getrlimit(resource.RLIMIT_NOFILE)[1] // (THREADS + THREADS // 2)
    software = ["page_faults", "context_switches", "cpu_clock", "cpu_migrations"][: max(room, 1)]
    name = f"{len(software)} x {THREADS} threads"
    with waiting_process(build, THREADS) as pid:
        for _ in range(ROUNDS):
            with contextlib.closing(Agent(build, [])) as agent:
                agent.run("pmstore", "papi.control.enable", ",".join(software))
                time_request(wait, f"attach {name}", agent, "pmstore", "papi.control.attach", pid)
                time_request(wait, f"detach {name}", agent, "pmstore", "papi.control.detach", pid)
    with waiting_process(build, 1) as pid, contextlib.closing(Agent(build, [])) as agent:
        agent.run("pmstore", "papi.control.enable", ",".join(contenders.quiet_tracepoints(TRACEPOINTS)))
        agent.run("pmstore", "papi.control.attach", pid)
        time_request(
            wait, f"disable {TRACEPOINTS} attached tracepoints", agent, "pmstore", "papi.control.disable", "all"
        )
    return judged(wait)


def measure(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    config = scratch / "limits.conf"
    sizes = (MOST_CPUS, MOST_TALLIES // MOST_EVENTS)
    return [*(at_the_limits(build, config, n_cpus) for n_cpus in sizes), on_this_kernel(build)]
