# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally-rewrite on archives of machines that we lack, and on bad input."""

import itertools
import re

import cpmapi
import pytest
from pcp import pmi
from rig import wait_for

NAME = "perfevent.hwcounters.UNC_M_CAS_COUNT.value"
THEIRS, OURS = (2, 0, 0), (900, 20, 70000)  # cluster, item, instance domain


def write_archive(path, identifiers, instances, start):
    """Each CPU's value is 1000 times its number plus the time."""
    log = pmi.pmiLogImport(str(path))
    log.pmiSetHostname("node1")
    log.pmiSetTimezone("UTC")
    cluster, item, serial = identifiers
    indom, units = log.pmiInDom(127, serial), log.pmiUnits(0, 0, 1, 0, 0, 0)
    log.pmiAddMetric(NAME, log.pmiID(127, cluster, item), cpmapi.PM_TYPE_64, indom, cpmapi.PM_SEM_COUNTER, units)
    for number, cpu in instances:
        log.pmiAddInstance(indom, f"cpu{cpu}", number)
    for second in (start, start + 1):
        for _, cpu in instances:
            log.pmiPutValue(NAME, f"cpu{cpu}", str(1000 * cpu + second))
        log.pmiWrite(1_800_000_000 + second, 0)
    log.pmiEnd()
    return path


def samples(site, archive):
    found = re.findall(r'inst \[(\d+) or "cpu(\d+)"\] value (\d+)', site.run("pmdumplog", archive).stdout)
    return sorted(tuple(map(int, sample)) for sample in found)


@pytest.mark.parametrize("cpus", [[0, 8], [0, 2, 4, 6], [1, 2, 3]], ids=["apart", "interleaved", "shifted"])
def test_node_events_keep_their_values_in_both_directions(site, cpus):
    folder = site.temporary_directory()
    layouts = {"theirs": (THEIRS, list(enumerate(cpus))), "ours": (OURS, [(cpu, cpu) for cpu in cpus])}
    for old, new in itertools.permutations(layouts):
        before = write_archive(folder / f"{old}-before", *layouts[old], start=0)
        after = write_archive(folder / f"{new}-after", *layouts[new], start=2)
        instances = layouts[new][1]

        # The rules alone may leave numbers as they were, but never put a value under another CPU.
        rules = site.run("pmtally-rewrite", "--like", after, "--rules", before).stdout
        site.write(folder / "rules", rules)
        site.run("/usr/lib/pcp/bin/pmlogrewrite", "-c", folder / "rules", before, folder / f"{old}-ruled")
        ruled = layouts[old][1] if "# needs pmtally-rewrite" in rules else instances
        assert (ruled is instances) == (cpus == [0, 8])
        expected = [(number, cpu, 1000 * cpu + second) for number, cpu in ruled for second in range(2)]
        assert samples(site, folder / f"{old}-ruled") == expected

        site.run("pmtally-rewrite", "--like", after, before)
        site.run("pmlogextract", before, after, folder / f"{old}-merged")
        expected = [(number, cpu, 1000 * cpu + second) for number, cpu in instances for second in range(4)]
        assert samples(site, folder / f"{old}-merged") == expected


def test_bad_input_is_named_and_nothing_is_lost(site):
    def refusal(*arguments, status=1):
        done = site.run("pmtally-rewrite", *arguments, check=False)
        assert done.returncode == status, done
        return done.stderr

    folder = site.temporary_directory()
    ours = write_archive(folder / "ours", OURS, [(0, 0)], start=0)
    assert "name an archive" in refusal(status=2)
    assert "not both" in refusal("-h", "localhost", "--like", ours, ours, status=2)
    assert "Cannot connect" in refusal(ours)
    assert "/nothing: no such archive" in refusal("--like", ours, "/nothing")
    site.write(folder / "layout", "pmtally-layout 2\n")
    assert "another version" in refusal("--like", folder / "layout", ours)
    site.sh(f"mkdir {folder}/d; echo junk > {folder}/d/a.meta; echo junk > {folder}/d/a.0")
    theirs = write_archive(folder / "d/b", THEIRS, [(0, 8)], start=0)
    assert "Cannot open archive" in refusal("--like", ours, folder / "d")
    assert samples(site, theirs) == [(8, 8, 8000), (8, 8, 8001)]
    assert site.read(folder / "d/a.meta") == "junk\n"
    site.run("touch", folder / "d/lock")
    assert "cannot take" in refusal("--like", ours, folder / "d")
    assert site.exists(folder / "d/lock")

    site.start_with_pmdaperfevent("[perf]\nperf::CS\n")
    layout = site.run("pmtally-rewrite", "--layout").stdout
    site.write(folder / "layout", layout.replace("127.2.0", "127.900.20"))
    site.write(folder / "log.conf", "log mandatory on 100 msec { perfevent }\n")
    site.spawn("pmlogger", "-c", folder / "log.conf", "-l", folder / "log", folder / "live")
    wait_for(lambda: " value " in site.run("pmdumplog", folder / "live", "perfevent", check=False).stdout)
    assert "still writing" in refusal("--like", folder / "layout", folder / "live")
