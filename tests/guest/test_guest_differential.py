# SPDX-License-Identifier: GPL-2.0-or-later
"""pmdatally beside PCP's pmdaperfevent, on a real PMU driver and two NUMA nodes."""

import pytest
from rig.differential import assert_same_counts, assert_same_metadata, start_theirs

HW = "perfevent.hwcounters."

# Three counters on a CPU at most, so that both agents fit at once.
CONFIG = """\
[arm_n1]
INST_RETIRED:u
INST_RETIRED node
CPU_CYCLES:u node_rr
CPU_CYCLES node_rr
[both:derived]
INST_RETIRED node 0.5
"""


def test_both_agents_give_the_same_answers(guest, guest_sandbox):
    theirs, ours = start_theirs(guest_sandbox, CONFIG), guest_sandbox(CONFIG)
    names = assert_same_metadata(theirs, ours)
    assert list(ours.values(HW + "INST_RETIRED.value")) == ["cpu0", "cpu2"]
    assert ours.value("perfevent.active") == theirs.value("perfevent.active") == 10
    counts = assert_same_counts(theirs, ours, names, lambda: guest.run("workload", "instructions", 20_000_000))
    assert counts[HW + "INST_RETIRED_u.value"] >= 20_000_000


def test_both_agents_scale_multiplexed_counts_alike(small_guest, small_sandbox):
    events = [
        f"{name}{mode}" for name in ("INST_RETIRED", "STALL_FRONTEND", "STALL_BACKEND") for mode in ("", ":u", ":k")
    ]
    config = "\n".join(["[arm_n1]", *events, ""])
    counts = []
    for start in (lambda: start_theirs(small_sandbox, config), lambda: small_sandbox(config)):
        box = start()
        with box.client() as client:
            before = client.total(HW + "INST_RETIRED_u.value")
            small_guest.run("workload", "instructions", 600_000_000)
            counts.append(client.total(HW + "INST_RETIRED_u.value") - before)
            assert 0.3 < client.total(HW + "INST_RETIRED_u.dutycycle") < 0.9
        box.stop()
    assert counts[1] == pytest.approx(counts[0], rel=0.05)
    assert counts[1] == pytest.approx(600_000_000, rel=0.05)
