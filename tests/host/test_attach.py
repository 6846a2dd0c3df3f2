# SPDX-License-Identifier: GPL-2.0-or-later
"""papi.control.attach and papi.process.*, on this kernel."""

import os
import shutil
import sys

import pytest
from rig import wait_for
from rig.jobs import attached, perf_stat_around

CALLS = "syscalls:sys_enter_getpgid"
CALLS_LEAF = "native.syscalls_sys_enter_getpgid"
USERS = "[access]\ncontrol user:alice user:bob\n"

# Makes threads until told to stop. Then each makes 10 system calls.
THREAD_MAKER = """
import os, select, sys, threading
go, threads = threading.Event(), []
def work():
    go.wait()
    for _ in range(10):
        os.getpgid(0)
print("ready", flush=True)
while not select.select([0], [], [], float(sys.argv[1]))[0] and len(threads) < 500:
    threads.append(threading.Thread(target=work))
    threads[-1].start()
input()
go.set()
for thread in threads:
    thread.join()
print(len(threads))
"""


@pytest.fixture
def box(sandbox, tracefs):
    box = sandbox(USERS)
    box.store("papi.control.enable", f"page_faults {CALLS}")
    return box


def job_of(reader, process, **who):
    found = attached(reader, "page_faults", CALLS_LEAF, **who).get(process.pid)
    if found:
        found.calls = found.syscalls_sys_enter_getpgid
    return found


def wait_until_counted(reader, process):
    """A store waits only a moment for the counters to open."""
    wait_for(lambda: attached(reader)[process.pid].state != "starting", "the counters to open")


def attach(box, process, **who):
    box.store("papi.control.attach", process.pid, **who)
    wait_until_counted(box, process)


def refusal(box, name, value, **who):
    """PCP's text for the error, then the agent's reason."""
    done = box.store(f"papi.control.{name}", value, check=False, **who)
    assert done.returncode != 0
    return done.stdout + box.value("papi.control.status", **who)


def test_old_threads_new_threads_and_children_match_perf(box):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    work = box.spawn("workload", "threads", 3, "wait", "faults", 2000, "syscalls", 500, "wait").ready()
    attach(box, work)
    by_perf = perf_stat_around(box, work, "-e", f"page-faults,{CALLS}", "-p", work.pid)
    got = job_of(box, work)
    assert (got.calls, got.state, got.complete, got.reason) == (1500, "exact", 1, "")
    assert by_perf[CALLS] == 1500
    assert 6000 <= got.page_faults == pytest.approx(by_perf["page-faults"], rel=0.01)

    for crew in "threads", "children":
        later = box.spawn("workload", "wait", "syscalls", 7, crew, 4, "syscalls", 100, "wait").ready()
        attach(box, later)
        later.go().ready()
        assert job_of(box, later).calls == 407
        later.finish("\n")


def test_final_counts_stay_for_a_while_with_no_descriptor(sandbox):
    box = sandbox("[settings]\nkeep_final 3600\n")
    client = box.client()
    assert client.store("papi.control.enable", "page_faults") is None
    before = box.open_files()
    work = box.spawn("workload", "wait", "faults", 3000).ready()
    attach(box, work)
    assert f'inst [{work.pid} or "{work.pid} workload"]' in box.run("pminfo", "-f", "papi.attached.state").stdout
    work.finish("\n")
    wait_for(lambda: len(os.listdir(f"/proc/{box.agent_pid}/fd")) == before, "the descriptors to close with no fetch")
    box.reload("[settings]\nkeep_final 1800\n")
    got = attached(client, "page_faults")[work.pid]
    assert (got.state, got.complete) == ("ended", 1)
    assert 3000 <= got.page_faults <= 3060
    box.reload("[settings]\nkeep_final 1\n")
    wait_for(lambda: not attached(client), "the final counts to go")


def test_a_reused_pid_is_not_the_old_process(sandbox, tracefs, host):
    """In a PID namespace of its own, where the next PID can be chosen."""
    script = f"""
        pmstore papi.control.enable {CALLS} >&2
        start() {{
            echo 4999 > /proc/sys/kernel/ns_last_pid
            workload wait syscalls $1 < go > said &
            exec 3> go 4< said; read -r _ <&4
        }}
        finish() {{
            while pmprobe -v papi.attached.state | grep -q starting; do :; done
            exec 3>&-; wait
            pmprobe -v papi.process.{CALLS_LEAF} papi.attached.state | cut -d' ' -f2- | xargs
        }}
        mkfifo go said
        start 11; pmstore papi.control.attach 5000 >&2; finish
        start 22; echo $!; finish
        start 33; pmstore papi.control.attach 5000 >&2; finish
    """
    isolate = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    if host.run(*isolate, "test", "-w", "/proc/sys/kernel/ns_last_pid", check=False).returncode != 0:
        pytest.skip("cannot choose PIDs here")
    done = host.run(*isolate, "pmtally", "sandbox", "--", "sh", "-ec", script, cwd=host.temporary_directory())
    assert done.stdout.splitlines() == ["1 11 1 ended", "5000", "1 11 1 ended", "1 33 1 ended"]


def test_a_process_that_makes_threads_is_counted_exactly_or_said_to_be_incomplete(box):
    outcomes = []
    with box.client() as client:
        for pause in 0, 0, 0.0002, 0.001, 0.005, 0.1:
            work = box.spawn(sys.executable, "-c", THREAD_MAKER, pause).ready()
            assert client.store("papi.control.attach", work.pid) is None
            wait_until_counted(client, work)
            expected = 10 * int(work.finish("\n").stdout)
            got = job_of(client, work)
            assert got.calls == expected if got.complete else got.calls <= expected and "threads" in got.reason
            outcomes.append(got.complete)
    assert any(outcomes)


def test_a_process_that_keeps_forking_gets_all_its_events(box):
    box.store("papi.control.enable", "minor_faults major_faults context_switches")
    work = box.spawn("sh", "-c", "echo ready; while :; do (:); done").ready()
    with box.client() as client:
        for _ in range(30):
            assert client.store("papi.control.attach", work.pid) is None
            got = wait_for(lambda: (job := job_of(client, work)).state != "starting" and job)
            assert (got.state, got.calls) == ("exact", 0), got.reason
            assert client.store("papi.control.detach", work.pid) is None


def test_an_event_that_is_enabled_later_covers_every_thread_and_says_that_it_is_late(sandbox, tracefs):
    box = sandbox(USERS)
    box.store("papi.control.enable", "page_faults")
    work = box.spawn("workload", "wait", "threads", 3, "faults", 500, "wait", "syscalls", 100, "wait").ready()
    attach(box, work)
    work.go().ready()
    box.store("papi.control.enable", CALLS)
    wait_for(lambda: job_of(box, work).calls is not None, "the new counters to open")
    work.go().ready()
    got = job_of(box, work)
    assert (got.calls, got.complete) == (300, 0)
    assert got.page_faults >= 1500
    assert got.reason.startswith(f"{CALLS_LEAF}: it started ")

    box.store("papi.control.disable", CALLS)
    after = job_of(box, work)
    assert (after.calls, after.page_faults, after.complete) == (None, got.page_faults, 1)


def test_users_attach_to_and_see_only_what_they_could_trace(box):
    hers, his = (box.spawn("workload", "wait", user=user).ready() for user in ("alice", "bob"))
    sealed = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('ready', flush=True); input()"  # PR_SET_DUMPABLE
    undumpable = box.spawn(sys.executable, "-c", sealed, user="alice").ready()
    for process in his, undumpable, box.process:
        assert "No permission" in (text := refusal(box, "attach", f"{hers.pid},{process.pid}", user="alice"))
        assert f"no permission to trace process {process.pid}" in text
    assert attached(box) == {}

    box.store("papi.control.attach", hers.pid, user="alice")
    box.store("papi.control.attach", f"{his.pid} {undumpable.pid}")
    assert set(attached(box)) == {hers.pid, his.pid, undumpable.pid}
    assert set(attached(box, user="alice")) == {hers.pid}
    assert set(attached(box, user="bob")) == {his.pid}
    assert (
        str(hers.pid)
        not in box.sh(
            "pmprobe -FI papi.attached.state; pminfo -l papi.attached.state | grep -o 'inst.*]'", user="bob"
        ).stdout
    )
    assert "permission" in box.values("papi.process.page_faults", user="carol").error


def test_a_setuid_exec_hides_the_process_and_marks_its_counts(box, public_tmp):
    if os.statvfs(public_tmp).f_flag & os.ST_NOSUID:
        pytest.skip("set-user-ID programs do not work in /tmp")
    program = public_tmp / "as-nobody"
    shutil.copy(shutil.which("workload"), program)
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    work = box.spawn("sh", "-c", f"echo ready; read -r _; exec {program} wait", user="alice").ready()
    attach(box, work, user="alice")
    assert job_of(box, work, user="alice").complete == 1
    work.go().ready()
    assert job_of(box, work, user="alice") is None
    assert (job_of(box, work).complete, "set-user-ID" in job_of(box, work).reason) == (0, True)


def test_an_unreadable_program_marks_the_counts_even_if_it_has_exited_by_then(box, public_tmp):
    program = public_tmp / "unreadable"
    shutil.copy(shutil.which("workload"), program)
    program.chmod(0o711)
    work = box.spawn("sh", "-c", f"echo ready; read -r _; exec {program} faults 1000", user="alice").ready()
    attach(box, work, user="alice")
    work.go().wait()
    assert (job_of(box, work).complete, "it ran a set-user-ID or unreadable" in job_of(box, work).reason) == (0, True)


def test_a_user_attaches_a_process_whose_first_thread_has_exited(box):
    script = """
import ctypes, sys, threading
def work():
    while "Z" not in open("/proc/self/stat").read().split()[2]:
        pass
    print("ready", flush=True)
    sys.stdin.read()
threading.Thread(target=work).start()
ctypes.CDLL(None).pthread_exit(None)
"""
    work = box.spawn(sys.executable, "-c", script, user="alice").ready()
    attach(box, work, user="alice")
    assert job_of(box, work, user="alice").state == "exact"


def test_detach_drops_only_the_callers_attachment(box):
    work = box.spawn("workload", "wait", user="alice").ready()
    for user in None, "alice":
        attach(box, work, user=user)
    assert "have not attached" in refusal(box, "detach", work.pid, user="bob")
    box.store("papi.control.detach", work.pid)
    assert (box.value("papi.control.attach"), box.value("papi.control.attach", user="alice")) == ("", str(work.pid))
    assert job_of(box, work).state == "exact"
    box.reload("[perf]\n")  # alice may no longer
    wait_for(lambda: not attached(box), "her attachment to go")


def test_a_bad_list_attaches_nothing(box):
    work = box.spawn("workload", "threads", 1, "wait").ready()
    thread = max(set(map(int, os.listdir(f"/proc/{work.pid}/task"))) - {work.pid})
    for word, text in (
        ("-1", "Bad input"),
        ("0", "'0' is not a process ID"),
        ("0x10", "is not a process ID"),
        (2**32 + work.pid, "is not a process ID"),
        (2**31 - 1, "No such process"),
        (thread, f"is a thread of process {work.pid}"),
    ):
        assert text in refusal(box, "attach", f"{work.pid} {word}")
    assert "empty" in refusal(box, "attach", " ")
    assert attached(box) == {}


def test_an_attachment_comes_back_incomplete_after_the_agent_is_killed(box):
    work = box.spawn("workload", "wait", "syscalls", 100, "wait", "syscalls", 30, "wait").ready()
    attach(box, work)
    work.go().ready()
    box.restart_agent()
    wait_for(lambda: job_of(box, work).state == "exact")
    work.go().ready()
    got = job_of(box, work)
    assert (got.calls, got.complete) == (30, 0)
    assert "restarted" in got.reason


def test_running_out_of_descriptors_gives_the_number_needed(sandbox):
    box = sandbox("[perf]\n", wrap=["prlimit", "--nofile=300:300"])
    box.store("papi.control.enable", "page_faults")
    work = box.spawn("workload", "threads", 400, "wait").ready()
    needed = 401 + box.value("tally.agent.descriptors_needed")
    assert f"needs {needed} file descriptors" in refusal(box, "attach", work.pid)
    assert attached(box) == {}


def test_attaching_to_ten_thousand_threads_leaves_the_agent_answering(sandbox, tracefs):
    box = sandbox("[perf]\n")
    if box.value("tally.agent.descriptor_limit") < 10500:
        pytest.skip("the limit on descriptors is too low")
    box.store("papi.control.enable", CALLS)
    work = box.spawn("workload", "threads", 10000, "wait", "syscalls", 1, "wait").ready()
    before = box.open_files()
    with box.client() as client:
        assert client.store("papi.control.attach", work.pid) is None  # pmcd would drop an agent that kept it waiting
        wait_for(lambda: attached(client)[work.pid].state == "exact", "the counters to open", timeout=80)
        work.go().ready()
        assert client.total(f"papi.process.{CALLS_LEAF}") == 10000
        assert client.store("papi.control.detach", work.pid) is None
        assert attached(client) == {}
    wait_for(lambda: box.open_files() == before, "the counters to close", timeout=80)
