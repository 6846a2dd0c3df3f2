# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fetch costs the other CPUs, on kernels that accept the BPF program and on those that refuse it."""

import json

from rig import Sandbox
from rig.jobs import Cgroups
from rig.pmu import config_of, value_of
from rig.x86 import PARAMETERS
from rig.x86_rates import assert_rates, on_cpus

GROUPS = {f"r0{n}c4": n << 8 | 0xC4 for n in range(1, 5)}
FETCHES = 10


def start_with_a_group_for_each_event(x86):
    """Running groups are never rebuilt, so each reload adds one."""
    events = list(GROUPS)
    box = Sandbox(x86, config_of(events[:1]))
    for n in range(2, len(events) + 1):
        box.reload(config_of(events[:n]))
    return box


def interrupts_for_a_fetch(x86, client, *more):
    """On each CPU but the agent's. The kernel's own calls only add, so the least of a few rounds is the agent's."""

    def calls():
        (line,) = (line for line in x86.read("/proc/interrupts").splitlines() if "Function call" in line)
        return [int(word) for word in line.split()[2 : 1 + len(x86.cpus)]]

    def one_round():
        before = calls()
        for _ in range(FETCHES):
            client.fetch(*map(value_of, GROUPS), *more)
        return [after - was for was, after in zip(before, calls(), strict=True)]

    return [round(min(rounds) / FETCHES) for rounds in zip(*(one_round() for _ in range(3)), strict=True)]


def test_a_fetch_interrupts_each_cpu_once_if_the_kernel_accepts_the_program(own_guest):
    x86 = own_guest("sapphire-rapids", "isolcpus=1-7")  # waking a thread there would interrupt it too
    for accepted in (True, False):
        x86.write(f"{PARAMETERS}/bpf_reads_counters", str(int(accepted)))
        box = start_with_a_group_for_each_event(x86)
        client = box.client()
        assert interrupts_for_a_fetch(x86, client) == [1 if accepted else len(GROUPS)] * (len(x86.cpus) - 1)
        assert_rates(client, {value_of(event): on_cpus(x86.cpus, rate) for event, rate in GROUPS.items()})

        checks = json.loads(box.run("pmtally", "doctor", "--json", check=False).stdout)["checks"]
        (finding,) = (check for check in checks if "BPF" in check["found"])
        assert (finding["level"] == "ok") == accepted and "interrupt" in finding["found"], finding
        box.stop()


def test_a_job_that_never_leaves_its_cpu_is_current_for_the_same_one_interrupt(own_guest):
    x86 = own_guest("zen4", "isolcpus=1-7")
    cgroups, metric = Cgroups(x86), "tally.cgroup.r01c4"
    box = start_with_a_group_for_each_event(x86)
    box.reload(config_of(list(GROUPS)) + f'[cgroup "{cgroups.name("*")}"]\nr01c4\n')
    client = box.client()
    cgroups.make("a")
    cgroups.start("a", "cpu", 5, "spin", 600_000).go()
    assert interrupts_for_a_fetch(x86, client, metric) == [1] * (len(x86.cpus) - 1)
    assert_rates(client, {metric: {cgroups.name("a"): GROUPS["r01c4"]}})
    counts = [client.total(metric) for _ in range(FETCHES)]
    assert counts == sorted(set(counts))
