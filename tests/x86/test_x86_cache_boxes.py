# SPDX-License-Identifier: GPL-2.0-or-later
"""Sandy Bridge EP's cache boxes, where two counters can count TOR inserts and all share one filter."""

import pytest
from rig import wait_for
from rig.pmu import config_of, name_of, value_of
from rig.x86 import on
from rig.x86_rates import assert_all_exact, assert_rates, on_packages

pytestmark = on("sandy-bridge-ep")

INSERTS = "snbep_unc_cbo0::UNC_C_TOR_INSERTS:"
ALL, NODE_0, NODE_1, EVICTION = (
    INSERTS + masks for masks in ("MISS_ALL", "NID_MISS_ALL:nf=0x1", "NID_MISS_ALL:nf=0x2", "EVICTION")
)
RATES = {ALL: 0x0A35, NODE_0: 0x4A35 + (1 << 16), NODE_1: 0x4A35 + (2 << 16), EVICTION: 0x0435}
TOO_MANY = pytest.mark.parametrize("events", [[ALL, NODE_0, EVICTION], [NODE_0, NODE_1]], ids=["third", "filter"])


def rates(x86, events):
    return {value_of(event): on_packages(x86.model, RATES[event], by_cpu=True) for event in events}


@pytest.mark.parametrize("events", [[ALL, NODE_0], [NODE_0, ALL]], ids=["filter-last", "filter-first"])
def test_a_filtered_event_counts_beside_a_plain_one_on_both_packages(x86, x86_sandbox, events):
    client = x86_sandbox(config_of(events)).client()
    assert_rates(client, rates(x86, events))
    assert_all_exact(client)


@TOO_MANY
def test_one_event_too_many_is_multiplexed_and_names_its_conflict(x86, x86_sandbox, events):
    client = x86_sandbox(config_of(events)).client()
    assert_rates(client, rates(x86, events), 0.1, at_least=0.5)
    wait_for(lambda: client.event(name_of(events[-1])).state == "shared", "multiplexing")
    assert events[0] in client.event(name_of(events[-1])).reason


@TOO_MANY
def test_with_multiplexing_off_it_is_refused_and_has_no_value(x86, x86_sandbox, events):
    client = x86_sandbox(config_of(events, "multiplex off")).client()
    assert_rates(client, rates(x86, events[:-1]))
    last = client.event(name_of(events[-1]))
    assert last.state == "refused" and events[0] in last.reason
    assert not client.values(value_of(events[-1]))


def test_a_second_filter_on_demand_leaves_the_first_its_own_counts(x86, x86_sandbox):
    client = x86_sandbox(config_of([NODE_0])).client()
    assert client.store("papi.control.enable", NODE_1) is None
    native = name_of(NODE_1).replace("perfevent.hwcounters", "papi.native")
    assert_rates(client, rates(x86, [NODE_0]) | {native: {None: 3 * RATES[NODE_1]}}, 0.1, at_least=0.5)
