# SPDX-License-Identifier: GPL-2.0-or-later
"""Jobs of known work on two nodes, through the real kernel, agent, pmcd and pmlogger."""

import functools
import json
import re
import signal
from pathlib import Path

import pytest
from pytest import approx
from rig import SOURCE, wait_for
from rig.cluster import documented
from rig.differential import PMDAPERFEVENT, start_theirs
from rig.jobs import Cgroups, cgroup_jobs

JOB = "slurm/uid_65534/job_{}"
THEIR_FAULTS = "perfevent.hwcounters.perf__PAGE_FAULTS.value"


class Node:
    def __init__(self, host, sandbox, name, folder, jobs="slurm/*/job_*", logged="tally.job"):
        self.cgroups = Cgroups(host)
        config = f'[portable]\ncpu.page_faults\n[cgroup "{self.cgroups.top}/{jobs}"]\npage_faults\n'
        self.box, self.folder = sandbox(config, hostname=name), folder / name
        self.folder.mkdir()
        (self.folder / "config").write_text(documented("config.pmtally", logged=("tally.job", logged)))
        self.start_logger("first")

    def start_logger(self, name):
        options = ["-t", "0.1", "-c", self.folder / "config", "-l", self.folder / f"{name}.log"]
        self.logger = self.box.spawn("pmlogger", *options, self.folder / name)
        wait_for(
            lambda: self.box.run("pmdumplog", self.folder / name, "tally.node", check=False).stdout.count("value") > 1
        )

    def start(self, job, *steps):
        path = JOB.format(job)
        self.cgroups.make(path)
        name = self.cgroups.name(path)
        wait_for(lambda: getattr(cgroup_jobs(self.box, "page_faults").get(name), "state", None) == "exact", "the job")
        return self.cgroups.start(path, *steps)

    def end(self, job, work):
        work.finish("\n")
        self.cgroups.remove(JOB.format(job))


@pytest.fixture
def node(host, sandbox, public_tmp):
    return lambda name, **how: Node(host, sandbox, name, public_tmp, **how)


@pytest.fixture
def logged(pmtally, public_tmp):
    """The report on a job, once the archives, which are still being written, meet a condition."""

    def wait(job, condition):
        def read():
            done = pmtally("report", "--json", "-a", public_tmp, job, check=False)
            found = json.loads(done.stdout) if done.returncode == 0 else None
            return found and condition(found) and found

        return wait_for(read, f"job {job} in the archives")

    return wait


def test_totals_on_two_nodes_across_a_change_of_archive(node, logged, pmtally, public_tmp):
    one, two = node("n1"), node("n2")
    work = [one.start(7, "faults", 30_000, "wait", "faults", 20_000, "spin", 200), two.start(7, "faults", 10_000)]
    two.end(8, two.start(8, "faults", 5_000))
    work[0].go().ready()

    running = logged("7", lambda job: len(job["nodes"]) == 2 and job["counts"]["page_faults"] >= 30_000)
    assert (running["end"], running["complete"], running["user"]) == (None, True, "nobody")
    (live,) = json.loads(one.box.run("pmtally", "jobs", "--json").stdout)["jobs"]
    assert (live["id"], live["end"], live["nodes"]) == ("7", None, ["n1"])
    assert live["counts"]["page_faults"] == approx(30_000, rel=0.005)
    assert "Job 7 of nobody: 1 node" in pmtally("report", "-h", one.box.tcp, "7").stdout

    one.logger.close()
    one.start_logger("second")
    one.end(7, work[0])
    two.end(7, work[1])
    job = logged("7", lambda job: job["end"])
    faults = {name: figures["counts"]["page_faults"] for name, figures in job["per_node"].items()}
    assert faults == approx({"n1": 50_000, "n2": 10_000}, rel=0.005)
    assert job["counts"]["page_faults"] == sum(faults.values())
    assert job["per_node"]["n1"]["cpu_time"] >= 0.15
    assert 0 < job["ratios"]["cpu_use"]["value"] < 1
    assert logged("8", lambda job: job["end"])["counts"]["page_faults"] == approx(5_000, rel=0.01)


def test_a_restart_of_the_agent_is_carried_into_the_report(node, logged):
    one = node("n1")
    work = one.start(7, "faults", 20_000, "wait", "faults", 30_000)
    work.go().ready()
    logged("7", lambda job: job["counts"].get("page_faults", 0) >= 20_000)
    one.box.restart_agent()
    wait_for(lambda: any(job.page_faults is not None for job in cgroup_jobs(one.box, "page_faults").values()))
    one.end(7, work)
    job = logged("7", lambda job: job["end"])
    assert job["counts"]["page_faults"] == approx(50_000, rel=0.005)
    assert job["complete"] is False
    assert "the agent restarted" in job["reason"]


def test_a_job_whose_path_hides_its_id_is_found_without_reading_the_other_nodes(node, host, pmtally, public_tmp):
    """n2 logs no tally.job.by_id, so it must be read. n3 has another job, and damage that only reading would find."""
    path = "system.slice/slurmstepd.scope/s8FJ2M0QW7XA00"
    ours, other = "420000042", "430000043"  # too long to turn up in the random part of a path
    for name, job, logged in ("n1", ours, "tally.job"), ("n2", ours, "tally.job.id"), ("n3", other, "tally.job"):
        one = node(name, jobs="system.slice/slurmstepd.scope/s*", logged=logged)
        one.cgroups.make(f"{path}/step_0/slurm")
        stepd = host.spawn("bash", "-c", f"exec -a 'slurmstepd: [{job}.0]' workload wait").ready()
        one.cgroups.running.append(stepd)
        Path(one.cgroups.place(f"{path}/step_0/slurm"), "cgroup.procs").write_text(str(stepd.pid))
        dump = functools.partial(host.run, "pmdumplog", one.folder / "first", "tally.job.id", check=False)
        wait_for(lambda dump=dump, job=job: dump().stdout.count(f'"{job}"') > 1, "the ID in the archive")
        ((instance, cgroup),) = one.box.values("tally.job.by_id").items()
        assert (instance.split()[1], cgroup) == (job, one.cgroups.name(path))
        one.logger.kill(signal.SIGTERM)
        one.logger.wait()
    with (public_tmp / "n3/first.0").open("ab") as samples:
        samples.write(b"damage" * 100)
    assert json.loads(pmtally("report", "--json", "-a", public_tmp, ours).stdout)["nodes"] == ["n1", "n2"]
    assert "n3/first" in pmtally("report", "-a", public_tmp, other, check=False).stderr


def test_a_cgroups_number_outlasts_the_agent_and_not_the_boot(sandbox, host, public_tmp):
    cgroups, boot = Cgroups(host), public_tmp / "boot_id"
    cgroups.make("job")
    script = f'mount --bind {boot} /proc/sys/kernel/random/boot_id && exec pmdatally "$@"'
    numbers = []
    for boot_id in "aab":
        boot.write_text(boot_id * 36)
        box = sandbox(f'[cgroup "{cgroups.top}/job"]\npage_faults\n', agent=["unshare", "-m", "sh", "-c", script, "sh"])
        numbers += re.findall(r"inst \[(\d+) ", box.run("pminfo", "-f", "tally.job.state").stdout)
        box.stop()
    first, restarted, rebooted = numbers
    assert first == restarted != rebooted


@pytest.mark.skipif(not Path(PMDAPERFEVENT).exists(), reason="PCP's pmdaperfevent is not installed")
def test_a_whole_node_job_that_pmdaperfevent_counted(sandbox, pmtally, public_tmp):
    box, archive = start_theirs(sandbox, "[perf]\nperf::PAGE-FAULTS\n"), public_tmp / "theirs"
    (public_tmp / "config").write_text("log mandatory on 100 msec { perfevent }\n")
    logger = box.spawn("pmlogger", "-c", public_tmp / "config", "-l", public_tmp / "log", archive)

    def logged_totals():
        dump = box.run("pmdumplog", archive, THEIR_FAULTS, check=False).stdout
        samples = (re.findall(r"\] value (\d+)", record) for record in re.split(r"(?m)^\d\d:\d\d", dump))
        return [sum(map(int, values)) for values in samples if values]

    first = wait_for(logged_totals, "the first sample")[0]
    box.run("workload", "faults", 200_000)
    wait_for(lambda: logged_totals()[-1] - first >= 200_000, "the work")
    logger.kill(signal.SIGTERM)
    logger.wait()
    node = box.value("pmcd.hostname")
    done = pmtally("report", "--json", "-a", archive, "--node", node)
    job = json.loads(done.stdout)
    assert (job["nodes"], list(job["counts"].values())) == ([node], [logged_totals()[-1] - first])


def test_the_demo_ends_with_a_report_of_its_jobs(host, pmtally, root, public_tmp):
    cgroups = Cgroups(host)
    (public_tmp / "config").write_text(f'[cgroup "{cgroups.top}/demo/*/job_*"]\ncpu.page_faults\n')
    demo = [SOURCE / "scripts/demo", "--jobs", cgroups.place("demo"), public_tmp / "page.html"]
    done = pmtally("sandbox", "--config", public_tmp / "config", *demo)
    assert re.search(r"(?m)^4712 +\w+ +1 ", done.stdout)
    assert re.search(r"Job 4711 of \w+: 1 node", done.stdout)
    assert "Job 4711" in (public_tmp / "page.html").read_text()
