# SPDX-License-Identifier: GPL-2.0-or-later
"""doctor, status and top where a real PMU driver counts, multiplexes and refuses."""

import json

from rig.pmu import config_of, instruction_events


def doctor(where, **how):
    checks = json.loads(where.run("pmtally", "doctor", "--json", check=False, **how).stdout)["checks"]
    return {check["check"]: check for check in checks}


def test_a_true_pmu_passes_until_a_rival_pins_it_all(small_sandbox):
    box = small_sandbox(None)
    found = doctor(box, user="alice")
    assert {name for name, check in found.items() if check["level"] in ("warning", "problem")} <= {"bpf"}
    assert found["counting"]["level"] == "ok"
    box.spawn("workload", "rival", "wait").ready()
    assert "pinned every counter" in doctor(box)["counting"]["found"]


def test_paranoia_that_locks_a_user_out(small_sandbox, small_guest):
    box = small_sandbox(None)
    small_guest.set("/proc/sys/kernel/perf_event_paranoid", 3)
    found = doctor(box, user="alice")
    assert (found["permission"]["level"], found["counting"]["level"]) == ("problem", "skipped")
    assert "kernel.perf_event_paranoid=2" in found["permission"]["fix"]


def test_a_full_pmu_is_still_probed_and_top_marks_its_estimates(small_sandbox):
    box = small_sandbox(
        config_of(instruction_events(10)) + "[portable]\ncpu.instructions\ncpu.cycles\ncpu.page_faults\n"
    )
    found = doctor(box)
    assert (found["counting"]["level"], found["events"]["level"]) == ("ok", "warning")
    frame = json.loads(box.run("pmtally", "top", "--json", "-s", 1, "-t", 0.2).stdout)
    marked = {measure["name"]: measure["estimated"] for measure in frame["measures"] if measure["value"] is not None}
    assert (marked["ipc"], marked["page_faults"]) == (True, False)
