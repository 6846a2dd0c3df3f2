# SPDX-License-Identifier: GPL-2.0-or-later
"""What 100 watched cgroups add to a context switch, beside perf stat --for-each-cgroup."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from contenders import Agent, Program, wait_for
from report import Measure

CGROUPS = 100
EVENTS = ("page-faults", "context-switches", "cpu-migrations", "major-faults")
ROUND_TRIPS = 30_000
NOBODY, PMTALLY, PERF = "nothing watching", "pmtally", "perf stat --for-each-cgroup"


def find_mount() -> Path:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    v1 = [place for _, place, kind, options, *_ in mounts if kind == "cgroup" and "perf_event" in options.split(",")]
    v2 = [place for _, place, kind, *_ in mounts if kind == "cgroup2"]
    if not v1 + v2:
        raise SystemExit("bench: needs cgroup v2, or v1 with the perf_event controller")
    return Path((v1 + v2)[0])


@contextlib.contextmanager
def made_cgroups(top: Path) -> Iterator[list[Path]]:
    jobs = [top / f"job_{number}" for number in range(CGROUPS)]
    with contextlib.ExitStack() as stack:
        for path in (top, *jobs):
            path.mkdir()
            stack.callback(path.rmdir)
        yield jobs


@contextlib.contextmanager
def watched_by_agent(build: Path, config: Path) -> Iterator[None]:
    with contextlib.closing(Agent(build, ["--config", str(config)])) as agent:
        wait_for("the agent's cgroups", lambda: agent.run("pminfo", "-f", "tally.job.state").count("exact") == CGROUPS)
        yield


@contextlib.contextmanager
def watched_by_perf(names: list[str], output: Path) -> Iterator[None]:
    options = ["-a", "-x,", "-o", str(output), "-e", ",".join(EVENTS), "--for-each-cgroup", ",".join(names)]
    with contextlib.closing(Program(["perf", "stat", *options, "--", "cat"])) as perf:
        perf.ask("")  # its command runs once the counters do
        yield
    if len([line for line in output.read_text().splitlines() if "job_" in line]) != CGROUPS * len(EVENTS):
        raise SystemExit("bench: perf did not count every cgroup")


def measure(build: Path, scratch: Path, rounds: int) -> list[Measure]:
    top = find_mount() / f"pmtally-bench-{os.getpid()}"
    config = scratch / "cgroups.conf"
    config.write_text("\n".join([f'[cgroup "/{top.name}/job_*"]', *EVENTS, ""]))
    setting = f"{CGROUPS} cgroups of {len(EVENTS)} software events"
    across = Measure(f"A context switch from one watched cgroup to another, {setting}", "ns")
    within = Measure(f"A context switch within one watched cgroup, {setting}", "ns")

    with made_cgroups(top) as jobs:

        def take_turn(contender: str) -> None:
            for result, other in (across, jobs[-1]), (within, jobs[0]):
                command = [str(build / "bench/switcher"), str(ROUND_TRIPS), str(jobs[0]), str(other)]
                result.add(contender, float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

        for _ in range(rounds):
            take_turn(NOBODY)
            with watched_by_agent(build, config):
                take_turn(PMTALLY)
            with watched_by_perf([f"{top.name}/{job.name}" for job in jobs], scratch / "perf-cgroups.csv"):
                take_turn(PERF)
    return [across, within]
