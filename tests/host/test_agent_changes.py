# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent through restarts of pmcd and of itself, and through reloads."""

import json
import os
import re
import signal
import socket

import pytest
from rig import OWN_ADDRESS, wait_for

PREFIX = "perfevent.hwcounters."
FAULTS = f"{PREFIX}page_faults.value"
BREAKPOINT = f"mem:{OWN_ADDRESS:#x}:w:u"
HITS = PREFIX + BREAKPOINT.replace(":", "_")
WORKLOAD = ("workload", "at", OWN_ADDRESS)


def test_a_pmcd_restart_in_a_million_page_faults_loses_none(sandbox, cpus):
    box = sandbox(f"[perf]\npage-faults\n{BREAKPOINT}\n")
    third = ["faults", 333_334, "hits", 100]
    work = box.spawn(*WORKLOAD, "cpu", cpus[-1], "wait", *third, "wait", *third, "wait", *third).ready()
    before, agent = box.fetch(FAULTS, f"{HITS}.value"), box.agent_pid
    for how in (signal.SIGTERM, signal.SIGKILL):
        work.go()
        box.restart_pmcd(how)
        work.ready()
    work.go().finish()
    after = box.fetch(FAULTS, f"{HITS}.value")
    gained = {name: after[name][f"cpu{cpus[-1]}"] - before[name][f"cpu{cpus[-1]}"] for name in after}
    assert gained[FAULTS] >= 1_000_000
    assert gained[f"{HITS}.value"] == 300
    assert (box.agent_pid, box.event(HITS).gaps) == (agent, 0)


def test_counting_goes_on_when_pmcd_gives_up_on_the_agent(sandbox):
    box = sandbox("[perf]\npage-faults\n", timeout=3)
    before, agent = box.total(FAULTS), box.agent_pid
    with box.client() as client:
        os.kill(agent, signal.SIGSTOP)
        assert client.values(FAULTS).error
    os.kill(agent, signal.SIGCONT)

    def reconnects():
        os.kill(box.pmcd_pid, signal.SIGHUP)
        return box.values(FAULTS)

    assert sum(wait_for(reconnects).values()) > before
    assert (box.agent_pid, box.event(f"{PREFIX}page_faults").gaps) == (agent, 0)


def test_a_restart_of_the_agent_is_a_break(sandbox):
    box = sandbox(f"[perf]\n{BREAKPOINT}\n")
    before = box.event(HITS)
    assert box.event(HITS) == before
    box.restart_agent()
    after = box.event(HITS)
    assert (before.gaps, after.gaps, after.state) == (0, 1, "exact")
    assert after.since > before.since


def test_events_that_stay_lose_nothing_in_a_reload(sandbox):
    box = sandbox(f"[perf]\n{BREAKPOINT}\npage-faults\n")
    before = box.total(f"{HITS}.value")
    work = box.spawn(*WORKLOAD, "wait", "hits", 50_000, "wait", "hits", 50_000).ready().go()
    assert box.reload(f"[perf]\ncontext-switches\n{BREAKPOINT}\n").stdout == f"reloaded {box.config}\n"
    work.ready().go()
    box.config.write_text(f"[perf]\n{BREAKPOINT}\ncpu-clock\n")
    os.kill(box.agent_pid, signal.SIGHUP)
    wait_for(lambda: box.values(f"{PREFIX}cpu_clock.value"), "the reload")
    work.finish()
    assert box.total(f"{HITS}.value") - before == 100_000
    assert box.event(HITS).gaps == 0
    assert box.run("pmprobe", FAULTS).stdout.split() == [FAULTS, "0"]
    assert FAULTS not in box.names("perfevent")


def test_reload_reports_a_bad_file_and_keeps_the_running_set(sandbox):
    box = sandbox("[perf]\npage-faults\n")
    done = box.reload("[perf]\ncpu-clock\n[settings]\nmultiplex maybe\n", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{box.config}:4:" in done.stderr
    assert "not reloaded" in done.stderr
    box.config.unlink()
    outcome = json.loads(box.run("pmtally", "reload", "--json", check=False).stdout)
    assert (outcome["reloaded"], outcome["file"]) == (False, str(box.config))
    assert "No such file" in outcome["messages"][0]
    assert box.names("perfevent.hwcounters") == [FAULTS, f"{PREFIX}page_faults.dutycycle"]
    assert box.total(FAULTS) > 0

    denied = box.run("pmtally", "reload", user="bob", check=False)
    assert (denied.returncode, "only root may reload" in denied.stderr) == (1, True)


def test_pmlogger_survives_every_change_and_picks_up_new_names(sandbox, public_tmp):
    box = sandbox("[perf]\npage-faults\ncontext-switches\n")
    (public_tmp / "config").write_text("log mandatory on 50 msec { perfevent }\n")
    archive = public_tmp / "archive"
    logger = box.spawn("pmlogger", "-c", public_tmp / "config", "-l", public_tmp / "log", archive)

    def dump(name):
        return box.run("pmdumplog", archive, name, check=False).stdout  # the last record may be half written

    def samples(name):
        return len(re.findall(r"inst \[0 or", dump(name)))

    def logs_more_of(name):
        so_far = samples(name)
        wait_for(lambda: samples(name) > so_far + 1, f"pmlogger to log {name}")
        assert logger.poll() is None

    logs_more_of(FAULTS)
    box.reload("[perf]\ncpu-clock\npage-faults\n")
    logs_more_of(f"{PREFIX}cpu_clock.value")
    active = re.findall(r"value (\d+)", dump("perfevent.active"))
    assert set(active) == {str(2 * os.sysconf("SC_NPROCESSORS_ONLN"))}

    box.config.write_text("[perf]\nminor-faults\npage-faults\n")
    box.restart_agent()
    logs_more_of(f"{PREFIX}minor_faults.value")
    logs_more_of(FAULTS)
    logger.kill(signal.SIGTERM)
    logger.wait()
    assert box.run("pmlogcheck", archive).stderr.count("error") == 0


@pytest.fixture
def own_lock(public_tmp, monkeypatch):
    """An agent outside a sandbox would otherwise take part in this machine's releases."""
    (public_tmp / "perfevent").mkdir()
    monkeypatch.setenv("PCP_PMDAS_DIR", str(public_tmp))


@pytest.fixture
def start_agent(host, public_tmp, own_lock):
    def start(*options, **how):
        path = public_tmp / "socket"
        return host.spawn("pmdatally", "--no-config", "--state-dir", public_tmp, "-u", path, *options, **how), path

    return start


def test_it_tells_the_service_manager_and_keeps_its_socket_in_place(start_agent, public_tmp):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(public_tmp / "notify"))
        manager.settimeout(30)
        agent, path = start_agent(env={"NOTIFY_SOCKET": str(public_tmp / "notify")})
        assert manager.recv(64) == b"READY=1"
    assert path.stat().st_mode & 0o777 == 0o660

    second, _ = start_agent()
    assert (second.wait(), "another agent is listening" in second.stderr) == (1, True)
    path.unlink()
    wait_for(path.exists, "a new socket")
    agent.kill(signal.SIGTERM)
    assert (agent.wait(), path.exists()) == (0, False)


def test_a_log_that_is_no_plain_file_is_not_replaced(start_agent, public_tmp):
    os.mkfifo(public_tmp / "fifo")
    reader = os.open(public_tmp / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    _, path = start_agent("-l", public_tmp / "fifo")
    wait_for(path.exists, "the socket")
    assert (public_tmp / "fifo").is_fifo()
    with open(reader, "rb") as log:
        os.set_blocking(reader, True)
        assert b"pmdatally" in log.readline()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-d", "511"], 2, "1 to 510"),
        (["--config", "x", "--no-config"], 2, "exclude each other"),
        (["extra"], 2, "only options"),
        (["--socket", "x" * 200], 1, "1 to 107 bytes"),
    ],
)
def test_bad_command_lines(host, own_lock, options, status, message):
    done = host.run("pmdatally", *options, check=False)
    assert (done.returncode, message in done.stderr) == (status, True)


def test_a_file_in_the_sockets_place_is_left_alone(start_agent, public_tmp):
    (public_tmp / "socket").write_text("precious")
    agent, path = start_agent()
    assert (agent.wait(), "is not a socket" in agent.stderr, path.read_text()) == (1, True, "precious")
