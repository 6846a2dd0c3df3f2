# SPDX-License-Identifier: GPL-2.0-or-later
"""`pmtally stat` against perf on the real drivers: -M, --topdown, groups, and the units of --per-*."""

import json
import math

import pytest
from pytest import approx
from rig import wait_for
from rig.jobs import stat
from rig.x86 import on
from rig.x86_rates import TOP_DOWN

SPIN = ["workload", "spin", 50]
CROWD = [f"r0{n}c4" for n in range(1, 8)]
# For each model: metrics that take the paths of #SMT_on, #core_wide, other metrics, terms, uncore PMUs and times.
METRICS = {
    "sandy-bridge-ep": "TopdownL1,tma_info_thread_ipc",
    "skylake-sp": "TopdownL1,tma_fetch_latency,tma_info_system_dram_bw_use,tma_info_system_kernel_utilization",
    "sapphire-rapids": "TopdownL1,tma_info_core_coreipc,memory_bandwidth_read,tma_info_inst_mix_ipbranch",
    "zen4": "PipelineL1,backend_bound_group,branch_misprediction_ratio",
}


@pytest.fixture(autouse=True)
def tables(x86):
    if x86.run("ls", "/opt/pmtally/pmtally-built/tables/NOTICE", check=False).returncode != 0:
        pytest.skip("this build has no event tables")


def perf_json(x86, program, *argv):
    return [json.loads(line) for line in x86.run(program, "stat", "-j", "--log-fd", 1, *argv).stdout.splitlines()]


def metrics_by(x86, program, *argv):
    """By unit and name, as perf prints them."""
    rows = (row for row in perf_json(x86, program, *argv) if "_" in row.get("metric-unit", ""))
    return {" ".join(row["metric-unit"].split()): float(row["metric-value"]) for row in rows}


@on(*METRICS)
def test_metrics_match_perf(x86):
    argv = ["-a", "-M", METRICS[x86.name], "sleep", 0.4]
    seen = {}

    def agrees():
        """Both multiplex, and a busy host skews that. Each metric must agree in some pair of runs."""
        ours, theirs = metrics_by(x86, "pmtally", *argv), metrics_by(x86, "perf", *argv)
        assert len(ours) > 4 and ours.keys() <= theirs.keys(), (ours, theirs)
        for name, value in ours.items():
            if seen.get(name) is not True:
                seen[name] = value == approx(theirs[name], rel=0.1, abs=1e-6) or (value, theirs[name])
        return all(outcome is True for outcome in seen.values())

    try:
        wait_for(agrees, "perf's values")
    except AssertionError as error:
        raise AssertionError(seen) from error


@on("sapphire-rapids")
def test_topdown_follows_only_what_is_past_its_threshold(x86):
    report = stat(x86, "--topdown", "--td-level", 3, "--", *SPIN)
    metrics = report.metrics
    assert metrics["tma_retiring"]["value"] == approx(100 * TOP_DOWN["retiring"], abs=1)
    assert metrics["tma_backend_bound"]["value"] == approx(100 * TOP_DOWN["backend"], abs=1)
    followed = {metric["parent"] for metric in metrics.values()} - {None}
    assert followed == {name for name, it in metrics.items() if it["past_threshold"] and it["level"] < 3}
    assert {"tma_backend_bound", "tma_frontend_bound"} <= followed and "tma_bad_speculation" not in followed
    assert not any(metric["estimated"] for metric in metrics.values())
    assert report.bottleneck.startswith("The bottleneck is tma_") and "within tma_backend_bound" in report.bottleneck


@on("alder-lake")
def test_topdown_speaks_of_the_kind_of_core_that_ran(x86):
    done = x86.run("taskset", "-c", 0, "pmtally", "stat", "--json", "--topdown", "--td-level", 1, *SPIN)
    report = json.loads(done.stderr)
    assert report["bottleneck"].startswith("On cpu_core, the bottleneck is tma_backend_bound"), report
    assert report["metrics"]["tma_retiring [cpu_atom]"]["value"] is None


@on("skylake-sp", "zen4")
@pytest.mark.parametrize("options", ["-ddd", "-M TopdownL1", "-a -d"])
def test_more_events_never_push_out_cycles_or_instructions(x86, options):
    argv = options.replace("TopdownL1", "PipelineL1,PipelineL2" if x86.model.amd else "TopdownL1").split()
    report = stat(x86, *argv, "--", *SPIN)
    assert "shared" in {row.state for row in report.events.values()}
    assert [report.events[name].state for name in ("cycles", "instructions")] == ["exact", "exact"]
    assert report.ratios["ipc"] == {"value": approx(1.5, rel=0.02), "estimated": False}


@on("skylake-sp", "zen4")
def test_a_ratio_s_inputs_are_multiplexed_together(x86):
    events = ["cycles", *CROWD[:4], "branches", *CROWD[4:], "instructions"]
    report = stat(x86, "-e", ",".join(events), "--", "workload", "spin", 200)
    cycles, instructions = report.events["cycles"], report.events["instructions"]
    assert cycles.duty == instructions.duty < 0.99
    assert report.ratios["ipc"] == {"value": approx(1.5, rel=0.01), "estimated": True}

    progress = x86.run("pmtally", "stat", "--exact", "-e", ",".join(events), "true").stderr
    assert "cycles" in (first := progress.splitlines()[0]) and "instructions" in first, progress


@on("skylake-sp")
def test_braces_make_one_group_or_a_reason(x86):
    named = "cpu/event=0xc4,umask=0x20,name=taken/"
    rows = stat(x86, "-e", f"{{{CROWD[0]},{named}}},{','.join(CROWD[1:])}", "--", "workload", "spin", 200).events
    assert rows[CROWD[0]].duty == rows["taken"].duty < 0.99
    assert {row.state for row in stat(x86, "-e", f"{{{','.join(CROWD)}}}", "true").events.values()} == {"refused"}
    assert all(row.value for row in stat(x86, "-e", f"{{{','.join(CROWD)}}}:W", "--", *SPIN).events.values())


@on("skylake-sp", "zen4")
def test_cpus_are_grouped_and_named_as_by_perf(x86):
    for split in ("core", "cache", "cache=L2", "cluster", "die", "socket", "node"):
        key, argv = split.split("=")[0], ["-a", f"--per-{split}", "-e", "cpu-clock", "true"]
        ours, theirs = (
            [(row[key], row["aggregate-number"]) for row in perf_json(x86, it, *argv)] for it in ("pmtally", "perf")
        )
        assert ours == theirs


@on("skylake-sp")
def test_no_merge_gives_each_pmu_a_row(x86):
    argv = ["--json", "-a", "--no-merge", "--per-socket", "-e", "memory.read_bytes", "sleep", 0.1]
    report = json.loads(x86.run("pmtally", "stat", *argv).stderr)
    assert [(row["socket"], row["event"]) for row in report["events"]] == [
        (socket, f"memory.read_bytes [uncore_imc_{box}]") for socket in ("S0", "S1") for box in (0, 1)
    ]
    bytes_read = math.fsum(row["value"] for row in report["events"][2:])
    assert report["socket_ratios"]["S1"]["read_bandwidth"]["value"] == approx(bytes_read / report["elapsed"])
