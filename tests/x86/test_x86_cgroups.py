# SPDX-License-Identifier: GPL-2.0-or-later
"""Hardware events for a job's cgroup."""

from pytest import approx
from rig import Sandbox, wait_for
from rig.jobs import Cgroups, cgroup_jobs
from rig.pmu import config_of
from rig.x86 import E_CORES, P_CORES, PARAMETERS, on
from rig.x86_rates import CYCLES, INSTRUCTIONS, SLOTS, TOP_DOWN, assert_all_exact, perf_stat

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
    # The job is in its cgroup first, since perf's program would credit it with the time before it moved.
    script = f"mkfifo go done; echo $$ > {JOB}/cgroup.procs; echo ready; read _ < go; "
    script += "workload spin 500; echo > done; read _"
    folder = x86.temporary_directory()
    x86.spawn("sh", "-c", script, cwd=folder).ready()
    before = {name: client.total(name) for name in METRICS}
    options = ["-a", "--bpf-counters", "-e", "instructions", "--for-each-cgroup", "job_1"]
    theirs = perf_stat(x86, *options, "sh", "-c", "echo > go; read _ < done", cwd=folder)
    cycles, instructions = (client.total(name) - before[name] for name in METRICS)
    assert cycles > 450 * CYCLES
    assert instructions == approx(1.5 * cycles, rel=0.1)
    assert instructions == approx(theirs["instructions"].value, rel=0.1)


@on("zen4")
def test_a_jobs_cpus_are_counted_by_package(x86, x86_sandbox):
    make_job(x86)
    x86.write("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset")
    x86.cleanup.callback(x86.write, "/sys/fs/cgroup/cgroup.subtree_control", "-cpuset")
    client = x86_sandbox(CONFIG).client()
    names = [f"tally.job.cpus_in.package{package}" for package in (0, 1)]
    assert x86.read("/sys/devices/system/cpu/cpu0/topology/package_cpus_list").strip() == "0-3"
    for cpus, expected in ("1-4", [3, 1]), ("6-7", [None, 2]):
        x86.write(f"{JOB}/cpuset.cpus", cpus)
        wait_for(lambda cpus=cpus: client.value("tally.job.cpu_list", "/job_1") == cpus, "the new cpuset")
        assert [client.value(name, "/job_1") for name in names] == expected


def test_a_cgroup_with_no_perf_controller_gets_the_true_cause_once(own_guest):
    guest = own_guest("skylake-sp", "controllers=")
    make_job(guest)
    box = Sandbox(guest, CONFIG + "[settings]\njob_accounting kernel\n")
    wait_for(lambda: "cgroup.subtree_control" in (box.value("tally.job.reason", "/job_1") or ""), "the cause")
    assert not any(box.fetch(*METRICS).values())
    assert "does not have" not in box.log
    assert box.log.count("cgroup.subtree_control") <= len(METRICS), box.log


def jobs_config(cgroups, *events, node="[portable]\ndefault\n", method="bpf"):
    section = f'[cgroup "{cgroups.name("*")}"]'
    return "\n".join([node, section, "cpu_clock", *events, "[settings]", f"job_accounting {method}", ""])


def rates(client, cgroups, path, *leaves):
    """The job's facts, and its counts for each millisecond that it ran."""
    job = cgroup_jobs(client, "cpu_clock", *leaves)[cgroups.name(path)]
    return job, [getattr(job, leaf.split(".")[-1]) / job.cpu_clock * 1e6 for leaf in leaves]


def near(*values):
    """A busy host can stop a CPU between the reads of two counters."""
    return [approx(value, rel=0.1) for value in values]


@on("sapphire-rapids", "zen4")
def test_jobs_use_the_nodes_counters_and_add_up_to_no_more(x86, x86_sandbox):
    cgroups = Cgroups(x86)
    client = x86_sandbox(jobs_config(cgroups, "cpu.cycles", "cpu.instructions", method="auto")).client()
    cgroups.make("a", "b")
    for process in [cgroups.start(path, "cpu", 1, "spin", 300).go() for path in ("a", "b")]:
        process.finish()
    for path in "a", "b":
        job, found = rates(client, cgroups, path, "cpu.cycles", "cpu.instructions")
        assert (job.state, job.complete, found) == ("exact", 1, near(CYCLES, INSTRUCTIONS))
    assert (client.value("tally.jobs.accounting"), client.value("tally.jobs.descriptors")) == ("bpf", 0)
    assert_all_exact(client)
    assert client.total("tally.cgroup.cpu.cycles") <= client.total("tally.cpu.cycles")


@on("sapphire-rapids")
def test_top_down_works_for_a_job(x86, x86_sandbox):
    cgroups, leaves = Cgroups(x86), ["cpu.slots", *(f"cpu.slots_{name}" for name in TOP_DOWN)]
    client = x86_sandbox(jobs_config(cgroups, *leaves, node="\n".join(["[portable]", *leaves]))).client()
    cgroups.make("a")
    cgroups.run("a", "cpu", 1, "spin", 500)
    job, found = rates(client, cgroups, "a", *leaves)
    assert (job.state, found) == ("exact", near(SLOTS, *(share * SLOTS for share in TOP_DOWN.values())))


@on("alder-lake")
def test_a_job_is_counted_on_both_kinds_of_core(x86, x86_sandbox):
    cgroups = Cgroups(x86)
    client = x86_sandbox(jobs_config(cgroups, "cpu.instructions")).client()
    cgroups.make("a")
    cgroups.run("a", "cpu", P_CORES[1], "spin", 200, "cpu", E_CORES[0], "spin", 200)
    job, found = rates(client, cgroups, "a", "cpu.instructions")
    assert (job.state, job.complete, found) == ("exact", 1, near(INSTRUCTIONS))


@on("skylake-sp")
def test_multiplexed_counts_of_a_job_are_estimates(x86, x86_sandbox):
    cgroups, events = Cgroups(x86), {f"r0{n}c4": n << 8 | 0xC4 for n in range(1, 9)}
    client = x86_sandbox(jobs_config(cgroups, *events, node=config_of(list(events)))).client()
    cgroups.make("a")
    cgroups.run("a", "cpu", 1, "spin", 1000)
    job, found = rates(client, cgroups, "a", *events)
    assert (job.state, found) == ("shared", near(*events.values()))
    assert "estimate" in job.reason and job.dutycycle < 0.7


@on("zen4")
def test_a_release_leaves_a_gap_only_in_the_jobs_that_ran(x86, x86_sandbox):
    cgroups = Cgroups(x86)
    box = x86_sandbox(jobs_config(cgroups, "cpu.cycles"))
    client = box.client()
    cgroups.make("before", "during")
    cgroups.run("before", "spin", 100)
    cgroups.remove("before")
    with box.spawn("pmtally", "release", "--", "workload", "wait").ready() as release:
        cgroups.run("during", "spin", 100)
        job = cgroup_jobs(client, "cpu.cycles")[cgroups.name("during")]
        assert (job.state, job.cycles) == ("released", None)
        release.finish("\n")
    wait_for(lambda: client.event("tally.cpu.cycles").state == "exact", "the counters to come back")
    assert cgroup_jobs(client, "cpu.cycles")[cgroups.name("during")].cycles is None
    cgroups.make("after")
    cgroups.run("after", "spin", 100)
    found = cgroup_jobs(client)
    assert [found[cgroups.name(path)].complete for path in ("before", "during", "after")] == [1, 0, 1]
    assert found[cgroups.name("during")].reason
    assert rates(client, cgroups, "after", "cpu.cycles")[1] == near(CYCLES)


@on("skylake-sp")
def test_a_job_is_counted_again_on_a_cpu_that_goes_and_returns(x86, x86_sandbox):
    cgroups = Cgroups(x86)
    client = x86_sandbox(jobs_config(cgroups, "cpu.cycles")).client()
    cgroups.make("a")
    cgroups.run("a", "cpu", 3, "spin", 200)
    x86.take_offline([3])
    wait_for(lambda: "cpu3" not in client.values("tally.cpu.cycles"), "the CPU to go")
    x86.bring_online([3])
    wait_for(lambda: "cpu3" in client.values("tally.cpu.cycles"), "the CPU to return")
    assert_all_exact(client)
    cgroups.run("a", "cpu", 3, "spin", 200)
    job, found = rates(client, cgroups, "a", "cpu.cycles")
    assert job.cpu_clock >= 400e6 and found == near(CYCLES)
    assert job.complete or "interrupted" in job.reason  # it may have run there before the counters were back


@on("zen4")
def test_a_kernel_that_refuses_the_program_gets_the_fallback_and_says_so(x86, x86_sandbox):
    x86.set(f"{PARAMETERS}/bpf_reads_counters", "0")
    cgroups = Cgroups(x86)
    client = x86_sandbox(jobs_config(cgroups, "cpu.cycles", node="", method="auto")).client()
    assert client.value("tally.jobs.accounting") == "kernel" and "BPF" in client.value("tally.jobs.accounting_reason")
    cgroups.make("a")
    wait_for(lambda: cgroups.name("a") in cgroup_jobs(client), "the cgroup")
    cgroups.run("a", "spin", 200)
    assert cgroup_jobs(client, "cpu.cycles")[cgroups.name("a")].cycles > 150 * CYCLES
