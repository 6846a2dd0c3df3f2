# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands of docs/tutorial.md, taken from the page."""

import re

from rig.jobs import Cgroups
from rig.machine import SOURCE, wait_for
from rig.sandbox import Sandbox

PAGE = (SOURCE / "docs/tutorial.md").read_text()
JOB = "system.slice/slurmstepd.scope/job_42"


def _sections():
    parts = re.split(r"^#+ (.*)\n", PAGE, flags=re.M)
    for title, text in zip(parts[1::2], parts[2::2], strict=True):
        if found := re.findall(r"^\$ (.*(?:\n>.*)*)", text, re.M):
            yield title.partition(":")[0], [re.sub(r"\n> ?", "\n", command) for command in found]


COMMANDS = dict(_sections())  # by the heading above them, up to its colon


class Node:
    """A sandbox in place of node1, with one Slurm job."""

    def __init__(self, machine, has_pmu=True, **options):
        self.cgroups = Cgroups(machine)
        self.box = Sandbox(machine, "", **options)
        self.follow("Configure the node", but=None if has_pmu else "pmtally check")
        self.cgroups.make(JOB)
        wait_for(lambda: self.box.value("tally.job.state", self.cgroups.name(JOB)) == "exact", "the job's counters")

    def follow(self, heading, but=None):
        """Runs the commands under that heading, and gives the output of each."""
        stand_ins = {
            "/etc/pmtally/perfevent.conf": self.box.config,
            "-h node1": f"-h {self.box.tcp}",
        }
        pattern = "|".join(map(re.escape, stand_ins))
        commands = [re.sub(pattern, lambda found: str(stand_ins[found[0]]), text) for text in COMMANDS[heading]]
        return [
            self.box.sh(command, cwd=self.box.scratch).stdout
            for command in commands
            if not (but and command.startswith(but))
        ]
