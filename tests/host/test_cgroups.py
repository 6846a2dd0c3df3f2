# SPDX-License-Identifier: GPL-2.0-or-later
"""tally.cgroup.*, on this kernel's own cgroups."""

import os
import re
import signal
from pathlib import Path

import pytest
from rig import wait_for
from rig.jobs import Cgroups, cgroup_jobs, cgroup_labels

CALLS = "syscalls:sys_enter_getpgid"
CALLS_LEAF = "syscalls_sys_enter_getpgid"
SLACK = 60  # page faults of a workload's own


@pytest.fixture
def cgroups(host, root):
    return Cgroups(host)


def config(cgroups, pattern="job_*", events="page_faults", more=""):
    return f'[cgroup "{cgroups.name(pattern)}"]\n{events}\n{more}\n'


def job(box, cgroups, path, state="exact", leaves=("page_faults",)):
    def look():
        found = cgroup_jobs(box, *leaves).get(cgroups.name(path))
        return found if found and found.state == state else None

    return wait_for(look, f"{path} to be {state}")


def numbers(box):
    lines = box.run("pminfo", "-f", "tally.job.state").stdout
    return {name: int(number) for number, name in re.findall(r'inst \[(\d+) or "(.*?)"\]', lines)}


def test_jobs_side_by_side_are_each_credited_with_their_own_work(sandbox, cgroups, tracefs):
    box = sandbox(config(cgroups, "slurm/*/job_*", f"page_faults\n{CALLS}"))
    sizes = {"slurm/uid_0/job_1": 20000, "slurm/uid_1/job_2": 7000}
    cgroups.make(*(f"{path}/step_0" for path in sizes), "slurm/uid_0/other")
    for path in sizes:
        assert job(box, cgroups, path).page_faults == 0
    work = [cgroups.start(f"{path}/step_0", "faults", n, "syscalls", n) for path, n in sizes.items()]
    for process in [process.go() for process in work]:
        process.finish()

    found = cgroup_jobs(box, "page_faults", CALLS_LEAF)
    assert set(found) == set(map(cgroups.name, sizes))
    for path, n in sizes.items():
        got = found[cgroups.name(path)]
        assert n <= got.page_faults <= n + SLACK
        assert (getattr(got, CALLS_LEAF), got.complete, got.dutycycle, got.reason, got.ended) == (n, 1, 1, "", None)
    assert box.value("tally.jobs.watched") == 2
    assert box.event("tally.cgroup.page_faults").state == "exact"


def test_an_ended_job_keeps_its_counts_for_a_while_and_no_descriptor(sandbox, cgroups):
    box = sandbox(config(cgroups, more="[settings]\nkeep_final 3600"))
    client = box.client()
    assert client.event("tally.cgroup.page_faults").state == "idle"
    before = box.open_files()
    cgroups.make("job_1")
    job(client, cgroups, "job_1")
    assert box.open_files() > before
    cgroups.run("job_1", "faults", 3000)
    cgroups.remove("job_1")
    wait_for(lambda: len(os.listdir(f"/proc/{box.agent_pid}/fd")) == before, "the descriptors to close with no fetch")

    box.reload(config(cgroups, more="[settings]\nkeep_final 1800"))
    final = job(client, cgroups, "job_1", "ended")
    assert 3000 <= final.page_faults <= 3000 + SLACK
    assert final.complete == 1
    assert final.since <= final.ended
    box.reload(config(cgroups, more="[settings]\nkeep_final 1"))
    wait_for(lambda: not cgroup_jobs(client), "the final counts to go")


def test_a_job_that_ran_before_its_counters_opened_is_incomplete(sandbox, cgroups):
    cgroups.make("job_1")
    work = cgroups.start("job_1", "spin", 20, "wait", "faults", 2000).go().ready()
    box = sandbox(config(cgroups))
    job(box, cgroups, "job_1")
    work.finish("\n")
    got = job(box, cgroups, "job_1")
    assert got.complete == 0
    assert "when its counters opened" in got.reason
    assert 2000 <= got.page_faults <= 2000 + SLACK


def test_a_reused_path_is_a_new_instance_and_numbers_outlive_the_agent(sandbox, cgroups):
    box = sandbox(config(cgroups))
    name = cgroups.name("job_1")
    cgroups.make("job_1")
    job(box, cgroups, "job_1")
    first = numbers(box)[name]
    cgroups.run("job_1", "faults", 1000)
    os.kill(box.agent_pid, signal.SIGSTOP)
    cgroups.remove("job_1")
    cgroups.make("job_1")
    os.kill(box.agent_pid, signal.SIGCONT)

    assert job(box, cgroups, f"job_1%old-{first}", "ended").page_faults >= 1000
    assert job(box, cgroups, "job_1").page_faults == 0
    second = numbers(box)[name]
    assert second != first
    box.restart_agent()
    assert wait_for(lambda: numbers(box), "the first scan") == {name: second}


def test_labels_come_from_the_path_or_from_the_jobs_processes(sandbox, cgroups):
    container = "0123456789abcdef" * 4
    paths = ["slurm/uid_0/job_7", "system.slice/slurmstepd.scope/job_8", f"a.slice/b.slice/docker-{container}.scope"]
    box = sandbox(config(cgroups, "*/*/*"))
    cgroups.make(*paths)
    cgroups.start(paths[1], user="nobody")
    v1, v2, docker = map(cgroups.name, paths)
    found = wait_for(lambda: len(got := cgroup_labels(box)) == 3 and "user" in got[v2] and got, "the job's user")
    assert found[v1].items() >= {"cgroup": v1, "slurm_job": "7", "uid": 0, "user": "root"}.items()
    assert found[v2].items() >= {"slurm_job": "8", "uid": 65534, "user": "nobody"}.items()
    assert found[docker].items() >= {"container_id": container, "unit": f"docker-{container}.scope"}.items()
    assert "slurm_job" not in found[docker]


def test_odd_bytes_in_a_path_stay_text(sandbox, cgroups):
    box = sandbox(config(cgroups))
    names = {
        b"job_a b": "job_a%20b",
        b"job_a c": "job_a%20c",
        b'job_"}\x1b\xff': "job_%22}%1B%FF",
        "job_é\\x2d.scope".encode(): "job_é\\x2d.scope",
    }
    for name in names:
        os.mkdir(os.fsencode(cgroups.place("")) + b"/" + name)
    expected = set(map(cgroups.name, names.values()))
    wait_for(lambda: set(cgroup_jobs(box)) == expected, "every name")
    assert {found["cgroup"] for found in cgroup_labels(box).values()} == expected


def test_past_the_descriptor_limit_new_cgroups_are_refused_until_there_is_room(sandbox, cgroups):
    each = os.sysconf("SC_NPROCESSORS_ONLN") + 1
    box = sandbox(config(cgroups, more=f"[settings]\nmax_job_descriptors {2 * each}"))
    for path in "job_1", "job_2":
        cgroups.make(path)
        job(box, cgroups, path)
    cgroups.make("job_3")
    refused = job(box, cgroups, "job_3", "refused")
    assert (refused.page_faults, refused.complete) == (None, 0)
    assert f"needs {each} file descriptors" in refused.reason
    assert [box.value(f"tally.jobs.{name}") for name in ("watched", "refused", "descriptors")] == [2, 1, 2 * each]

    cgroups.run("job_1", "faults", 1000)
    cgroups.run("job_3", "spin", 20)
    assert job(box, cgroups, "job_1").page_faults >= 1000
    cgroups.remove("job_1")
    assert job(box, cgroups, "job_3").complete == 0


def test_an_inotify_overflow_causes_a_rescan(sandbox, cgroups):
    queue_length = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue_length > 100000:
        pytest.skip("inotify's queue is too long to fill")
    box = sandbox(config(cgroups))
    cgroups.make("job_old")
    job(box, cgroups, "job_old")
    os.kill(box.agent_pid, signal.SIGSTOP)
    for _ in range(queue_length // 2 + 1):
        os.mkdir(cgroups.place("job_brief"))
        os.rmdir(cgroups.place("job_brief"))
    cgroups.remove("job_old")
    cgroups.make("job_new")
    os.kill(box.agent_pid, signal.SIGCONT)

    job(box, cgroups, "job_new")
    job(box, cgroups, "job_old", "ended")
    assert box.value("tally.jobs.rescans") == 1
    assert box.value("tally.jobs.missed") >= queue_length // 2


def test_a_reload_keeps_the_counts_that_stay_and_marks_those_that_are_new(sandbox, cgroups):
    box = sandbox(config(cgroups, events="page_faults\ncpu_clock"))
    cgroups.make("job_1", "job_2", "other")
    job(box, cgroups, "job_1")
    cgroups.run("job_1", "faults", 3000, "spin", 10)
    before = job(box, cgroups, "job_1").page_faults

    box.reload(config(cgroups, "job_1", "page_faults\nminor_faults") + config(cgroups, "oth*"))
    wait_for(lambda: set(cgroup_jobs(box)) == {cgroups.name("job_1"), cgroups.name("other")}, "the new scan")
    got = job(box, cgroups, "job_1", leaves=("page_faults", "minor_faults", "cpu_clock"))
    assert (got.page_faults, got.minor_faults, got.cpu_clock, got.complete) == (before, 0, None, 0)
    assert got.reason.startswith("minor_faults: it ")
    box.reload("[perf]\n")
    assert box.values("tally.cgroup.page_faults") == {}
    wait_for(lambda: box.value("tally.jobs.descriptors") == 0, "the descriptors to close")


def test_an_event_that_cannot_be_counted_leaves_the_others(sandbox, cgroups):
    box = sandbox(config(cgroups, events="page_faults\nmem:0x10000001/8:w"))
    cgroups.make("job_1")
    got = job(box, cgroups, "job_1", "refused", ("page_faults", "mem_0x10000001_8_w"))
    assert (got.page_faults, got.mem_0x10000001_8_w, got.complete) == (0, None, 0)
    assert got.reason.startswith("mem_0x10000001_8_w: ")


def test_hidden_cgroups_are_only_for_those_who_are_let_in(sandbox, cgroups):
    box = sandbox(config(cgroups))
    cgroups.make("job_1")
    job(box, cgroups, "job_1")
    assert cgroup_jobs(box, user="bob")
    box.reload(config(cgroups, more="[access]\nhide cgroups\nread user:alice"))
    wait_for(lambda: cgroup_jobs(box, user="alice"), "alice to be let in")
    for who in {"user": "bob"}, {"host": box.tcp}:
        assert "permission" in box.values("tally.cgroup.page_faults", **who).error
        assert "tally.cgroup.page_faults" not in box.events(**who)
    seen = box.sh("pminfo -flI tally; pmprobe -FI tally", user="bob", check=False)
    assert "tally.cgroup.page_faults" in seen.stdout
    assert cgroups.top not in seen.stdout


def test_public_refresh_limits_fresh_reads_for_others(sandbox, cgroups):
    box = sandbox(config(cgroups, more="[access]\npublic_refresh 60000"))
    cgroups.make("job_1")
    job(box, cgroups, "job_1")
    cgroups.run("job_1", "faults", 1000)
    assert box.total("tally.cgroup.page_faults", user="bob") == 0
    assert box.total("tally.cgroup.page_faults") >= 1000


def test_watching_cgroups_wakes_no_idle_agent(sandbox, cgroups, host):
    box = sandbox(config(cgroups))
    cgroups.make("job_1")
    job(box, cgroups, "job_1")

    def sleeps():
        return re.search(r"^voluntary_ctxt_switches:.*", host.read(f"/proc/{box.agent_pid}/status"), re.M)[0]

    def stays_asleep():
        before = sleeps()
        cgroups.run("job_1", "switches", 100)
        host.run("sleep", 1.1)
        return sleeps() == before

    wait_for(stays_asleep, "a quiet second")
