# SPDX-License-Identifier: GPL-2.0-or-later
"""Lending the hardware counters to an ordinary user."""

import pytest
from pytest import approx
from rig import wait_for
from rig.pmu import COUNTERS, config_of, counts_during, instruction_events, name_of, states, value_of

EVENTS = instruction_events(COUNTERS)
ALL_SIX = approx([2_000_000] * COUNTERS, rel=0.01)


@pytest.mark.parametrize("modifiers", ["", "D"], ids=["flexible", "pinned"])
def test_six_pinned_events_count_inside_a_release(small_sandbox, modifiers):
    events = instruction_events(COUNTERS, modifiers)
    box = small_sandbox(config_of(events))
    client = box.client()
    before = client.total(value_of(events[0]))
    if modifiers:
        assert box.run("workload", "pinned", COUNTERS, user="alice").stdout.split() == ["lost"] * COUNTERS

    counts = box.run("pmtally", "release", "workload", "pinned", COUNTERS, user="alice").stdout.split()
    assert [int(count) for count in counts] == ALL_SIX
    assert client.value("perfevent.active") == 0  # the release fell between two fetches
    wait_for(lambda: client.value("perfevent.active") == COUNTERS, "the counters to come back")
    assert client.total(value_of(events[0])) >= before
    assert client.event(name_of(events[0])).gaps == 1


def test_pcps_perfalloc_frees_the_counters_until_it_is_killed(guest_sandbox):
    events = instruction_events(COUNTERS, "D")
    box = guest_sandbox(config_of(events))
    client = box.client()
    holder = box.spawn("perfalloc", user="alice")
    wait_for(lambda: set(states(client, events)) == {"released"}, "the release")
    for cpu in (0, 3):
        counts = box.run("workload", "cpu", cpu, "pinned", COUNTERS, user="alice").stdout.split()
        assert "lost" not in counts and len(counts) == COUNTERS

    holder.kill()
    wait_for(lambda: client.value("perfevent.active") == 4 * COUNTERS, "the counters to come back")


def test_counting_is_true_again_after_a_release(small_sandbox):
    box = small_sandbox(config_of([*EVENTS, "page-faults"]))
    holder = box.spawn("pmtally", "release", "workload", "wait", user="bob").ready()
    assert states(box, [*EVENTS, "page-faults"]) == ["released"] * COUNTERS + ["exact"]
    assert not box.values(value_of(EVENTS[0]))
    holder.finish()
    assert counts_during(box, EVENTS, 1_000_000_000) == approx([1_000_000_000] * COUNTERS, rel=0.01)
