# SPDX-License-Identifier: GPL-2.0-or-later
"""tally.cgroup.*, on this kernel's own cgroups."""

import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from rig import wait_for
from rig.jobs import Cgroups, cgroup_jobs, cgroup_labels, skip_without_bpf_accounting
from rig.users import ALICE

CALLS = "syscalls:sys_enter_getpgid"
CALLS_LEAF = "syscalls_sys_enter_getpgid"
SLACK = 60  # page faults of a workload's own


@pytest.fixture(params=["bpf", "kernel"])
def cgroups(request, host, root):
    if request.param == "bpf":
        skip_without_bpf_accounting(host)
    made = Cgroups(host)
    made.method = request.param
    return made


def only(method):
    return pytest.mark.parametrize("cgroups", [method], indirect=True)


def config(cgroups, pattern="job_*", events="page_faults", more=""):
    header = f'[cgroup "{cgroups.name(pattern)}"]' if pattern else "[jobs]"
    return f"{header}\n{events}\n{more}\n[settings]\njob_accounting {cgroups.method}\n"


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
    assert (box.open_files() > before) == (cgroups.method == "kernel")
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


@only("kernel")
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


@only("kernel")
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


@only("kernel")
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


def stalled(box):
    stack = contextlib.ExitStack()
    box.pause(box.agent_pid)
    stack.callback(os.kill, box.agent_pid, signal.SIGCONT)
    return stack


@only("bpf")
@pytest.mark.parametrize("stall", [False, True])
def test_a_thousand_brief_jobs_are_each_listed_with_their_own_count(sandbox, cgroups, tracefs, host, stall):
    box = sandbox(config(cgroups, events=f"page_faults\n{CALLS}"))
    client = box.client()
    before = client.value("tally.agent.descriptors"), box.open_files()
    with stalled(box) if stall else contextlib.nullcontext():
        host.run("brief-jobs", cgroups.place("job_"), 1000)
    found = wait_for(lambda: len(got := cgroup_jobs(client, "page_faults", CALLS_LEAF)) == 1000 and got, "all jobs")
    for number in range(1000):
        got = found[cgroups.name(f"job_{number}")]
        assert (getattr(got, CALLS_LEAF), got.complete) == (number, 1)
        assert 100 <= got.page_faults <= 100 + SLACK
    assert client.value("tally.jobs.missed") == 0
    assert (client.value("tally.agent.descriptors"), box.open_files()) == before


@only("bpf")
def test_what_the_buffers_lose_is_counted_and_never_complete(sandbox, cgroups, tracefs):
    box = sandbox(config(cgroups, events=CALLS))
    client, made = box.client(), 12000
    with stalled(box):
        for number in range(made - 1):
            os.mkdir(cgroups.place(f"job_{number}"))
            os.rmdir(cgroups.place(f"job_{number}"))
        cgroups.make("job_late")
        cgroups.run("job_late", "spin", 20)
    assert job(client, cgroups, "job_late", leaves=()).complete == 0
    listed, missed = len(client.values("tally.job.state")), client.value("tally.jobs.missed")
    assert listed > 4000 and client.value("tally.jobs.rescans") == 1
    assert made <= listed + missed <= made + 100  # other programs' cgroups may be among the lost


@only("bpf")
def test_ten_thousand_jobs_take_no_more_descriptors_than_one(sandbox, cgroups):
    box = sandbox(config(cgroups))
    client = box.client()
    cgroups.make("job_0")
    job(client, cgroups, "job_0")
    before = client.value("tally.agent.descriptors"), box.open_files()
    for number in range(1, 10000):
        os.mkdir(cgroups.place(f"job_{number}"))
    wait_for(lambda: client.value("tally.jobs.watched") == 10000, "all of them")
    assert (client.value("tally.agent.descriptors"), box.open_files()) == before
    cgroups.run("job_9999", "faults", 1000)
    assert client.values("tally.cgroup.page_faults")[cgroups.name("job_9999")] >= 1000


def test_jobs_that_come_and_go_on_one_path_are_listed_or_missed(sandbox, cgroups):
    box = sandbox(config(cgroups))
    with stalled(box):
        for _ in range(5):
            cgroups.make("job_1")
            cgroups.run("job_1", "faults", 100)
            cgroups.remove("job_1")
        cgroups.make("job_1")
    job(box, cgroups, "job_1")
    listed = 6 if cgroups.method == "bpf" else 1
    wait_for(lambda: (len(cgroup_jobs(box)), box.value("tally.jobs.missed")) == (listed, 6 - listed), "all six")


def test_a_job_includes_its_steps_and_a_process_that_is_moved_is_split(sandbox, cgroups, tracefs):
    box = sandbox(config(cgroups, "**/job_*", CALLS) + config(cgroups, "**/job_*/step_*", CALLS))
    paths = "a/b/job_1", "a/b/job_1/step_0", "a/b/job_1/step_1", "job_2"
    cgroups.make(*paths, "a/b/job_1/step_1/task", "a/b/job_1/other")
    for path in paths:
        job(box, cgroups, path, leaves=())
    work = cgroups.start(paths[1], *(step for n in (1, 20, 300, 4000) for step in ("syscalls", n, "wait")))
    for path in "a/b/job_1/step_1/task", "a/b/job_1/other", "job_2":
        work.go().ready()
        Path(cgroups.place(path), "cgroup.procs").write_text(str(work.pid))
    work.go().ready()
    found = cgroup_jobs(box, CALLS_LEAF)
    assert [getattr(found[cgroups.name(path)], CALLS_LEAF) for path in paths] == [321, 1, 20, 4000]
    assert all(got.complete for got in found.values())


def test_a_job_that_never_sleeps_is_current_at_every_fetch_and_when_it_is_moved(sandbox, cgroups, cpus):
    box = sandbox(config(cgroups, events="cpu_clock"))
    client = box.client()
    cgroups.make("job_1", "job_2")
    job(client, cgroups, "job_2", leaves=())
    work = cgroups.start("job_1", "cpu", cpus[-1], "spin", 600_000).go()

    def used_ns(path):
        return int(Path(cgroups.place(path), "cpu.stat").read_text().split()[1]) * 1000

    def check(path):
        """The kernel's own figure lags by up to a tick, and leaves out what a hypervisor steals."""
        for wanted_ns in 1e8, 2e8:
            least = wait_for(lambda wanted_ns=wanted_ns: (ns := used_ns(path)) > wanted_ns and ns)
            found = client.fetch("tally.cgroup.cpu_clock", "tally.job.cpu_time")
            assert all(values[cgroups.name(path)] > 0.9 * least for values in found.values())

    check("job_1")
    Path(cgroups.place("job_2"), "cgroup.procs").write_text(str(work.pid))
    check("job_2")
    left = client.values("tally.cgroup.cpu_clock")[cgroups.name("job_1")]
    wait_for(lambda: used_ns("job_2") > 3e8)
    assert client.values("tally.cgroup.cpu_clock")[cgroups.name("job_1")] == left


def test_the_jobs_section_finds_each_schedulers_jobs_and_says_whose_they_are(sandbox, cgroups, host, public_tmp, cpus):
    sluid, slot = "system.slice/slurmstepd.scope/s8FJ2M0QW7XA00", "condor_var_lib_condor_execute_slot1"
    expected = {
        "system.slice/slurmstepd.scope/job_41": ("slurm", "41"),
        sluid: ("slurm", "42"),
        "pbs_jobs.service/jobid/43.head": ("pbs", "43.head"),
        f"htcondor/{slot}.slice/{slot}.scope": ("htcondor", "44.5"),
    }
    (public_tmp / ".job.ad").write_text("AutoClusterId = 9\nClusterId = 44\nProcId = 5\n")
    box = sandbox(config(cgroups, None))
    with stalled(box):
        cgroups.make(*expected, f"{sluid}/step_0/slurm", "system.slice/slurmstepd.scope/system")
        for path, title, user in [
            *((path, "slurmstepd: [666.0]", "alice") for path in expected),
            (f"{sluid}/step_0/slurm", "slurmstepd: [42.0 stepmgr]", None),
        ]:
            command = "bash", "-c", f"exec -a '{title}' workload wait"
            process = host.spawn(*command, user=user, env={"_CONDOR_JOB_AD": f"{public_tmp}/.job.ad"}).ready()
            cgroups.running.append(process)
            Path(cgroups.place(path), "cgroup.procs").write_text(str(process.pid))

    def facts():
        found = box.fetch(*(f"tally.job.{name}" for name in ("scheduler", "id", "user", "uid", "cpus")))
        ours = [name for name in found["tally.job.scheduler"] if name.startswith(cgroups.top)]
        return {name: tuple(values.get(name) for values in found.values()) for name in ours}

    more = "alice", ALICE.uid, os.sysconf("SC_NPROCESSORS_ONLN")
    wanted = {cgroups.name(path): (*job, *more) for path, job in expected.items()}
    wait_for(lambda: facts() == wanted, "every job's facts")
    labels = cgroup_labels(box)[cgroups.name(sluid)]
    assert labels.items() >= {"scheduler": "slurm", "job_id": "42", "slurm_job": "42", "user": "alice"}.items()


@only("bpf")
def test_a_job_that_is_gone_before_the_agent_looks_has_its_own_user_and_no_neighbours(sandbox, cgroups, cpus):
    users = {f"pbs_jobs.service/jobid/{number}.head": user for number, user in enumerate(["alice", None, "bob"])}
    box = sandbox(config(cgroups, None))
    with stalled(box):
        cgroups.make(*users)
        work = [cgroups.start(path, "cpu", cpus[0], "switches", 100, user=user) for path, user in users.items()]
        for process in [process.go() for process in work]:
            process.finish()
        cgroups.remove("pbs_jobs.service")
    for path in users:
        job(box, cgroups, path, "ended")
    assert {path: box.values("tally.job.user").get(cgroups.name(path)) for path in users} == users


@only("bpf")
def test_a_bare_jobs_section_has_the_nodes_events_and_names_a_user_of_another_directory(sandbox, cgroups, tmp_path):
    if not list(Path("/usr/lib").glob("*/libnss_systemd.so.2")):
        pytest.skip("needs libnss-systemd")
    (tmp_path / "nsswitch.conf").write_text("passwd: files systemd\ngroup: files\n")
    (tmp_path / "userdb").mkdir()
    for name in "dave.user", "61077.user":
        (tmp_path / "userdb" / name).write_text('{"userName": "dave", "uid": 61077, "gid": 61077}')
    mounts = f"mount --bind {tmp_path}/nsswitch.conf /etc/nsswitch.conf; mount --bind {tmp_path} /run"
    box = sandbox(
        "[portable]\ncpu.page_faults\n[jobs]\n", wrap=["unshare", "-m", "sh", "-ec", f'{mounts}; exec "$@"', "-"]
    )
    path = "slurm/uid_61077/job_7"
    cgroups.make(path)
    cgroups.run(path, "faults", 1000)
    assert 1000 <= job(box, cgroups, path, leaves=["cpu.page_faults"]).page_faults <= 1000 + SLACK
    wait_for(lambda: box.value("tally.job.user", cgroups.name(path)) == "dave", "the user's name")


@only("bpf")
def test_status_says_how_jobs_are_counted_and_why(sandbox, cgroups):
    breakpoint_event = "mem:0x10000000/8:w"
    box = sandbox(config(cgroups))
    cgroups.make("job_1")
    assert "Jobs: counted with BPF" in box.run("pmtally", "status").stdout

    box.reload(config(cgroups, events=breakpoint_event))
    assert "'job_accounting bpf', but BPF cannot read mem:" in job(box, cgroups, "job_1", "refused", ()).reason

    cgroups.method = "auto"
    box.reload(config(cgroups, events=breakpoint_event))
    job(box, cgroups, "job_1", leaves=())
    assert "their own, because BPF cannot read mem:" in " ".join(box.run("pmtally", "status").stdout.split())
    assert json.loads(box.run("pmtally", "status", "--json").stdout)["job_accounting"]["method"] == "kernel"

    box.reload(config(cgroups))
    cgroups.run("job_1", "faults", 1000)
    assert (box.value("tally.jobs.accounting"), box.value("tally.jobs.descriptors")) == ("bpf", 0)
    assert job(box, cgroups, "job_1").page_faults >= 1000


@only("kernel")
def test_a_refused_job_that_fits_is_not_kept_waiting_by_one_that_does_not(sandbox, cgroups):
    each = os.sysconf("SC_NPROCESSORS_ONLN") + 1
    many = "page_faults\nminor_faults\nmajor_faults\ncpu_clock\ntask_clock"
    box = sandbox(config(cgroups, more=f"[settings]\nmax_job_descriptors {each}") + config(cgroups, "big", many))
    for path, state in ("job_1", "exact"), ("big", "refused"), ("job_2", "refused"):
        cgroups.make(path)
        job(box, cgroups, path, state)
    cgroups.remove("job_1")
    job(box, cgroups, "job_2")


@only("kernel")
def test_a_job_that_goes_while_its_counters_open_is_complete_only_with_its_work(sandbox, cgroups):
    box = sandbox(config(cgroups))
    for turn in range(4):
        paths = [f"job_{turn}_{number}" for number in range(40)]
        with stalled(box):
            cgroups.make(*paths)
            for path in paths[::4]:
                cgroups.run(path, "faults", 300)
        time.sleep(0.001 * turn)
        with stalled(box):
            for path in paths:
                os.rmdir(cgroups.place(path))
    wait_for(lambda: len(cgroup_jobs(box)) + box.value("tally.jobs.missed") == 160, "all of them")
    worked = [got for name, got in cgroup_jobs(box, "page_faults").items() if int(name.rsplit("_")[-1]) % 4 == 0]
    assert not any(got.complete for got in worked)
