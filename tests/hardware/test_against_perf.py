# SPDX-License-Identifier: GPL-2.0-or-later
"""
The agent and `pmtally stat` beside `perf stat`. Both count the same run, one event at a time, so that neither
multiplexing nor other load on the machine can part them.
"""

import re

import pytest
from pytest import approx
from rig import Sandbox
from rig.jobs import stat_report
from rig.perf import IN_C, PERF_STAT, perf_count, perf_counting

LOOP = 200_000_000
STAT = ("pmtally", "stat", "--json", "-o", "-")
MIB = 1 << 20
# pmtally's name, perf's name, and how many of pmtally's units make one of perf's.
SYSTEM_EVENTS = [
    ("cpu.instructions", "instructions", 1),
    ("cpu.cycles", "cycles", 1),
    ("cpu.ref_cycles", "ref-cycles", 1),
    ("memory.read_bytes", "uncore_imc/cas_count_read/", MIB),
    ("energy.package", "power/energy-pkg/", 1e6),
]


def need(machine, event, *scope):
    if perf_count(machine, event, "true", scope=scope) is None:
        pytest.skip(f"perf cannot count {event} here")


def waiting_loop(machine):
    """It stays on one CPU, and so on one kind of core."""
    cpu = re.search(r"Cpus_allowed_list:\s*(\d+)", machine.read("/proc/self/status"))[1]
    return machine.spawn("workload", "cpu", cpu, "wait", "instructions", LOOP, "wait").ready()


# Not ref-cycles: many Intel CPUs have one counter for it, on which the two tools would be multiplexed.
@pytest.mark.parametrize("event", ["instructions:u", "cycles:u", "branches:u"])
def test_stat_agrees_on_a_process(machine, event):
    need(machine, event)
    work = waiting_loop(machine)
    ours = machine.spawn(*STAT, "-e", event, "-p", work.pid, "--", "workload", "wait").ready()
    with perf_counting(machine, event, "-p", work.pid) as perf:
        work.go().ready()
    (row,) = stat_report(ours.finish("\n").stdout).events.values()
    assert (row.state, row.value) == ("exact", approx(perf.count, rel=0.02))


@pytest.mark.parametrize(("name", "event", "scale"), SYSTEM_EVENTS, ids=[name for name, *_ in SYSTEM_EVENTS])
def test_the_agent_agrees_on_the_machine(machine, name, event, scale):
    """perf's count must lie between the agent's over a shorter time and over a longer one."""
    need(machine, event, "-a")
    metric = f"tally.{name}"
    client = Sandbox(machine, f"[portable]\n{name}\n").client()
    work = waiting_loop(machine)
    outer = -client.total(metric)
    with perf_counting(machine, event, "-a") as perf:
        inner = -client.total(metric)
        work.go().ready()
        inner += client.total(metric)
    outer += client.total(metric)
    rounding = 0.01 * scale  # perf prints two decimals
    assert client.event(metric).state == "exact"
    assert 0 < 0.99 * inner <= perf.count * scale + rounding
    assert perf.count * scale - rounding <= 1.01 * outer


def test_the_default_set_is_exact_and_leaves_perf_its_counters(machine):
    box = Sandbox(machine)
    rows = box.run(*PERF_STAT, "-a", "-e", "cycles,instructions", "--", "workload", "spin", 200, env=IN_C).stderr
    assert {row.split(",")[4] for row in rows.splitlines() if not row.startswith(",")} == {"100.00"}
    states = {name: event.state for name, event in box.events().items() if event.state != "idle"}
    assert states["tally.cpu.instructions"] == "exact" and set(states.values()) == {"exact"}
