# SPDX-License-Identifier: GPL-2.0-or-later
"""pmdatally beside PCP's pmdaperfevent, on the same configs."""

import os
from pathlib import Path

import pytest
from rig.differential import PMDAPERFEVENT, assert_same_counts, assert_same_metadata, start_theirs, survey

pytestmark = pytest.mark.skipif(not Path(PMDAPERFEVENT).exists(), reason="PCP's pmdaperfevent is not installed")
HW = "perfevent.hwcounters."

CONFIGS = {
    "spellings": """\
[no_such_pmu]
perf::MAJOR-FAULTS
[other "perf"]   # the first that fits
perf::PAGE-FAULTS
page-faults
PERF_COUNT_SW_PAGE_FAULTS
perf::MINOR-FAULTS:u
perf::MINOR-FAULTS:k
perf::CONTEXT-SWITCHES:u=1:k=1
perf::PAGE-FAULTS
[perf]
perf::TASK-CLOCK
""",
    "placements": """\
[perf]
perf::PAGE-FAULTS cpu
perf::FAULTS cpu_rr
perf::MINOR-FAULTS cpu_rr
perf::CS cpu_rr
perf::CONTEXT-SWITCHES node
perf::CPU-MIGRATIONS node_rr
perf::MAJOR-FAULTS node_rr
perf::CPU-CLOCK 1
""",
    "derived": """\
[perf]
perf::PAGE-FAULTS
perf::MINOR-FAULTS
perf::FAULTS 1
[weighted:derived]
perf::PAGE-FAULTS cpu 0.5
perf::MINOR-FAULTS cpu 2.5e-1
[second-choice:derived]
perf::NOT-CONFIGURED
||
perf::FAULTS 1
""",
    "dynamic": """\
[perf]
perf::PAGE-FAULTS
[dynamic]
software.page-faults
software.minor-faults 1
software.context-switches
""",
}


@pytest.fixture(autouse=True)
def two_cpus(cpus):
    if cpus[:2] != [0, 1]:
        pytest.skip("needs CPUs 0 and 1")


@pytest.mark.parametrize("name", CONFIGS)
def test_both_agents_give_the_same_answers(sandbox, host, name):
    theirs, ours = start_theirs(sandbox, CONFIGS[name]), sandbox(CONFIGS[name])
    names = assert_same_metadata(theirs, ours)
    counts = assert_same_counts(
        theirs, ours, names, lambda: host.run("workload", "cpu", 0, "faults", 10000, "cpu", 1, "faults", 30000)
    )
    assert counts[HW + "perf__PAGE_FAULTS.value"] >= 40000
    for duty in (name.replace(".value", ".dutycycle") for name in names if name.startswith(HW)):
        assert ours.values(duty) == theirs.values(duty)
    if name in ("placements", "derived"):
        assert ours.value("perfevent.active") == theirs.value("perfevent.active")


def test_the_deliberate_differences(sandbox):
    """Holds both sides of the table in docs/migrating.md."""
    config = """\
[perf]
perf::PAGE-FAULTS
perf::PAGE-FAULTS
perf::MINOR-FAULTS 1
perf::MAJOR-FAULTS 4000
perf::CS:cpu=1
[dynamic]
software.context-switches cpu_rr
[late:derived]
perf::PAGE-FAULTS
"""
    theirs, ours = start_theirs(sandbox, config), sandbox(config)
    old, new = survey(theirs), survey(ours)
    everywhere = {f"cpu{cpu}": cpu for cpu in range(os.cpu_count())}

    def instances(event):
        return tuple(side[f"{HW}{event}.value"].numbers for side in (old, new))

    assert instances("perf__MINOR_FAULTS") == ({"cpu1": 0}, {"cpu1": 1})
    assert [side[HW + "perf__MINOR_FAULTS.value"].instance_labels["cpu1"]["cpu"] for side in (old, new)] == [0, 1]
    assert old[f"{HW}perf__MAJOR_FAULTS.value"].numbers == {"cpu0": 0}
    assert f"{HW}perf__MAJOR_FAULTS.value" not in new
    assert instances("perf__CS_cpu_1") == (everywhere, {"cpu1": 1})
    assert instances("software.context_switches") == (everywhere, {"cpu0": 0})
    assert [HW + "software.cpu_clock.value" in side for side in (old, new)] == [True, False]
    assert ["perfevent.derived.late.value" in side for side in (old, new)] == [False, True]
    assert ours.value("perfevent.active") == len(everywhere) + 3 < theirs.value("perfevent.active")


def identifiers(box):
    found = {**survey(box), **survey(box, "tally"), **survey(box, "papi")}
    return {name: (metric.pmid, metric.indom) for name, metric in found.items() if metric.pmid.startswith("127.")}


def test_identifiers_depend_on_neither_the_config_nor_the_node(sandbox):
    events = ["perf::PAGE-FAULTS", "perf::CS 1", "perf::CPU-CLOCK node", "perf::MINOR-FAULTS"]
    derived = "[sum:derived]\nperf::PAGE-FAULTS\n"
    first = sandbox("\n".join(["[perf]", *events, derived]))
    before = identifiers(first)

    edited = "\n".join(["[perf]", "perf::TASK-CLOCK", *reversed(events), "[new:derived]\nperf::TASK-CLOCK", derived])
    other_node = identifiers(sandbox(edited))
    assert HW + "perf__TASK_CLOCK.value" in other_node
    assert before.items() < other_node.items()
    first.reload(edited)
    assert identifiers(first) == other_node
    first.restart_agent()
    assert identifiers(first) == other_node

    other_kind = identifiers(sandbox(edited, agent=["pmdatally-model", "--cpus", 16]))
    assert {name for name in other_node if name.startswith("perfevent.")} < other_kind.keys()
    assert all(other_node.get(name, ids) == ids for name, ids in other_kind.items())

    # pmtally-rewrite tells the two agents apart by this, and archives would clash without it.
    fixed = {"perfevent.version", "perfevent.active", "perfevent.derived.active"}
    for name, (pmid, indom) in other_node.items():
        assert (int(pmid.split(".")[2]) < 2) == (name in fixed), name
        assert indom == "PM_INDOM_NULL" or int(indom.split(".")[1]) >= 4096, name
