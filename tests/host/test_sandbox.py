# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally sandbox itself."""

import os
import signal
import socket
from pathlib import Path

import pytest
from rig import SOURCE, Sandbox, wait_for

FAULTS = "[dynamic]\nsoftware.page-faults\n"
FAULTS_METRIC = "perfevent.hwcounters.software.page_faults.value"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    ("command", "status"),
    [(["true"], 0), (["sh", "-c", "exit 42"], 42), (["sh", "-c", "kill -9 $$"], 137), (["/"], 126), (["nope"], 127)],
)
def test_exit_status_is_the_commands(pmtally, command, status):
    assert pmtally("sandbox", "--", *command, check=False).returncode == status


def test_with_no_command_it_runs_the_shell_and_adds_no_output(pmtally):
    done = pmtally("sandbox", input="pmprobe -v pmcd.pid; echo $PMTALLY_PMCD_PID", env={"SHELL": "/bin/sh"})
    _, _, served, exported = done.stdout.split()
    assert served == exported
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--port", "70000"], "--port takes an integer from 1 to 65535"),
        (["--timeout", "x"], "--timeout takes an integer"),
        (["--config", "/no/such"], "cannot read /no/such"),
        (["--frob"], "--help"),
    ],
)
def test_usage_errors(pmtally, options, message):
    done = pmtally("sandbox", *options, "true", check=False)
    assert (done.returncode, message in done.stderr) == (2, True)


@pytest.mark.parametrize("mode", [[], ["--pipe"]])
def test_an_agent_that_does_not_start_is_reported_with_its_log(pmtally, mode):
    agent = """sh -c 'echo last words > "$4"; exit 3' sh"""
    done = pmtally("sandbox", *mode, "--agent", agent, "echo", "ran", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert "perfevent.log: last words" in done.stderr


def test_a_taken_port_is_refused(pmtally):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = pmtally("sandbox", "--port", taken.getsockname()[1], "true", check=False)
    assert (done.returncode, "Address already in use" in done.stderr) == (125, True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(host, number):
    script = "echo $PMTALLY_SANDBOX $PMTALLY_PMCD_PID $PMTALLY_AGENT_PID $$; exec sleep 600"
    # A test run in the background inherits SIGINT as ignored, and so would the command.
    process = host.spawn("env", "--default-signal", "pmtally", "sandbox", "sh", "-c", script)
    directory, *pids = process.readline().split()
    assert all(map(is_running, pids))
    process.kill(number)
    assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_for(lambda: not os.path.exists(directory) and not any(map(is_running, pids)), "the clean-up")


def test_a_signal_during_start_up_leaves_nothing_behind(host, public_tmp):
    agent = f"sh -c 'echo $$ $PMTALLY_SANDBOX > {public_tmp}/new; mv {public_tmp}/new {public_tmp}/up; exec sleep 600'"
    process = host.spawn("pmtally", "sandbox", "--agent", agent, "true")
    wait_for((public_tmp / "up").exists)
    pid, directory = (public_tmp / "up").read_text().split()
    process.kill(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM
    assert not os.path.exists(directory) and not is_running(pid)


def test_clean_up_follows_no_link(pmtally, public_tmp):
    (public_tmp / "precious").touch()
    pmtally("sandbox", "sh", "-c", f"ln -s {public_tmp} $PMTALLY_SANDBOX/run/link")
    assert (public_tmp / "precious").exists()


@pytest.mark.parametrize("pipe", [False, True])
def test_pmcd_and_the_agent_come_back(sandbox, pipe):
    box = sandbox(FAULTS, pipe=pipe)
    assert (box.pmcd_pid, box.agent_pid) == (int(box.env["PMTALLY_PMCD_PID"]), int(box.env["PMTALLY_AGENT_PID"]))
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        box.restart_agent(number)
        assert box.value("tally.agent.pid") == box.agent_pid
        agent = box.agent_pid
        box.restart_pmcd(number)
        assert box.value("pmcd.pid") == box.pmcd_pid
        assert (box.value("tally.agent.pid") == agent) != pipe


def test_two_at_once_share_nothing(sandbox):
    one, two = sandbox(FAULTS, hostname="one"), sandbox(FAULTS, hostname="two")
    assert [box.value("pmcd.hostname", host=box.tcp) for box in (one, two)] == ["one", "two"]
    one.spawn("perfalloc", "workload", "wait").ready()
    wait_for(lambda: one.value("perfevent.active") == 0, "the release")
    assert two.value("perfevent.active") > 0


def test_one_inside_another(sandbox):
    outer = sandbox(FAULTS)
    inner = outer.run("pmtally", "sandbox", "pmprobe", "-v", "tally.config.file", "pmcd.pid").stdout
    assert str(outer.config) not in inner
    assert int(inner.split()[-1]) != outer.pmcd_pid


def test_any_user_reaches_it_whatever_the_umask_and_tmpdir(sandbox, tmp_path):
    box = sandbox(FAULTS, wrap=["sh", "-c", 'umask 077; exec "$@"', "sh"], env={"TMPDIR": str(tmp_path)})
    assert box.run("pmprobe", "-v", "pmcd.pid", user="bob").stdout.split()[-1] == str(box.pmcd_pid)
    assert "page_faults" in box.run("pmtally", "status", user="bob").stdout


def test_derived_metrics_and_pmrep_views_are_loaded(sandbox):
    box = sandbox("[portable]\nall\n", agent=["pmdatally-model", "--cpus", 2])
    assert "tally.ratio.ipc" in box.names("tally.ratio", user="bob")
    assert "cpu1" in box.run("/usr/bin/python3", "/usr/bin/pmrep", "-s", 1, ":tally-cpu", user="bob").stdout


@pytest.mark.parametrize(
    ("options", "shown"), [([], "papi.system.page_faults 1 "), (["--agent", "pmdatally-model"], "tally.cpu.cycles")]
)
def test_the_demo(pmtally, root, options, shown):
    done = pmtally("sandbox", *options, SOURCE / "scripts/demo", "--inside")
    assert shown in done.stdout
    assert done.stderr == ""


def test_an_ordinary_user_gets_counts_or_the_reason(host, root):
    box = Sandbox(host, FAULTS, user="bob")
    assert box.value("hinv.ncpu", user="alice") > 0
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
        assert not box.values(FAULTS_METRIC)
        assert "perf_event_paranoid" in box.event(FAULTS_METRIC.removesuffix(".value")).reason
    else:
        assert box.values(FAULTS_METRIC)


@pytest.mark.parametrize("user", [None, "pcp", "bob"])
def test_pmlogger_needs_no_host(sandbox, public_tmp, user):
    box = sandbox(FAULTS)
    config = f"log mandatory on 50 msec {{ {FAULTS_METRIC} mem.util.shmem }}\n"
    box.run("pmlogger", "-s", 2, "-l", "log", "archive", input=config, cwd=public_tmp, user=user)
    assert int(box.run("pmprobe", "-a", public_tmp / "archive", FAULTS_METRIC).stdout.split()[1]) > 0


def test_the_config_is_used_in_place_whatever_its_name(pmtally, public_tmp, root):
    name = "it's a $config"
    (public_tmp / name).write_text(FAULTS)
    script = 'echo software.context-switches >> "$0"; pmtally reload; pminfo perfevent.hwcounters'
    done = pmtally("sandbox", "--config", name, "--logs", "log s", "sh", "-ec", script, name, cwd=public_tmp)
    assert "software.context_switches.value" in done.stdout
    assert (public_tmp / "log s/perfevent.log").exists()


def test_a_config_from_a_pipe(pmtally, root):
    done = pmtally("sandbox", "--config", "/dev/stdin", "pminfo", "perfevent.hwcounters", input=FAULTS)
    assert FAULTS_METRIC in done.stdout.split()


def test_config_errors_are_shown_and_the_rest_counts(pmtally, public_tmp, root):
    (public_tmp / "conf").write_text(FAULTS + "software.context-swiches\n")
    done = pmtally("sandbox", "-c", public_tmp / "conf", "pmprobe", FAULTS_METRIC)
    assert f"{public_tmp}/conf:3:" in done.stderr
    assert int(done.stdout.split()[1]) > 0
