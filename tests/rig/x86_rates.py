# SPDX-License-Identifier: GPL-2.0-or-later
"""How fast the x86 guest's counters run, for each millisecond, and how to check it. tests/x86/kernel sets the rates."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from pytest import approx

from rig.machine import Runner, wait_for
from rig.sandbox import Reader
from rig.x86 import Model, X86Guest

CYCLES = 2_000_000
INSTRUCTIONS = 3_000_000
REFERENCE_CYCLES = 1_000_000
SLOTS = 12_000_000
BRANCHES = 500_000
USER_SHARE = 3 / 4
TOP_DOWN = {"retiring": 102 / 255, "bad_speculation": 26 / 255, "frontend": 51 / 255, "backend": 76 / 255}
WATTS = {"package": 100, "cores": 60, "dram": 20, "platform": 150}  # of package 0

# Cache lines read and written for each millisecond, over the channels of package 0.
MEMORY = {
    "sandy-bridge-ep": (4 * 0x304, 4 * 0xC04),
    "skylake-sp": (2 * 0x304, 2 * 0xC04),
    "sapphire-rapids": (2 * 0xCF05, 2 * 0xF005),
    "granite-rapids": (2 * (0xCF05 + 0xCF06), 2 * (0xF005 + 0xF006)),
    "alder-lake": (2 * 1000, 2 * 500),
    "zen4": (2 * 0x10A, 2 * 0x20A),
    "zen5": (2 * 0x10A, 2 * 0x20A),
}

# The codes that Linux's drivers give the generic cache events.
_INTEL_CACHE = {"L1-dcache-loads": 0x81D0, "L1-dcache-stores": 0x82D0}
_GOLDEN_COVE_CACHE = _INTEL_CACHE | {
    "L1-dcache-load-misses": 0xE124,
    "L1-icache-load-misses": 0xE424,
    "iTLB-load-misses": 0xE11,
}
_AMD_CACHE = {
    "L1-dcache-loads": 0x40,
    "L1-dcache-load-misses": 0xC860,
    "L1-icache-loads": 0x80,
    "L1-icache-load-misses": 0x81,
}
GENERIC_CACHE = {
    "sandy-bridge-ep": {"L1-dcache-loads": 0xF1D0, "L1-dcache-stores": 0xF2D0},
    "skylake-sp": _INTEL_CACHE,
    "sapphire-rapids": _GOLDEN_COVE_CACHE,
    "cpu_core": _GOLDEN_COVE_CACHE,
    "cpu_atom": _INTEL_CACHE | {"L1-icache-loads": 0x380, "L1-icache-load-misses": 0x280, "iTLB-load-misses": 0x481},
    "zen3": _AMD_CACHE,
    "zen4": _AMD_CACHE,
}

CLOCK = "papi.percpu.cpu_clock"  # the guest's own, which the counters follow however slow the host is

Rates = dict[str, dict[str | None, float]]  # by metric and instance


def core_rate(model: Model, config: int) -> int:
    """Most events run at their own code: the unit mask and event, with the counter mask and AMD's high bits above."""
    code = (config & 0xFFFF) + ((config >> 24 & 0xFF) << 16) + ((config >> 32 & 0xF) << 20)
    if model.amd:
        return {0x76: CYCLES, 0xC0: INSTRUCTIONS, 0xC2: BRANCHES}.get(code, code)
    known = {0x3C: CYCLES, 0xC0: INSTRUCTIONS, 0xC4: BRANCHES, 0x300: REFERENCE_CYCLES, 0x400: SLOTS}
    if model.number not in (45, 85):
        known |= {0x13C: REFERENCE_CYCLES, 0x1A4: SLOTS}
    return known.get(code, code)


def on_cpus(cpus: list[int], rate: float) -> dict[str | None, float]:
    return {f"cpu{cpu}": rate for cpu in cpus}


def on_packages(model: Model, rate: float, by_cpu: bool = False) -> dict[str | None, float]:
    """Uncore counters and energy run twice as fast in package 1. by_cpu names each package by its first CPU."""
    return {f"cpu{cpus[0]}" if by_cpu else f"package{n}": rate * (n + 1) for n, cpus in enumerate(model.packages)}


def assert_rates(reader: Reader, expected: Rates, tolerance: float = 0.01, at_least: float = 0.1) -> None:
    """
    The metrics have just these instances, and advance at these rates over at_least seconds. A busy host can stop a
    CPU between the reads of one fetch, so this goes on fetching until that no longer matters.
    """

    def sample() -> dict[str, Any] | None:
        found = reader.fetch(CLOCK, *expected)
        seen.update({name: dict.fromkeys(found[name], "present") for name in expected})
        return found if all(found[name].keys() == rates.keys() for name, rates in expected.items()) else None

    def agrees(first: dict[str, Any], last: dict[str, Any]) -> bool:
        ms = (last[CLOCK]["cpu0"] - first[CLOCK]["cpu0"]) / 1e6
        if ms < at_least * 1000:
            return False
        for name, rates in expected.items():
            seen[name] = {at: (last[name][at] - first[name][at]) / ms for at in rates}
        return not wrong()

    def wrong() -> dict[str, Any]:
        return {
            name: {"seen": seen[name], "expected": rates}
            for name, rates in expected.items()
            if "present" in seen[name].values() or seen[name] != approx(rates, rel=tolerance)
        }

    def converged() -> bool:
        if not (last := sample()):
            return False
        if len(firsts) < 3:
            firsts.append(last)
        return any(agrees(first, last) for first in firsts)

    seen: dict[str, Any] = {}
    firsts: list[dict[str, Any]] = []
    try:
        wait_for(converged, "the right rates")
    except AssertionError as error:
        if not seen:
            raise
        raise AssertionError(f"{wrong()}\n{not_exact(reader)}") from error


def not_exact(reader: Reader) -> dict[str, str]:
    found = reader.events()
    return {name: f"{it.state}: {it.reason}" for name, it in found.items() if it.state not in ("exact", "idle")}


@dataclasses.dataclass
class PerfCount:
    value: float | None
    running_ms: float
    duty: float

    @property
    def rate(self) -> float | None:
        return None if self.value is None else self.value * self.duty / self.running_ms


def perf_stat(runner: Runner, *arguments: Any, wrap: Sequence[Any] = (), **how: Any) -> dict[str, PerfCount]:
    """By event, as perf prints it."""
    lines = runner.run(*wrap, "perf", "stat", "-x", ";", "--log-fd", 1, *arguments, **how).stdout.splitlines()
    rows = [line.split(";") for line in lines]
    if "--for-each-cgroup" in arguments:
        rows = [row[:3] + row[4:] for row in rows]
    return {
        row[2]: PerfCount(None if row[0].startswith("<") else float(row[0]), int(row[3]) / 1e6, float(row[4]) / 100)
        for row in rows
        if len(row) > 4 and row[2]
    }


def let_time_pass(reader: Reader, seconds: float) -> None:
    """On the guest's clock, for the kernel to rotate the counters if it must."""
    end = reader.value(CLOCK, "cpu0") + seconds * 1e9
    wait_for(lambda: reader.value(CLOCK, "cpu0") >= end, "time to pass")


def basic_rates(cpus: list[int]) -> Rates:
    """Of what every default set has."""
    rates = {"cycles": CYCLES, "instructions": INSTRUCTIONS, "ref_cycles": REFERENCE_CYCLES}
    return {f"tally.cpu.{name}": on_cpus(cpus, rate) for name, rate in rates.items()}


def assert_all_exact(reader: Reader) -> None:
    """Also by the kernel's times, which an agent's verdict might not follow."""
    wait_for(lambda: "starting" not in {it.state for it in reader.events().values()}, "the counters to start")
    let_time_pass(reader, 0.1)
    found = reader.events()
    wrong = {
        name: it for name, it in found.items() if it.state != "idle" and (it.state != "exact" or it.dutycycle < 0.99)
    }
    assert not wrong, wrong


def check(runner: Runner, *arguments: Any, **how: Any) -> list[dict[str, Any]]:
    """The rows of `pmtally check`: one for each event and PMU."""
    done = runner.run("pmtally", "check", "--json", *arguments, check=False, **how)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["events"]


def _rate_of_part(guest: X86Guest, pmu: str, part: dict[str, Any]) -> int:
    config = int(part["config"], 16)
    if pmu == "msr":
        return REFERENCE_CYCLES
    if part["type"] == 3:
        return GENERIC_CACHE[pmu if guest.model.hybrid else guest.name][part["name"]]
    return core_rate(guest.model, config)


def planned_rates(guest: X86Guest, events: list[str]) -> Rates:
    """What the sums that `pmtally check` shows come to on each CPU."""
    rates: Rates = {event: {} for event in events}
    for row in check(guest, *events):
        if row["state"] != "refused":
            rate = sum(part["weight"] * _rate_of_part(guest, row["pmu"], part) for part in row["parts"])
            rate = max(rate, 0)  # made-up rates can make a difference negative, and a counter never falls
            in_packages = row["pmu"] == "amd_l3"
            rates[row["event"]] |= on_packages(guest.model, rate, True) if in_packages else on_cpus(row["cpus"], rate)
    return rates


def stat(runner: Runner, *arguments: Any, wrap: Sequence[Any] = (), **how: Any) -> dict[str, SimpleNamespace]:
    """The events of `pmtally stat`, by name."""
    done = runner.run(*wrap, "pmtally", "stat", "--json", "-o", "-", *arguments, check=False, **how)
    assert done.stdout, done.stderr
    return {row["event"]: SimpleNamespace(**row) for row in json.loads(done.stdout)["events"]}
