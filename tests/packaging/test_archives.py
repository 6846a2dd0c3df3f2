# SPDX-License-Identifier: GPL-2.0-or-later
"""Archives across a change of agent, with the system's pmlogger and daily job."""

import re

import pytest
from rig import wait_for
from rig.site import ARCHIVES, PCP_CONFIG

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


def start_logging(site):
    site.write(LOG_CONFIG, LOGGED)
    control = f"$version=1.1\nLOCALHOSTNAME y n PCP_ARCHIVE_DIR/LOCALHOSTNAME -c {LOG_CONFIG}\n"
    site.write("/etc/pcp/pmlogger/control.d/local", control)
    site.script("/etc/init.d/pmlogger start")
    return logging(site)


def has_logged(site, archive, metric):
    return " value " in site.run("pmdumplog", archive, metric, check=False).stdout


@pytest.mark.timeout(600)  # PCP's log management starts thousands of processes
def test_loggers_and_the_daily_merge_span_the_switch_and_the_switch_back(site):
    site.start_with_pmdaperfevent(CONFIG)
    site.run("mkdir", ARCHIVES, user="pcp")
    history = record(site, f"{ARCHIVES}/20200101")
    untouched = site.sh(f"md5sum {history}.*").stdout
    primary = start_logging(site)
    site.write("/run/central.conf", "log mandatory on 100 msec { perfevent }\n")
    central = site.spawn(
        "sh", "-c", "echo $$; exec pmlogger -h localhost -c /run/central.conf -l /run/log /run/central"
    )
    wait_for(lambda: has_logged(site, "/run/central", "perfevent.active"))

    def central_sees(version):
        dump = site.run("pmdumplog", "/run/central", "perfevent.version").stdout
        return re.findall(r'value "(.*)"', dump)[-3:] == [version] * 3

    assert "warning" not in site.install().stdout
    wait_for(lambda: central_sees(site.value("tally.agent.version")), "the central logger to go on")
    wait_for(lambda: has_logged(site, primary, "tally.event.state"), "the primary logger to go on")
    assert logging(site) == primary

    assert "warning" not in site.remove().stdout
    wait_for(lambda: central_sees(site.value("perfevent.version")), "the central logger to go on")
    assert central.poll() is None
    site.run("kill", central.readline())
    assert logging(site) != primary
    assert run_daily_job(site, "20200102") == 2
    site.run("pminfo", "-a", ARCHIVES, "-d", *SERIES)
    assert site.sh(f"md5sum {history}.*").stdout == untouched


def test_where_identifiers_must_differ_the_printed_command_converts_the_archives(site):
    site.start_with_pmdaperfevent(CONFIG)
    site.run("mkdir", ARCHIVES, user="pcp")
    before = record(site, f"{ARCHIVES}/20200101")
    expected = series(site, before)
    site.run("xz", f"{before}.0", f"{before}.meta", user="pcp")
    files = f"stat -c '%n %U %a %Y' {before}.*"
    untouched, attributes = site.sh(f"md5sum {before}.*").stdout, site.sh(files).stdout
    site.install()

    # Every one of pmdaperfevent's identifiers will differ from the first time.
    site.write(PCP_CONFIG, CONFIG.replace("[twice", "perf::TASK-CLOCK\n[twice"))
    site.run("pmtally", "reload")
    (command,) = re.findall(r"^ +(pmtally-rewrite .*)", site.remove().stdout, re.M)
    after = record(site, "/var/tmp/after")
    assert "needs rewriting" in site.run("pmtally-rewrite", "--dry-run", ARCHIVES, check=False).stdout
    assert site.sh(f"md5sum {before}.*").stdout == untouched
    assert site.run("pmlogextract", before, after, "/var/tmp/refused", check=False).returncode != 0

    assert site.sh(command).stdout == f"{before}: rewritten\n"
    site.run("pmlogextract", before, after, "/var/tmp/merged")
    assert_one_series(site, before, expected)
    assert site.sh(files).stdout == attributes
    assert site.run("pmtally-rewrite", "-h", "localhost", ARCHIVES).stdout == ""


def test_a_first_install_beside_old_archives_warns_and_leaves_them(site):
    site.start_with_pmdaperfevent(CONFIG)
    site.run("mkdir", ARCHIVES, user="pcp")
    untouched = site.sh(f"md5sum {record(site, f'{ARCHIVES}/20200101')}.*").stdout
    site.sh("sed -i /^perfevent/d /etc/pcp/pmcd/pmcd.conf")
    site.script("/etc/init.d/pmcd restart")
    assert f"pmtally-rewrite '{ARCHIVES}'" in site.install().stdout
    assert site.sh(f"md5sum {ARCHIVES}/20200101.*").stdout == untouched
