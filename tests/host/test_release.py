# SPDX-License-Identifier: GPL-2.0-or-later
"""Releases, by pmtally and by PCP's perfalloc. Breakpoints are the scarce counters that every machine has."""

import fcntl
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from rig import WATCHED_ADDRESS, wait_for

SOFTWARE = "[dynamic]\nsoftware.page-faults\n"
BREAKPOINT = f"mem:{WATCHED_ADDRESS:#x}:w:u"
HITS = "papi.native.mem_0x10000000_w_u"
ACTIVE = "tally.release.active"
HOLDERS = "tally.release.holders"


def counters(box):
    """How many perf events the agent has open."""
    return int(box.sh(f"ls -l /proc/{box.agent_pid}/fd | grep -c perf_event", check=False).stdout)


def hold(box, *options, **how):
    """A holder whose counters are free. It ends with its input."""
    return box.spawn("pmtally", "release", *options, "--", "sh", "-c", "echo ready; exec cat", **how).ready()


def wake_ups(box):
    return re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", Path(f"/proc/{box.agent_pid}/status").read_text())[1]


def falls_asleep(box):
    before = wake_ups(box)
    time.sleep(0.35)
    return wake_ups(box) == before


def test_the_command_starts_once_the_counters_are_free(sandbox):
    box = sandbox(SOFTWARE)
    software = counters(box)
    box.store("papi.control.enable", BREAKPOINT)
    box.run("workload", "hits", 100)
    assert counters(box) > software

    box.machine.kill(box.agent_pid, signal.SIGSTOP)
    holder = box.spawn("pmtally", "release", "sh", "-c", "echo started >&2; echo ready; cat", user="bob")
    wait_for(lambda: "bob" in box.run("pmtally", "release", "--list").stdout)
    time.sleep(0.3)
    assert holder.stderr == ""
    box.machine.kill(box.agent_pid, signal.SIGCONT)
    holder.ready()
    assert counters(box) == software
    assert box.value("perfevent.active") == 0 and box.value(HITS) is None and box.event(HITS).state == "released"
    assert "busy" in box.store("papi.control.enable", "mem:0x20000000:w", check=False).stdout

    holder.finish()
    wait_for(lambda: box.event(HITS).state == "exact")
    box.run("workload", "hits", 100)
    assert box.value(HITS) >= 200 and box.event(HITS).gaps == 1 and box.value("perfevent.active") > 0


def test_counters_come_back_with_the_last_holder_even_if_it_is_killed(sandbox):
    box = sandbox(SOFTWARE)
    first, second = hold(box, user="alice"), hold(box, user="bob")
    assert set(box.value(HOLDERS).split(", ")) == {
        f"pid {first.pid} (pmtally) uid 61001",
        f"pid {second.pid} (pmtally) uid 61002",
    }
    assert box.value(HOLDERS, user="bob") == f"pid {second.pid} (pmtally) uid 61002, 1 other process"
    assert box.value(HOLDERS, host=box.tcp) == "2 other processes"
    listed = json.loads(box.run("pmtally", "release", "--list", "--json").stdout)["holders"]
    assert {"pid": first.pid, "uid": 61001, "user": "alice", "command": "pmtally"} in listed and len(listed) == 2
    first.finish()
    wait_for(lambda: box.value(HOLDERS) == f"pid {second.pid} (pmtally) uid 61002")
    assert box.value(ACTIVE) == 1
    second.kill()
    wait_for(lambda: box.value(ACTIVE) == 0)
    assert box.value("tally.agent.releases") == 1


def test_perfalloc_works_unchanged_and_nothing_polls(sandbox):
    box = sandbox(SOFTWARE)
    box.store("papi.control.enable", BREAKPOINT)
    counting = counters(box)
    for argv in (["perfalloc"], ["perfalloc", "--", "sleep", "60"]):
        holder = box.spawn(*argv, user="bob")
        wait_for(lambda: counters(box) < counting)
        assert "(perfalloc) uid 61002" in box.value(HOLDERS)
        if len(argv) == 1:
            wait_for(lambda: falls_asleep(box), timeout=5)
        holder.kill()
        wait_for(lambda: counters(box) == counting)
    wait_for(lambda: falls_asleep(box), timeout=5)


def test_a_lock_taken_or_dropped_long_after_the_open_is_noticed(sandbox):
    box = sandbox(SOFTWARE)
    with box.lock.open() as file:
        time.sleep(0.1)
        fcntl.lockf(file, fcntl.LOCK_SH, 1)
        wait_for(lambda: "holds a release" in box.log)
        time.sleep(0.1)
        fcntl.lockf(file, fcntl.LOCK_UN, 1)
        assert box.value(ACTIVE) == 0


def test_access_limits_hold_for_perfalloc_too(sandbox):
    box = sandbox(SOFTWARE + "[access]\nrelease group:hpc\n")
    refused = box.run("pmtally", "release", "echo", "started", user="bob", check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and "has no permission to release" in refused.stderr
    assert box.run("pmtally", "release", "-d", user="bob", check=False).returncode == 1
    box.spawn("perfalloc", user="bob")
    wait_for(lambda: "(perfalloc) uid 61002 [not allowed]" in box.value(HOLDERS))
    assert box.value(ACTIVE) == 0 and box.value("tally.agent.releases") == 0
    holder = hold(box, user="alice")
    assert box.value(ACTIVE) == 1
    holder.finish()
    wait_for(lambda: box.value(ACTIVE) == 0)
    box.reload(SOFTWARE)
    wait_for(lambda: box.value(ACTIVE) == 1)


def test_an_agent_that_starts_during_a_release_takes_no_counter(sandbox):
    box = sandbox(SOFTWARE + "[access]\nrelease user:bob\n")
    software = counters(box)
    box.store("papi.control.enable", BREAKPOINT)
    holder = hold(box, user="bob")
    box.restart_agent()
    assert box.value("perfevent.active") == 0 and box.event(HITS).state == "released" and counters(box) == software
    holder.finish()
    wait_for(lambda: box.event(HITS).state == "exact")


def test_it_needs_no_pmcd(sandbox):
    box = sandbox(SOFTWARE)
    box.machine.kill(box.pmcd_pid, signal.SIGSTOP)
    try:
        assert box.run("pmtally", "release", "echo", "started", user="bob").stdout == "started\n"
    finally:
        box.machine.kill(box.pmcd_pid, signal.SIGCONT)


def test_an_agent_that_does_not_answer_is_not_taken_for_free_counters(sandbox):
    box = sandbox(SOFTWARE)
    box.machine.kill(box.agent_pid, signal.SIGSTOP)
    done = box.run("pmtally", "release", "--timeout=1", "echo", "started", check=False)
    box.machine.kill(box.agent_pid, signal.SIGCONT)
    assert (done.returncode, done.stdout) == (1, "") and "has not released the counters" in done.stderr


@pytest.mark.parametrize("damage", ["removed", "replaced", "directory removed"])
def test_old_and_new_holders_count_after_the_lock_file_is(sandbox, damage):
    box = sandbox(SOFTWARE)
    old = hold(box, user="alice")
    if damage == "removed":
        box.lock.unlink()
    elif damage == "replaced":
        box.lock.with_name("new").touch()
        box.lock.with_name("new").rename(box.lock)
    else:
        shutil.rmtree(box.lock.parent)
        wait_for(box.lock.exists)
    new = hold(box, user="bob")
    assert box.value(HOLDERS).count("pid") == 2
    new.finish()
    wait_for(lambda: box.value(HOLDERS).count("pid") == 1)
    assert box.value(ACTIVE) == 1
    old.finish()
    wait_for(lambda: box.value(ACTIVE) == 0)


def test_a_crowd_of_holders_is_answered(sandbox):
    box = sandbox(SOFTWARE)
    box.machine.kill(box.agent_pid, signal.SIGSTOP)
    crowd = box.spawn("sh", "-c", "for i in $(seq 70); do pmtally release echo started & done; wait", user="bob")
    wait_for(lambda: box.run("pmtally", "release", "--list").stdout.count("bob") == 70)
    box.machine.kill(box.agent_pid, signal.SIGCONT)
    assert crowd.finish().stdout == "started\n" * 70


def test_background_and_foreground_holders_end_by_signal(sandbox):
    box = sandbox(SOFTWARE)
    pid = int(box.run("pmtally", "release", "-d", user="bob").stdout)
    try:
        assert box.value(HOLDERS) == f"pid {pid} (pmtally) uid 61002"
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: box.value(ACTIVE) == 0)
    holder = box.spawn("pmtally", "release", "-d", "-D", "-f", box.lock)
    wait_for(lambda: box.value(ACTIVE) == 1)
    holder.kill(signal.SIGINT)
    assert holder.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("trap", ["", "trap '' INT"], ids=["plainly", "as a background job"])
def test_a_holder_ends_by_signal_before_the_agent_has_answered(sandbox, trap, number):
    box = sandbox(SOFTWARE)
    box.machine.kill(box.agent_pid, signal.SIGSTOP)
    holder = box.spawn("sh", "-c", f"{trap}\nexec env --default-signal=HUP pmtally release --timeout 0")
    wait_for(lambda: box.run("pmtally", "release", "--list").stdout)
    holder.kill(number)
    assert holder.wait() == 0
    box.machine.kill(box.agent_pid, signal.SIGCONT)
    assert box.value(ACTIVE) == 0


def test_exit_status_and_signals_are_the_commands(host, pmtally, public_tmp):
    lock = public_tmp / ("long" * 30) / "perflock"
    lock.parent.mkdir()
    lock.touch()
    assert pmtally("release", "-f", lock, "sh", "-c", "exit 7", check=False).returncode == 7
    assert pmtally("release", "-f", lock, "/no/such/program", check=False).returncode == 127
    holder = hold(host, "-f", lock)
    holder.kill(signal.SIGTERM)
    assert holder.wait() == 128 + signal.SIGTERM


def test_with_no_lock_file(pmtally, public_tmp):
    (public_tmp / "pcp.conf").write_text(f"PCP_PMDAS_DIR={public_tmp}\n")
    env = {"PCP_CONF": str(public_tmp / "pcp.conf")}
    done = pmtally("release", "echo", "started", env=env)
    assert done.stdout == "started\n" and "no agent is using the counters" in done.stderr
    for argv in (["-d"], ["-f", public_tmp / "typo", "true"]):
        done = pmtally("release", *argv, env=env, check=False)
        assert done.returncode == 1 and "No such file" in done.stderr


@pytest.mark.parametrize("argv", [["-x"], ["-f"], ["-t", "soon"], ["--list", "true"]])
def test_usage_errors(pmtally, argv):
    done = pmtally("release", *argv, check=False)
    assert (done.returncode, done.stdout) == (2, "") and "--help" in done.stderr
