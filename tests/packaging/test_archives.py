# SPDX-License-Identifier: GPL-2.0-or-later
"""Archives across a change of agent, with the system's pmlogger and daily job."""

import re

import pytest
from rig import wait_for
from rig.site import ARCHIVES, HISTORY_LOG, PCP_CONFIG

# pmdaperfevent calls CPU 1 instance 0 here, and lists every other sysfs event as a name with no value.
CONFIG = """\
[perf]
perf::PAGE-FAULTS
perf::CPU-CLOCK 1
[twice:derived]
perf::PAGE-FAULTS cpu 2.0
[dynamic]
software.context-switches
"""
SERIES = {
    "perfevent.hwcounters.perf__PAGE_FAULTS.value": "cpu1",
    "perfevent.hwcounters.perf__CPU_CLOCK.value": "cpu1",
    "perfevent.hwcounters.perf__CPU_CLOCK.dutycycle": "cpu1",
    "perfevent.hwcounters.software.context_switches.value": "cpu0",
    "perfevent.derived.twice.value": "cpu0",
}
BIN = "/usr/lib/pcp/bin"
LOG_CONFIG = "/var/lib/pcp/config/pmlogger/test"
LOGGED = "log mandatory on 100 msec { perfevent tally.event.state pmcd.pid }\n"


def series(site, *archives):
    """Each metric's values in order, and the instance numbers that they came under."""
    dump = "".join(site.run("pmdumplog", archive, *SERIES).stdout for archive in archives)
    found = {name: ([], set()) for name in SERIES}
    for name, body in re.findall(r"\((perfevent\S+)\):((?:\s+inst .*)*)", dump):
        for number, value in re.findall(rf'inst \[(\d+) or "{SERIES[name]}"\] value (\S+)', body):
            found[name][0].append(value)
            found[name][1].add(int(number))
    return found


def assert_one_series(site, merged, expected):
    for name, (values, numbers) in series(site, merged).items():
        assert values and values == expected[name][0], name
        assert len(numbers) == 1, name
        report = site.run("pmval", "-U", merged, "-r", "-i", SERIES[name], name).stdout
        assert len(re.findall(r"^\d\d:\d\d:\S+ +[\d.]+", report, re.M)) == len(values), report


def record(site, archive):
    site.run("pmlogger", "-s", 3, "-l", f"{archive}.log", archive, input=LOGGED, user="pcp")
    return archive


def archives(site):
    """In the order of writing."""
    bases = site.sh(f"ls {ARCHIVES}/*.index").stdout.replace(".index", "").split()
    return sorted(bases, key=lambda base: base.replace(".", ""))


def logging(site):
    """Waits until the primary pmlogger has logged some samples, and gives its archive."""
    archive = wait_for(lambda: site.value("pmcd.pmlogger.archive", "primary"), "pmlogger to start")
    wait_for(lambda: site.run("pmdumplog", archive, "perfevent.active", check=False).stdout.count(" value ") > 1)
    return archive


def wait_for_history(site, switches):
    def endings():
        return re.findall("^finished.*", site.run("cat", HISTORY_LOG, check=False).stdout, re.M)[switches - 1 :]

    assert wait_for(endings, timeout=240) == ["finished"], site.read(HISTORY_LOG)  # it has the lowest priority


def run_daily_job(site, day):
    """Stops logging, and makes the day's archives those of an earlier day, since the job leaves today's."""
    site.script("/etc/init.d/pmlogger stop")
    wait_for(lambda: not site.values("pmcd.pmlogger.port"), "pmlogger to stop")
    parts = [base for base in archives(site) if "." in base]
    expected = series(site, *parts)
    for hour, base in enumerate(parts):
        site.run("pmlogmv", base, f"{ARCHIVES}/{day}.{hour:02}.00", user="pcp")
    site.run(
        f"{BIN}/pmlogger_daily", "-f", "-k", "forever", "-x", "never", "-l", "/var/tmp/daily", user="pcp", check=False
    )
    assert archives(site)[-1] == f"{ARCHIVES}/{day}", site.read("/var/tmp/daily")
    assert_one_series(site, f"{ARCHIVES}/{day}", expected)
    return len(parts)


@pytest.mark.timeout(600)  # PCP's log management starts thousands of processes
def test_the_daily_merge_spans_the_switch_and_the_switch_back(site):
    site.start_with_pmdaperfevent(CONFIG)
    site.write(LOG_CONFIG, LOGGED)
    control = f"$version=1.1\nLOCALHOSTNAME y n PCP_ARCHIVE_DIR/LOCALHOSTNAME -c {LOG_CONFIG}\n"
    site.write("/etc/pcp/pmlogger/control.d/local", control)
    site.run("mkdir", ARCHIVES, user="pcp")
    history = record(site, f"{ARCHIVES}/20200101")
    old_values = series(site, history)
    site.run("xz", f"{history}.0", f"{history}.meta", user="pcp")
    site.script("/etc/init.d/pmlogger start")
    before = logging(site)

    site.install()
    after = logging(site)
    site.run("pmlogextract", before, after, "/var/tmp/merged")
    wait_for_history(site, 1)
    assert run_daily_job(site, "20200102") == 2
    assert_one_series(site, history, old_values)
    assert series(site, history)["perfevent.hwcounters.perf__CPU_CLOCK.value"][1] == {1}
    site.run("pminfo", "-a", ARCHIVES, "-d", *SERIES)

    # Every one of pmdaperfevent's identifiers will differ from the first time.
    site.write(PCP_CONFIG, CONFIG.replace("[twice", "perf::TASK-CLOCK\n[twice"))
    site.run("pmtally", "reload")
    site.script("/etc/init.d/pmlogger start")
    logging(site)
    site.remove()
    logging(site)
    wait_for_history(site, 2)
    assert run_daily_job(site, "20200103") == 2
    assert_one_series(site, history, old_values)
    assert site.run("pminfo", "-a", history, "-md", *SERIES).stdout == site.run("pminfo", "-md", *SERIES).stdout
    assert site.exists(f"{history}.0.xz")
    site.run("pminfo", "-a", ARCHIVES, "-d", *SERIES)
    assert site.sh(f"find {ARCHIVES} -name '2020*' ! -user pcp").stdout == ""


def test_other_hosts_archives_are_left_to_their_admin(site):
    site.start_with_pmdaperfevent(CONFIG)
    other = ARCHIVES.replace("node1", "node2")
    site.run("mkdir", other, user="pcp")
    before = record(site, f"{other}/20200101.00.10")
    expected, untouched = series(site, before), site.sh(f"md5sum {other}/*").stdout

    site.install()
    after = record(site, "/var/tmp/after")
    assert "needs rewriting" in site.run("pmtally-rewrite", "--dry-run", other, check=False).stdout
    assert site.sh(f"md5sum {other}/*").stdout == untouched
    assert site.run("pmlogextract", before, after, "/var/tmp/refused", check=False).returncode != 0

    assert site.run("pmtally-rewrite", "-h", "localhost", other).stdout == f"{before}: rewritten\n"
    site.run("pmlogextract", before, after, "/var/tmp/merged")
    assert_one_series(site, before, expected)
    assert site.run("pmtally-rewrite", other).stdout == ""
