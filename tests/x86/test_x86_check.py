# SPDX-License-Identifier: GPL-2.0-or-later
"""For seeded random sets of events, `check` says what the agent then gets."""

import json
import os
import random
import subprocess

from rig import wait_for
from rig.pmu import config_of
from rig.x86 import on
from rig.x86_rates import check, let_time_pass

SETS = int(os.environ.get("PMTALLY_RANDOM_SETS", 2))
WORST_FIRST = ["refused", "shared", "exact"]

ANY = [
    "cycles",
    "instructions",
    "cycles:u",
    "instructions:k",
    "branches",
    "branch-misses",
    "r01c4",
    "r02c5:u",
    "r04c4:D",
]
INTEL = [*ANY, "ref-cycles", "ref-cycles:u", "cpu.ref_cycles", "cache-misses", "cpu.cache_references"]
SERVER = [*INTEL, "cpu.dtlb_misses", "L1_DCM", "memory.read_bytes", "memory.write_bytes", "energy.package"]
SERVER += [f"uncore_imc_0/event={code}/" for code in (1, 2, 3)]
OFFCORE = [f"cpu/event=0xb7,umask=1,offcore_rsp={response:#x}/" for response in (0x10001, 0x10002, 0x10004)]
AMD = [*ANY, "cpu.ref_cycles", "cpu.flops", "r0103", "r0203", "cpu.dtlb_misses", "cpu.cache_misses", "r00c1", "r00d1"]

# Each has events that only some counters can count, or that take more than one.
POOLS = {
    "sandy-bridge-ep": [*SERVER, *OFFCORE, "r0148", "r01c0", "r01d1", "r81d0", "r20002a3"],
    "sandy-bridge-ep-no-smt": [*SERVER, "cpu.slots_backend", "r0148", "r01d1", "r02d1", "r04d1", "r81d0", "r82d0"],
    "skylake-sp": [*SERVER, *OFFCORE, "cpu.flops_dp", "r01c0", "r01d1"],
    "skylake-sp-no-smt": [*SERVER, "cpu.flops", "cpu.flops_dp", "r01d1", "r02d1", "r04d1", "r81d0", "r82d0"],
    "sapphire-rapids": [*SERVER, "cpu.flops_dp", "cpu.slots_retiring", "r01d1", "r02d1", "r81d0", "r04a4", "r08a4"],
    "alder-lake": [*INTEL, *(f"cpu_{kind}/event=0xd1,umask={n}/" for kind in ("core", "atom") for n in (1, 2, 4, 8))],
    "zen3": AMD,
    "zen4": [*AMD, "cpu.slots_bad_speculation", "memory.read_bytes", "memory.write_bytes"],
}
# What docs/events.md says that `check --machine` may call multiplexed though it is not.
UNKNOWN_OFFLINE = ["L1-dcache-loads", "dTLB-load-misses"]
# Sets that would fit if all counters were alike.
TRAPS = {
    "sandy-bridge-ep": ["cycles", "r01d1", "r0151"],
    "skylake-sp": ["ref-cycles", "ref-cycles:k", "cpu.ref_cycles:u"],
    "sapphire-rapids": ["r01d1", "r02d1", "r04d1", "r08d1", "r10d1"],
    "zen4": ["cpu.flops", "r00c0", "r00c1", "r00c2", "r00c3"],
}


def states(rows):
    """By the agent's name for each event. On a hybrid CPU the worse kind of core decides."""
    found = {}
    for row in sorted(rows, key=lambda row: -WORST_FIRST.index(row["state"])):
        found[row["metric"].removesuffix(".value")] = row["state"]
    return found


def config_with(events, multiplex):
    lines = [f"tally.{event}" if event.startswith(("cpu.", "memory.", "energy.")) else event for event in events]
    return config_of(lines, f"multiplex {multiplex}")


def configs(model):
    if model in TRAPS:
        yield config_with(TRAPS[model], "on")
    for seed in range(SETS):
        chance = random.Random(f"{model} {seed}")
        events = chance.sample(POOLS[model] + UNKNOWN_OFFLINE, chance.randint(3, 11))
        yield config_with(events, chance.choice(["on", "on", "off"]))


def check_offline(build, folder, config):
    (folder / "config").write_text(config)
    arguments = ["check", "--json", "--machine", folder / "machine", "--config", folder / "config"]
    return json.loads(subprocess.run([build.pmtally, *arguments], capture_output=True).stdout)["events"]


def what_the_agent_gets(client, names):
    def settled():
        let_time_pass(client, 0.15)
        found = {name: event for name, event in client.events().items() if name in names}
        return all(event.state in WORST_FIRST for event in found.values()) and found

    found = wait_for(settled, "every event to be counted or refused")
    assert all(event.dutycycle >= 0.99 for event in found.values() if event.state == "exact")
    return {name: event.state for name, event in found.items()}


def differences(one, other):
    return {name: (state, other.get(name)) for name, state in one.items() if state != other.get(name)}


def assert_check_tells_the_truth(x86, x86_sandbox, build, tmp_path):
    (tmp_path / "machine").write_text(x86.run("pmtally", "snapshot").stdout)
    box = x86_sandbox("")
    client = box.client()
    errors = []
    for config in configs(x86.name):
        x86.write(box.scratch / "next.conf", config)
        live = states(check(x86, "--config", box.scratch / "next.conf"))
        offline = states(check_offline(build, tmp_path, config))
        box.reload(config, check=False)
        got = what_the_agent_gets(client, live)
        if any(event in config for event in UNKNOWN_OFFLINE):
            offline = {name: state for name, state in offline.items() if state == "exact"}
        for what, wrong in (("check", differences(live, got)), ("check --machine", differences(offline, got))):
            if wrong:
                errors.append(f"{' '.join(config.splitlines())}\n    ({what}, agent): {wrong}")
        box.reload("")
    assert not errors, "\n".join(errors)


@on(*POOLS)
def test_check_tells_the_truth(x86, x86_sandbox, build, tmp_path):
    assert_check_tells_the_truth(x86, x86_sandbox, build, tmp_path)


@on("sandy-bridge-ep", "skylake-sp")
def test_check_tells_the_truth_with_smt_turned_off_at_run_time(x86, x86_sandbox, build, tmp_path):
    x86.turn_smt_off()
    assert_check_tells_the_truth(x86, x86_sandbox, build, tmp_path)
