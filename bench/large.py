# SPDX-License-Identifier: GPL-2.0-or-later
"""Large machines, on the model of the kernel, and large requests. docs/performance.md has the method."""

import contextlib
import os
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import contenders
from contenders import Agent, Program
from report import Measure

N_EVENTS = 64
SIZES = (512, 5120)
MOST_CPUS = 8192
THREADS = 10_000
PMCD_TIMEOUT_MS = 5000


def modelled(build: Path, config: Path, n_cpus: int) -> contextlib.closing[Agent]:
    agent = f"{build / 'tests/agents/pmdatally-model'} --cpus {n_cpus}"
    return contextlib.closing(Agent(build, ["--config", str(config), "--agent", agent]))


def fetch_at_size(build: Path, config: Path, rounds: int) -> list[Measure]:
    events = [f"model:e{i}" for i in range(N_EVENTS)]
    metrics = [contenders.value_metric(event) for event in events]
    config.write_text("\n".join(["[perf]", *events, ""]))
    cpu = Measure(f"Agent CPU per fetch, {N_EVENTS} events on a modelled machine", "ms")
    memory = Measure("Resident memory there, the model's own included", "MB")
    names = [f"{n_cpus} CPUs" for n_cpus in SIZES]
    for name, n_cpus in zip(names, SIZES, strict=True):
        with modelled(build, config, n_cpus) as agent:
            await_values(agent, metrics, N_EVENTS * n_cpus)
            for _ in range(rounds):
                before = contenders.cpu_us(agent.pid)
                agent.fetch(metrics, 10)
                cpu.add(name, (contenders.cpu_us(agent.pid) - before) / 10 / 1000)
            memory.add(name, contenders.resident_mb(agent.pid))
    for name in names:
        cpu.at_most(name, cpu.median(name), 10)
    for measure in (cpu, memory):
        measure.at_most("growth for ten times the size", measure.ratio(names[1], names[0]), 15)
    return [cpu, memory]


def await_values(agent: Agent, metrics: list[str], count: int) -> None:
    contenders.wait_for("every value", lambda: agent.fetch(metrics, 1)[0] == count)


def longest_wait_ms(agent: Agent, store: list[str], is_done: Callable[[], bool]) -> float:
    """The longest that the store, or any fetch until its work is done, waits for its reply."""
    agent.fetch(["perfevent.version"], 1)
    start = time.monotonic()
    agent.run("pmstore", *store)
    longest = time.monotonic() - start

    def poll() -> bool:
        nonlocal longest
        asked = time.monotonic()
        done = is_done()
        longest = max(longest, time.monotonic() - asked)
        return done

    contenders.wait_for("the store to take effect", poll)
    return longest * 1000


def all_open(agent: Agent) -> bool:
    lines = agent.run("pmprobe", "-v", "tally.agent.descriptors", "tally.agent.descriptors_needed").splitlines()
    opened, needed = (int(line.split()[2]) for line in lines)
    return opened >= needed


def enable_all(build: Path, config: Path) -> Measure:
    wait = Measure("Longest wait for a reply while `all` is enabled", "ms")
    name = f"{MOST_CPUS} modelled CPUs"
    config.write_text("[perf]\nmodel:e0\n")
    for _ in range(3):
        with modelled(build, config, MOST_CPUS) as agent:
            wait.add(name, longest_wait_ms(agent, ["papi.control.enable", "all"], lambda: all_open(agent)))
    wait.at_most("share of pmcd's timeout", max(wait.samples[name]) / PMCD_TIMEOUT_MS, 0.5)
    return wait


def in_process(build: Path, rounds: int) -> list[Measure]:
    def run(what: str) -> float:
        env = {**os.environ, "PMTALLY_DATA_PATH": str(build / "pmtally-data")}
        return float(subprocess.check_output([build / "bench/in-process", what], env=env))

    planning = Measure("Planning 200 core events for 512 modelled CPUs", "ms")
    for _ in range(rounds):
        planning.add("pmtally", run("plan"))
    planning.at_most("pmtally", planning.median("pmtally"), 1000)
    allocations = Measure("Heap allocations of our own per steady fetch", "count")
    allocations.add("pmtally", run("allocations"))
    allocations.at_most("pmtally", allocations.median("pmtally"), 0)
    return [planning, allocations]


def scale(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    config = scratch / "modelled.conf"
    return [*fetch_at_size(build, config, rounds), enable_all(build, config), *in_process(build, rounds)]


def attach(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    wait = Measure(f"Longest wait for a reply while attaching to {THREADS} threads", "ms")
    # Each event takes a descriptor for each thread.
    room = resource.getrlimit(resource.RLIMIT_NOFILE)[1] // (THREADS + THREADS // 2)
    events = ["page_faults", "context_switches", "cpu_clock", "cpu_migrations"][: max(room, 1)]
    name = f"{len(events)} of the kernel's software events"
    command = [str(build / "tests/workloads/workload"), "threads", str(THREADS), "wait"]
    with contextlib.closing(Program(command)) as workload:
        assert workload.process.stdout
        workload.process.stdout.readline()
        for _ in range(min(rounds, 3)):
            with contextlib.closing(Agent(build, [])) as agent:
                agent.run("pmstore", "papi.control.enable", ",".join(events))
                store = ["papi.control.attach", str(workload.process.pid)]
                wait.add(
                    name, longest_wait_ms(agent, store, lambda: agent.fetch(["papi.process.page_faults"], 1)[0] == 1)
                )
    wait.at_most("share of pmcd's timeout", max(wait.samples[name]) / PMCD_TIMEOUT_MS, 0.5)
    return [wait]
