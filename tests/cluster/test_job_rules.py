# SPDX-License-Identifier: GPL-2.0-or-later
"""The recording rules, in Prometheus's own engine, give the figures of `pmtally jobs` on the same samples."""

import json
import time

from rig.archive import START
from rig.cluster import JOB_RULES
from rig.job_archives import WORK, G, Job, sample, write_node

TIMES = range(0, 1260, 60)
NODES = {
    "n1": [Job("1", 60, 900, work=WORK | {"cpu.cycles": G}), Job("1", 70, 800, cgroup="/slurm/job_1/step_0")],
    "n2": [Job("1", 60, 900, busy=0.25)],
    "n3": [Job("2", 60, 5000, "bob", busy=0.5), Job("3", 60, 5000, "carol", busy=0.125)],
}
NODES["n1"][0].cgroup = "/slurm/job_1"


def series_of(host, jobs):
    """Prometheus's test clock starts at 0."""
    found = {}
    for step, second in enumerate(TIMES):
        for metric, values in sample(jobs, second).items():
            for instance, value in values.items():
                labels = {"hostname": host, "instname": instance}
                for job in (job for job in jobs if job.path == instance):
                    labels |= {"scheduler": "slurm", "job_id": job.id, "user": job.user}
                    labels |= {"slurm_step": "0"} if "step_" in instance else {}
                name = metric.replace(".", "_") + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"
                if not isinstance(value, str):
                    shift = START if metric.endswith(("since", "ended")) else 0
                    found.setdefault(name, ["_"] * len(TIMES))[step] = str(value - shift)
    return [{"series": name, "values": " ".join(values)} for name, values in found.items()]


def check(rule, job, expected, second):
    return {
        "expr": f'round(1e6 * sum(pmtally:job:{rule}{{job_id="{job}"}}) / {expected})',
        "eval_time": f"{second}s",
        "exp_samples": [{"labels": "{}", "value": 10**6}],
    }


def test_the_rules_agree_with_pmtally_jobs(host, pmtally, tmp_path):
    for name, jobs in NODES.items():
        write_node(tmp_path, name, jobs, TIMES)
    checks = []
    for second in (600, 1200):
        until = time.strftime("@%Y-%m-%d %H:%M:%S", time.gmtime(START + second))
        listed = json.loads(pmtally("jobs", "--json", "-a", tmp_path, "-T", until, env={"TZ": "UTC"}).stdout)["jobs"]
        assert len(listed) == 3
        for job in listed:
            figures = {name: job["ratios"][name]["value"] for name in ("cpu_use", "ipc", "flop_rate")}
            figures |= {"wasted_core_hours": job["wasted_core_hours"], "elapsed_seconds": job["elapsed"]}
            figures |= {"nodes": len(job["nodes"])}
            if job["end"] is None:
                figures |= {name: job["ratios"][name]["value"] for name in ("bandwidth", "package_watts")}
            checks += [check(rule, job["id"], value, second) for rule, value in figures.items()]
    checks.append({"expr": 'pmtally:job:package_watts{job_id="1"}', "eval_time": "1200s", "exp_samples": []})
    series = [one for name, jobs in NODES.items() for one in series_of(name, jobs)]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "tests.json").write_text(json.dumps({"rule_files": [str(JOB_RULES)], "tests": tests}))
    assert "SUCCESS" in host.run("promtool", "test", "rules", tmp_path / "tests.json").stdout
