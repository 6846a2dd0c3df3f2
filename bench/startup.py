# SPDX-License-Identifier: GPL-2.0-or-later
"""How long `pmtally stat` takes around a command that does nothing, beside perf stat."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from report import Measure

RUNS = 20
SETTINGS: dict[str, list[str]] = {
    "the default events": [],
    "two software events": ["-e", "task-clock,page-faults"],
    "-a": ["-a"],
}


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)


def measure(build: Path, _scratch: Path, rounds: int) -> list[Measure]:
    programs = {"pmtally": str(build / "pmtally"), "perf stat": "perf"}
    results = []
    for setting, options in SETTINGS.items():
        result = Measure(f"stat of true, from start to exit, with {setting}", "ms")
        for _ in range(rounds):
            for contender, program in programs.items():
                command = [program, "stat", *options, "-o", os.devnull, "true"]
                result.add(contender, statistics.median(milliseconds(command) for _ in range(RUNS)))
        result.at_most("pmtally / perf stat", result.ratio("pmtally", "perf stat"), 1)
        results.append(result)
    return results
