# SPDX-License-Identifier: GPL-2.0-or-later
"""What each release stored still opens, and what it offered is still there. See rig/released.py."""

import json
import re
from pathlib import Path

import pytest
from rig import SOURCE, released

pytestmark = pytest.mark.parametrize("release", sorted(SOURCE.glob("tests/released/*")), ids=lambda path: path.name)


@pytest.fixture
def promised(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture
def box(sandbox, release):
    return sandbox((release / "perfevent.conf").read_text(), hostname="node1")


def test_names_identifiers_flags_and_json_keys_stay(box, release, promised):
    released.use(box)
    assert box.value("tally.config.uncounted") == 0
    assert set(promised["events"]) <= {name for name, event in box.events().items() if event.state == "exact"}
    assert released.descriptors(box, release / "registry") == promised["descriptors"]
    for kind, now in (("flags", released.flags(box, list(promised["flags"]))), ("json", released.json_keys(box))):
        for command, then in promised[kind].items():
            assert set(then) - set(now[command]) == set(), command


def test_its_state_files_open_whole(box, release, promised):
    """They are made to be of this boot, and of a process that runs now."""
    process = box.spawn("cat")
    started = Path(f"/proc/{process.pid}/stat").read_text().split()[21]
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    box.value("tally.agent.pid")
    box.pause(box.agent_pid)
    for name in released.STATE_FILES:
        text = re.sub(r"\b[0-9a-f-]{36}\b", boot_id, (release / name).read_text())
        (box.state / name).write_text(re.sub(r"^\d+ \d+ ", f"{process.pid} {started} ", text, flags=re.M))
    box.restart_agent()

    assert not re.search("Warning|Error", box.log)
    assert box.value("papi.control.enable").split(",") == released.ENABLED.split()
    assert box.value("papi.control.auto_enable") == 600
    assert box.value("papi.control.attach") == str(process.pid)
    assert box.value("tally.agent.restarts") == 1
    assert released.descriptors(box, release / "registry") == promised["descriptors"]
    assert (box.state / "registry").read_text().startswith((release / "registry").read_text())


def test_its_archive_replays_and_merges_with_a_new_one(box, release):
    replayed = box.run("pmtally", "top", "--json", "-a", release / "archive").stdout
    assert "page_faults" in replayed.splitlines()[0]

    released.log(box, box.scratch / "new")
    box.run("pmlogextract", release / "archive", box.scratch / "new", box.scratch / "merged")
    dump = box.run("pmdumplog", box.scratch / "merged", "perfevent.hwcounters.perf__CPU_CLOCK.value").stdout
    assert dump.count('inst [0 or "cpu0"] value') == 8


def test_a_job_in_its_archive_is_reported(pmtally, release):
    job = json.loads(pmtally("report", "--json", "-a", release / "job", "42").stdout)
    assert [job[key] for key in ("scheduler", "user", "nodes", "complete")] == ["slurm", "nobody", ["node1"], True]
    assert job["counts"]["page_faults"] == pytest.approx(released.JOB_FAULTS, rel=0.005)
    assert job["start"] < job["end"]
