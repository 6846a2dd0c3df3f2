# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally-rewrite on archives of machines that we lack, and on bad input."""

import random
import re

import cpmapi
import pytest
from pcp import pmi
from rig import wait_for

EVENTS = "ABCDEFGHIJKLM"  # enough to have both instance domains 127.1 and 127.10
CPU_SETS = [[0, 1], [0, 8], [0, 2, 4, 6], [1, 2, 3], [5]]


def theirs(cpus):
    """For each event, in order: its cluster, item and instance domain, and its instances' numbers and CPUs."""
    return {event: (2 + i, 0, i, list(enumerate(cpus[event]))) for i, event in enumerate(cpus)}


def ours(cpus):
    return {event: (900, ord(event), 70000 + ord(event), [(cpu, cpu) for cpu in cpus[event]]) for event in cpus}


def value(event, cpu, second):
    return 10000 * ord(event) + 100 * cpu + second


def write_archive(path, layout, start):
    """Two samples. Event A has values only in the second, as after a release."""
    log = pmi.pmiLogImport(str(path))
    log.pmiSetHostname("node1")
    log.pmiSetTimezone("UTC")
    log.pmiAddMetric(
        "perfevent.active",
        log.pmiID(127, 0, 1),
        cpmapi.PM_TYPE_32,
        cpmapi.PM_INDOM_NULL,
        4,
        log.pmiUnits(0, 0, 0, 0, 0, 0),
    )
    for second in (start, start + 1):
        log.pmiPutValue("perfevent.active", None, "1")
        for event, (cluster, item, serial, instances) in layout.items():
            name, indom, first = (
                f"perfevent.hwcounters.{event}.value",
                log.pmiInDom(127, serial),
                start + (event == "A"),
            )
            if second == first:
                units = log.pmiUnits(0, 0, 1, 0, 0, 0)
                log.pmiAddMetric(
                    name, log.pmiID(127, cluster, item), cpmapi.PM_TYPE_64, indom, cpmapi.PM_SEM_COUNTER, units
                )
                for number, cpu in instances:
                    log.pmiAddInstance(indom, f"cpu{cpu}", number)
            for _, cpu in instances if second >= first else []:
                log.pmiPutValue(name, f"cpu{cpu}", str(value(event, cpu, second)))
        log.pmiWrite(1_800_000_000 + second, 0)
    log.pmiEnd()
    return path


def samples(site, archive):
    """Each as (event, CPU, value, instance number)."""
    dump = site.run("pmdumplog", archive).stdout
    return sorted(
        (event, int(cpu), int(count), int(number))
        for event, body in re.findall(r"\(perfevent.hwcounters.(\w).value\):((?:\s+inst .*)*)", dump)
        for number, cpu, count in re.findall(r'inst \[(\d+) or "cpu(\d+)"\] value (\d+)', body)
    )


@pytest.mark.parametrize(("old", "new"), [(theirs, ours), (ours, theirs), (theirs, theirs)])
def test_no_value_changes_its_event_or_cpu(site, old, new):
    """Between any two configs, whose events differ in choice, order and placement."""
    for seed in range(3):
        chance, folder = random.Random(seed), site.temporary_directory()
        usual = {event: chance.choice(CPU_SETS) for event in EVENTS}
        configs = [{event: usual[event] for event in chance.sample(EVENTS, 11)} for _ in range(2)]
        configs[1][chance.choice(list(configs[1]))] = chance.choice(CPU_SETS)
        before = write_archive(folder / "before", old(configs[0]), start=0)
        after = write_archive(folder / "after", new(configs[1]), start=2)
        expected = sorted(sample[:3] for archive in (before, after) for sample in samples(site, archive))
        assert len(expected) > 40

        site.run("pmtally-rewrite", "--like", after, before)
        site.run("pmlogextract", before, after, folder / "merged")
        merged = samples(site, folder / "merged")
        assert [sample[:3] for sample in merged] == expected, seed
        instances = {(event, cpu, number) for event, cpu, _, number in merged}
        assert len(instances) == len({i[:2] for i in instances}) == len({i[::2] for i in instances}), seed


def test_bad_input_is_named_and_nothing_is_lost(site):
    def refusal(*arguments, status=1):
        done = site.run("pmtally-rewrite", *arguments, check=False)
        assert done.returncode == status, done
        return done.stderr

    folder = site.temporary_directory()
    like = write_archive(folder / "like", ours({"B": [8]}), start=0)
    assert "name an archive" in refusal(status=2)
    assert "not both" in refusal("-h", "localhost", "--like", like, like, status=2)
    assert "Cannot connect" in refusal(like)
    assert "/nothing: no such archive" in refusal("--like", like, "/nothing")
    site.write(folder / "layout", "pmtally-layout 2\n")
    assert "another version" in refusal("--like", folder / "layout", like)
    site.sh(f"mkdir {folder}/d; echo junk > {folder}/d/a.meta; echo junk > {folder}/d/a.0")
    good = write_archive(folder / "d/b", theirs({"B": [8]}), start=0)
    assert "Cannot open archive" in refusal("--like", like, folder / "d")
    assert samples(site, good) == [("B", 8, value("B", 8, second), 8) for second in (0, 1)]
    assert site.read(folder / "d/a.meta") == "junk\n"

    site.start_with_pmdaperfevent("[perf]\nperf::CS\n")
    layout = site.run("pmtally-rewrite", "--layout").stdout
    site.write(folder / "layout", layout.replace("127.2.0", "127.900.20"))
    site.write(folder / "log.conf", "log mandatory on 100 msec { perfevent }\n")
    site.spawn("pmlogger", "-c", folder / "log.conf", "-l", folder / "log", folder / "live")
    wait_for(lambda: " value " in site.run("pmdumplog", folder / "live", "perfevent", check=False).stdout)
    assert "still writing" in refusal("--like", folder / "layout", folder / "live")
