# SPDX-License-Identifier: GPL-2.0-or-later
"""CPUs that leave and return. The kernel breaks their groups up, and never revives their events."""

from rig import wait_for
from rig.pmu import config_of, instruction_events, name_of, value_of

EVENTS = ["instructions", "cycles", "cpu-clock"]
METRICS = [*map(value_of, EVENTS), "papi.percpu.TOT_INS"]
ALL = ["cpu0", "cpu1", "cpu2", "cpu3"]


def wait_for_cpus(client, cpus):
    def fetch():
        found = client.fetch(*METRICS, "papi.system.TOT_INS")
        return all(list(found[name]) == cpus for name in METRICS) and found["papi.system.TOT_INS"] and found

    return wait_for(fetch, f"values on exactly {cpus}")


def assert_none_fell(before, after):
    for name, values in after.items():
        for cpu in values.keys() & before[name].keys():
            assert values[cpu] >= before[name][cpu], (name, cpu)


def assert_counts_on(box, client, cpu):
    before = client.fetch(*METRICS)
    box.run("workload", "cpu", cpu, "instructions", 20_000_000)
    for name, values in client.fetch(*METRICS).items():
        assert values[f"cpu{cpu}"] - before[name][f"cpu{cpu}"] >= 20_000_000, name


def test_a_cpu_has_no_value_while_away_and_resumes(guest, guest_sandbox):
    box = guest_sandbox(config_of(EVENTS))
    client = box.client()
    before = wait_for_cpus(client, ALL)
    guest.set_online(2, False)
    away = wait_for_cpus(client, ["cpu0", "cpu1", "cpu3"])
    assert client.value("perfevent.active") == 3 * len(EVENTS)
    guest.set_online(2, True)
    after = wait_for_cpus(client, ALL)
    for earlier, later in ((before, away), (away, after), (before, after)):
        assert_none_fell(earlier, later)
    assert_counts_on(box, client, 2)


def test_a_cpu_that_left_and_returned_between_two_fetches(guest, guest_sandbox):
    box = guest_sandbox(config_of(EVENTS))
    client = box.client()
    before = wait_for_cpus(client, ALL)
    guest.sh("cd /sys/devices/system/cpu/cpu3; echo 0 > online; echo 1 > online")
    assert_none_fell(before, wait_for_cpus(client, ALL))
    assert_counts_on(box, client, 3)
    assert client.event(name_of("instructions")).gaps >= 1


def test_a_cpu_that_left_and_returned_while_the_agent_was_not_looking(guest, guest_sandbox):
    box = guest_sandbox(config_of(EVENTS))
    client = box.client()
    before = wait_for_cpus(client, ALL)
    pid = box.agent_pid
    guest.sh(f"kill -STOP {pid}; cd /sys/devices/system/cpu/cpu1; echo 0 > online; echo 1 > online; kill -CONT {pid}")
    assert_none_fell(before, wait_for_cpus(client, ALL))
    assert_counts_on(box, client, 1)


def test_cpus_that_were_offline_at_start_join_in(guest, guest_sandbox):
    guest.set_online(2, False)
    guest.set_online(3, False)
    box = guest_sandbox(config_of([*EVENTS, "INST_RETIRED:u node"]))
    client = box.client()
    wait_for_cpus(client, ["cpu0", "cpu1"])
    guest.set_online(3, True)
    wait_for_cpus(client, ["cpu0", "cpu1", "cpu3"])
    assert_counts_on(box, client, 3)
    wait_for(lambda: list(client.values(value_of("INST_RETIRED:u"))) == ["cpu0", "cpu3"], "the second node")


def test_an_excluded_cpu_is_left_alone_also_after_hotplug(guest, guest_sandbox):
    # Waking a process on CPU 1 would interrupt it too, so the test's all start on CPU 0.
    guest.run("taskset", "-p", "1", 1)
    guest.cleanup.callback(guest.run, "taskset", "-p", "f", 1)
    guest.set("/sys/devices/virtual/workqueue/cpumask", 1)  # and so does the worker behind the serial line
    pinned = instruction_events(2, "D")
    box = guest_sandbox(config_of([*EVENTS, *pinned], "exclude_cpus 1"))
    client = box.client()
    guest.set_online(1, False)
    guest.set_online(1, True)
    wait_for_cpus(client, ["cpu0", "cpu2", "cpu3"])
    assert "lost" not in box.run("workload", "cpu", 1, "pinned", 6).stdout
    assert "lost" in box.run("workload", "cpu", 2, "pinned", 6).stdout

    def calls_to(cpu):
        (line,) = (line for line in guest.read("/proc/interrupts").splitlines() if "Function call" in line)
        return int(line.split()[1 + cpu])

    def calls_in_20_fetches(cpu):
        before = calls_to(cpu)
        for _ in range(20):
            client.fetch(*METRICS)
        return calls_to(cpu) - before

    # The kernel's own calls only add, so the least of a few rounds is nearest to the agent's.
    assert calls_in_20_fetches(2) >= 20
    assert min(calls_in_20_fetches(1) for _ in range(5)) < 15
