# SPDX-License-Identifier: GPL-2.0-or-later
"""Processes, cgroups and `pmtally stat` on a real PMU driver."""

import json

import pytest
from rig import wait_for
from rig.jobs import Cgroups, attached, cgroup_jobs, perf_counts, perf_stat_around, start_cgroup_v2, stat
from rig.pmu import COUNTERS, config_of, instruction_events, name_of, value_of

LOOP = 600_000_000  # dwarfs the kernel's own work in a process, which can come to 700,000 instructions
WORK = ["--", "workload", "instructions", LOOP]


def near(value, tolerance=0.01):
    return pytest.approx(value, rel=tolerance)


def test_stat_matches_perf_and_gives_ratios(small_guest):
    report = stat(small_guest, "-e", "instructions,TOT_CYC", *WORK, user="alice")
    by_perf = perf_counts(small_guest.run("perf", "stat", "-x,", "-e", "instructions:u", *WORK).stderr)
    instructions, cycles = report.events.values()
    assert instructions.value == near(LOOP) and instructions.value == near(by_perf["instructions:u"], 0.001)
    assert report.ratios["ipc"] == {"value": near(instructions.value / cycles.value, 1e-9), "estimated": False}

    default = stat(small_guest, "--", "true")
    assert {"cycles", "instructions"} <= set(default.events)
    assert all(row.state == "exact" for row in default.events.values())


def test_stat_multiplexes_twelve_events_unless_exact(small_guest):
    events = ["-e", " ".join(instruction_events(2 * COUNTERS, "u"))]
    for row in stat(small_guest, *events, *WORK).events.values():
        assert (row.state, row.duty, row.value) == ("shared", near(0.5, 0.2), near(LOOP, 0.1))
    exact = stat(small_guest, "--exact", *events, *WORK)
    assert exact.passes == 2
    assert [(row.state, row.value) for row in exact.events.values()] == [("exact", near(LOOP))] * 2 * COUNTERS


def test_stat_shares_a_full_pmu_with_the_agent_or_takes_a_release(small_sandbox):
    box = small_sandbox(config_of(instruction_events(COUNTERS)))
    client = box.client()
    for user in None, "alice":
        shared = stat(box, "-e", "instructions:u", *WORK, user=user)
        row = shared.events["instructions:u"]
        assert (row.state, row.value) == ("shared", near(LOOP, 0.1))
        assert "the pmtally agent was using the hardware counters too" in shared.notes[0]
    assert [event.gaps for name, event in client.events().items() if "hwcounters" in name] == [0] * COUNTERS
    assert client.value("tally.agent.releases") == 0

    released = stat(box, "--release", "-e", "instructions:u", *WORK, user="alice")
    row = released.events["instructions:u"]
    assert (row.state, row.value, released.notes) == ("exact", near(LOOP), [])


def test_an_attached_process_matches_perf(small_sandbox):
    box = small_sandbox(config_of([]))
    work = box.spawn("workload", "threads", 2, "wait", "instructions", LOOP // 2, "wait").ready()
    box.store("papi.control.enable", "TOT_INS")
    box.store("papi.control.attach", work.pid)
    by_perf = perf_stat_around(box, work, "-e", "instructions", "-p", work.pid)
    got = attached(box, "TOT_INS")[work.pid]
    # At each context switch, the counter that starts first also counts the kernel starting the other.
    assert (got.TOT_INS, got.state, got.complete) == (near(by_perf["instructions"]), "exact", 1)
    assert near(LOOP) == got.TOT_INS


def test_on_a_full_pmu_the_admin_chooses_who_yields(small_guest, small_sandbox):
    cgroups, events = Cgroups(start_cgroup_v2(small_guest)), instruction_events(COUNTERS)

    def config(who):
        return config_of(events, f"yield {who}") + f'[cgroup "{cgroups.name("*")}"]\nTOT_INS\n'

    box = small_sandbox(config("nobody"))
    client = box.client()
    found = {}
    for who in "nobody", "jobs", "configured":
        box.reload(config(who))
        cgroups.make(who)
        wait_for(lambda who=who: cgroups.name(who) in cgroup_jobs(client))
        cgroups.run(who, "instructions", LOOP)
        cgroups.remove(who)
        found[who] = cgroup_jobs(client, "TOT_INS")[cgroups.name(who)]
        assert client.event(name_of(events[0])).gaps == 0
    assert (found["nobody"].TOT_INS, found["nobody"].dutycycle) == (near(LOOP, 0.15), near(0.5, 0.3))
    assert "estimate" in found["nobody"].reason
    assert (found["jobs"].TOT_INS, found["jobs"].complete) == (None, 0)
    assert (found["configured"].TOT_INS, found["configured"].dutycycle) == (near(LOOP), 1)


@pytest.mark.parametrize(
    ("settings", "configured", "expected"),
    [
        ("multiplex off", 0, "shared"),
        ("yield nobody", COUNTERS, "shared"),
        ("yield jobs", COUNTERS, "refused"),
        ("yield configured", COUNTERS, "exact"),
    ],
)
def test_check_says_of_cgroups_what_the_agent_then_does(small_guest, small_sandbox, settings, configured, expected):
    cgroups, events = Cgroups(start_cgroup_v2(small_guest)), instruction_events(2 * COUNTERS + 2)
    wanted = events[COUNTERS : COUNTERS + 1] if configured else events[COUNTERS:]
    config = config_of(events[:configured], settings) + "\n".join([f'[cgroup "{cgroups.name("*")}"]', *wanted, ""])
    path = small_guest.temporary_directory() / "perfevent.conf"
    small_guest.write(path, config)
    rows = json.loads(small_guest.run("pmtally", "check", "--json", "--config", path, check=False).stdout)["events"]
    assert {row["state"] for row in rows if row["cgroup"]} == {expected}

    client = small_sandbox(config).client()
    cgroups.make("job")
    wait_for(lambda: cgroups.name("job") in cgroup_jobs(client))
    cgroups.run("job", "instructions", LOOP)
    assert cgroup_jobs(client)[cgroups.name("job")].state == expected
    cgroups.remove("job")


def test_cgroup_v1_credits_two_jobs_with_their_own_instructions(small_guest, small_sandbox):
    mount = small_guest.temporary_directory()
    small_guest.run("mount", "-t", "cgroup", "-o", "perf_event", "cgroup", mount)

    def give_back_to_v2():
        """The kernel drops a v1 hierarchy at its unmount only if its removed cgroups have been freed."""
        wait_for(lambda: small_guest.run("grep", "perf_event", "/proc/cgroups").stdout.split()[2] == "1")
        small_guest.run("umount", mount)
        wait_for(lambda: small_guest.run("grep", "perf_event", "/proc/cgroups").stdout.split()[1] == "0")

    small_guest.cleanup.callback(give_back_to_v2)
    cgroups = Cgroups(small_guest)
    assert cgroups.mount == str(mount)
    sizes = {"slurm/uid_0/job_1": LOOP, "slurm/uid_0/job_2": LOOP // 2}
    cgroups.make("slurm/uid_0/job_0")
    client = small_sandbox(f'[cgroup "{cgroups.name("slurm/*/job_*")}"]\nTOT_INS\n').client()
    assert "may have run" in cgroup_jobs(client)[cgroups.name("slurm/uid_0/job_0")].reason
    cgroups.make(*(f"{path}/step_0" for path in sizes))
    wait_for(lambda: len(cgroup_jobs(client)) == 3)
    work = [cgroups.start(f"{path}/step_0", "instructions", n) for path, n in sizes.items()]
    for process in [process.go() for process in work]:
        process.finish()
    cgroups.remove("slurm")
    found = cgroup_jobs(client, "TOT_INS")
    for path, n in sizes.items():
        got = found[cgroups.name(path)]
        assert (got.TOT_INS, got.state) == (near(n), "ended")
        assert got.complete == 0 and "may have run" in got.reason  # this hierarchy has no CPU time to tell by


@pytest.mark.parametrize("method", ["bpf", "kernel"])
def test_a_cgroup_is_counted_again_on_a_cpu_that_returns(guest, guest_sandbox, method):
    cgroups = Cgroups(start_cgroup_v2(guest))
    config = config_of(["page-faults"], f"job_accounting {method}") + f'[cgroup "{cgroups.top}"]\npage_faults\n'
    client = guest_sandbox(config).client()

    def after_a_run():
        cgroups.run("", "cpu", 2, "faults", 1000)
        return cgroup_jobs(client, "page_faults")[cgroups.top]

    assert after_a_run().page_faults == near(1000, 0.05)
    guest.set_online(2, False)
    assert cgroup_jobs(client, "page_faults")[cgroups.top].page_faults == near(1000, 0.05)
    guest.set_online(2, True)
    early = after_a_run()  # before the agent has opened that CPU's counters, as a rule
    wait_for(lambda: "cpu2" in client.values(value_of("page-faults")))
    wait_for(lambda: cgroup_jobs(client)[cgroups.top].state == "exact")
    late = after_a_run()
    assert late.page_faults - early.page_faults == near(1000, 0.05)
    assert late.page_faults == near(3000, 0.05) or (late.complete, bool(late.reason)) == (0, True)


def test_jobs_share_a_full_pmu_with_the_node_and_add_up_to_no_more(small_guest, small_sandbox):
    cgroups, events = Cgroups(start_cgroup_v2(small_guest)), instruction_events(COUNTERS)
    client = small_sandbox(config_of(events) + "\n".join([f'[cgroup "{cgroups.name("*")}"]', *events, ""])).client()
    sizes = {"a": LOOP, "b": LOOP // 2}
    cgroups.make(*sizes)
    for process in [cgroups.start(path, "instructions", n).go() for path, n in sizes.items()]:
        process.finish()
    leaves = [name_of(event).split(".")[-1] for event in events]
    found = cgroup_jobs(client, *leaves)
    assert client.value("tally.jobs.accounting") == "bpf"
    for path, n in sizes.items():
        job = found[cgroups.name(path)]
        assert (job.state, job.complete) == ("exact", 1)
        assert [getattr(job, leaf) for leaf in leaves] == [near(n)] * COUNTERS
    for event, leaf in zip(events, leaves, strict=True):
        assert client.event(name_of(event)).state == "exact"
        assert sum(getattr(job, leaf) for job in found.values()) <= client.total(value_of(event))
