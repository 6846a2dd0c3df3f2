# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally list and snapshot, and event names on this machine's kernel."""

import json
import re
import shutil

import pytest
from rig import SOURCE

SKYLAKE = SOURCE / "tests/machines/skylake-sp.txt"


def listed(pmtally, *args, **how):
    return {event["name"]: event for event in json.loads(pmtally("list", "--json", *args, **how).stdout)["events"]}


def planned(pmtally, *args, **how):
    rows = json.loads(pmtally("check", "--json", *args, check=False, **how).stdout)["events"]
    return [{key: row[key] for key in ("event", "pmu", "type", "config", "cpus", "state")} for row in rows]


def test_one_line_for_each_event(pmtally):
    lines = pmtally("list", "--machine", SKYLAKE).stdout.splitlines()
    assert [line.split() for line in lines] == [
        [name, event["source"]] for name, event in listed(pmtally, "--machine", SKYLAKE).items()
    ]
    assert {line.split()[1] for line in lines} >= {"portable", "preset", "software", "generic", "sysfs", "energy"}


def test_words_search_names_masks_and_descriptions(pmtally):
    def names(*words):
        return list(listed(pmtally, "--machine", SKYLAKE, *words))

    assert names("-s", "sysfs", "CAS_COUNT", "read") == ["uncore_imc_*/cas_count_read/"]
    assert names("-s", "software", "needed no i/o") == ["minor-faults"]
    assert names("-s", "software", "-s", "generic", "m*s") == ["minor-faults", "major-faults"]
    if names("-s", "software", "-s", "libpfm4")[-1] != "cgroup-switches":  # libpfm4 has x86 tables
        assert names("-s", "libpfm4", "l2_rqsts:code_rd_miss") == ["L2_RQSTS"]
        shown = pmtally("list", "--machine", SKYLAKE, "-md", "L2_RQSTS").stdout
        assert re.search(r"^ +:CODE_RD_MISS +mask +\w", shown, re.M) and re.search(r"^ +:c +modifier", shown, re.M)


@pytest.mark.parametrize(
    ("word", "ratio", "metric"),
    [
        ("ipc", "ipc", "cpu.cycles"),
        ("bandwidth", "read_bandwidth", "memory.write_bytes"),
        ("topdown", "backend_bound", "cpu.slots_retiring"),
        ("watts", "package_watts", "energy.package"),
    ],
)
def test_words_find_ratios_and_their_metrics(pmtally, word, ratio, metric):
    found = listed(pmtally, "--machine", SOURCE / "tests/machines/emerald-rapids.txt", word)
    assert (found[ratio]["source"], found[metric]["source"]) == ("ratio", "portable")
    assert "cpu.branches" not in found and "branch_miss" not in found


def test_a_ratio_is_listed_only_on_request_and_where_it_can_be_counted(pmtally):
    assert "ipc" not in listed(pmtally, "--machine", SKYLAKE)
    assert "ipc" in listed(pmtally, "--machine", SKYLAKE, "-s", "ratio")
    done = pmtally("list", "--machine", SOURCE / "tests/machines/virtual-no-pmu.txt", "-s", "ratio", "ipc", check=False)
    assert done.returncode == 1 and "ipc is a ratio of events that this machine cannot count" in done.stderr


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["list", "task-clokc"], 1, "did you mean task-clock"),
        (["list", "-s", "hardware"], 2, "unknown source 'hardware'"),
        (["list", "--machine", "/nonexistent"], 2, "/nonexistent: No such file"),
        (["snapshot", "/nonexistent/node.txt"], 1, "cannot write /nonexistent/node.txt"),
        (["snapshot", "one", "two"], 2, "at most one file"),
    ],
)
def test_failures(pmtally, args, status, message):
    result = pmtally(*args, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_vendors_text_stays_text(pmtally, public_tmp):
    (public_tmp / "events").mkdir()
    event = {"EventName": "ODD.ONE", "EventCode": "0x1", "BriefDescription": 'a "b"\x1b[2J\nc'}
    (public_tmp / "events/mine.json").write_text(json.dumps([event]))
    args, env = ("--machine", SKYLAKE, "-s", "vendor"), {"PMTALLY_DATA_PATH": str(public_tmp)}
    assert pmtally("list", "-d", *args, env=env).stdout.split(None, 2) == ["ODD.ONE", "vendor", 'a "b"?[2J?c\n']
    assert listed(pmtally, *args, env=env)["ODD.ONE"]["description"].startswith('a "b"')


def test_a_snapshot_plans_and_lists_as_the_machine_does(pmtally, public_tmp, tracefs, cpus):
    saved = public_tmp / "node.txt"
    pmtally("snapshot", saved)
    assert saved.read_text() == pmtally("snapshot").stdout
    assert json.loads(pmtally("snapshot", "--json").stdout)["files"]["pmtally/format"] == "1"
    events = ["page-faults", f"cs:u:cpu={cpus[-1]}", "sched:sched_switch", "mem:0x1000:w", "sched:no_such_event"]
    assert planned(pmtally, "--machine", saved, *events) == planned(pmtally, *events)
    assert listed(pmtally, "--machine", saved) == listed(pmtally)


def test_a_snapshot_is_written_through_a_link(pmtally, public_tmp):
    (public_tmp / "link").symlink_to("node.txt")
    pmtally("snapshot", "-o", public_tmp / "link")
    assert (public_tmp / "link").is_symlink() and "pmtally/format:1\n" in (public_tmp / "node.txt").read_text()


def test_tracepoints_say_what_keeps_them_away(host, pmtally, tracefs):
    if not tracefs.stat().st_mode & 0o005:
        assert "may not read tracefs" in pmtally("check", "sched:sched_switch", user="nobody", check=False).stdout
    script = "umount -a -t tracefs,debugfs; pmtally check sched:sched_switch"
    assert "mount -t tracefs" in host.run("unshare", "-m", "sh", "-c", script, check=False).stdout


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.parametrize(
    "event", ["major-faults", "cs:u", "sched:sched_switch", "software/config=5/", "mem:0x1000/2:w", "msr/tsc/"]
)
def test_perf_encodes_the_same(host, pmtally, tracefs, event):
    perf = host.run("perf", "stat", "-vv", "-e", event, "true", check=False)
    if perf.returncode != 0:
        pytest.skip(f"perf cannot count {event} here")

    def field(name):
        found = re.search(rf"^  (?:{{ bp_\w+, )?{name}(?: }})? +(\w+)", perf.stderr, re.M)
        return int(found[1], 0) if found else 0

    (row,) = json.loads(pmtally("check", "--json", event).stdout)["events"]
    configs = ("config", "config1", "config2")
    assert (row["state"], row["verified"], row["type"]) == ("exact", True, field("type"))
    assert [int(row[name], 16) for name in configs] == [field(name) for name in configs]
