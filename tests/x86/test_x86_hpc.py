# SPDX-License-Identifier: GPL-2.0-or-later
"""The hpc set beside the NMI watchdog, and pmtally verify on counters that ignore the work."""

import json
import re

from rig.x86 import MODELS, on
from rig.x86_rates import MEMORY, assert_all_exact, assert_rates, basic_rates, on_packages, perf_stat

HPC = "[portable]\nhpc\n"
FLOPS = {"skylake-sp": "flops_dp", "sandy-bridge-ep": None, "sandy-bridge-ep-no-smt": None, "alder-lake": None}
TOP_DOWN = ("sapphire-rapids", "granite-rapids", "alder-lake")


@on(*MODELS)
def test_the_hpc_set_is_exact_and_leaves_the_counters_that_it_says(x86, x86_sandbox):
    assert x86.read("/proc/sys/kernel/nmi_watchdog").strip() == "1"
    client = x86_sandbox(HPC).client()
    expected = basic_rates(x86.cpus)
    for name, lines in zip(("read", "write"), MEMORY.get(x86.name, ()), strict=False):
        expected[f"tally.memory.{name}_bytes"] = on_packages(x86.model, 64 * lines)
    assert_rates(client, expected)
    assert_all_exact(client)

    events, flops = client.events(), FLOPS.get(x86.name, "flops")
    assert [name for name in events if "flops" in name] == ([f"tally.cpu.{flops}"] if flops else [])
    assert "tally.energy.package" in events
    assert "tally.cpu.slots_backend" in events or x86.name not in TOP_DOWN

    free = int(re.search(r"leaves (\d+) general", client.value("tally.config.messages"))[1])
    pmu = "cpu_atom" if x86.model.hybrid else "cpu"
    for n in filter(None, (free, free + 1)):
        names = ",".join(f"{pmu}/event=0xc5,umask={mask}/" for mask in range(1, n + 1))
        counts = perf_stat(x86, "-a", "-e", names, "sleep", 0.1)
        assert all(count.duty == 1 and count.value is not None for count in counts.values()) == (n == free), counts


def verify(runner, **how):
    done = runner.run("pmtally", "verify", "--json", check=False, **how)
    return done.returncode, json.loads(done.stdout)["checks"]


@on("alder-lake")
def test_verify_tries_each_kind_of_core(x86):
    status, checks = verify(x86, user="alice")
    rows = [row for row in checks if row["metric"] == "cpu.instructions"]
    assert {row["pmu"] for row in rows if row["counted"]} == {"cpu_core", "cpu_atom"}
    assert status == 1  # these counters follow the clock
    assert all(row["result"] == "skipped" for row in checks if row["metric"].startswith("memory."))


@on("skylake-sp")
def test_verify_skips_what_the_agent_leaves_no_counter_for(x86, x86_sandbox):
    box = x86_sandbox(HPC)
    assert_all_exact(box.client())
    rows = [row for row in verify(box, user="alice")[1] if row["metric"] == "cpu.flops_sp"]
    assert rows and all(row["counted"] is None and "pmtally release" in row["reason"] for row in rows), rows
