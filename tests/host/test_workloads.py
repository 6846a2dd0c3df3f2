# SPDX-License-Identifier: GPL-2.0-or-later
"""Other tests trust the workloads' sizes, so perf stat checks them here."""

import pytest
from rig import WATCHED_ADDRESS

pytestmark = pytest.mark.usefixtures("root")


def perf_count(host, event, *steps):
    report = host.run("perf", "stat", "-x,", "-e", event, "workload", *steps).stderr
    return int(report.split(",")[0])


@pytest.mark.parametrize(("crew", "size"), [((), 1), (("threads", 3), 3), (("children", 3), 3)])
def test_page_faults(host, crew, size):
    assert 0 <= perf_count(host, "page-faults", *crew, "faults", 10000) - size * 10000 < 400


def test_breakpoint_hits(host):
    assert perf_count(host, f"mem:{WATCHED_ADDRESS + 56:#x}:w:u", "hits", 500) == 500


def test_system_calls(host, tracefs):
    assert perf_count(host, "syscalls:sys_enter_getpgid", "threads", 2, "syscalls", 1000) == 2000


@pytest.mark.parametrize("crew", ["threads", "children"])
def test_a_crew_waits_as_one(host, crew):
    work = host.spawn("workload", crew, 4, "wait", "faults", 10, "wait")
    work.ready().go().ready()
    assert work.poll() is None
    assert work.finish().stdout == ""
