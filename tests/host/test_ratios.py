# SPDX-License-Identifier: GPL-2.0-or-later
"""Every ratio by value: ratios.conf as pmtally evaluates it, and its copies as PCP and Prometheus do."""

import json
import re
import shutil
import sys

import pytest
from rig import SOURCE
from rig.archive import Archive
from rig.jobs import stat

RATIOS = SOURCE / "data/ratios.conf"
DERIVED = SOURCE / "data/derived/pmtally.conf"
G = 10**9
PER_SECOND = {
    "cpu": {"instructions": 4 * G, "cycles": 2 * G, "ref_cycles": 1600 * 10**6, "branches": 500, "branch_misses": 5}
    | {"flops": 9 * G, "flops_dp": 6 * G, "flops_sp": 3 * G, "cache_references": 80, "cache_misses": 20}
    | {"l1d_misses": 120 * 10**6, "dtlb_misses": 8 * 10**6, "itlb_misses": 4 * 10**6}
    | {"stalls_frontend": 300 * 10**6, "stalls_backend": 700 * 10**6, "slots": 100, "slots_retiring": 40}
    | {"slots_bad_speculation": 10, "slots_frontend": 20, "slots_backend": 30},
    "memory": {"read_bytes": 64 * G, "write_bytes": 16 * G},
    "energy": {"package": 95_000_000, "dram": 7_500_000},
    "cgroup": {"cpu.instructions": 4 * G, "cpu.cycles": 2 * G, "task_clock": G // 2}
    | {"L1_dcache_loads": 50, "L1_dcache_load_misses": 3, "LLC_loads": 10, "LLC_load_misses": 7},
}
COUNTERS = {f"tally.{tree}.{leaf}": rate for tree, rates in PER_SECOND.items() for leaf, rate in rates.items()}
INSTANCES = {"cpu": "cpu0", "memory": "package0", "energy": "package0", "cgroup": "/job"}
EXPECTED = (
    {"cpus": 0.5, "ipc": 2, "frequency": 4 * G, "turbo": 1.25, "branch_miss": 0.01, "cache_miss": 0.25}
    | {"l1d_mpki": 30, "dtlb_mpki": 2, "itlb_mpki": 1, "stall_frontend": 0.15, "stall_backend": 0.35}
    | {"retiring": 0.4, "bad_speculation": 0.1, "frontend_bound": 0.2, "backend_bound": 0.3}
    | {"flop_rate": 9 * G, "dp_flop_rate": 6 * G, "sp_flop_rate": 3 * G}
    | {"read_bandwidth": 64 * G, "write_bandwidth": 16 * G, "bandwidth": 80 * G}
    | {"package_watts": 95, "dram_watts": 7.5, "l1d_load_miss": 0.06, "llc_load_miss": 0.7}
)
# The ratio in each of a view's first columns, and the column's unit. None is a plain rate.
COLUMNS = {
    "tally-cpu": [("ipc", 1), None, ("flop_rate", G), ("cache_miss", 1), ("branch_miss", 1)],
    "tally-package": [("read_bandwidth", G), ("write_bandwidth", G), ("package_watts", 1), ("dram_watts", 1)],
    "tally-topdown": [("retiring", 1), ("bad_speculation", 1), ("frontend_bound", 1), ("backend_bound", 1)],
    "tally-jobs": [("ipc", 1)],
}
# The ratio of each of a panel's queries.
PANELS = {
    "IPC": ["ipc"],
    "FLOP/s": ["flop_rate"],
    "Memory bandwidth": ["bandwidth"],
    "Package power": ["package_watts"],
    "Nodes with the lowest IPC": ["ipc"],
    "Nodes with the most memory traffic": ["bandwidth"],
    "Nodes that draw the most power": ["package_watts"],
    "IPC by CPU": ["ipc"],
    "Miss ratios": ["cache_miss", "branch_miss"],
    "Memory bandwidth by package": ["read_bandwidth", "write_bandwidth"],
    "Power by package": ["package_watts", "dram_watts"],
    "IPC by node": ["ipc"],
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("ratios") / "node") as made:
        for second in (0, 10, 20):
            made.sample(
                second,
                {name: {INSTANCES[name.split(".")[1]]: 10**12 + rate * second} for name, rate in COUNTERS.items()},
            )
    return made.path


@pytest.fixture
def top_with(pmtally, archive, tmp_path):
    def run(content):
        (tmp_path / "ratios.conf").write_bytes(content)
        env = {"PMTALLY_DATA_PATH": f"{tmp_path}:{SOURCE / 'data'}"}
        done = pmtally("top", "--json", "-s", 1, "-a", archive, env=env)
        frame = json.loads(done.stdout)
        return {
            measure["name"]: measure["value"] / (100 if measure["unit"] == "percent" else 1)
            for measure in frame["jobs"][0]["measures"] + frame["measures"]
            if measure["metric"] is None and measure["value"] is not None
        }, done.stderr

    return run


def all_in_top():
    return re.sub(r"(?m)^ *show .*", "show top", RATIOS.read_text())


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" ", "\t").replace("\n", " \n").rstrip().encode(),
        lambda text: text.replace(" = ", "\u00a0=\u00a0").encode(),
    ],
    ids=["clean", "notepad", "utf-16", "tabs", "pasted"],
)
def test_every_ratio_has_the_right_value(top_with, save):
    assert set(re.findall(r"(?m)^ratio (\w+)", RATIOS.read_text())) == set(EXPECTED)
    assert top_with(save(all_in_top())) == (pytest.approx(EXPECTED), "")


def test_a_bad_file_is_named_and_the_next_is_used(top_with, tmp_path):
    values, errors = top_with(b"pmtally-ratios 1\ninput a\nratio b = a / cylces\n")
    assert f"{tmp_path}/ratios.conf:3: no input or ratio above is called cylces" in errors
    shares = {"retiring", "bad_speculation", "frontend_bound", "backend_bound"}
    assert set(values) == {"ipc", "bandwidth", "cache_miss_ratio", "branch_miss_ratio"} | shares


def test_the_derived_metrics_are_up_to_date(host):
    assert host.run(SOURCE / "scripts/derive-ratios", RATIOS).stdout == DERIVED.read_text()


def test_a_ratio_that_pcp_cannot_evaluate_is_refused(host, tmp_path):
    (tmp_path / "ratios.conf").write_text("pmtally-ratios 1\nratio a = min(cpu.cycles, 1)\nshow pcp\n")
    done = host.run(SOURCE / "scripts/derive-ratios", tmp_path / "ratios.conf", check=False)
    assert (done.returncode, done.stdout, "PCP cannot evaluate" in done.stderr) == (1, "", True)


def test_pcp_gives_the_same_values(host, archive):
    not_in_pcp = ("cpus", "frequency", "bandwidth", "l1d_load_miss", "llc_load_miss")
    expected = {name: value for name, value in EXPECTED.items() if name not in not_in_pcp}
    expected["clock"] = expected.pop("turbo")
    shown = {}
    for name in re.findall(r"(?m)^tally\.ratio\.(\w+) =", DERIVED.read_text()):
        command = ["pmval", "-a", archive, "-t", 10, "-f", 6, "-w", 24, f"tally.ratio.{name}"]
        shown[name] = float(host.run(*command, env={"PCP_DERIVED_CONFIG": str(DERIVED)}).stdout.split()[-1])
    assert shown == pytest.approx(expected)


@pytest.mark.parametrize("view", COLUMNS)
def test_pmrep_gives_the_same_values(host, archive, view):
    pmrep = [sys.executable, shutil.which("pmrep"), "-c", SOURCE / "data/pmrep/pmtally.conf"]
    shown = host.run(*pmrep, "-a", archive, "-t", 10, "-s", 2, f":{view}").stdout.splitlines()[-1].split()[2:]
    for index, column in enumerate(COLUMNS[view]):
        if column:
            assert float(shown[index]) * column[1] == pytest.approx(EXPECTED[column[0]]), column


def test_the_dashboard_gives_the_same_values(host, tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("Prometheus is not installed")
    panels = json.loads((SOURCE / "data/grafana/pmtally.json").read_text())["panels"]
    queries = {panel["title"]: [target["expr"] for target in panel.get("targets", [])] for panel in panels}
    assert {title for title in queries if any(re.search(" [/+] ", query) for query in queries[title])} <= set(PANELS)
    variables = {"$__rate_interval": "5m", "$node": "n1", "$job": "7"}
    series = [
        {"series": name.replace(".", "_") + '{hostname="n1",slurm_job="7"}', "values": f"0+{60 * rate}x10"}
        for name, rate in COUNTERS.items()
    ]
    checks = [
        {
            "expr": "round(1e6 * sum({}) / {})".format(
                re.sub(r"\$\w+", lambda m: variables[m[0]], query), EXPECTED[name]
            ),
            "eval_time": "10m",
            "exp_samples": [{"labels": "{}", "value": 10**6}],
        }
        for title, names in PANELS.items()
        for name, query in zip(names, queries[title], strict=True)
    ]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": [], "tests": tests}))
    assert "SUCCESS" in host.run("promtool", "test", "rules", tmp_path / "tests.json").stdout


def test_the_documented_new_ratio_shows_in_stat(host, tmp_path):
    example = re.search(r"(?m)^    ratio .*\n(?:        .*\n)+", (SOURCE / "docs/ratios.md").read_text())[0]
    (tmp_path / "ratios.conf").write_text(RATIOS.read_text() + example)
    env = {"PMTALLY_DATA_PATH": f"{tmp_path}:{SOURCE / 'data'}"}
    report = stat(host, "-e", "faults,task-clock", "--", "workload", "faults", 1000, env=env)
    faults, time = (row.value for row in report.events.values())
    assert report.ratios["faults_per_second"]["value"] == pytest.approx(faults / time * G)
