# SPDX-License-Identifier: GPL-2.0-or-later
"""CPUs, packages and drivers that come and go, and releases."""

from rig.pmu import config_of, value_of
from rig.x86 import E_CORES, P_CORES, on
from rig.x86_rates import (
    CYCLES,
    MEMORY,
    WATTS,
    assert_all_exact,
    assert_rates,
    basic_rates,
    on_cpus,
    on_packages,
    perf_stat,
)

ENERGY, READS = "tally.energy.package", "tally.memory.read_bytes"


def package_rates(x86, packages=("package0", "package1")):
    rates = {ENERGY: WATTS["package"] * 1000, READS: 64 * MEMORY[x86.name][0]}
    return {
        name: {at: value for at, value in on_packages(x86.model, rate).items() if at in packages}
        for name, rate in rates.items()
    }


def all_but(x86, away):
    return [cpu for cpu in x86.cpus if cpu not in away]


def assert_none_fell(before, after):
    assert all(after[name][at] >= value for name, values in before.items() for at, value in values.items())


@on("sandy-bridge-ep", "sapphire-rapids", "zen4")
def test_a_package_counts_on_when_the_cpu_that_serves_it_goes(x86, x86_sandbox):
    client = x86_sandbox().client()
    assert_rates(client, package_rates(x86))
    before = client.fetch(ENERGY, READS)
    serving = x86.model.packages[1][:1]
    x86.take_offline(serving)
    assert_rates(client, package_rates(x86) | basic_rates(all_but(x86, serving)))
    assert_none_fell(before, client.fetch(ENERGY, READS))
    x86.bring_online(serving)
    assert_rates(client, package_rates(x86) | basic_rates(x86.cpus))
    assert_all_exact(client)


@on("skylake-sp", "sapphire-rapids", "zen4")
def test_a_package_that_goes_offline_has_a_gap_and_the_kernel_no_oops(x86, x86_sandbox):
    """Opening an energy event on a package with no CPU crashes Linux 6.12."""
    client = x86_sandbox().client()
    staying, going = x86.model.packages
    assert_rates(client, package_rates(x86))
    for order in (going, going[::-1], going):
        before = client.fetch(ENERGY, READS)
        x86.take_offline(order)
        assert_rates(client, package_rates(x86, ["package0"]) | basic_rates(staying))
        x86.bring_online(order)
        assert_rates(client, package_rates(x86) | basic_rates(x86.cpus))
        assert_none_fell(before, client.fetch(ENERGY, READS))
    assert client.event(ENERGY).gaps >= 3


@on("skylake-sp")
def test_fetches_while_a_package_goes_offline_cause_no_oops(x86, x86_sandbox):
    box = x86_sandbox()
    staying, going = x86.model.packages
    client = box.client()
    box.spawn("taskset", "-c", 0, "sh", "-c", f"exec pmval -h unix: -t 0.02 {ENERGY} > /dev/null")
    for _ in range(3):
        x86.take_offline(going)
        x86.bring_online(going)
    assert_rates(client, package_rates(x86) | basic_rates(x86.cpus))


@on("sapphire-rapids", "zen4")
def test_drivers_that_load_after_the_agent_has_started(x86, x86_sandbox):
    modules = [x86.model.uncore_module, "rapl"]
    for module in (*modules, "msr"):
        x86.unload(module)
    client = x86_sandbox().client()
    assert_rates(client, basic_rates(x86.cpus))
    assert not any(client.fetch(ENERGY, READS).values())
    for module in modules:
        x86.load(module)
    assert_rates(client, package_rates(x86) | basic_rates(x86.cpus))
    assert client.event("tally.cpu.cycles").gaps == 0


@on("skylake-sp")
def test_with_no_source_of_energy_the_advice_is_enough(x86, x86_sandbox):
    """The agent has dropped the capability that the MSR device needs by the time that the module is loaded."""
    x86.unload("rapl")
    x86.unload("msr")
    config = "[portable]\nenergy.package\n"
    box = x86_sandbox(config)
    assert "restart" in box.event(ENERGY).reason
    x86.load("msr")
    box.reload(config, check=False)
    assert box.event(ENERGY).state == "exact" or "restart" in box.event(ENERGY).reason
    box.restart_agent()
    assert_rates(box.client(), {ENERGY: package_rates(x86)[ENERGY]})


@on("alder-lake")
def test_each_kind_of_core_counts_its_own_events_and_e_cores_may_go(x86, x86_sandbox):
    events = {"cycles": on_cpus(x86.cpus, CYCLES)}
    events |= {"cpu_core/event=0x51,umask=1/": on_cpus(P_CORES, 0x151), "cpu_atom/event=0x71/": on_cpus(E_CORES, 0x71)}
    box = x86_sandbox(config_of(list(events)))
    client = box.client()
    everywhere = {value_of(event): rates for event, rates in events.items()}
    assert_rates(client, everywhere)
    x86.take_offline(E_CORES)
    assert_rates(
        client,
        {
            name: {at: rate for at, rate in rates.items() if int(at[3:]) in P_CORES}
            for name, rates in everywhere.items()
        },
    )
    reasons = " ".join(event.reason or "" for event in client.events().values())
    x86.bring_online(E_CORES)
    assert_rates(client, everywhere)
    assert_all_exact(client)
    assert "does not have" not in reasons + box.log


@on("skylake-sp", "alder-lake", "zen4")
def test_a_release_frees_every_counter_and_counting_resumes(x86, x86_sandbox):
    x86.set("/proc/sys/kernel/nmi_watchdog", 0)
    box = x86_sandbox()
    client = box.client()
    expected = package_rates(x86) | basic_rates(x86.cpus)
    assert_rates(client, expected)
    before = client.fetch(*expected)
    pmu, counters = {"skylake-sp": ("cpu", 4), "alder-lake": ("cpu_core", 8), "zen4": ("cpu", 6)}[x86.name]
    group = "{" + ",".join(f"{pmu}/event=0xc4,umask={n + 1}/" for n in range(counters)) + "}"
    work = ["-e", group, "workload", "spin", 50]
    assert not any(count.value for count in perf_stat(box, *work, wrap=["taskset", "-c", 0], user="alice").values())

    counts = perf_stat(box, *work, wrap=["pmtally", "release", "taskset", "-c", 0], user="alice")
    assert [(count.value > 0, count.duty) for count in counts.values()] == [(True, 1)] * counters
    assert_rates(client, expected)
    assert_none_fell(before, client.fetch(*expected))
    assert client.event("tally.cpu.cycles").gaps == 1
