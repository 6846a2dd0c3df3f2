# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally-rewrite on archives of machines that we lack, and on bad input."""

import itertools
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


def by_position(cpus):
    return {event: (*found[:3], list(enumerate(cpus[event]))) for event, found in ours(cpus).items()}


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


@pytest.mark.parametrize(("old", "new"), [(theirs, ours), (ours, theirs), (theirs, theirs), (ours, by_position)])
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


def test_only_the_named_folder_changes_whatever_its_name(site):
    top = site.temporary_directory()
    like = write_archive(top / "like", ours({"B": [8]}), start=0)
    (top / "logs").mkdir()
    other = write_archive(top / "logs/a", theirs({"B": [8]}), start=0)
    for name in ("old logs", "logs,logs", "-n", "a'\"$(b)*\\c", "two\nlines"):
        (top / name).mkdir()
        for file in other.parent.iterdir():
            (top / name / f"{name}{file.suffix}").write_bytes(file.read_bytes())
        site.run("gzip", "--", top / name / f"{name}.0")
        site.run("pmtally-rewrite", "--like", like, "--", name, cwd=top)
        assert sorted(file.name for file in (top / name).iterdir()) == [
            f"{name}.{s}" for s in ("0.gz", "index", "meta")
        ]
        site.run("pmtally-rewrite", "--dry-run", "--like", like, top / name / name)
    assert {sample[3] for sample in samples(site, other)} == {0}


# Stands in for the commands that change files. The one whose turn it is kills the whole run.
SABOTEUR = """#!/bin/sh
echo >> {folder}/calls
[ "$(wc -l < {folder}/calls)" != "$TURN" ] || {{ kill -$SIGNAL 0; exit 1; }}
PATH=${{PATH#*:}} exec "${{0##*/}}" "$@"
"""


@pytest.mark.timeout(600)  # it starts thousands of processes
@pytest.mark.parametrize(("number", "step"), [("KILL", 1), ("TERM", 4)])
def test_a_kill_at_any_step_leaves_the_folder_whole(site, number, step):
    top = site.temporary_directory()
    like = write_archive(top / "like", ours({"B": [8]}), start=0)
    for command in ("mv", "pmlogrewrite", "dd"):
        (top / command).write_text(SABOTEUR.format(folder=top))
        (top / command).chmod(0o755)
    for turn in itertools.count(1, step):
        folder = top / str(turn)
        folder.mkdir()
        expected = [sample[:3] for sample in samples(site, write_archive(folder / "a", theirs({"B": [8]}), start=0))]
        (top / "calls").write_text("")
        script = f"PATH={top}:$PATH TMPDIR={top} setsid -w pmtally-rewrite --like {like} {folder}"
        site.sh(script, env={"TURN": str(turn), "SIGNAL": number}, check=False)
        site.run("flock", folder, "true")
        assert [sample[:3] for sample in samples(site, folder / "a")] == expected, turn
        assert expected[-1][2] == int(
            site.run("pmval", "-U", folder, "-r", "perfevent.hwcounters.B.value").stdout.split()[-1]
        )
        if len((top / "calls").read_text()) < turn:
            break
        site.run("pmtally-rewrite", "--like", like, folder)
        assert [sample[3] for sample in samples(site, folder / "a")] == [8, 8]
        assert sorted(file.name for file in folder.iterdir() if not file.is_symlink()) == ["a.0", "a.index", "a.meta"]
    assert turn > 8


def test_a_full_disk_leaves_the_archive_as_it_was(site):
    top = site.temporary_directory()
    like = write_archive(top / "like", ours({"B": [8]}), start=0)
    write_archive(top / "a", theirs({"B": [8]}), start=0)
    site.sh(f"mkdir /run/disk && mount -t tmpfs tmpfs /run/disk && cp {top}/a.* /run/disk")
    untouched = site.sh("md5sum /run/disk/*").stdout
    for kilobytes in (12, 16, 20, 24):
        site.run("mount", "-o", f"remount,size={kilobytes}k", "/run/disk")
        assert "is unchanged" in site.run("pmtally-rewrite", "--like", like, "/run/disk", check=False).stderr
        assert site.sh("md5sum /run/disk/*; find /run/disk -name '.*'").stdout == untouched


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
