# SPDX-License-Identifier: GPL-2.0-or-later
"""What `check --machine` knows of the drivers' constraints. tests/x86 holds it to the drivers themselves."""

import json

import pytest
from rig import SOURCE, nodes
from rig.nodes import EVENT_AND_UMASK, amd, arm, intel, pmu, power

MPERF = pmu("msr", 11, {"event": "config:0-63"}, {"mperf": "event=0x02"})
NO_WATCHDOG = "pmtally/nmi_watchdog:0\n"
SMT_OFFLINE = "devices/system/cpu/present:0-15\n"
CACHE_BOX = pmu("uncore_cbox_0", 30, EVENT_AND_UMASK, cpumask="0,4")

APERF = pmu("msr", 11, {"event": "config:0-63"}, {"aperf": "event=1", "mperf": "event=2", "irperf": "event=6"})
SNB, SKX = intel("2D-7") + MPERF + CACHE_BOX, intel("55-4") + MPERF
SPR = intel("8F-8", topdown=True) + MPERF + pmu("cpu", 4, events={"ref-cycles": "event=0x3c,umask=0x01"})
ZEN3 = amd(25, "1-1")
ZEN4 = amd(25, "11-1") + pmu("cpu", 4, {"event": "config:0-7,32-35"}, {"ref-cycles": "event=0x120,umask=0x01"})
POWER9 = power("004e1202")


def without_smt(model):
    return intel(model, smt=False) + MPERF + "pmtally/counters/cpu:8\n"


@pytest.fixture
def plan(pmtally, public_tmp):
    return nodes.Planner(pmtally, public_tmp)


def states(result):
    return {row["state"] for row in result.events}


def box(event, umask, filter=0):
    return f"uncore_cbox_0/event={event},umask={umask},config1={filter}/"


def offcore(value):
    return f"cpu/event=0xb7,umask=1,config1={value}/"


# Events that fit together, and one more that does not fit beside them.
FULL = {
    "watchdog-on-the-cycle-counter": (SKX, "cycles r11 r12 r13 instructions", "r14"),
    "no-watchdog": (SKX + NO_WATCHDOG, "cycles r11 r12 r13 r14", "r15"),
    "two-spellings-of-cycles": (SKX + NO_WATCHDOG, "cycles r11 r12 r13 r14", "r3c"),
    "watchdog-on-amd": (ZEN4, "r11 r12 r13 r14 r15", "r16"),
    "watchdog-on-arm": (arm("d0c") + "pmtally/nmi_watchdog:1\n", "cycles r1 r2 r3 r4 r5", "r6"),
    "smt-offline": (intel("55-4", smt=False) + SMT_OFFLINE, "r11 r12 r13 r14", "r15"),
    "smt-off-in-firmware": (without_smt("55-4"), "r11 r12 r13 r14 r1d1 r2d1 r4d1 r8d1", "r15"),
    "low-counters": (without_smt("55-4"), "r1d1 r2d1 r4d1 r8d1", "r10d1"),
    "low-counters-of-golden-cove": (SPR, "r151 r1d1 r2424 re12 r412e r1c7", "r2d1"),
    "reference-cycles": (SKX, "ref-cycles", "ref-cycles:k"),
    "general-reference-cycles": (SPR, "ref-cycles ref-cycles:k r300:u", "r300:k"),
    "slots": (SPR, "topdown-retiring topdown-be-bound", "slots:u"),
    "pairs": (ZEN4 + NO_WATCHDOG, "r103 r203 r403", "r11"),
    "a-pair-beside-the-watchdog": (ZEN3, "cpu.flops rc0 rc1 rc2", "rc3"),
    "not-a-pair": (ZEN4, "r100000003 r11 r12 r13 r14", "r15"),
    "smt-erratum": (SNB, "r1d1 cycles instructions", "r151"),
    "smt-erratum-of-a-generic-event": (SNB, "L1-dcache-loads r11", "r12"),
    "no-smt-erratum": (without_smt("2D-7"), "r1d1 r11 r12 r13 r14 r15 r16 r17", "r18"),
    "one-counter": (SNB, "r148", "r2a3"),
    "offcore": (SKX, f"{offcore(1)} {offcore(2)} {offcore(2)}u", offcore(4)),
    "cache-box": (SNB, f"{box(0x35, 0x0A)} {box(0x35, 0x4A, 0x400)}", box(0x35, 0x08)),
    "cache-box-filter": (SNB, box(0x35, 0x4A, 0x400), box(0x35, 0x4A, 0x800)),
    "cache-box-filter-of-zero": (SNB, box(0x35, 0x4A, 0x400), box(0x35, 0x4A, 0)),
    "exclusive": (SKX + NO_WATCHDOG, "r11:excl", "r12"),
    "named-counters": (POWER9, "r400f6 r100fc r500fa r600f4", "r4d05e"),
}


@pytest.mark.parametrize(("machine", "fitting", "extra"), FULL.values(), ids=FULL)
def test_one_more_event_is_not_exact(plan, machine, fitting, extra):
    assert states(plan(machine, None, fitting)) == {"exact"}
    assert plan(machine, None, fitting, extra).rows(extra)[0]["state"] == "shared"


def test_constraints_agree_with_intels_file_for_emerald_rapids(plan, shared_data):
    """Four events fill counters 0-3. A fifth fits if and only if Intel gives it others."""
    events = json.loads((shared_data / "vendor-events/emeraldrapids_core.json").read_text())["Events"]
    upper = {}
    for event in events:
        if not event["Counter"].startswith("Fixed"):
            upper.setdefault(int(event["EventCode"][:4], 16), set()).add("7" in event["Counter"])
    wrong = {
        code
        for code, allowed in upper.items()
        if len(allowed) == 1
        and (states(plan(SPR, None, f"rf151 rf251 rf351 rf451 rff{code:02x}")) == {"exact"}) not in allowed
    }
    assert len(upper) > 40
    assert wrong == set()


@pytest.mark.parametrize("machine", [SKX, ZEN4], ids=["intel", "amd"])
def test_a_conflict_names_the_watchdog_only_if_it_is_on(plan, machine):
    config = "[settings]\nmultiplex off\n[perf]\ncycles\n" + "".join(f"r1{n}\n" for n in range(1, 8))
    assert "conflicts with the NMI watchdog, cycles, r11" in plan(machine, config)["r17"]["reason"]
    assert "conflicts with cycles, r11" in plan(machine + NO_WATCHDOG, config)["r17"]["reason"]


MODELS = {
    "snb": SNB,
    "skx": SKX,
    "skx-smt-offline": intel("55-4", smt=False) + MPERF + SMT_OFFLINE,
    "snb-smt-off-in-firmware": without_smt("2D-7"),
    "skx-smt-off-in-firmware": without_smt("55-4"),
    "spr": SPR,
    "zen3": ZEN3 + APERF,
    "zen4": ZEN4 + APERF,
}


@pytest.mark.parametrize("config", [None, SOURCE / "data/perfevent.conf"], ids=["default", "sample"])
@pytest.mark.parametrize("model", MODELS)
def test_the_default_set_and_the_sample_leave_counters_to_users(plan, model, config):
    rows = plan(MODELS[model], config).events
    assert {"cpu.cycles", "cpu.instructions"} <= {row["event"] for row in rows if row["state"] == "exact"}
    agent = {row["event"] for row in rows if row["pmu"] == "cpu"}
    agent -= {"INSTRUCTIONS_RETIRED", "UNHALTED_CORE_CYCLES", "RETIRED_INSTRUCTIONS", "CPU_CLK_UNHALTED"}
    perf_stat = "cycles:u instructions:u" + ("" if model == "zen3" else " ref-cycles:u")
    for user in (perf_stat, "BR_INS:u BR_MSP:u"):
        assert states(plan(MODELS[model], None, *agent, user)) == {"exact"}, user


@pytest.mark.parametrize("name", ["cpu.ref_cycles", "REF_CYC", "UNHALTED_REFERENCE_CYCLES"])
def test_reference_cycles_take_no_counter_unless_they_must(plan, name):
    def source(machine, event):
        row = plan(machine, None, event)[event]
        return row["pmu"], row["config"]

    assert source(SKX, name) == source(SKX, f"{name}:cpu=1") == ("msr", "0x2")
    assert source(SKX, f"{name}:u") == source(intel("55-4"), name) == ("cpu", "0x300")


def test_reference_cycles_in_user_mode_on_amd(plan):
    assert plan(ZEN4, None, "cpu.ref_cycles:u")["cpu.ref_cycles:u"]["config"] == "0x100000120"
    assert "msr cannot count user" in plan(ZEN3, None, "cpu.ref_cycles:u")["cpu.ref_cycles:u"]["reason"]


def test_broadwells_upper_counters_never_get_a_user_mode_event(plan):
    machine = without_smt("4F-1")
    assert states(plan(machine, None, "r11 r12 r13 r14 r15 r16")) == {"exact"}
    result = plan(machine, None, "r11:u r12:u r13:u r14:u r15:u")
    assert [row["state"] for row in result.events] == ["exact"] * 4 + ["refused"]
    assert "only 4 of this CPU's counters work with :u" in result["r15:u"]["reason"]
    default = {row["event"] for row in plan(machine).events if row["pmu"] == "cpu" and row["event"].islower()}
    assert states(plan(machine, None, *default, "cycles:u instructions:u")) == {"exact"}


def test_counters_are_reserved_by_number_on_power(plan):
    result = plan(POWER9, "[settings]\nreserve_counters 2\n[perf]\nr400f6\nr100fc\nr200fd\n")
    assert [row["state"] for row in result.events] == ["exact", "exact", "refused"]
