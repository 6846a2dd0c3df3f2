# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for all end-to-end tests. docs/testing.md shows them in use."""

import functools
import os
import shutil
from pathlib import Path

import pytest
from rig import SOURCE, Sandbox, logs
from rig.host import TRACEFS, Build, Host, enter_private_mounts, public_directory


def pytest_runtest_logstart():
    logs.start_test()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A failure, in a test or a fixture, shows the logs of every program that was started for it."""
    report = (yield).get_result()
    if report.failed:
        report.sections += [(f"log: {title}", text) for title, text in logs.report()]


@pytest.fixture(scope="session")
def scratch():
    """A public directory that lasts for the whole run."""
    os.umask(0o022)
    path = public_directory()
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def build(scratch):
    """.dir, .pmtally, .pmdatally, .workload and .sanitized. Also puts the programs on PATH."""
    found = Build(scratch)
    os.environ["PATH"] = os.pathsep.join([*map(str, found.search_path), os.environ["PATH"]])
    return found


@pytest.fixture(scope="session")
def private_mounts(scratch):
    """From here on the tests have tracefs, no PMU, and the users alice (in the group hpc), bob and carol (in adm)."""
    return os.geteuid() == 0 and enter_private_mounts(scratch)


@pytest.fixture(autouse=True)
def sanitizer_reports(scratch, monkeypatch):
    """A report from any process fails the test that started it."""
    common = f"log_path={scratch}/sanitizer:log_exe_name=1:exitcode=99"
    monkeypatch.setenv("ASAN_OPTIONS", f"{common}:detect_stack_use_after_return=1")
    monkeypatch.setenv("UBSAN_OPTIONS", f"{common}:print_stacktrace=1")
    yield
    reports = []
    for path in sorted(scratch.glob("sanitizer.*")):
        reports.append(f"{path.name}:\n{path.read_text(errors='replace')}")
        path.unlink()
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def host(build, private_mounts):
    """This machine: .run(), .sh() and .spawn(). Whatever still runs at the end of the test is killed."""
    machine = Host()
    with machine.cleanup:
        yield machine


@pytest.fixture
def pmtally(host):
    """pmtally("check", "cycles", check=False) runs the command outside any sandbox."""
    return functools.partial(host.run, "pmtally")


@pytest.fixture
def public_tmp(host):
    """Like tmp_path, but every user may write in it."""
    return host.temporary_directory()


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("counting for the whole machine needs root")


@pytest.fixture
def sandbox(host, root):
    """sandbox(config, ...) starts a Sandbox, which stops with the test."""
    return functools.partial(Sandbox, host)


@pytest.fixture
def tracefs(root, private_mounts):
    if not (TRACEFS / "events/syscalls").is_dir():
        pytest.skip("this kernel has no system call tracepoints, or tracefs cannot be mounted")
    return TRACEFS


@pytest.fixture(scope="session")
def cpus():
    """The numbers of the CPUs that the tests may run on."""
    return sorted(os.sched_getaffinity(0))


@pytest.fixture(scope="session")
def shared_data():
    """Other people's configs, machine files and vendor event lists, which are not ours to ship."""
    path = Path(os.environ.get("PMTALLY_SHARED_DATA", SOURCE.parent / "shared/data"))
    if not path.is_dir():
        pytest.skip("no outside test data (PMTALLY_SHARED_DATA)")
    return path
