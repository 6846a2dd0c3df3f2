# SPDX-License-Identifier: GPL-2.0-or-later
"""The installed pmlogconf groups and pmie rules, in the real tools."""

import json
import re
import shutil
import sys

import pytest
from rig import wait_for
from rig.archive import Archive

CONFIG = "[perf]\nperf::PAGE-FAULTS\n[portable]\ncpu.page_faults\n"
GET = "import sys, urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read().decode())"
MISSING = "[dynamic]\nsoftware.no-such-event\n"
PROMETHEUS_RULES = "/usr/share/pmtally/pmtally.rules.yml"
OWN_CONFIG = "/etc/pmtally/perfevent.conf"


def install(site):
    site.run("mkdir", "/etc/pmtally")
    site.write(OWN_CONFIG, CONFIG)
    site.install()


def kill_agent_for_good(site):
    site.run("rm", "/usr/libexec/pmtally/pmdatally")
    site.sh(f"kill {site.value('tally.agent.pid')}")
    wait_for(lambda: not site.values("tally.agent.pid") and site.value("pmcd.agent.status", "tally"))


def test_pmlogconf_logs_the_counters_only_where_the_agent_runs(site):
    def logged(path):
        site.run("pmlogconf", "-c", "-q", path)
        return re.findall(r"^\t(\S+)$", site.read(path), re.M)

    site.sh("find /var/lib/pcp/config/pmlogconf -mindepth 1 -maxdepth 1 ! -name tally -exec rm -r {} +")
    site.start_pmcd()
    assert logged("/run/without") == []

    install(site)
    assert "tally.agent" not in logged("/run/with")
    site.run("pmlogger", "-c", "/run/with", "-t", "0.1", "-s", 8, "-l", "/run/log", "/run/archive", cwd="/run")
    for metric in ("perfevent.hwcounters.perf__PAGE_FAULTS.value", "tally.cpu.page_faults", "tally.event.gaps"):
        assert " value " in site.run("pmdumplog", "/run/archive", metric).stdout, metric

    listed = site.sh(r"cat /var/lib/pcp/config/pmlogconf/tally/* | sed -n 's/^\t//p'").stdout
    site.run("pminfo", *set(listed.split()) - {"tally.cgroup", "tally.memory", "tally.energy"})  # not in CONFIG


def pmie_config(site, *changes):
    """Our rules alone, printing what they would send to syslog."""
    site.sh("find /var/lib/pcp/config/pmieconf/* -maxdepth 0 ! -name tally ! -name global -exec rm -r {} +")
    site.run("pmieconf", "-f", "/run/pmie.conf", input="\n".join(["modify global syslog_action yes", *changes, ""]))
    site.write("/run/pmie.conf", site.read("/run/pmie.conf").replace("-> syslog", "-> print"))
    return "/run/pmie.conf"


def test_pmie_rules_fire_on_trouble_and_only_then(site):
    def alarms(name, minutes_released, state, duty):
        path = site.temporary_directory() / name
        with Archive(path) as archive:
            for minute in range(90):
                events = {"tally.event.state": {"good": "exact", "E": state}}
                events["tally.event.dutycycle"] = {"good": 1.0, "E": duty}
                archive.sample(60 * minute, {**events, "tally.release.active": float(minute < minutes_released)})
        lines = site.run("pmie", "-c", config, "-a", path).stdout.splitlines()
        return {line.split(": ", 1)[1] for line in lines}

    config = pmie_config(site)
    assert alarms("calm", 50, "shared", 0.3) == set()
    assert alarms("lost", 0, "lost", 0.0) == {"Performance counter lost E@node1"}
    assert alarms("thin", 0, "shared", 0.1) == {"Performance counters heavily multiplexed 10%duty[E]@node1"}
    assert alarms("held", 70, "released", 0.0) == {"Performance counters released for too long @node1"}


def test_pmie_sees_a_real_release(site):
    install(site)
    config = pmie_config(site, 'modify tally delta "50 msec"', "modify tally.long_release samples 2")
    calm = site.run("pmie", "-c", config, "-T", "0.5")
    assert calm.stdout == ""
    assert "not currently available" not in calm.stderr
    site.spawn("pmtally", "release", "--", "sh", "-c", "echo ready; cat").ready()
    wait_for(lambda: "released for too long @node1" in site.run("pmie", "-c", config, "-T", "0.5").stdout)


def test_pmie_tells_of_a_node_that_counts_less_or_nothing(site):
    def alarms(config):
        site.write(OWN_CONFIG, config)
        site.run("pmtally", "reload", check=False)
        return {line.split(": ", 1)[1] for line in site.run("pmie", "-c", rules, "-T", "0.3").stdout.splitlines()}

    install(site)
    rules = pmie_config(site, 'modify tally delta "50 msec"')
    less = "Fewer performance events are counted than configured 1missing@node1"
    assert alarms(CONFIG) == set()
    assert alarms(CONFIG + MISSING) == {less}
    assert alarms("[perf]\nno-such-event\n") == alarms("") == {"No performance events are counted @node1"}

    kill_agent_for_good(site)
    wait_for(lambda: "Performance counter agent is down @node1" in alarms(""))


def test_prometheus_alerts_on_what_pmproxy_serves(site):
    """promtool gets the series of a real scrape, for each state of the node."""

    def scrape():
        url = "http://localhost:44322/metrics?names=tally.config,pmcd.agent.status"
        text = site.run(sys.executable, "-c", GET, url, check=False).stdout
        return re.findall(r"^(\w+\{.*\}) (\d+)$", text, re.M)

    def assert_firing(*alerts):
        firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
        expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
        test = {
            "interval": "1m",
            "input_series": [{"series": name, "values": f"{value}+0x10"} for name, value in wait_for(scrape)],
            "promql_expr_test": [{"expr": firing, "eval_time": "10m", "exp_samples": expected}],
        }
        site.write("/run/test.yml", json.dumps({"rule_files": [PROMETHEUS_RULES], "tests": [test]}))
        site.run("promtool", "test", "rules", "/run/test.yml")

    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    install(site)
    site.spawn("/usr/lib/pcp/bin/pmproxy", "-f", "-l", "/run/pmproxy.log")
    assert_firing()
    for config, alert in ((CONFIG + MISSING, "PmtallyCountsLessThanConfigured"), ("", "PmtallyCountsNothing")):
        site.write(OWN_CONFIG, config)
        site.run("pmtally", "reload", check=False)
        assert_firing(alert)
    kill_agent_for_good(site)
    assert_firing("PmtallyAgentDown")
