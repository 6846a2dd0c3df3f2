# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped pmrep views, run by the real pmrep."""

import re
import shutil
import sys

import pytest
from rig import SOURCE
from rig.archive import Archive

VIEWS = SOURCE / "data/pmrep/pmtally.conf"
PMREP = (sys.executable, shutil.which("pmrep"))  # whatever python3 is first on PATH may lack PCP's module
G = 10**9
PER_SECOND = {
    "cpu0": {
        "tally.cpu.instructions": 3 * G,
        "tally.cpu.cycles": 2 * G,
        "tally.cpu.flops": 5 * G,
        "tally.cpu.cache_references": 1000,
        "tally.cpu.cache_misses": 125,
        "tally.cpu.branches": 1000,
        "tally.cpu.branch_misses": 20,
        "tally.cpu.slots": 100,
        "tally.cpu.slots_retiring": 40,
        "tally.cpu.slots_bad_speculation": 10,
        "tally.cpu.slots_frontend": 20,
        "tally.cpu.slots_backend": 30,
        "tally.cpu.page_faults": 7,
        "tally.cpu.context_switches": 8,
        "tally.cpu.migrations": 9,
    },
    "package0": {
        "tally.memory.read_bytes": 30 * G,
        "tally.memory.write_bytes": 10 * G,
        "tally.energy.package": 150_500_000,
        "tally.energy.dram": 20_000_000,
    },
    "/job_7": {"tally.cgroup.cpu.instructions": 8 * G, "tally.cgroup.cpu.cycles": 4 * G, "tally.cgroup.page_faults": 6},
}
LEVELS = {
    "tally.job.dutycycle": {"/job_7": 0.5},
    "tally.event.state": {"tally.cpu.flops": "shared"},
    "tally.event.dutycycle": {"tally.cpu.flops": 0.75},
    "tally.event.gaps": {"tally.cpu.flops": 2.0},
}
LAST_LINES = {
    "tally-cpu": "cpu0 1.500 3.000 5.000 0.125 0.020",
    "tally-package": "package0 30.0 10.0 150.5 20.0",
    "tally-topdown": "cpu0 0.40 0.10 0.20 0.30",
    "tally-software": "cpu0 7 8 9",
    "tally-jobs": "/job_7 2.00 4.00 6.00 0.50",
    "tally-events": "tally.cpu.flops shared 0.75 2.00",
}


def last_line(host, tmp_path, view, without=None):
    with Archive(tmp_path / "node") as archive:
        for t in range(3):
            counters = {name: {at: rate * t} for at, rates in PER_SECOND.items() for name, rate in rates.items()}
            archive.sample(t, {name: values for name, values in (counters | LEVELS).items() if name != without})
    text = host.run(*PMREP, "-c", VIEWS, "-a", archive.path, "-s", 2, f":{view}").stdout
    return " ".join(text.splitlines()[-1].split()[1:])


@pytest.mark.parametrize("view", re.findall(r"^\[(.*)\]", VIEWS.read_text(), re.M))
def test_each_view_shows_the_right_numbers(host, tmp_path, view):
    assert last_line(host, tmp_path, view) == LAST_LINES[view]


def test_a_counter_that_was_not_logged_only_costs_its_column(host, tmp_path):
    assert last_line(host, tmp_path, "tally-cpu", without="tally.cpu.flops") == "cpu0 1.500 3.000 0.125 0.020"


def test_the_views_are_found_and_work_live(sandbox):
    box = sandbox("[portable]\ncpu.page_faults\ncpu.context_switches\ncpu.migrations\n")
    assert re.search(r"cpu\d+( +\d+){3}$", box.run(*PMREP, "-t", 0.1, "-s", 2, ":tally-software").stdout)
    assert re.search(r"tally.cpu.page_faults +exact +1.00 +0$", box.run(*PMREP, "-s", 1, ":tally-events").stdout, re.M)


def test_a_counter_that_a_live_host_lacks_only_costs_its_column(sandbox):
    box = sandbox("[portable]\ncpu.instructions\ncpu.cycles\nenergy.package\n", agent="pmdatally-model --cpus 2")
    assert re.search(r"cpu1 +3\.1\d+ +[\d.]+$", box.run(*PMREP, "-t", 0.2, "-s", 2, ":tally-cpu").stdout)
    assert re.search(r"package1 +[\d.]+$", box.run(*PMREP, "-t", 0.2, "-s", 2, ":tally-package").stdout)
