# SPDX-License-Identifier: GPL-2.0-or-later
"""`pmtally jobs` and `pmtally report` on a generated day of many nodes, and on a tenth of them."""

import json
import os
import resource
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from report import Measure

N_NODES = int(os.environ.get("PMTALLY_BENCH_NODES", "200"))
NODES_IN_A_JOB = 4
JOBS_ON_A_NODE = 48
HOST, PREFIX = "nodeXXXXX", "177777"
MOST_NODES_READ = 1400  # over all rounds
N_SUMMARIZED = 4  # pmlogsummary takes one archive at a time, and long over each


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: bytes


def children_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def cost(*argv: object) -> Cost:
    """With the processes that it starts. Memory is that of the largest."""
    start, before = time.perf_counter(), children_cpu()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, argv)], capture_output=True, check=True)
    wall, cpu = time.perf_counter() - start, children_cpu() - before
    return Cost(wall, cpu, int(done.stderr.split()[-1]) / 1024, done.stdout)


def generate(build: Path, folder: Path, n_nodes: int, step_s: int) -> list[Path]:
    """libpcp_import writes one node. The others are copies with their own host name and job IDs."""
    folder.mkdir()
    subprocess.run([build / "bench/day-archive", folder / "day", HOST, PREFIX, str(step_s)], check=True)
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    for name in files:
        (folder / name).unlink()
    for node in range(n_nodes):
        host, prefix = f"node{node:05}", f"1{node // NODES_IN_A_JOB:05}"
        (folder / host).mkdir()
        for name, data in files.items():
            own = data.replace(HOST.encode(), host.encode(), 1).replace(PREFIX.encode(), prefix.encode())
            (folder / host / name).write_bytes(own)
    os.sync()
    return [node / "day" for node in sorted(folder.iterdir())]


def compare(build: Path, folder: Path, n_nodes: int, rounds: int) -> Iterator[Measure]:
    archives = generate(build, folder, n_nodes, 60)
    cpu = Measure(f"Reading a day of {n_nodes} nodes, CPU time", "s")
    wall = Measure(f"Reading a day of {n_nodes} nodes, elapsed", "s")
    memory = Measure(f"Peak memory on {n_nodes} nodes", "MB")
    # A virtual machine's CPUs differ in speed from moment to moment, so the two that are compared get the same one.
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    jobs = (build / "pmtally", "jobs", "--csv", "-a", folder)
    for _ in range(min(rounds, max(MOST_NODES_READ // n_nodes, 3))):
        costs = {
            "bare loop": cost(*one_cpu, build / "bench/bare-replay", *archives),
            "jobs on one CPU": cost(*one_cpu, *jobs),
            "jobs": cost(*jobs),
            "report": cost(build / "pmtally", "report", "--json", "-a", folder, "100001020"),
        }
        assert costs["jobs"].output.count(b'"ended"') == n_nodes // NODES_IN_A_JOB * JOBS_ON_A_NODE
        assert len(json.loads(costs["report"].output)["nodes"]) == NODES_IN_A_JOB
        for name, found in costs.items():
            cpu.add(name, found.cpu)
            wall.add(name, found.wall)
            memory.add(name, found.megabytes)
        summaries = sum(cost("pmlogsummary", archive).cpu for archive in archives[:N_SUMMARIZED])
        cpu.add("pmlogsummary", summaries * n_nodes / N_SUMMARIZED)
    shutil.rmtree(folder)
    cpu.at_most("jobs on one CPU / bare loop", cpu.ratio("jobs on one CPU", "bare loop"), 1.5)
    cpu.at_most("jobs / pmlogsummary", cpu.ratio("jobs", "pmlogsummary"), 1)
    if n_nodes > 20 * NODES_IN_A_JOB:  # below that, the job's own nodes are too large a part
        for measured in (cpu, wall):
            measured.at_most("report / bare loop", measured.ratio("report", "bare loop"), 0.1)
    wall.at_least(
        "CPUs that jobs keeps busy", cpu.median("jobs") / wall.median("jobs"), 0.8 * len(os.sched_getaffinity(0))
    )
    yield from (cpu, wall, memory)


def more_samples(build: Path, scratch: Path) -> Measure:
    memory = Measure(f"Peak memory of jobs on {NODES_IN_A_JOB} nodes with the same jobs", "MB")
    for name, step_s in (("144 samples", 600), ("1,440 samples", 60)):
        generate(build, scratch / "nodes", NODES_IN_A_JOB, step_s)
        memory.add(name, cost(build / "pmtally", "jobs", "--csv", "-a", scratch / "nodes").megabytes)
        shutil.rmtree(scratch / "nodes")
    memory.at_most("ten times the samples", memory.ratio("1,440 samples", "144 samples"), 1.1)
    return memory


def measure(build: Path, scratch: Path, rounds: int) -> Iterator[Measure]:
    for n_nodes in (N_NODES // 10, N_NODES):
        yield from compare(build, scratch / "nodes", n_nodes - n_nodes % NODES_IN_A_JOB, rounds)
    yield more_samples(build, scratch)
