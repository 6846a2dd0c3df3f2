# SPDX-License-Identifier: GPL-2.0-or-later
"""The configured counters, through a real pmcd on this machine's kernel."""

import re
import time
from pathlib import Path

import pytest
from rig import OWN_ADDRESS, wait_for

PREFIX = "perfevent.hwcounters."
FAULTS = f"{PREFIX}page_faults.value"
CALLS = f"{PREFIX}syscalls_sys_enter_getpgid.value"
BREAKPOINT = f"mem:{OWN_ADDRESS:#x}:w:u"
HITS = f"{PREFIX}{BREAKPOINT.replace(':', '_')}.value"


@pytest.mark.parametrize("pipe", [False, True])
def test_breakpoint_hits_are_exact_and_agree_with_perf_stat(sandbox, pipe):
    box = sandbox(f"[perf]\n{BREAKPOINT}\n", pipe=pipe)
    before = box.total(HITS)
    perf = box.run("perf", "stat", "-x,", "-e", BREAKPOINT, "workload", "at", OWN_ADDRESS, "hits", 5000)
    assert box.total(HITS) - before == int(perf.stderr.split(",")[0]) == 5000


def test_system_calls_land_on_their_cpus_instance(sandbox, tracefs, cpus):
    box = sandbox("[perf]\nsyscalls:sys_enter_getpgid\n")
    around = box.spawn("perf", "stat", "-x,", "-aA", "-e", "syscalls:sys_enter_getpgid", "workload", "wait").ready()
    before = box.values(CALLS)
    box.run("workload", "cpu", cpus[-1], "syscalls", 1000)
    gained = {cpu: count - before[cpu] for cpu, count in box.values(CALLS).items()}
    most = {f"cpu{cpu}": int(n) for cpu, n in re.findall(r"^CPU(\d+),(\d+),", around.finish("\n").stderr, re.M)}
    assert gained[f"cpu{cpus[-1]}"] >= 1000
    assert all(count <= most[cpu] for cpu, count in gained.items()), (gained, most)


def test_pcps_clients_see_descriptors_help_labels_and_profiles(sandbox, cpus):
    box = sandbox("[perf]\npage-faults\n")
    last = f"cpu{cpus[-1]}"
    described = box.run("pminfo", "-dtTl", FAULTS).stdout
    for fact in ("64-bit int", "Semantics: counter", "Units: count", "[Count of page-faults]", "tally.event.reason"):
        assert fact in described
    labels = re.search(rf'"{last}"\] labels (.*)', described).group(1)
    for label in ('"agent":"perfevent"', '"device_type":"cpu"', f'"cpu":{cpus[-1]}', '"core":', '"package":'):
        assert label in labels
    header, values = box.run("pmval", "-r", "-s", 1, "-i", last, FAULTS).stdout.splitlines()[-2:]
    assert (header.split(), len(values.split())) == ([last], 1)


def test_every_listed_metric_has_help_and_a_sound_value(sandbox):
    box = sandbox()
    assert box.run("pminfo", "-v", "tally.agent", "tally.config", "tally.event", "tally.cpu", "perfevent").stdout == ""
    lines = box.run("pminfo", "-t", "perfevent", "papi", "tally").stdout.splitlines()
    assert len(lines) > 50
    assert [line for line in lines if not re.fullmatch(r"\S+ \[.+\]", line)] == []
    assert box.value("tally.agent.collisions") == 0


def test_one_failure_does_not_stop_everything(sandbox):
    box = sandbox("[perf]\nno_such_event\npage-faults\n")
    assert box.total(FAULTS) > 0
    assert box.values(f"{PREFIX}no_such_event.value") == {}
    refused = box.event(f"{PREFIX}no_such_event")
    assert (refused.state, refused.dutycycle, refused.since) == ("refused", None, None)
    assert refused.reason in box.log
    assert box.log.count("no_such_event") == 1


@pytest.mark.parametrize(
    ("config", "message"),
    [("[no_such_pmu]\nINSTRUCTIONS\n", "no_such_pmu"), ("[perf\n", "perfevent.conf:1:"), ("\0", "NUL")],
)
def test_the_agent_stays_up_with_an_unfitting_or_bad_config(sandbox, config, message):
    box = sandbox(config)
    assert box.value("perfevent.active") == 0
    assert message in box.value("tally.config.messages")
    assert message in box.log
    box.reload("[perf]\npage-faults\n")
    assert box.total(FAULTS) > 0


def test_with_no_config_it_says_what_it_picked(sandbox):
    box = sandbox()
    assert box.value("tally.config.file") == ""
    assert box.names("tally.cpu")[0] in box.value("tally.config.messages")
    assert {event.state for event in box.events(user="nobody").values()} == {"exact"}


def test_uncore_and_energy_metrics_reach_real_clients(sandbox):
    box = sandbox(agent=["pmdatally-model", "--cpus", 4])
    client = box.client()
    per_second = {"tally.memory.read_bytes": 640e6, "tally.energy.package": 30e6}

    def timed_fetch():
        return time.monotonic(), client.fetch(*per_second), time.monotonic()

    outer_start, before, inner_start = timed_fetch()
    rates = box.run("pmval", "-s", 1, "-t", 0.2, "-f", 0, "tally.memory.read_bytes").stdout
    assert "byte / sec" in rates
    assert rates.splitlines()[-2].split() == ["package0", "package1"]
    inner_end, after, outer_end = timed_fetch()
    for name, rate in per_second.items():
        for package in ("package0", "package1"):
            seconds = (after[name][package] - before[name][package]) / rate
            assert 0.99 * (inner_end - inner_start) <= seconds <= 1.01 * (outer_end - outer_start), name


@pytest.mark.parametrize("pipe", [False, True])
def test_an_idle_agent_never_wakes(sandbox, pipe):
    box = sandbox("[perf]\npage-faults\n[access]\nread group:hpc\n", pipe=pipe)
    box.total(FAULTS, user="alice")
    status = Path(f"/proc/{box.value('tally.agent.pid')}/status")

    def sleeps_through(seconds):
        before = re.findall(r"ctxt_switches:.*", status.read_text())
        box.machine.run("sleep", seconds)
        return re.findall(r"ctxt_switches:.*", status.read_text()) == before

    wait_for(lambda: sleeps_through(1.5), "a stretch with no wake-up")
