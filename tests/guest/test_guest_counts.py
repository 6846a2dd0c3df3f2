# SPDX-License-Identifier: GPL-2.0-or-later
"""True counts from a real PMU driver, through a real pmcd."""

import pytest
from pytest import approx
from rig import Sandbox
from rig.pmu import config_of, counts_during, name_of, states

LOOP = 5_000_000_000
SPELLINGS = ["instructions", "INST_RETIRED", "arm_n1::INST_RETIRED:u", "armv8_pmuv3/inst_retired/", "r8"]


def test_every_spelling_counts_a_known_loop_within_one_percent(small_sandbox):
    box = small_sandbox(config_of(SPELLINGS))
    assert counts_during(box, SPELLINGS, LOOP) == approx([LOOP] * len(SPELLINGS), rel=0.01)
    assert set(states(box, SPELLINGS)) == {"exact"}


def test_the_default_set_is_exact_and_true(small_sandbox):
    box = small_sandbox()
    names = ["tally.cpu.instructions", "perfevent.hwcounters.INSTRUCTIONS_RETIRED.value", "papi.system.TOT_INS"]
    client = box.client()
    work = box.spawn("workload", "wait", "instructions", LOOP, "wait").ready()
    before = [client.total(name) for name in names]
    work.go().ready()
    assert [client.total(name) - start for name, start in zip(names, before, strict=True)] == approx(
        [LOOP] * 3, rel=0.01
    )
    assert client.total("tally.cpu.cycles") > LOOP
    assert "shared" not in {event.state for event in client.events().values()}


@pytest.mark.parametrize(
    "start",
    [
        'pmstore papi.control.enable "TOT_INS,TOT_CYC"; pmstore papi.control.reset "TOT_INS,TOT_CYC"',
        "pmprobe -v papi.preset.total_inst papi.preset.TOT_CYC mem.util.shmem",
    ],
    ids=["pmstore", "pmprobe"],
)
def test_a_script_that_measures_two_phases(small_sandbox, start):
    probe = "pmprobe -v papi.preset.total_inst papi.preset.TOT_CYC mem.util.shmem"
    script = f"""
        {start}
        workload instructions {2 * LOOP}; {probe}
        pmstore papi.control.reset "TOT_CYC" > /dev/null
        workload instructions {LOOP}; {probe}
    """
    lines = small_sandbox("").sh(script).stdout.splitlines()[-6:]
    assert [line.split()[1] for line in lines] == ["1"] * 6
    instructions, cycles, _, later_instructions, later_cycles, _ = (int(line.split()[2]) for line in lines)
    # The script's own commands are counted too. This guest takes one cycle for each instruction.
    assert 2 * LOOP <= instructions < 2.02 * LOOP and 2 * LOOP <= cycles < 2.1 * LOOP
    assert 3 * LOOP <= later_instructions < 3.03 * LOOP
    assert LOOP <= later_cycles < 1.1 * LOOP


def test_placement_and_labels_follow_the_topology(guest_sandbox):
    box = guest_sandbox(config_of(["instructions", "cycles node", "INST_RETIRED:u:cpu=3"]))
    assert list(box.values(name_of("instructions") + ".value")) == ["cpu0", "cpu1", "cpu2", "cpu3"]
    assert list(box.values(name_of("cycles") + ".value")) == ["cpu0", "cpu2"]
    assert list(box.values(name_of("INST_RETIRED:u:cpu=3") + ".value")) == ["cpu3"]
    labels = box.run("pminfo", "-l", name_of("cycles") + ".value").stdout.splitlines()[-1]
    assert '"cpu":2' in labels and '"node":1' in labels


def test_perf_event_paranoid_is_named_until_it_allows(small_guest):
    box = Sandbox(small_guest, config_of(["instructions"]), user="alice")
    event = box.event(name_of("instructions"))
    assert (event.state, "perf_event_paranoid" in event.reason) == ("refused", True)
    assert not box.values(name_of("instructions") + ".value")

    small_guest.set("/proc/sys/kernel/perf_event_paranoid", 0)
    box.restart_agent()
    assert box.total(name_of("instructions") + ".value") > 0


def test_root_counts_at_debians_strictest_paranoia(small_guest):
    """At this level each open needs a capability, also those made after the agent has dropped some."""
    small_guest.set("/proc/sys/kernel/perf_event_paranoid", 3)
    box = Sandbox(small_guest, "")
    box.store("papi.control.enable", "TOT_INS")
    assert box.total("papi.system.TOT_INS") > 0
