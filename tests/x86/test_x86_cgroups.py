# SPDX-License-Identifier: GPL-2.0-or-later
"""Hardware events for a job's cgroup."""

from pytest import approx
from rig import Sandbox, wait_for
from rig.x86 import on
from rig.x86_rates import CYCLES, perf_stat

JOB = "/sys/fs/cgroup/job_1"
CONFIG = '[portable]\ndefault\n[cgroup "/job_*"]\ncpu.cycles\ncpu.instructions\n'
METRICS = ["tally.cgroup.cpu.cycles", "tally.cgroup.cpu.instructions"]


def make_job(guest):
    guest.run("mkdir", JOB)
    guest.cleanup.callback(guest.run, "rmdir", JOB)


@on("sapphire-rapids", "zen4")
def test_a_job_is_counted_beside_the_default_set_as_perf_counts_it_with_bpf(x86, x86_sandbox):
    make_job(x86)
    client = x86_sandbox(CONFIG).client()
    wait_for(lambda: all(client.fetch(*METRICS).values()), "the cgroup")
    job = f"echo $$ > {JOB}/cgroup.procs; exec workload spin 500"
    theirs = perf_stat(x86, "-a", "--bpf-counters", "-e", "instructions", "--for-each-cgroup", "job_1", "sh", "-c", job)
    cycles, instructions = (client.total(name) for name in METRICS)
    assert cycles > 450 * CYCLES
    assert instructions == approx(1.5 * cycles, rel=0.1)
    assert instructions == approx(theirs["instructions"].value, rel=0.1)


def test_a_cgroup_with_no_perf_controller_gets_the_true_cause_once(own_guest):
    guest = own_guest("skylake-sp", "controllers=")
    make_job(guest)
    box = Sandbox(guest, CONFIG)
    wait_for(lambda: "cgroup.subtree_control" in (box.value("tally.job.reason", "/job_1") or ""), "the cause")
    assert not any(box.fetch(*METRICS).values())
    assert "does not have" not in box.log
    assert box.log.count("cgroup.subtree_control") <= len(METRICS), box.log
