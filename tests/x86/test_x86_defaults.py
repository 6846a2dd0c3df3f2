# SPDX-License-Identifier: GPL-2.0-or-later
"""The default set and the sample config are exact beside the NMI watchdog, and leave users their counters."""

import pytest
from pytest import approx
from rig import SOURCE
from rig.x86 import MODELS, on
from rig.x86_rates import (
    assert_all_exact,
    assert_rates,
    basic_rates,
    not_exact,
    on_cpus,
    perf_stat,
    planned_rates,
    stat,
)

SAMPLE = (SOURCE / "data/perfevent.conf").read_text()
WORK = ["taskset", "-c", 0, "workload", "spin", 50]
GENERAL_COUNTERS = {"sandy-bridge-ep": 4, "skylake-sp": 4, "alder-lake": 6}  # also with SMT turned off at run time


def trio(x86):
    """AMD has no event for reference cycles."""
    return ["cycles", "instructions"] + ["ref-cycles"] * (not x86.model.amd)


def assert_users_count_exactly(x86, box):
    names = [f"cpu_core/{name}/" if x86.model.hybrid else name for name in trio(x86)]
    counts = perf_stat(box, "-e", ",".join(names), *WORK[3:], wrap=WORK[:3], user="alice")
    assert [(count.value is not None, count.duty) for count in counts.values()] == [(True, 1)] * len(names), counts

    ours = stat(box, "-e", ",".join(trio(x86)), "--", *WORK, user="alice")
    assert {(row.state, row.reason) for row in ours.values()} == {("exact", None)}
    assert ours["instructions"].value / ours["cycles"].value == approx(1.5, rel=0.1)


def assert_default_set_is_a_good_neighbour(x86, start, cpus):
    branches = planned_rates(x86, ["BR_INS"])["BR_INS"]["cpu0"]  # first, since check's trials take counters
    box = start()
    client = box.client()
    assert_rates(client, basic_rates(cpus))
    assert_all_exact(client)
    assert client.value("papi.available.num_counters") == GENERAL_COUNTERS.get(x86.name, 6 if x86.model.amd else 8)
    assert_users_count_exactly(x86, box)
    assert client.store("papi.control.enable", "BR_INS,TOT_INS:u") is None
    assert_rates(client, {"papi.percpu.BR_INS": on_cpus(cpus, branches)})
    assert_all_exact(client)


@on(*MODELS)
def test_the_default_set(x86, x86_sandbox):
    assert_default_set_is_a_good_neighbour(x86, x86_sandbox, x86.cpus)


@on("sandy-bridge-ep", "skylake-sp", "sapphire-rapids", "zen4")
@pytest.mark.parametrize("when", ["before", "after"])
def test_smt_turned_off_before_or_after_the_agent_starts(x86, x86_sandbox, when):
    def start():
        if when == "before":
            x86.turn_smt_off()
        box = x86_sandbox()
        if when == "after":
            x86.turn_smt_off()
        return box

    assert_default_set_is_a_good_neighbour(x86, start, x86.cpus[::2])


@on(*MODELS)
def test_the_sample_config_is_exact(x86, x86_sandbox):
    client = x86_sandbox(SAMPLE).client()
    assert_rates(client, basic_rates(x86.cpus))
    assert_all_exact(client)


@on("skylake-sp", "zen4")
def test_a_user_counts_beside_the_sample_config(x86, x86_sandbox):
    box = x86_sandbox(SAMPLE)
    ours = stat(box, "-e", ",".join(trio(x86)), "--", *WORK, user="alice")
    assert all(row.value for row in ours.values()), ours


@on("skylake-sp", "sapphire-rapids")
def test_portable_reference_cycles_count_for_a_user_beside_the_default_set(x86, x86_sandbox):
    ours = stat(x86_sandbox(), "-e", "cpu.ref_cycles,cpu.cycles", "--", *WORK, user="alice")
    assert [row.state for row in ours.values()] == ["exact", "exact"], ours
    assert ours["cpu.cycles"].value / ours["cpu.ref_cycles"].value == approx(2, rel=0.1)


@on("skylake-sp")
def test_an_event_that_cannot_run_costs_a_users_others_nothing(x86, x86_sandbox):
    box = x86_sandbox("[perf]\nref-cycles:D\n")  # only one counter can count it
    assert not_exact(box) == {}
    ours = stat(box, "-e", "cycles,instructions,ref-cycles", "--", *WORK, user="alice")
    assert [ours[name].state for name in ("cycles", "instructions")] == ["exact", "exact"], ours
    assert ours["ref-cycles"].value is None
    assert "reserve_counters" not in ours["ref-cycles"].reason


@on("zen4")
def test_the_sample_config_leaves_two_counters_free_though_flops_take_a_pair(x86, x86_sandbox):
    x86.set("/proc/sys/kernel/nmi_watchdog", 0)
    counts = perf_stat(x86_sandbox(SAMPLE), "-a", "-e", "r00c1,r00c4", "sleep", 0.1)
    assert [count.duty for count in counts.values()] == [1, 1]
