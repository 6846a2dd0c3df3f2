# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally status, against a real agent."""

import json
import re
import time

import pytest

FAULTS = "perfevent.hwcounters.perf__PAGE_FAULTS"
CONFIG = "[perf]\nperf::PAGE-FAULTS\nperf::PAGE-FALTS\nmem:0x10000000:w:u\n"


def status(box, *arguments, **how):
    found = json.loads(box.run("pmtally", "status", "--json", *arguments, **how).stdout)
    return found | {"events": {event["name"]: event for event in found["events"]}}


def test_each_event_has_its_state_duty_holders_and_reason(sandbox):
    started = time.time()
    box = sandbox(CONFIG, hostname="node17")
    found = status(box, "-h", box.tcp)
    assert (found["host"], found["pid"], found["config"]) == ("node17", box.agent_pid, str(box.config))
    good, bad = found["events"][FAULTS], found["events"]["perfevent.hwcounters.perf__PAGE_FALTS"]
    assert (good["state"], good["dutycycle"], good["gaps"], good["reason"]) == ("exact", 1, 0, None)
    assert started - 1 <= good["since"] <= time.time()
    assert (bad["state"], bad["dutycycle"], bad["since"]) == ("refused", None, None)

    text = box.run("pmtally", "status").stdout
    assert re.search(rf"^{FAULTS} +exact +100% +\d+s +0 +- +config", text, re.M)
    assert re.search(r"PAGE_FALTS +refused +- +- +\S+ +\[1\]", text)
    assert f"\n[1] {bad['reason']}\n" in text


def test_on_demand_events_show_only_to_those_let_in_and_looking_starts_none(sandbox):
    box = sandbox(CONFIG)
    before = box.value("tally.agent.descriptors")
    status(box, "--all")
    assert box.value("tally.agent.descriptors") == before
    assert not [name for name in status(box)["events"] if name.startswith("papi.")]
    box.store("papi.control.enable", "context_switches")
    assert "uid 0" in status(box)["events"]["papi.system.context_switches"]["holders"]
    assert "papi.system.context_switches" not in status(box, user="alice")["events"]


def test_a_release_and_who_has_it(sandbox):
    box = sandbox(CONFIG)
    holder = box.spawn("pmtally", "release", "workload", "wait", user="alice").ready()
    found = status(box, "mem_")
    assert found["released"] and f"pid {holder.pid} " in found["released_to"]
    assert [event["state"] for event in found["events"].values()] == ["released"]
    assert re.search("released to .* user alice", box.run("pmtally", "status").stdout)
    holder.go().finish()


def test_patterns(sandbox):
    box = sandbox(CONFIG)
    for pattern in ("page_faults", "perfevent.*FAULTS", FAULTS + ".value"):
        assert FAULTS in (events := status(box, pattern)["events"])
        assert not [name for name in events if "mem_" in name]
    done = box.run("pmtally", "status", "nothing", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "matches 'nothing'" in done.stderr


@pytest.mark.parametrize("command", ["status", "top"])
def test_no_pmcd(pmtally, tmp_path, command):
    done = pmtally(command, "-h", f"unix:{tmp_path}/no.socket", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"cannot reach pmcd at unix:{tmp_path}/no.socket" in done.stderr
