# SPDX-License-Identifier: GPL-2.0-or-later
"""What watched cgroups add to a context switch, beside perf stat, and what a fetch of many jobs costs."""

import contextlib
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from contenders import Agent, Program, cpu_us, value_metric, wait_for
from report import Measure

CGROUPS = 100
EVENTS = ("page-faults", "context-switches", "cpu-migrations", "major-faults")
ROUND_TRIPS = 30_000
NOBODY, PMTALLY, FALLBACK = "nothing watching", "pmtally", "pmtally, job_accounting kernel"
NODE_ALONE = "pmtally, counting the node alone"
PERF, PERF_BPF = "perf stat --for-each-cgroup", "the same with --bpf-counters"

MANY_JOBS = 1000
MORE_EVENTS = ("minor-faults", "alignment-faults", "emulation-faults", "cpu-clock")
FETCHES = 50
EMPTY = "empty agent, as many values"


def find_mount() -> Path:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    v1 = [place for _, place, kind, options, *_ in mounts if kind == "cgroup" and "perf_event" in options.split(",")]
    v2 = [place for _, place, kind, *_ in mounts if kind == "cgroup2"]
    if not v1 + v2:
        raise SystemExit("bench: needs cgroup v2, or v1 with the perf_event controller")
    return Path((v1 + v2)[0])


@contextlib.contextmanager
def made_cgroups(top: Path, count: int) -> Iterator[list[Path]]:
    jobs = [top / f"job_{number}" for number in range(count)]
    with contextlib.ExitStack() as stack:
        for path in (top, *jobs):
            path.mkdir()
            stack.callback(path.rmdir)
        yield jobs


@contextlib.contextmanager
def watched_by_agent(build: Path, config: Path, jobs: list[Path], method: str, *events: str) -> Iterator[Agent]:
    section = f'[cgroup "/{jobs[0].parent.name}/job_*"]'
    config.write_text("\n".join([section, *events, "[settings]", f"job_accounting {method}", ""]))
    with contextlib.closing(Agent(build, ["--pipe", "--config", str(config)])) as agent:
        wait_for("the cgroups", lambda: agent.run("pminfo", "-f", "tally.job.state").count("exact") == len(jobs))
        yield agent


@contextlib.contextmanager
def counting_the_node(build: Path, config: Path) -> Iterator[None]:
    config.write_text("\n".join(["[perf]", *EVENTS, ""]))
    with contextlib.closing(Agent(build, ["--pipe", "--config", str(config)])) as agent:
        agent.await_values([value_metric(event) for event in EVENTS], len(EVENTS) * os.sysconf("SC_NPROCESSORS_ONLN"))
        yield


@contextlib.contextmanager
def watched_by_perf(command: list[str], jobs: list[Path], output: Path) -> Iterator[None]:
    names = ",".join(f"{job.parent.name}/{job.name}" for job in jobs)
    options = ["-a", "-x,", "-o", str(output), "-e", ",".join(EVENTS), "--for-each-cgroup", names]
    with contextlib.closing(Program([*command, *options, "--", "cat"])) as perf:
        perf.ask("")  # its command runs once the counters do
        yield
    if len([line for line in output.read_text().splitlines() if "job_" in line]) != CGROUPS * len(EVENTS):
        raise SystemExit("bench: perf did not count every cgroup")


def added(result: Measure, contender: str) -> float:
    """To the bare switch of the same round."""
    pairs = zip(result.samples[contender], result.samples[NOBODY], strict=True)
    return statistics.median(watched - bare for watched, bare in pairs)


def switches(build: Path, scratch: Path, rounds: int, jobs: list[Path]) -> list[Measure]:
    setting = f"{CGROUPS} cgroups of {len(EVENTS)} software events"
    across = Measure(f"A context switch from one watched cgroup to another, {setting}", "ns")
    within = Measure(f"A context switch within one watched cgroup, {setting}", "ns")
    perfs = {PERF: ["perf", "stat"]}
    if rig := os.environ.get("PMTALLY_X86_KERNEL"):  # Debian's perf is built without BPF counters
        perfs[PERF_BPF] = [f"{rig}/perf", "stat", "--bpf-counters"]

    def take_turn(contender: str) -> None:
        for result, other in (across, jobs[-1]), (within, jobs[0]):
            command = [str(build / "bench/switcher"), str(ROUND_TRIPS), str(jobs[0]), str(other)]
            result.add(contender, float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

    for _ in range(rounds):
        take_turn(NOBODY)
        with counting_the_node(build, scratch / "cgroups.conf"):
            take_turn(NODE_ALONE)
        for name, method in (PMTALLY, "bpf"), (FALLBACK, "kernel"):
            with watched_by_agent(build, scratch / "cgroups.conf", jobs, method, *EVENTS):
                take_turn(name)
        for name, command in perfs.items():
            with watched_by_perf(command, jobs, scratch / "perf-cgroups.csv"):
                take_turn(name)
    across.at_most("added by pmtally / by perf", added(across, PMTALLY) / added(across, PERF), 0.5)
    if PERF_BPF in perfs:
        across.at_most("added by pmtally / by --bpf-counters", added(across, PMTALLY) / added(across, PERF_BPF), 1)
    within.at_most("pmtally / nothing watching", within.ratio(PMTALLY, NOBODY), 1.05)
    within.at_most("pmtally / the node alone", within.ratio(PMTALLY, NODE_ALONE), 1.05)
    return [across, within]


def fetches(build: Path, scratch: Path, rounds: int, jobs: list[Path]) -> Measure:
    events = EVENTS + MORE_EVENTS
    metrics = [f"tally.cgroup.{event.replace('-', '_')}" for event in events]
    cpu = Measure(f"Agent CPU per fetch, {MANY_JOBS} jobs of {len(events)} events", "us")
    command = f"env EMPTY_AGENT_CPUS={MANY_JOBS} {build}/bench/empty-agent"
    with (
        watched_by_agent(build, scratch / "cgroups.conf", jobs, "bpf", *events) as ours,
        contextlib.closing(Agent(build, ["--pipe", "--agent", command])) as empty,
    ):
        for _ in range(rounds):
            for name, agent in (PMTALLY, ours), (EMPTY, empty):
                agent.await_values(metrics, MANY_JOBS * len(events))
                before = cpu_us(agent.pid)
                agent.fetch(metrics, FETCHES)
                cpu.add(name, (cpu_us(agent.pid) - before) / FETCHES)
    cpu.at_most("pmtally / empty agent", cpu.ratio(PMTALLY, EMPTY), 2)
    return cpu


def measure(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    top = find_mount() / f"pmtally-bench-{os.getpid()}"
    with made_cgroups(top, CGROUPS) as jobs:
        measures = switches(build, scratch, rounds, jobs)
    with made_cgroups(top, MANY_JOBS) as jobs:
        return [*measures, fetches(build, scratch, rounds, jobs)]
