# SPDX-License-Identifier: GPL-2.0-or-later
"""perf itself, the rules in rig.perf_tables and pmtally agree, for one event of each shape that a CPU's table has."""

import re

from rig import perf_tables
from rig.x86 import on
from rig.x86_rates import check


def one_of_each_shape(events, expected):
    """A shape is a PMU, the fields, and the bytes that each value takes."""
    shapes = {}
    for event in events:
        sizes = frozenset((field, (value.bit_length() + 7) // 8) for field, value in event.terms.items())
        shapes.setdefault((event.pmu, sizes, bool(expected[event.name])), event.name)
    fixed = [name for name in ("inst_retired.any", "cpu_clk_unhalted.thread") if name in expected]
    return sorted({*shapes.values(), *fixed})


def opened_by_perf(log, sysfs):
    """By name and PMU, from the attributes that `perf stat -vv` prints. It leaves out those that are 0."""
    pmus = {int(files["type"]): pmu for pmu, files in sysfs.files.items()}
    found = set()
    for block in re.findall(r"^perf_event_attr:\n(.*?)^-----", log, re.MULTILINE | re.DOTALL):
        fields = {key: int(value, 0) for key, value in re.findall(r"(\w+)(?: })? +(0x\w+|\d+)\b", block)}
        found.add((pmus.get(fields.get("type")), tuple(fields.get(word, 0) for word in perf_tables.WORDS)))
    return found


@on("skylake-sp", "granite-rapids", "alder-lake", "zen5")
def test_perf_opens_what_the_rules_give_and_so_does_pmtally(x86):
    sysfs = perf_tables.Sysfs(x86.run("pmtally", "snapshot").stdout)
    events = perf_tables.events_of("x86", perf_tables.folder_for(perf_tables.map_rows("x86"), sysfs.cpu_id))
    expected = sysfs.encode(events)
    names = one_of_each_shape([event for event in events if sysfs.pmus_of(event)], expected)
    counted = [name for name in names if expected[name]]
    assert len(counted) >= 8

    log = x86.run("perf", "stat", "-vv", "-a", "-e", ",".join(counted), "true").stderr
    assert opened_by_perf(log, sysfs) == {opened for name in counted for opened in expected[name].items()}
    for name in [name for name in names if not expected[name]][:2]:
        assert x86.run("perf", "stat", "-a", "-e", name, "true", check=False).returncode != 0, name

    dotted = [name for name in counted if "." in name]
    assert perf_tables.encodings_in(check(x86, *dotted)) == {name: expected[name] for name in dotted}
