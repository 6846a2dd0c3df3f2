# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs pmtally's benchmarks. docs/performance.md has the method and the figures."""

import argparse
import contextlib
import os
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cgroups
import job_reports
import large
import report
import side_by_side
import startup
import waits

BY_THEMSELVES = {
    "scale": large.scale,
    "waits": waits.measure,
    "cgroups": cgroups.measure,
    "reports": job_reports.measure,
    "startup": startup.measure,
}


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{model}, {os.cpu_count()} CPUs, Linux {platform.release()}"


def run(sections: list[str], build: Path, rounds: int) -> Iterator[report.Measure]:
    all_cpus = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory(prefix="pmtally-bench.") as scratch, contextlib.ExitStack() as stack:
        beside_others = [name for name in sections if name in side_by_side.SECTIONS]
        if beside_others:
            field = side_by_side.Field(build, Path(scratch), rounds, stack)
            for name in beside_others:
                yield from side_by_side.SECTIONS[name](field)
        stack.close()
        os.sched_setaffinity(0, all_cpus)
        for name in sections:
            if name in BY_THEMSELVES:
                yield from BY_THEMSELVES[name](build, Path(scratch), rounds)


def main() -> None:
    known = [*side_by_side.SECTIONS, *BY_THEMSELVES]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(known)}; all by default")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=11, help="turns that each contender takes (default: 11)")
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    options = parser.parse_args()
    for name in options.sections:
        if name not in known:
            parser.error(f"no section '{name}'; there are {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    measures = run(options.sections or known, options.build.resolve(), options.rounds)
    if options.json:
        print(report.as_json(describe_machine(), list(measures)))
        return
    print(describe_machine(), end="\n\n")
    for measure in measures:
        print(measure.as_text(), flush=True)


if __name__ == "__main__":
    main()
