# SPDX-License-Identifier: GPL-2.0-or-later
"""`pmtally stat` with no agent, and the reasons that it and the agent give."""

import re

from pytest import approx
from rig import wait_for
from rig.x86 import on
from rig.x86_rates import CYCLES, check, perf_stat, stat

SPIN = ["workload", "spin", 100]
P_CORE, E_CORE = 0, 5


@on("sandy-bridge-ep", "skylake-sp", "zen4")
def test_plain_stat_counts_cycles_and_instructions_exactly(x86):
    rows = stat(x86, "--", *SPIN)
    basic = [row for name, row in rows.items() if re.fullmatch(r"(cpu\.)?(cycles|instructions)", name)]
    assert [row.state for row in basic] == ["exact", "exact"], rows
    assert all("watchdog" in row.reason for row in rows.values() if row.state == "shared"), rows


@on("skylake-sp", "zen4")
def test_the_watchdog_is_named_when_it_is_what_multiplexes(x86):
    events = ["cycles", *(f"r0{n}c4" for n in range(1, 6 if x86.model.amd else 5))]
    shared = [row for row in stat(x86, "-e", ",".join(events), "--", *SPIN).values() if row.state != "exact"]
    assert shared and all(row.state == "shared" and "watchdog" in row.reason for row in shared), shared

    x86.set("/proc/sys/kernel/nmi_watchdog", 0)
    assert {row.state for row in stat(x86, "-e", ",".join(events), "--", *SPIN).values()} == {"exact"}


@on("alder-lake")
def test_a_task_that_moves_between_kinds_of_core_is_counted_exactly(x86):
    work = ["workload", "cpu", P_CORE, "spin", 200, "cpu", E_CORE, "spin", 200]
    rows = stat(x86, "-e", "cpu_core/cycles/,cpu_atom/cycles/,cycles,task-clock", "--", *work)
    assert {row.state for row in rows.values()} == {"exact"}, rows
    p_cores, e_cores, both, _ = (row.value for row in rows.values())
    assert p_cores + e_cores == approx(both, rel=0.05)
    assert min(p_cores, e_cores) > 180 * CYCLES


@on("alder-lake")
def test_a_task_that_never_ran_on_a_kind_of_core_is_said_not_to_have(x86):
    (row,) = stat(x86, "-e", "cpu_atom/cycles/", "--", *SPIN, wrap=["taskset", "-c", P_CORE]).values()
    assert not row.value
    assert re.search("(not|never) r[au]n", row.reason) and "other" not in row.reason, row


@on("alder-lake")
def test_an_event_that_only_p_cores_have_is_counted_there_and_marked(x86):
    name, on_a_p_core = "L1-dcache-load-misses", ["taskset", "-c", P_CORE]
    (theirs,) = (count for count in perf_stat(x86, "-e", name, *SPIN, wrap=on_a_p_core).values() if count.value)

    def agrees():
        rows = stat(x86, "-e", f"{name},cycles", "--", *SPIN, wrap=on_a_p_core)
        return rows[name].value / rows["cycles"].value == approx(theirs.rate / CYCLES, rel=0.1)

    wait_for(agrees, "perf's rate")
    assert "only on the cores of the cpu_core PMU" in x86.run("pmtally", "stat", "-e", name, "true").stderr


@on("zen4")
def test_a_user_counts_reference_cycles_where_amd_has_an_event_for_them(x86):
    (row,) = stat(x86, "-e", "cpu.ref_cycles", "--", *SPIN, user="alice").values()
    assert row.value and (row.state, row.user_only) == ("exact", True)


@on("zen3")
def test_a_user_is_told_why_reference_cycles_are_refused_where_it_has_none(x86):
    (row,) = stat(x86, "-e", "cpu.ref_cycles", "--", *SPIN, user="alice").values()
    assert row.value is None
    assert "masks" not in row.reason and re.search("user mode|perf_event_paranoid", row.reason), row.reason


@on("skylake-sp")
def test_the_reason_for_a_refusal_with_smt_off_is_text(x86):
    x86.turn_smt_off()
    for row in check(x86, "cpu.flops", "cpu.flops_dp", "cpu.slots_backend"):
        assert row["state"] == "exact" or re.fullmatch(r"[ -~]{20,}", row["reason"]), row
