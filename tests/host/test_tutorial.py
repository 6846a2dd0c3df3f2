# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/tutorial.md, as far as it needs no PMU. tests/guest/test_guest_tutorial.py has the rest."""

import re

from rig import SOURCE, Sandbox
from rig.tutorial import COMMANDS, Node


def test_every_section_has_a_test():
    here = {"Build it", "On a laptop", "Keep a record"}
    in_the_guest = {"With hardware counters", "Configure the node", "Look at the jobs"}
    assert COMMANDS.keys() == here | in_the_guest


def test_the_demo(host, root):
    """Without its first half, which installs packages and builds."""
    demo, set_path = COMMANDS["Build it"]
    output = Sandbox(host).sh(f"{demo} --inside", cwd=SOURCE).stdout
    assert int(re.search(r"^papi.system.page_faults 1 (\d+)", output, re.M)[1]) > 0
    assert host.sh(f"{set_path}; echo $PATH", cwd=SOURCE).stdout.startswith(f"{SOURCE}/build:")


def test_on_a_laptop(host, root):
    tables = [host.sh(command).stderr for command in COMMANDS["On a laptop"]]
    with_sort, without = (
        int(re.search(r"^ *([\d,]+) .*page-faults", table, re.M)[1].replace(",", "")) for table in tables
    )
    assert with_sort > without > 0 and all("task-clock" in table for table in tables)


def test_keeping_a_record(host, root):
    """The agent runs on the model of a server, whose IPC is 193 / 61."""
    replay = Node(host, has_pmu=False, agent="pmdatally-model").follow("Keep a record")[-1]
    assert re.search(r"job 42 .*3\.16", replay), replay
