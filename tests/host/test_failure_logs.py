# SPDX-License-Identifier: GPL-2.0-or-later
"""A failed test shows the logs of what it started. This runs tests that fail, in a pytest of their own."""

import re
import sys

from rig import SOURCE

FAILING = """
import pytest
from rig import Machine, wait_for
from rig.host import Host

def start_daemon(machine, words):
    script = f"mkdir deep; echo {words} | rev > deep/daemon.log; echo {words} | tr a-z A-Z >&2; echo ready; cat"
    return machine.spawn("sh", "-c", script, cwd=machine.temporary_directory()).ready()

@pytest.fixture(scope="session")
def lasting():
    machine = Host()
    with machine.cleanup:
        yield start_daemon(machine, "lasting")

@pytest.fixture
def broken():
    machine = Host()
    with machine.cleanup:
        start_daemon(machine, "setup")
        raise OSError

def test_passes(host, lasting):
    start_daemon(host, "passed")

def test_call(sandbox, lasting):
    box = sandbox("[perf]\\npage-faults\\n")
    died = box.spawn("sh", "-c", "exit 3")
    wait_for(died.poll)
    guest = Machine()
    guest.console += "Oops"
    assert False

def test_setup(broken):
    pass

def test_teardown(host):
    start_daemon(host, "teardown")
    host.cleanup.callback(pytest.fail)
"""


def test_a_failure_in_any_phase_shows_the_logs_of_what_it_started(host, root, build, tmp_path):
    (tmp_path / "test_failing.py").write_text(FAILING)
    argv = [sys.executable, "-B", "-m", "pytest", "--tb=short", "-p", "no:cacheprovider", "-p", "conftest"]
    env = {"PYTHONPATH": str(SOURCE / "tests"), "PMTALLY_BUILD": str(build.original)}
    output = host.run(*argv, cwd=tmp_path, env=env, check=False).stdout
    parts = re.split(r"^_+ (?:ERROR at \w+ of )?test_(\w+) _+$", output, flags=re.M)
    reports = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert reports.keys() == {"call", "setup", "teardown"}, output

    for name, words in (("call", "lasting"), ("setup", "setup"), ("teardown", "teardown")):
        assert f"\n{words.upper()}\n" in reports[name]
        assert re.search(rf"deep/daemon.log -+\n{words[::-1]}\n", reports[name])
    for expected in (
        r"perfevent.log -+\n.*is ready",
        r"pmcd.log -+\n.*pmcd",
        r"exit 3' \(pid \d+, exited 3\)",
        "-\nOops",
    ):
        assert re.search(expected, reports["call"], re.S)
    assert "PASSED" not in output and "perfevent.log" not in reports["setup"]
