# SPDX-License-Identifier: GPL-2.0-or-later
"""The recording rules, in Prometheus's own engine, give the figures of `pmtally jobs` on the same samples."""

import json
import time
from collections import Counter

from rig.archive import START
from rig.cluster import JOB_RULES
from rig.job_archives import PACKAGE_CPUS, WORK, G, Job, sample, write_node

TIMES = range(0, 1260, 60)
UNPLACED = {"cpu_list": None}
NODES = {
    "n1": [Job("1", 60, 900, work=WORK | {"cpu.cycles": G}), Job("1", 70, 800, cgroup="/slurm/job_1/step_0")],
    "n2": [Job("1", 60, 900, busy=0.25)],
    "n3": [Job("2", 60, 5000, "bob", busy=0.5), Job("3", 60, 5000, "carol", busy=0.125)],
    "apart": [Job("4", 60, 5000, cpus=range(8)), Job("5", 60, 5000, cpus=range(8, 10), busy=0.5)],
    "astride": [Job("6", 60, 5000, cpus=range(6)), Job("7", 60, 5000, cpus=range(6, 16), busy=0.25)],
    "half": [Job("8", 60, 5000, cpus=range(8, 12))],
    "unplaced": [Job("9", 60, 5000, facts=UNPLACED), Job("10", 60, 5000, busy=0.5, facts=UNPLACED)],
}
NODES["n1"][0].cgroup = "/slurm/job_1"


def scraped(jobs, second):
    metrics = sample(jobs, second)
    for job in (job for job in jobs if job.path in metrics.get("tally.job.cpu_list", ())):
        for package, n in Counter(cpu // PACKAGE_CPUS for cpu in job.cpus).items():
            metrics.setdefault(f"tally.job.cpus_in.package{package}", {})[job.path] = n
    return metrics


def series_of(host, jobs):
    """Prometheus's test clock starts at 0."""
    found = {}
    for step, second in enumerate(TIMES):
        for metric, values in scraped(jobs, second).items():
            for instance, value in values.items():
                labels = {"hostname": host, "instname": instance}
                labels |= {"package": instance[-1]} if instance.startswith("package") else {}
                for job in (job for job in jobs if job.path == instance):
                    labels |= {"scheduler": "slurm", "job_id": job.id, "user": job.user}
                    labels |= {"slurm_step": "0"} if "step_" in instance else {}
                name = metric.replace(".", "_") + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"
                if not isinstance(value, str):
                    shift = START if metric.endswith(("since", "ended")) else 0
                    found.setdefault(name, ["_"] * len(TIMES))[step] = str(value - shift)
    return [{"series": name, "values": " ".join(values)} for name, values in found.items()]


def check(rule, job, expected, second):
    """To one part in a million; 0 exactly."""
    found = f'sum(pmtally:job:{rule}{{job_id="{job}"}})'
    return {
        "expr": f"round(1e6 * {found} / {expected})" if expected else found,
        "eval_time": f"{second}s",
        "exp_samples": [{"labels": "{}", "value": 10**6 if expected else 0}],
    }


def absent(rule, job, second):
    return {"expr": f'pmtally:job:{rule}{{job_id="{job}"}}', "eval_time": f"{second}s", "exp_samples": []}


def run_promtool(host, tmp_path, series, checks):
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": [str(JOB_RULES)], "tests": tests}))
    return host.run("promtool", "test", "rules", tmp_path / "tests.json").stdout


def test_the_rules_agree_with_pmtally_jobs(host, pmtally, tmp_path):
    for name, jobs in NODES.items():
        write_node(tmp_path, name, jobs, TIMES)
    checks = []
    for second in (600, 1200):
        until = time.strftime("@%Y-%m-%d %H:%M:%S", time.gmtime(START + second))
        listed = json.loads(pmtally("jobs", "--json", "-a", tmp_path, "-T", until, env={"TZ": "UTC"}).stdout)["jobs"]
        assert len(listed) == 10
        for job in listed:
            figures = {name: job["ratios"][name]["value"] for name in ("cpu_use", "ipc", "flop_rate")}
            figures |= {"wasted_core_hours": job["wasted_core_hours"], "elapsed_seconds": job["elapsed"]}
            figures |= {"nodes": len(job["nodes"])}
            if job["end"] is None:
                figures |= {name: job["ratios"][name]["value"] for name in ("bandwidth", "package_watts")}
            checks += [check(rule, job["id"], value, second) for rule, value in figures.items()]
    checks += [check("package_share", job, share, 600) for job, share in (("4", 1), ("5", 1), ("6", 6 / 6.5))]
    checks.append(absent("package_watts", "1", 1200))
    series = [one for name, jobs in NODES.items() for one in series_of(name, jobs)]
    assert "SUCCESS" in run_promtool(host, tmp_path, series, checks)


def test_a_package_without_a_count_leaves_its_jobs_without_a_figure(host, tmp_path):
    series = [one for one in series_of("astride", NODES["astride"]) if 'package="1"' not in one["series"]]
    checks = [absent(rule, "7", 600) for rule in ("package_watts", "bandwidth")]
    checks.append(check("package_watts", "6", 100 * 6 / 6.5, 600))
    assert "SUCCESS" in run_promtool(host, tmp_path, series, checks)
