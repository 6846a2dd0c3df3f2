# SPDX-License-Identifier: GPL-2.0-or-later
"""The default set and the presets, where Linux's real PMU driver has the last word."""

import json

from rig import wait_for


def check(guest, *events):
    done = guest.run("pmtally", "check", "--json", *events, check=False)
    return {row["event"]: row for row in json.loads(done.stdout)["events"]}


def test_presets_resolve_and_none_counts_an_event_that_the_pmu_lacks(small_guest):
    rows = check(small_guest, "TOT_INS", "TOT_CYC", "cpu.stalls_backend", "L1_DCM", "cpu.cache_misses")
    assert [row["state"] for row in rows.values()] == ["exact"] * 3 + ["refused"] * 2
    assert all(row["verified"] for row in rows.values())


def test_the_default_set_counts_and_leaves_counters_free(small_sandbox):
    box = small_sandbox(None)
    wait_for(lambda: box.value("tally.cpu.instructions", "cpu0"), "instructions")
    names = ["tally.cpu.cycles", "perfevent.hwcounters.UNHALTED_CORE_CYCLES.value"]
    portable, legacy = box.fetch(*names).values()
    assert portable == legacy and portable["cpu0"] > 0

    box.store("papi.control.multiplex", 0)
    box.store("papi.control.enable", "cpu.stalls_frontend,cpu.stalls_backend")
    assert {event.state for event in box.events().values()} <= {"exact", "idle"}
