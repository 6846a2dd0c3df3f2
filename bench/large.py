# SPDX-License-Identifier: GPL-2.0-or-later
"""Large machines, on the model of the kernel. docs/performance.md has the method."""

import contextlib
import os
import subprocess
from pathlib import Path

import contenders
from contenders import Agent
from report import Measure

N_EVENTS = 64
SIZES = (512, 5120)
FETCHES = 10
METRICS = [contenders.value_metric(f"model:e{i}") for i in range(N_EVENTS)]


def fetch_ms(agent: Agent) -> float:
    before = contenders.cpu_us(agent.pid)
    agent.fetch(METRICS, FETCHES)
    return (contenders.cpu_us(agent.pid) - before) / FETCHES / 1000


def fetch_at_size(build: Path, config: Path, rounds: int) -> list[Measure]:
    config.write_text("\n".join(["[perf]", *(f"model:e{i}" for i in range(N_EVENTS)), ""]))
    cpu = Measure(f"Agent CPU per fetch, {N_EVENTS} events on a modelled machine", "ms")
    memory = Measure("Resident memory there, the model's own included", "MB")
    names = [f"{n_cpus} CPUs" for n_cpus in SIZES]
    agents = {}
    with contextlib.ExitStack() as stack:
        for name, n_cpus in zip(names, SIZES, strict=True):
            for kind, reads in ("empty agent", ""), ("empty agent that reads", f"EMPTY_AGENT_READS={N_EVENTS}"):
                command = f"env EMPTY_AGENT_CPUS={n_cpus} {reads} {build}/bench/empty-agent"
                empty = Agent(build, ["--pipe", "--agent", command])
                agents[f"{name}, {kind}"] = stack.enter_context(contextlib.closing(empty))
                empty.await_values(METRICS, N_EVENTS * n_cpus)
            agents[name] = stack.enter_context(contenders.modelled(build, config, n_cpus, "--pipe"))
            agents[name].await_values(METRICS, N_EVENTS * n_cpus)
        for _ in range(rounds):
            for name, agent in agents.items():
                cpu.add(name, fetch_ms(agent))
            for name, n_cpus in zip(names, SIZES, strict=True):
                cpu.add(f"{name}, bare modelled reads", in_process(build, "reads", str(n_cpus), str(N_EVENTS)))
        for name in names:
            memory.add(name, contenders.resident_mb(agents[name].pid))
    for name in names:
        cpu.add_sums(f"{name}, floor", f"{name}, empty agent", f"{name}, bare modelled reads")
        cpu.at_most(f"{name} / floor", cpu.ratio(name, f"{name}, floor"), 1.5)
        cpu.at_most(f"{name} / empty agent that reads", cpu.ratio(name, f"{name}, empty agent that reads"), 1.5)
    for measure in (cpu, memory):
        measure.at_most("growth for ten times the size", measure.ratio(names[1], names[0]), 15)
    return [cpu, memory]


def in_process(build: Path, *arguments: str) -> float:
    env = {**os.environ, "PMTALLY_DATA_PATH": str(build / "pmtally-data")}
    return float(subprocess.check_output([build / "bench/in-process", *arguments], env=env))


def scale(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    planning = Measure("Planning 200 core events for 512 modelled CPUs", "ms")
    for _ in range(rounds):
        planning.add("pmtally", in_process(build, "plan"))
    planning.at_most("pmtally", planning.median("pmtally"), 1000)
    allocations = Measure("Heap allocations of our own per steady fetch", "count")
    allocations.add("pmtally", in_process(build, "allocations"))
    allocations.at_most("pmtally", allocations.median("pmtally"), 0)
    return [*fetch_at_size(build, scratch / "modelled.conf", rounds), planning, allocations]
