# SPDX-License-Identifier: GPL-2.0-or-later
"""Event names and snapshots on Linux's Arm PMU driver."""

import json

from rig.pmu import COUNTERS

SPELLINGS = ["INST_RETIRED", "arm_n1::INST_RETIRED", "r08", "armv*/inst_retired/", "cpu/event=8/", "inst-retired"]


def check(guest, *args):
    return json.loads(guest.run("pmtally", "check", "--json", *args).stdout)


def test_spellings_share_one_counter_and_a_snapshot_plans_alike(guest):
    saved = "/tmp/guest-machine.txt"
    guest.run("pmtally", "snapshot", saved)
    lines = dict(line.split(":", 1) for line in guest.read(saved).splitlines())
    assert [int(n) for path, n in lines.items() if path.startswith("pmtally/counters/")] == [COUNTERS]
    assert lines["pmtally/libpfm4"].split()[0] == "arm_n1"

    live, planned = check(guest, *SPELLINGS), check(guest, "--machine", saved, *SPELLINGS)
    guest.run("rm", saved)
    assert live["descriptors"] == planned["descriptors"] == 4
    for plan, verified in ((live, True), (planned, False)):
        found = {(row["config"], tuple(row["cpus"]), row["state"], row["verified"]) for row in plan["events"]}
        assert found == {("0x8", (0, 1, 2, 3), "exact", verified)}
