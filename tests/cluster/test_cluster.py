# SPDX-License-Identifier: GPL-2.0-or-later
"""What docs/cluster.md promises, with the real pmlogger, pmproxy, Redis and Prometheus."""

import json
import math
import re
import time

import pytest
from rig import SOURCE, wait_for
from rig.cluster import JOB, MANUAL

NODES = {"node1", "node2", "node3"}
DASHBOARD = json.loads((SOURCE / "data/grafana/pmtally.json").read_text())
QUERIES = [(panel["title"], target) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = {"$__rate_interval": "10s", "$node": "node3", "$job": "4711"}

# What the modelled server does.
INSTRUCTIONS_PER_CPU_SECOND, CYCLES_PER_CPU_SECOND, WATTS_PER_PACKAGE = 193e6, 61e6, 30
INSTRUCTIONS_PER_SECOND = 8 * INSTRUCTIONS_PER_CPU_SECOND


def settles(cluster, expression, expected, by="hostname", within=0.05):
    """Waits, since a rate needs a window of samples and a scrape's time is only near its fetch's."""
    seen = []

    def is_right():
        seen.append(cluster.query(expression, by))
        return seen[-1] == pytest.approx(expected, rel=within)

    try:
        wait_for(is_right)
    except AssertionError:
        pytest.fail(f"{expression} is {seen[-1]}, not {expected}")


def replay(cluster, name):
    done = cluster.machine.run("pmtally", "top", "--json", "-a", cluster.archive(name), check=False)
    return [{m["name"]: m for m in json.loads(line)["measures"]} for line in done.stdout.splitlines()]


def series_of(cluster, name):
    found = cluster.api("series", **{"match[]": f'{{__name__=~"tally_.*", hostname="{name}"}}'})
    return {frozenset(labels.items()) for labels in found}


def test_the_central_logger_records_every_node(cluster):
    for name in NODES:
        wait_for(lambda name=name: len(replay(cluster, name)) >= 3, f"samples of {name}")
    assert replay(cluster, "node1")[-1]["page_faults"]["value"] is not None
    assert replay(cluster, "node3")[-1]["flops"]["estimated"]
    frame = replay(cluster, "node2")[-1]
    assert frame["ipc"]["value"] == pytest.approx(193 / 61, rel=0.01)
    assert frame["memory.read_bytes"]["packages"].keys() == {"0", "1"}
    assert not frame["ipc"]["estimated"]


def test_pmseries_finds_each_node_by_its_labels(cluster):
    def nodes():
        series = cluster.pmseries("tally.event.gaps").split()
        return series and re.findall(r'"hostname":"(\w+)"', cluster.pmseries("-l", "--", *series)) or []

    wait_for(lambda: set(nodes()) == NODES, "all nodes in Redis")
    assert len(cluster.pmseries("tally.event.gaps").split()) == len(NODES)
    query = re.search(r"^    pmseries '(.*)'", MANUAL, re.M)[1]
    values = wait_for(lambda: re.findall(r"^ +\[.*\] (\d+)\b", cluster.pmseries(query), re.M), "values in Redis")
    assert 0 < max(map(int, values)) <= cluster.nodes["node1"].value("tally.node.page_faults")


def test_names_types_and_labels_in_prometheus(cluster):
    wait_for(lambda: set(cluster.query("tally_job_dutycycle")) == NODES, "all nodes in Prometheus")

    def labels(selector):
        (row,) = wait_for(lambda: cluster.api("query", query=selector)["result"], selector)
        return {name: value for name, value in row["metric"].items() if name not in ("__name__", "job", "instance")}

    common = {"hostname": "node2"}
    assert labels('tally_node_cycles{hostname="node2"}') == common
    assert labels('tally_energy_package{hostname="node2", package="1"}') == common | {
        "instname": "package1",
        "package": "1",
    }
    path = cluster.cgroups.name(JOB)
    job = labels('tally_cgroup_cpu_cycles{hostname="node2", slurm_job="4711"}')
    assert job == common | {
        "instname": path,
        "cgroup": path,
        "slurm_job": "4711",
        "job_id": "4711",
        "scheduler": "slurm",
        "uid": "65534",
        "user": "nobody",
    }
    types = {name: facts[0]["type"] for name, facts in cluster.api("metadata").items()}
    assert {types[name] for name in ("tally_node_cycles", "tally_memory_read_bytes", "tally_energy_package")} == {
        "counter"
    }
    assert types["tally_event_dutycycle"] == "gauge"


def test_what_is_not_counted_is_absent_not_zero(cluster):
    wait_for(lambda: set(cluster.query("tally_release_active")) == NODES, "all nodes in Prometheus")
    assert set(cluster.query("last_over_time(tally_node_flops[1h])")) == {"node3"}


def test_rates_have_the_documented_units(cluster):
    settles(
        cluster,
        'rate(tally_energy_package{hostname="node2"}[5s]) / 1e6',
        dict.fromkeys("01", WATTS_PER_PACKAGE),
        "package",
    )
    settles(cluster, 'rate(tally_memory_read_bytes{hostname="node2"}[5s])', dict.fromkeys("01", 640e6), "package")
    expected = dict.fromkeys(["node2", "node3"], INSTRUCTIONS_PER_SECOND)
    settles(cluster, 'rate(tally_node_instructions{hostname!="node1"}[5s])', expected)


def test_a_known_workload_reaches_prometheus_under_its_job_id(cluster):
    cluster.cgroups.make("slurm/uid_0/job_99")
    selector = 'tally_cgroup_page_faults{hostname="node1", slurm_job="99"}'
    work = cluster.cgroups.start("slurm/uid_0/job_99", "faults", 20_000)
    wait_for(lambda: cluster.query(selector), "the new job")
    work.finish("\n")
    settles(cluster, selector, {"node1": 20_000}, within=0.01)


def test_a_report_from_the_central_loggers_archives_and_the_recording_rules(cluster):
    def report():
        done = cluster.machine.run("pmtally", "report", "--json", "-a", cluster.home / "pmlogger", "4711", check=False)
        job = json.loads(done.stdout or "{}")
        return job.get("nodes") == sorted(NODES) and job["per_node"]["node2"]["ratios"]["bandwidth"]["value"] and job

    job = wait_for(report, "the job in the archives")
    assert (job["user"], job["ratios"]["ipc"]["value"]) == ("nobody", None)  # node1 has no PMU
    assert job["per_node"]["node2"]["ratios"]["ipc"]["value"] == pytest.approx(193 / 61, rel=0.01)
    settles(cluster, 'pmtally:job:nodes{job_id="4711"}', {"nobody": 3}, "user")
    settles(cluster, 'pmtally:job:cpu_use{job_id="4711"}', {"nobody": job["ratios"]["cpu_use"]["value"]}, "user")
    assert not cluster.query('pmtally:job:ipc{job_id="4711"}')
    settles(cluster, 'sum by (hostname) (pmtally:job_node:package_watts{hostname="node2"})', {"node2": 60})
    settles(cluster, 'pmtally:job_package:cpus{hostname="node2", job_id="4711"}', {"0": 4, "1": 4}, "package")
    rules = [rule for group in cluster.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules if rule["type"] == "recording"} == {"ok"}


def test_an_odd_cgroup_name_spoils_no_scrape(cluster):
    cluster.cgroups.make('slurm/a "b\\c}, é/job_5')
    wait_for(lambda: set(cluster.query('tally_cgroup_page_faults{slurm_job="5"}')) == NODES, "the odd job")
    cluster.cgroups.remove('slurm/a "b\\c}, é')
    wait_for(lambda: set(cluster.query('tally_job_ended{slurm_job="5"}')) == NODES, "its end")


@pytest.mark.parametrize("name", sorted(NODES))
def test_no_series_appears_twice(cluster, name):
    lines = cluster.scrape(cluster.nodes[name])
    keys = [(line.partition("{")[0], *re.findall(r'instname="(?:\\.|[^"])*"', line)) for line in lines]
    assert len(keys) == len(set(keys)) > 10


def test_the_dashboards_variables_list_the_nodes_and_jobs(cluster):
    def values(variable):
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        return set(cluster.api(f"label/{label}/values", **{"match[]": metric}))

    _, node, job = DASHBOARD["templating"]["list"]
    wait_for(lambda: values(node) == NODES and "4711" in values(job), "the variables' values")


@pytest.mark.parametrize(("title", "target"), QUERIES, ids=[f"{title} {target['refId']}" for title, target in QUERIES])
def test_every_dashboard_query_returns_data(cluster, title, target):
    expression = re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], target["expr"])
    if title == "IPC by CPU":  # the documented scrape has no series for single CPUs
        expression = expression.replace("tally_cpu_", "tally_node_")
        target = {}
    rows = wait_for(lambda: cluster.api("query", query=expression)["result"], expression)
    assert all(math.isfinite(float(row["value"][1])) for row in rows)
    for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
        assert any(label in row["metric"] for row in rows)
    if "IPC" in title:
        settles(cluster, f"avg({expression})", {None: INSTRUCTIONS_PER_CPU_SECOND / CYCLES_PER_CPU_SECOND})


def scraped_after(cluster, selector, moment):
    """The time of such a scrape, and how long it took. Its fetch lies somewhere in that span."""

    def find():
        return [
            (float(stamp["value"][1]), float(took["value"][1]))
            for stamp in cluster.api("query", query=f"timestamp({selector}) > {moment}")["result"]
            for took in cluster.api("query", query="scrape_duration_seconds", time=stamp["value"][1])["result"]
            if took["metric"]["instance"] == stamp["metric"]["instance"]
        ]

    return wait_for(find, "a scrape")[0]


@pytest.mark.parametrize("what", ["pmcd", "agent"])
def test_a_restart_keeps_the_series_the_rate_and_the_archive(cluster, what):
    selector = 'tally_node_instructions{hostname="node2"}'
    settles(cluster, f"rate({selector}[5s])", {"node2": INSTRUCTIONS_PER_SECOND})
    series = series_of(cluster, "node2")
    first, first_took = scraped_after(cluster, selector, 0)
    getattr(cluster.nodes["node2"], f"restart_{what}")()
    back = time.time()
    last, last_took = scraped_after(cluster, selector, back + 3)

    window = f"{selector}[{round((last - first) * 1000) + 2}ms]"
    (history,) = cluster.api("query", query=window, time=last + 0.001)["result"]
    counts = [float(value) for _, value in history["values"]]
    assert (counts == sorted(counts)) == (what == "pmcd")
    (rate,) = cluster.api("query", query=f"rate({window})", time=last + 0.001)["result"]
    counted = float(rate["value"][1]) / INSTRUCTIONS_PER_SECOND * (last - first)
    least, most = last - (first + first_took if what == "pmcd" else back), last + last_took - first
    assert least - 0.1 < counted < most + 0.1
    assert series_of(cluster, "node2") == series

    unbroken = re.search(r"^```\n(sum by.*?)^```", MANUAL, re.M | re.S)[1]
    assert ("node2" in cluster.query(unbroken)) == (what == "pmcd")
    assert "node3" in cluster.query(unbroken)

    def ipcs():
        return [frame.get("ipc", {}).get("value") for frame in replay(cluster, "node2")]

    logged = len(ipcs())
    wait_for(lambda: any(ipcs()[logged:]), "pmlogger to carry on")
    assert all(ipc == pytest.approx(193 / 61, rel=0.05) for ipc in ipcs() if ipc is not None)
    assert cluster.loggers["node2"].poll() is None


def test_a_release_leaves_a_hole_and_a_gap(cluster):
    def gaps():
        return cluster.query('last_over_time(tally_event_gaps{instname="tally.cpu.cycles"}[1h])')["node3"]

    def is_scraped():
        return "node3" in cluster.query("tally_node_cycles")

    wait_for(is_scraped)
    before = gaps()
    holder = cluster.nodes["node3"].spawn("pmtally", "release", "workload", "wait").ready()
    wait_for(lambda: not is_scraped() and cluster.query("tally_release_active").get("node3") == 1, "the release")
    holder.go().finish()
    wait_for(lambda: is_scraped() and gaps() > before, "the counters to come back")
