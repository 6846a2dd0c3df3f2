# SPDX-License-Identifier: GPL-2.0-or-later
"""A loop with a known number of instructions, counted for a command, a process and a cgroup."""

from pytest import approx
from rig import Sandbox, wait_for
from rig.jobs import Cgroups, attached, cgroup_jobs, stat
from rig.perf import perf_count

LOOP = 1_000_000_000
EVENT = "instructions:u"


def test_stat_and_perf_count_a_command(machine):
    command = ("workload", "instructions", LOOP)
    (row,) = stat(machine, "-e", EVENT, "--", *command).events.values()
    assert row.state == "exact"
    assert [row.value, perf_count(machine, EVENT, *command)] == approx([LOOP, LOOP], rel=0.005)


def test_the_agent_counts_an_attached_process(machine):
    box = Sandbox(machine, "")
    work = box.spawn("workload", "wait", "instructions", LOOP, "wait").ready()
    box.store("papi.control.enable", EVENT)
    box.store("papi.control.attach", work.pid)
    wait_for(lambda: attached(box)[work.pid].state == "exact", "the counters to open")
    work.go().ready()
    assert attached(box, "native.instructions_u")[work.pid].instructions_u == approx(LOOP, rel=0.005)


def test_the_agent_counts_a_cgroup(machine):
    cgroups = Cgroups(machine)
    cgroups.make("job_1")
    box = Sandbox(machine, f'[cgroup "{cgroups.top}/job_*"]\n{EVENT}\n')
    wait_for(lambda: [job.state for job in cgroup_jobs(box).values()] == ["exact"], "the counters to open")
    cgroups.run("job_1", "instructions", LOOP)
    (job,) = cgroup_jobs(box, "instructions_u").values()
    assert job.instructions_u == approx(LOOP, rel=0.005)
