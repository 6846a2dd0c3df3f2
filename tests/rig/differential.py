# SPDX-License-Identifier: GPL-2.0-or-later
"""Comparing pmdatally with PCP's pmdaperfevent. Each allowance made here is in docs/migrating.md."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rig.machine import wait_for
from rig.sandbox import Sandbox

PMDAPERFEVENT = "/var/lib/pcp/pmdas/perfevent/pmdaperfevent"
TOPOLOGY_LABELS = {"core", "package", "node"}


@dataclass
class Metric:
    pmid: str = ""
    indom: str = ""
    descriptor: str = ""  # type, semantics and units
    labels: dict[str, Any] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)  # of the instances with a value, by name
    instance_labels: dict[str, dict[str, Any]] = field(default_factory=dict)


def survey(box: Sandbox, root: str = "perfevent") -> dict[str, Metric]:
    found = {}
    for block in re.split(r"\n\n(?=\S+ PMID)", box.run("pminfo", "-mdfl", root, check=False).stdout.strip()):
        head = re.match(r"(\S+) PMID: (\S+)\s+Data Type: (.*?)  InDom: (\S+).*\n\s+(.*)", block)
        assert head, block
        metric = found[head[1]] = Metric(head[2], head[4], f"{head[3]} {head[5]}")
        metric.numbers = {name: int(n) for n, name in re.findall(r'inst \[(\d+) or "(.*?)"\] value', block)}
        for name, labels in re.findall(r'^ +(?:inst \[\d+ or "(.*?)"\] )?labels (.*)', block, re.M):
            (metric.instance_labels.setdefault(name, {}) if name else metric.labels).update(json.loads(labels))
    return found


def start_theirs(sandbox: Callable[..., Sandbox], config: str) -> Sandbox:
    box = sandbox(config, pipe=True, agent=PMDAPERFEVENT)
    wait_for(lambda: box.value("perfevent.active"), "pmdaperfevent to count")
    return box


def assert_same_metadata(theirs: Sandbox, ours: Sandbox) -> list[str]:
    """Gives the names of the counters."""
    old, new = survey(theirs), survey(ours)
    old = {name: metric for name, metric in old.items() if metric.numbers or metric.indom == "PM_INDOM_NULL"}
    assert sorted(new) == sorted(old)
    for name, metric in new.items():
        assert (metric.descriptor, metric.labels) == (old[name].descriptor, old[name].labels), name
        assert sorted(metric.numbers) == sorted(old[name].numbers), name
        if metric.indom == "PM_INDOM_NULL":
            assert (metric.pmid, metric.indom) == (old[name].pmid, old[name].indom), name
        for cpu, number in metric.numbers.items():
            labels = {key: value for key, value in metric.instance_labels[cpu].items() if key not in TOPOLOGY_LABELS}
            assert cpu == f"cpu{number}", name
            assert labels == {**old[name].instance_labels[cpu], "cpu": number}, name
    assert ours.value("perfevent.derived.active") == theirs.value("perfevent.derived.active")
    return [name for name in new if name.endswith(".value")]


def assert_same_counts(theirs: Sandbox, ours: Sandbox, names: list[str], work: Callable[[], Any]) -> dict[str, Any]:
    """
    Their count over the work must lie between ours over a shorter and a longer time, on every CPU, however busy
    the machine is. Gives our shorter counts, summed.
    """
    with theirs.client() as old, ours.client() as new:
        outer_start, start, inner_start = (client.fetch(*names) for client in (new, old, new))
        work()
        inner_end, end, outer_end = (client.fetch(*names) for client in (new, old, new))
    for name in names:
        for cpu in start[name]:
            least = inner_end[name][cpu] - inner_start[name][cpu]
            most = outer_end[name][cpu] - outer_start[name][cpu]
            assert least <= end[name][cpu] - start[name][cpu] <= most, (name, cpu)
    return {name: sum(inner_end[name].values()) - sum(inner_start[name].values()) for name in names}
