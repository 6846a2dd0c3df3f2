# SPDX-License-Identifier: GPL-2.0-or-later
"""More events than counters, and other programs that want them."""

import json

from pytest import approx
from rig import wait_for
from rig.pmu import COUNTERS, config_of, counts_during, instruction_events, name_of, states, value_of

LOOP = 1_000_000_000


def test_a_seventh_pinned_event_is_refused_up_front(small_guest, small_sandbox):
    events = instruction_events(COUNTERS + 1, "D")
    check = small_guest.run("pmtally", "check", "--json", *events, check=False)
    plan = json.loads(check.stdout)["events"]
    assert check.returncode == 1
    assert [(entry["state"], entry["verified"]) for entry in plan] == [("exact", True)] * 6 + [("refused", True)]
    assert events[0] in plan[-1]["reason"]

    box = small_sandbox(config_of(events))
    assert states(box, events) == ["exact"] * 6 + ["refused"]
    assert not box.values(value_of(events[-1]))
    assert counts_during(box, events[:6], LOOP) == approx([LOOP] * 6, rel=0.01)


def test_twelve_events_share_six_counters(small_sandbox):
    events = instruction_events(2 * COUNTERS)
    box = small_sandbox(config_of(events))
    assert counts_during(box, events, 2 * LOOP) == approx([2 * LOOP] * 12, rel=0.05)
    found = box.events()
    for event in events:
        assert (found[name_of(event)].state, found[name_of(event)].gaps) == ("shared", 0)
        assert found[name_of(event)].dutycycle == approx(0.5, abs=0.1)
    assert box.value(name_of(events[0]) + ".dutycycle", "cpu0") == approx(0.5, abs=0.1)
    assert events[-1] in found[name_of(events[0])].reason or events[6] in found[name_of(events[0])].reason


def test_multiplexed_values_never_step_back(small_sandbox):
    events = instruction_events(2 * COUNTERS)
    box = small_sandbox(config_of(events))
    client = box.client()
    wait_for(lambda: set(states(client, events)) == {"shared"})
    box.spawn("workload", *["instructions", 20_000_000, "switches", 20] * 40)
    samples = [client.fetch(*map(value_of, events)) for _ in range(25)]
    for event in events:
        series = [sample[value_of(event)]["cpu0"] for sample in samples]
        assert series == sorted(series) and series[0] < series[-1]


def test_with_multiplexing_off_the_first_six_of_twelve_are_exact(small_sandbox):
    events = instruction_events(2 * COUNTERS)
    box = small_sandbox(config_of(events, "multiplex off"))
    assert states(box, events) == ["exact"] * 6 + ["refused"] * 6
    assert events[0] in box.event(name_of(events[-1])).reason
    assert counts_during(box, events[:6], LOOP) == approx([LOOP] * 6, rel=0.01)


def test_a_store_of_twelve_is_all_or_nothing(small_sandbox):
    events = instruction_events(2 * COUNTERS)
    box = small_sandbox("")
    box.store("papi.control.multiplex", 0)
    refusal = box.store("papi.control.enable", ",".join(events), check=False)
    assert "No space left" in refusal.stdout + refusal.stderr
    assert events[6] in box.value("papi.control.status")
    assert "lost" not in box.run("workload", "pinned", COUNTERS).stdout

    box.store("papi.control.multiplex", 1)
    box.store("papi.control.enable", ",".join(events))
    natives = box.names("papi.native")
    assert len(natives) == 12
    wait_for(lambda: all(box.fetch(*natives).values()), "values for all twelve")
    assert [event.state for name, event in box.events().items() if name in natives] == ["shared"] * 12


def test_counters_that_a_rival_pins_are_reported_and_regained(small_sandbox):
    events = ["instructions", "cycles"]
    box = small_sandbox(config_of(events))
    client = box.client()
    before = client.total(value_of("instructions"))
    rival = box.spawn("workload", "rival", "wait").ready()
    wait_for(lambda: states(client, events) == ["lost", "lost"], "the loss to be noticed")
    assert not client.values(value_of("instructions"))
    assert "another program" in client.event(name_of("instructions")).reason

    rival.finish()
    assert wait_for(lambda: client.value(value_of("instructions"), "cpu0"), "a value") >= before
    assert counts_during(box, ["instructions"], LOOP) == approx([LOOP], rel=0.01)
    wait_for(lambda: states(client, events) == ["exact", "exact"], "exact counting")
    assert client.event(name_of("instructions")).gaps == 1


def test_an_agent_that_starts_under_a_rival_counts_once_it_exits(small_guest, small_sandbox):
    rival = small_guest.spawn("workload", "rival", "wait").ready()
    box = small_sandbox(config_of(["instructions"]))
    client = box.client()
    assert not client.values(value_of("instructions"))
    assert "another program" in client.event(name_of("instructions")).reason
    assert client.store("papi.control.enable", "TOT_CYC") == "Device or resource busy"

    rival.finish()
    assert counts_during(box, ["instructions"], LOOP) == approx([LOOP], rel=0.01)


def test_a_blanket_fetch_leaves_configured_duty_cycles_alone(small_sandbox):
    events = instruction_events(COUNTERS, "u")
    box = small_sandbox(config_of(events))
    client = box.client()
    box.run("pminfo", "-f", "papi")
    assert counts_during(box, events, LOOP) == approx([LOOP] * 6, rel=0.01)
    assert set(states(client, events)) == {"exact"}
    assert min(client.value(name_of(event) + ".dutycycle", "cpu0") for event in events) > 0.97

    assert client.total("papi.system.TOT_CYC") > 0  # it has a counter of its own
    assert not client.values("papi.system.TOT_INS")
    assert "papi.control.enable" in client.event("papi.system.TOT_INS").reason
    box.store("papi.control.enable", "TOT_INS")
    wait_for(lambda: client.value("papi.system.TOT_INS") and set(states(client, events)) == {"shared"})


def test_reserved_counters_stay_free_for_users(small_sandbox):
    events = instruction_events(COUNTERS)
    box = small_sandbox(config_of(events, "reserve_counters 2"))
    assert states(box, events) == ["exact"] * 4 + ["refused"] * 2
    assert "2 counters are reserved" in box.event(name_of(events[-1])).reason
    assert box.store("papi.control.enable", instruction_events(1, "u")[0], check=False).returncode != 0

    perf = ["perf", "stat", "-x,", "-e", "{instructions:u,instructions:u}", "workload", "instructions", LOOP]
    rows = [line.split(",") for line in box.run(*perf, user="alice").stderr.splitlines()]
    assert [(int(row[0]), row[4]) for row in rows] == [(approx(LOOP, rel=0.01), "100.00")] * 2


def test_a_process_gets_turns_on_a_full_pmu(small_sandbox):
    events = [*instruction_events(COUNTERS), "cycles"]
    box = small_sandbox(config_of(events))
    work = box.spawn("workload", "wait", "instructions", 2 * LOOP, "wait").ready()
    client = box.client()
    box.store("papi.control.enable", "TOT_INS")
    box.store("papi.control.attach", work.pid)
    work.go().ready()
    assert client.total("papi.process.TOT_INS") == approx(2 * LOOP, rel=0.05)
    assert 0.1 < client.total("papi.attached.dutycycle") < 0.9
    assert set(states(client, events[:-1])) == {"shared"}


def test_stat_gets_turns_on_a_full_pmu(small_sandbox):
    events = [*instruction_events(COUNTERS), "cycles"]
    box = small_sandbox(config_of(events))
    done = box.run("pmtally", "stat", "--json", "-e", "instructions:u", "--", "workload", "instructions", 2 * LOOP)
    (counted,) = json.loads(done.stdout or done.stderr)["events"]
    assert counted["value"] == approx(2 * LOOP, rel=0.05)
    wait_for(lambda: set(states(box, events)) == {"exact"}, "the agent to have the PMU to itself again")
