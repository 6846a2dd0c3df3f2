# SPDX-License-Identifier: GPL-2.0-or-later
"""Portable metrics, presets and ratios have the values that the registers' rates give."""

import itertools
import re

import pytest
from pytest import approx
from rig import wait_for
from rig.x86 import E_CORES, MODELS, P_CORES, on
from rig.x86_rates import (
    BRANCHES,
    CLOCK,
    CYCLES,
    INSTRUCTIONS,
    MEMORY,
    REFERENCE_CYCLES,
    SLOTS,
    TOP_DOWN,
    USER_SHARE,
    WATTS,
    assert_rates,
    on_cpus,
    on_packages,
    perf_stat,
    planned_rates,
)

COUNTER_MASK, HIGH_EVENT = 1 << 16, 1 << 20  # what each adds to a rate

# For each millisecond on each CPU. An event's rate is its code, so these also say which events must be programmed.
ANY = {"cycles": CYCLES, "instructions": INSTRUCTIONS, "ref_cycles": REFERENCE_CYCLES, "branches": BRANCHES}
INTEL = ANY | {"branch_misses": 0xC5, "cache_references": 0x4F2E, "cache_misses": 0x412E}
FLOPS_BY_PRECISION = {
    "flops_dp": 0x01C7 + 2 * 0x04C7 + 4 * 0x10C7 + 8 * 0x40C7,
    "flops_sp": 0x02C7 + 4 * 0x08C7 + 8 * 0x20C7 + 16 * 0x80C7,
}
FLOPS = {"flops": 0x03C7 + 2 * 0x04C7 + 4 * 0x18C7 + 8 * 0x60C7 + 16 * 0x80C7}
FOUR_WIDE = INTEL | {"l1d_misses": 0x151, "stalls_frontend": 0x19C + 4 * COUNTER_MASK, "stalls_backend": 0x1A2}
SANDY_BRIDGE = FOUR_WIDE | {"dtlb_misses": 0x208 + 0x249, "itlb_misses": 0x285}
SKYLAKE = FOUR_WIDE | FLOPS_BY_PRECISION | {"dtlb_misses": 0xE08 + 0xE49, "itlb_misses": 0xE85}
PERF_METRICS = {"slots": SLOTS} | {f"slots_{name}": share * SLOTS for name, share in TOP_DOWN.items()}
GOLDEN_COVE = INTEL | FLOPS_BY_PRECISION | FLOPS | PERF_METRICS
GOLDEN_COVE |= {"l1d_misses": 0x151, "dtlb_misses": 0xE12 + 0xE13, "itlb_misses": 0xE11}
GOLDEN_COVE |= {"stalls_frontend": 0x19C + 6 * COUNTER_MASK}
AMD = ANY | {"branch_misses": 0xC3}
ZEN = AMD | {"flops": 0xF03, "dtlb_misses": 0xF045, "itlb_misses": 0xF85, "stalls_frontend": 0xA9}
ZEN_4_SLOTS = {"slots": 6 * CYCLES, "slots_retiring": 0xC1, "slots_bad_speculation": 0x7AA - 0xC1}
ZEN_4_SLOTS |= {"slots_frontend": 0x1A0 + HIGH_EVENT, "slots_backend": 0x1EA0 + HIGH_EVENT}
ZEN_5 = {"slots": 8 * CYCLES, "l1d_misses": 0xFF44, "flops_dp": 0x8F03 + 0xAF03, "flops_sp": 0x4F03 + 0x6F03}


def four_wide_slots(recovery):
    issued, retired, undelivered = 0x10E, 0x2C2, 0x19C
    return {
        "slots": 4 * CYCLES,
        "slots_retiring": retired,
        "slots_bad_speculation": issued - retired + 4 * recovery,
        "slots_frontend": undelivered,
        "slots_backend": 4 * CYCLES - undelivered - issued - 4 * recovery,
    }


CORE = {
    "sandy-bridge-ep": SANDY_BRIDGE,
    "sandy-bridge-ep-no-smt": SANDY_BRIDGE | four_wide_slots(0x30D + COUNTER_MASK),
    "skylake-sp": SKYLAKE,
    "skylake-sp-no-smt": SKYLAKE | FLOPS | four_wide_slots(0x10D),
    "sapphire-rapids": GOLDEN_COVE,
    "granite-rapids": GOLDEN_COVE,
    "alder-lake": INTEL,
    "zen3": ZEN | {"l1d_misses": 0x5F44},
    "zen4": ZEN | ZEN_4_SLOTS | {"l1d_misses": 0xDF44},
    "zen5": ZEN | ZEN_4_SLOTS | ZEN_5,
}
E_CORE = {"slots_retiring": 0xC2, "slots_bad_speculation": 0x73, "slots_frontend": 0x71, "slots_backend": 0x74}
E_CORE |= {"slots": 5 * CYCLES, "dtlb_misses": 0xE08 + 0xE49, "itlb_misses": 0xE85}
AMD_L3 = {"cache_references": 0xFF04, "cache_misses": 0x104}

ENERGY = {
    "sandy-bridge-ep": ["package", "cores", "dram"],
    "skylake-sp": ["package", "dram"],
    "sapphire-rapids": ["package", "dram"],
    "granite-rapids": ["package", "dram"],
    "alder-lake": ["package", "cores", "platform"],
    "zen3": ["package"],
    "zen4": ["package"],
    "zen5": ["package"],
}


def portable(*names, multiplex="on"):
    return "\n".join(["[settings]", f"multiplex {multiplex}", "[portable]", *names, ""])


def energy_rates(x86, domains):
    return {f"tally.energy.{name}": on_packages(x86.model, WATTS[name] * 1000) for name in domains}


@on(*MODELS)
def test_portable_core_metrics(x86, x86_sandbox):
    waiting = {f"cpu.{name}": on_cpus(x86.cpus, rate) for name, rate in CORE[x86.name].items()}
    if x86.model.hybrid:
        for name, rate in E_CORE.items():
            waiting[f"cpu.{name}"] = on_cpus(P_CORES, GOLDEN_COVE[name]) | on_cpus(E_CORES, rate)
    if x86.model.amd:
        waiting |= {f"cpu.{name}": on_packages(x86.model, rate, by_cpu=True) for name, rate in AMD_L3.items()}
    software = {"cpu.page_faults", "cpu.context_switches", "cpu.migrations"}
    offered = {line.split()[0] for line in x86.run("pmtally", "list", "-s", "portable").stdout.splitlines()}
    assert {name for name in offered if name.startswith("cpu.")} - software <= waiting.keys()

    box = x86_sandbox(portable(*waiting, multiplex="off"))
    client = box.client()
    while True:  # as many at a time as are exact
        events = client.events()
        batch = [name for name in waiting if events[f"tally.{name}"].state != "refused"]
        assert batch, events
        assert_rates(client, {f"tally.{name}": waiting.pop(name) for name in batch})
        if not waiting:
            break
        box.reload(portable(*waiting, multiplex="off"), check=False)


@on("sandy-bridge-ep", "skylake-sp", "sapphire-rapids", "alder-lake", "zen3", "zen4")
def test_every_preset_counts_the_sum_that_check_shows(x86, x86_sandbox):
    box = x86_sandbox("")
    client = box.client()
    presets = [name.rpartition(".")[2] for name in box.names("papi.percpu") if name[12].isupper()]
    assert {"TOT_INS", "TOT_CYC", "BR_INS", "BR_MSP"} <= set(presets)
    waiting = planned_rates(x86, presets)
    assert client.store("papi.control.enable", "cpu_clock") is None
    assert client.store("papi.control.auto_enable", 0) is None  # or the fetches would keep the presets counting
    while waiting:
        assert client.store("papi.control.multiplex", 0) is None
        batch = list(itertools.takewhile(lambda name: client.store("papi.control.enable", name) is None, waiting))
        tolerance = 0.01
        if not batch:  # it has more parts than the PMU has counters
            batch, tolerance = [next(iter(waiting))], 0.25
            assert client.store("papi.control.multiplex", 1) is None
            assert client.store("papi.control.enable", batch[0]) is None, client.value("papi.control.status")
        assert_rates(client, {f"papi.percpu.{name}": waiting.pop(name) for name in batch}, tolerance)
        assert client.store("papi.control.disable", ",".join(batch)) is None


@on(*ENERGY)
def test_the_default_set_has_memory_traffic_and_energy(x86, x86_sandbox):
    expected = energy_rates(x86, ENERGY[x86.name])
    for name, lines in zip(("read", "write"), MEMORY.get(x86.name, ()), strict=False):
        expected[f"tally.memory.{name}_bytes"] = on_packages(x86.model, 64 * lines)
    assert_rates(x86_sandbox(portable("default", "energy.*")).client(), expected)


@on("sapphire-rapids")
def test_top_down_shares_hold_over_many_seconds(x86, x86_sandbox):
    """The agent reads them every two seconds by itself, and each read resets the registers."""
    client = x86_sandbox(portable(*(f"cpu.{name}" for name in PERF_METRICS))).client()
    names = {name: f"tally.cpu.{name}" for name in PERF_METRICS}
    first = client.fetch(CLOCK, *names.values())
    x86.run("sleep", 6.5)
    last = client.fetch(CLOCK, *names.values())
    for cpu in last[CLOCK]:
        counts = {name: last[metric][cpu] - first[metric][cpu] for name, metric in names.items()}
        assert counts["slots"] == approx(SLOTS * (last[CLOCK][cpu] - first[CLOCK][cpu]) / 1e6, rel=0.1)
        assert {name: counts[f"slots_{name}"] / counts["slots"] for name in TOP_DOWN} == approx(TOP_DOWN, rel=0.01)


@on("sapphire-rapids", "zen4")
def test_ratios(x86, x86_sandbox):
    core = CORE[x86.name]
    box = x86_sandbox(portable("default", "cpu.slots", "cpu.slots_frontend"))
    expected = {
        "ipc": 1.5,
        "clock": 2,
        "frontend_bound": core["slots_frontend"] / core["slots"],
        "read_bandwidth": 64_000 * MEMORY[x86.name][0],
        "package_watts": WATTS["package"],
    }
    for name, value in expected.items():
        with box.spawn("pmval", "-h", "unix:", "-t", 0.25, "-f", 5, "-w", 18, f"tally.ratio.{name}") as pmval:
            firsts = (re.match(r"\s+(\d+\.\d+)\s", line + " ") for line in iter(pmval.readline, None))
            wait_for(
                lambda firsts=firsts, value=value: (
                    (first := next(firsts)) and float(first[1]) == approx(value, rel=0.02)
                ),
                name,
            )


@on("skylake-sp", "sapphire-rapids", "zen4")
def test_perf_agrees_by_its_own_event_names(x86, x86_sandbox):
    """perf's tables and the kernel's aliases are not ours."""
    if x86.model.amd:
        core, weights, reads = "cpu.dtlb_misses", {"ls_l1_d_tlb_miss.all_l2_miss": 1}, "umc_cas_cmd.rd"
    else:
        sizes = {"scalar": 1, "128b_packed": 2, "256b_packed": 4, "512b_packed": 8}
        weights = {f"fp_arith_inst_retired.{size}_double": n for size, n in sizes.items()}
        core, reads = "cpu.flops_dp", "unc_m_cas_count.rd"
    counts = perf_stat(x86, "-a", "-e", ",".join([*weights, reads, "power/energy-pkg/"]), "sleep", 1)
    expected = {
        f"tally.{core}": on_cpus(x86.cpus, sum(counts[event].rate * weight for event, weight in weights.items())),
        # perf's rate is the mean of the packages, and of the two channels in each.
        "tally.memory.read_bytes": on_packages(x86.model, 2 * 64 * counts[reads].rate / 1.5),
        "tally.energy.package": on_packages(x86.model, 1e6 * counts["power/energy-pkg/"].rate / 1.5),
    }
    assert_rates(x86_sandbox(portable(core, "memory.read_bytes", "energy.package")).client(), expected, 0.1)


@on("skylake-sp")
def test_each_instance_is_its_own_cpu(x86, x86_sandbox):
    client = x86_sandbox("[perf]\nr00fe\nr0151:u 5\n").client()
    expected = {"r00fe": {f"cpu{cpu}": 1000 * (cpu + 1) for cpu in x86.cpus}, "r0151_u": {"cpu5": 0x151 * USER_SHARE}}
    assert_rates(client, {f"perfevent.hwcounters.{name}.value": rates for name, rates in expected.items()})


def assert_jumps_are_counted(x86, client, parameter, jump, times, expected):
    """expected has what one jump adds to each instance of each metric. The steady rates add next to nothing."""
    first = wait_for(lambda: (found := client.fetch(*expected)) and all(found.values()) and found, "values")
    for _ in range(times):
        x86.add_to(parameter, jump)
        last = client.fetch(*expected)
    for name, step in expected.items():
        assert {at: last[name][at] - first[name][at] for at in first[name]} == approx(
            dict.fromkeys(first[name], times * step), rel=0.1
        )


@on("sandy-bridge-ep", "skylake-sp", "zen4")
@pytest.mark.parametrize("source", ["power", "msr"])
def test_energy_across_a_registers_wrap(x86, x86_sandbox, source):
    if source == "msr":
        x86.unload("rapl")
    rates = energy_rates(x86, ENERGY[x86.name])
    client = x86_sandbox(portable("energy.*")).client()
    # The registers hold 65,536 or 262,144 J.
    assert_jumps_are_counted(x86, client, "extra_joules", 30_000, 10, dict.fromkeys(rates, 30_000e6))
    assert_rates(client, rates)


@on("sapphire-rapids", "zen4")
def test_memory_traffic_goes_on_past_48_bits(x86, x86_sandbox):
    """Intel's counters wrap there. AMD's stop."""
    client = x86_sandbox(portable("memory.read_bytes")).client()
    assert_jumps_are_counted(x86, client, "extra_counts", 1 << 45, 10, {"tally.memory.read_bytes": 2 * 64 << 45})
    assert_rates(client, {"tally.memory.read_bytes": on_packages(x86.model, 64 * MEMORY[x86.name][0])})
