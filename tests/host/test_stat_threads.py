# SPDX-License-Identifier: GPL-2.0-or-later
"""`pmtally stat --per-thread`, and --control with its regions."""

import csv
import io
import json
import os
import signal
from pathlib import Path

import pytest
from rig import wait_for
from rig.jobs import stat, stat_report

CALLS = "syscalls:sys_enter_getpgid"
TRACEABLE = ["env", "ASAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer needs ptrace for itself
PYTHON = ["/usr/bin/python3", "-Sc"]
WORKERS = """
import ctypes, os, threading
def work(name, calls):
    ctypes.CDLL(None).prctl(15, name)
    for _ in range(calls): os.getpgid(0)
for job in (b"light", 100), (b"=heavy,one", 700), (b"light", 100):
    thread = threading.Thread(target=work, args=job)
    thread.start()
    thread.join()
"""

pytestmark = pytest.mark.usefixtures("root", "tracefs")


def by_thread(host, *argv, events=CALLS, **how):
    return json.loads(host.run("pmtally", "stat", "--json", "-o-", "--per-thread", "-e", events, *argv, **how).stdout)


def test_threads_that_come_and_go_get_their_own_counts(host):
    report = by_thread(host, *PYTHON, WORKERS)
    rows = report["events"]
    assert [(row["thread"], row["value"]) for row in rows] == [
        ("python3", 0),
        ("light", 100),
        ("=heavy,one", 700),
        ("light", 100),
    ]
    assert report["imbalance"][CALLS] == pytest.approx(
        {"value": 700 / 225, "threads": 4, "min": 0, "mean": 225, "max": 700, "max_tid": rows[2]["tid"]}
    )


def test_a_thread_s_name_stays_text(pmtally):
    argv = ["--per-thread", "-e", CALLS, *PYTHON, WORKERS]
    assert list(csv.DictReader(io.StringIO(pmtally("stat", "--csv", *argv).stderr)))[2]["cpu"].startswith(
        "'=heavy,one-"
    )
    assert {line.count(",") for line in pmtally("stat", "-x,", *argv).stderr.splitlines()} == {7}


def test_the_threads_of_children_are_followed_for_any_user(host):
    work = [*TRACEABLE, "workload", "children", 5, "threads", 8, "faults", 500]
    report = by_thread(host, *work, events="page-faults,task-clock", user="bob")
    faults = [row["value"] for row in report["events"] if row["event"] == "page-faults"]
    assert (len(faults), len(report["thread_ratios"])) == (46, 46)
    assert sum(value >= 500 for value in faults) >= 40


def test_a_thread_may_call_exec(host):
    script = "import os, threading as t; t.Thread(target=os.execvp, args=('env', %r)).start(); t.Event().wait()"
    report = by_thread(host, *PYTHON, script % [*TRACEABLE, "workload", "syscalls", "9"])
    assert [row["value"] for row in report["events"]] == [0, 9]


def test_intervals_add_up_for_each_thread(pmtally):
    work = [*TRACEABLE, "workload", "threads", 3, "syscalls", 5, "spin", 30, "syscalls", 6]
    *intervals, total = map(
        json.loads, pmtally("stat", "--json", "--per-thread", "-I", 10, "-e", CALLS, *work).stderr.splitlines()
    )
    sums = {row["tid"]: 0 for row in total["events"]}
    for row in (row for interval in intervals for row in interval["events"]):
        sums[row["tid"]] += row["value"]
    assert list(sums.values()) == [row["value"] for row in total["events"]] == [0, 11, 11, 11]


def test_a_traced_command_gets_its_signals_and_job_control(host):
    script = "trap 'exit 7' USR1; echo $$; while :; do read x; done"
    counting = host.spawn("pmtally", "stat", "--per-thread", "sh", "-c", script)
    pid = int(counting.readline())

    def state():
        return Path(f"/proc/{pid}/stat").read_text().split()[2]

    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state() in "tT", "it to stop")
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: state() == "S", "it to go on")
    counting.kill(signal.SIGUSR1)
    assert counting.wait() == 7


def test_the_threads_of_a_running_process_are_told_apart(host):
    script = "import os, threading as t; b = t.Barrier(3)\n" + (
        "for n in 10, 20: t.Thread(target=lambda n=n: (b.wait(), [os.getpgid(0) for _ in range(n)])).start()\n"
        "print('ready', flush=True); input(); b.wait()"
    )
    work = host.spawn(*PYTHON, script).ready()
    counting = host.spawn(
        "pmtally", "stat", "--json", "--per-thread", "-p", work.pid, "-e", CALLS, "workload", "wait"
    ).ready()
    work.finish("\n")
    assert sorted(row["value"] for row in json.loads(counting.finish("\n").stderr)["events"]) == [0, 10, 20]


@pytest.fixture
def controlled(tmp_path):
    """The options and the command for a script in which `say LINE` waits for its acknowledgement."""
    for name in ("ctl", "ack"):
        os.mkfifo(tmp_path / name)
    say = f'say() {{ echo "$*" >{tmp_path}/ctl; read -r reply <{tmp_path}/ack; [ "$reply" = ack ] || exit 9; }}'
    control = f"fifo:{tmp_path}/ctl,{tmp_path}/ack"
    return lambda script: [
        "--control",
        control,
        "-e",
        f"{CALLS},task-clock",
        "bash",
        "-c",
        f"{say}; calls() {{ workload syscalls $1; }}; {script}",
    ]


def test_only_what_is_enabled_is_counted(host, controlled):
    script = "calls 1; say enable; calls 20; say enable; say ping; say disable; calls 300; say enable; calls 4000"
    assert stat(host, "-D", -1, *controlled(script)).events[CALLS].value == 4020
    assert stat(host, *controlled(script)).events[CALLS].value == 4021


def test_regions_nest_and_repeat(host, pmtally, controlled):
    script = """calls 1; say begin solve
        for i in 1 2 3; do say begin inner loop; calls 10; say end inner loop; calls 200; done
        say begin solve; calls 4000; say end solve; calls 50000; say end solve; calls 1"""
    report = stat(host, "-r", 2, *controlled(script))
    solve, inner = report.regions
    assert [(it["name"], it["calls"], it["events"][0]["value"]) for it in report.regions] == [
        ("solve", 2, 54630),
        ("inner loop", 3, 30),
    ]
    assert (report.events[CALLS].value, report.notes) == (54632, [])
    assert 0 < inner["elapsed"] < solve["elapsed"] < report.elapsed
    assert inner["ratios"]["cpus"]["value"] == pytest.approx(inner["events"][1]["value"] / 1e9 / inner["elapsed"])
    assert "Region 'inner loop', 3 calls:" in pmtally("stat", *controlled(script)).stderr
    assert f",region_event,{CALLS},inner loop,30," in pmtally("stat", "--csv", *controlled(script)).stderr


def test_wrong_lines_are_acknowledged_and_named(host, controlled):
    report = stat(host, *controlled("say jump; say end never; say begin; say begin $'open\\r'; calls 5"))
    assert [(it["name"], it["events"][0]["value"]) for it in report.regions] == [("open", 5)]
    assert all(
        text in note
        for text, note in zip(["'jump'", "had not begun", "needs a region", "had no end"], report.notes, strict=True)
    )


def test_descriptors_speak_perf_s_protocol_to_the_byte(host):
    script = """
import os, subprocess, sys
(ctl, to_ctl), (from_ack, ack) = os.pipe(), os.pipe()
argv = f"pmtally stat --json -D-1 --control=fd:{ctl},{ack} -e {sys.argv[1]} -p {os.getpid()}"
stat = subprocess.Popen(argv.split(), pass_fds=(ctl, ack))
for word, calls in (b"enable", 7), (b"disable\\n\\0", 100):
    os.write(to_ctl, word)
    assert os.read(from_ack, 100) == b"ack\\n\\0"
    for _ in range(calls): os.getpgid(0)
stat.terminate()
stat.wait()
"""
    assert stat_report(host.run(*PYTHON, script, CALLS).stdout).events[CALLS].value == 7
