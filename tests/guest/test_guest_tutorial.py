# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/tutorial.md that need a PMU. This guest takes one cycle for each instruction."""

import re

from rig.jobs import start_cgroup_v2
from rig.tutorial import COMMANDS, JOB, Node

IPC = r"\b(1\.00|0\.9\d)\b"


def test_on_a_laptop(small_guest):
    stat, listing, check = (small_guest.sh(command, user="alice") for command in COMMANDS["With hardware counters"])
    assert re.search(rf"{IPC}.* per cycle", stat.stderr), stat.stderr
    assert "cpu.instructions" in listing.stdout and "2 exact" in check.stdout


def test_on_a_cluster(small_guest):
    node = Node(start_cgroup_v2(small_guest))
    node.cgroups.start(JOB, "instructions", 10**14).go()
    top, totals = node.follow("Look at the jobs")
    assert re.search(rf"job 42 .*{IPC}", top), top
    assert len(re.findall(r'job_42"\] value [1-9]', totals)) == 2
