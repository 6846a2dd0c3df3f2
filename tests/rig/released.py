# SPDX-License-Identifier: GPL-2.0-or-later
"""
What a release has promised, as files in tests/released/VERSION. To record a release, put a perfevent.conf in a new
folder there, and run as root in tests/, with that release's programs first on PATH: python3 -m rig.released FOLDER
"""

from __future__ import annotations

import json
import re
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig.host import Host
from rig.jobs import Cgroups
from rig.machine import Process
from rig.sandbox import Sandbox

STATE_FILES = ("registry", "holds", "attached", "starts")
ENABLED = "minor_faults context-switches:k"
LOGGED = "log mandatory on 200 msec { perfevent tally.cpu tally.event.state tally.event.dutycycle }\n"
JOB, JOB_FAULTS = "slurm/uid_65534/job_42", 50_000
JSON_COMMANDS = (
    "status --json",
    "list --json page-faults",
    "check --json page-faults",
    "doctor --json",
    "stat --json -o - -e page-faults,task-clock -- true",
    "stat --json -o - -r 2 -e page-faults -- true",
    "stat --json -o - -a -A -e page-faults -- true",
    "top --json -s 1 -t 0.1",
)


def use(box: Sandbox) -> Process:
    """Leaves something in every state file. Gives the attached process."""
    process = box.spawn("cat")
    box.store("papi.control.auto_enable", 600)
    box.store("papi.control.enable", ENABLED)
    box.store("papi.control.attach", process.pid)
    box.run("pminfo", "-f", "tally.agent.pid")  # by its answer, the state is saved
    return process


def descriptors(box: Sandbox, registry: Path) -> list[str]:
    """Of every name in a registry, listed or not."""
    names = re.findall(r"^metric .* (\S+) \d+$", registry.read_text(), re.M)
    return [" ".join(block.split()) for block in box.run("pminfo", "-md", *names).stdout.strip().split("\n\n")]


def flags(box: Sandbox, commands: list[str] | None = None) -> dict[str, list[str]]:
    listed = re.findall(r"^  ([a-z]+) {2,}", box.run("pmtally", "--help").stdout, re.M)
    found = {}
    for command in commands or ["pmdatally", *(f"pmtally {name}" for name in listed)]:
        text = box.run(*command.split(), "--help").stdout
        columns = re.findall(r"^ +(-.*?)(?:  |$)", text, re.M)
        found[command] = sorted(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", " ".join(columns)))
    return found


def _paths(value: Any, above: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            path = f"{above}.{'N' if key.isdigit() else key}"  # a CPU or a package
            yield path
            yield from _paths(inner, path)
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, f"{above}[]")


def json_keys(box: Sandbox) -> dict[str, list[str]]:
    printed = {command: box.run("pmtally", *command.split(), check=False).stdout for command in JSON_COMMANDS}
    return {command: sorted(set(_paths(json.loads(text), ""))) for command, text in printed.items()}


def log(box: Sandbox, archive: Path) -> None:
    box.run("pmlogger", "-s", 4, "-l", box.scratch / "pmlogger.log", archive, input=LOGGED)


def log_a_job(host: Host, folder: Path) -> None:
    """The archive has the job's whole life, and all that the release says of it."""
    cgroups = Cgroups(host)
    box = Sandbox(host, f'[cgroup "{cgroups.top}/slurm/*/job_*"]\npage_faults\n', hostname="node1")
    (box.scratch / "config").write_text("log mandatory on 200 msec { tally.cgroup tally.job tally.event }\n")
    files = ["-c", box.scratch / "config", "-l", box.scratch / "pmlogger.log", box.scratch / "job"]
    logger = box.spawn("pmlogger", "-s", 15, *files)
    time.sleep(1)
    cgroups.make(JOB)
    time.sleep(0.5)
    cgroups.run(JOB, "faults", JOB_FAULTS, "spin", 500)
    cgroups.remove(JOB)
    logger.finish()
    for file in box.scratch.glob("job.*"):
        shutil.copy(file, folder)


def record(folder: Path) -> None:
    host = Host()
    with host.cleanup:
        box = Sandbox(host, folder / "perfevent.conf", hostname="node1")
        use(box)
        for name in STATE_FILES:
            shutil.copy(box.state / name, folder)
        log(box, box.scratch / "archive")  # an archive records its own path
        for file in box.scratch.glob("archive.*"):
            shutil.copy(file, folder)
        log_a_job(host, folder)
        promised = {
            "descriptors": descriptors(box, folder / "registry"),
            "flags": flags(box),
            "json": json_keys(box),
            "events": sorted(
                re.findall(r'"(.*)"\] value "exact"', box.run("pminfo", "-f", "tally.event.state").stdout)
            ),
        }
        (folder / "interface.json").write_text(json.dumps(promised, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
