# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally jobs and pmtally report on archives with known contents."""

import csv
import io
import json
import random
import subprocess
import time

import pytest
from pytest import approx
from rig.archive import START, Archive
from rig.job_archives import FIRST_RELEASE, WORK, G, Job, sample, write_node

UTC = {"TZ": "UTC", "LC_ALL": "C.UTF-8"}
WIDE = Job("42", 60, 660)
SLOW = Job("42", 60, 660, busy=0.25)
LEFT = Job("7", 720, 1140, user="bob", cpus=range(8), busy=0.5)
RIGHT = Job("100", 720, 1020, user="carol", cpus=range(8, 16))
PATH = WIDE.path


def own(job):
    return {name: count for name, count in job["counts"].items() if name in WORK}


def value(job, ratio):
    return job["ratios"][ratio]["value"]


def at(second):
    return time.strftime("@%Y-%m-%d %H:%M:%S", time.gmtime(START + second))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    write_node(folder, "n1", [WIDE, LEFT, RIGHT])
    write_node(folder, "n2", [SLOW])
    return folder


@pytest.fixture
def jobs(pmtally):
    return lambda path, *options: json.loads(pmtally("jobs", "--json", "-a", path, *options, env=UTC).stdout)["jobs"]


@pytest.fixture
def report(pmtally):
    return lambda path, *words, env={}: json.loads(
        pmtally("report", "--json", "-a", path, *words, env=UTC | env).stdout
    )


@pytest.fixture
def only(tmp_path, jobs):
    """The one job that is listed for a node with these."""

    def read(*ran, **how):
        write_node(tmp_path, "n1", ran, **how)
        (job,) = jobs(tmp_path)
        return job

    return read


def test_a_job_is_summed_over_its_nodes_before_anything_is_divided(report, cluster):
    job = report(cluster, "42")
    assert [job[key] for key in ("version", "id", "scheduler", "user", "nodes")] == [
        1, "42", "slurm", "alice", ["n1", "n2"],
    ]  # fmt: skip
    assert (job["start"], job["end"], job["complete"], job["reason"]) == (START + 60, START + 660, True, None)
    assert own(job) == {name: WIDE.counts()[name] + SLOW.counts()[name] for name in WORK}
    assert own(job["per_node"]["n2"]) == SLOW.counts()
    assert (job["cpus"], job["cpu_time"], job["wasted_core_hours"]) == (32, 12000, 2)
    expected = {"cpu_use": 0.625, "ipc": 1.5, "flop_rate": 80 * G, "bandwidth": 16 * G, "package_watts": 400}
    for name, number in expected.items():
        assert job["ratios"][name] == {"value": approx(number), "estimated": False}
        assert job["time_lines"][name] == approx([number] * 10)
    assert job["imbalance"]["flop_rate"] == 0.375
    assert job["counts"]["energy.package"] == 400 * 600 * 10**6


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ((), ["42", "7", "100"]),
        (("--sort", "id"), ["7", "42", "100"]),
        (("--sort", "-id"), ["100", "42", "7"]),
        (("--sort", "cpu_use"), ["100", "42", "7"]),
        (("--sort", "ENERGY"), ["42", "7", "100"]),
        (("--sort", "-user"), ["100", "7", "42"]),
        (("--user", "bob"), ["7"]),
        (("--node", "n[2-3]"), ["42"]),
        (("-S", at(700)), ["7", "100"]),
        (("-T", at(700)), ["42"]),
        (("-S", "-2min"), ["7"]),
    ],
)
def test_filters_and_order(jobs, cluster, options, ids):
    found = jobs(cluster, *options)
    assert [job["id"] for job in found] == ids
    assert all(job["nodes"] == ["n1", "n2"] for job in found if job["id"] == "42")


def test_each_way_to_name_archives_counts_a_sample_once(jobs, cluster):
    assert jobs(cluster / "n2", "-a", cluster / "n1/day.meta") == jobs(cluster)
    assert jobs(cluster, "-a", cluster / "n1/../n1/day.0", "-a", cluster / "n2/day") == jobs(cluster)


def test_the_table_and_the_terminal_report(pmtally, cluster):
    rows = [line.split() for line in pmtally("jobs", "-a", cluster, env=UTC).stdout.splitlines()]
    assert " ".join(rows[1]) == "42 alice 2 32 2027-01-15 08:01:00 0:10:00 62.5% 2.00 1.50 80.0G 16.0 GB/s 240 kJ ended"
    text = " ".join(pmtally("report", "-a", cluster, "42", env=UTC).stdout.split())
    assert "Job 42 of alice: 2 nodes, 32 CPUs" in text
    assert "FLOP/s on n2: 16.0 GFLOP/s, against 64.0 GFLOP/s on the median node" in text
    assert "IPC 1.50 0% ██████████" in text
    assert "n2 16 25.0% 1.50 16.0G 8.00 GB/s 200 W" in text
    assert pmtally("report", "-a", cluster, "42", env={"LC_ALL": "C"}).stdout.isascii()


def test_progress_is_shown_on_a_terminal(pmtally, build, cluster):
    command = f"{build.pmtally} jobs -a {cluster}"
    shown = subprocess.run(["script", "-qec", command, "/dev/null"], capture_output=True, check=True, input=b"")
    assert b"Reading nodes: 2 of 2" in shown.stdout
    assert pmtally("jobs", "-a", cluster).stderr == ""


def test_a_package_is_a_jobs_own_if_it_had_it_alone(jobs, cluster):
    (job,) = jobs(cluster, "--user", "bob")
    assert (job["counts"]["energy.package"], job["estimated"]) == (100 * 420 * 10**6, [])
    assert job["ratios"]["bandwidth"] == {"value": 4 * G, "estimated": False}


def test_a_shared_package_is_divided_by_cpu_time(jobs, tmp_path):
    # On package 0, job 1 keeps 4 CPUs busy and job 2 one. Job 2 has package 1 alone.
    write_node(tmp_path, "n1", [Job("1", 60, 660, cpus=range(4)), Job("2", 60, 660, cpus=range(4, 16), busy=0.25)])
    found = jobs(tmp_path, "--sort", "id")
    assert [job["ratios"]["package_watts"] for job in found] == [
        {"value": approx(watts), "estimated": True} for watts in (80, 120)
    ]
    assert all("energy.package" in job["estimated"] and not job["ratios"]["ipc"]["estimated"] for job in found)


def test_jobs_that_follow_one_another_are_prorated(jobs, tmp_path):
    write_node(tmp_path, "n1", [Job("1", 30, 1110), Job("2", 1110, 1130)])
    assert [job["ratios"]["package_watts"] for job in jobs(tmp_path, "--sort", "id")] == [
        {"value": approx(200), "estimated": estimated} for estimated in (False, True)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_random_schedules_keep_each_count_and_never_give_out_more_energy_than_was_used(jobs, tmp_path, seed):
    chance, ran = random.Random(seed), []
    for number in range(25):
        start, first = chance.uniform(1, 900), chance.randrange(12)
        cpus = range(first, chance.randint(first + 1, 16))
        ran.append(Job(str(number), start, start + chance.uniform(0.1, 250), cpus=cpus, busy=chance.random()))
    write_node(tmp_path, "n1", ran)
    found = jobs(tmp_path, "--sort", "id")
    assert [own(job) for job in found] == [job.counts() for job in ran]
    assert [value(job, "cpu_use") for job in found] == approx([job.busy for job in ran], rel=1e-3)
    assert 0 < sum(job["counts"]["energy.package"] for job in found) <= 200 * 1200 * 10**6


@pytest.mark.parametrize("compressor", [None, "xz", "gzip"])
def test_a_job_over_midnight_is_one_job(jobs, tmp_path, compressor):
    first = write_node(tmp_path, "n1", [WIDE], range(0, 360, 60), "20270114")
    write_node(tmp_path, "n1", [Job("9", -100, -50), WIDE], range(360, 900, 60), "20270115.00.10")
    if compressor:
        subprocess.run([compressor, f"{first}.0", f"{first}.meta"], check=True)
    job = jobs(tmp_path, "--sort", "-id")[0]
    assert (own(job), job["complete"], job["estimated"]) == (WIDE.counts(), True, [])
    assert job["counts"]["energy.package"] == 200 * 600 * 10**6


def test_a_requeued_job_is_listed_twice_and_its_last_run_is_reported(pmtally, jobs, report, tmp_path):
    first, second = Job("42", 60, 300), Job("42", 305, 900, busy=0.5)
    write_node(tmp_path, "n1", [first, second])
    write_node(tmp_path, "n2", [first])
    write_node(tmp_path, "n3", [Job("42", 303, 900)])
    found = jobs(tmp_path, "--sort", "start")
    assert [job["nodes"] for job in found] == [["n1", "n2"], ["n1", "n3"]]
    assert own(report(tmp_path, "42")["per_node"]["n1"]) == second.counts()
    assert own(report(tmp_path, "-T", at(301), "42")["per_node"]["n1"]) == first.counts()
    assert "another ran from 2027-01-15 08:01:00" in pmtally("report", "-a", tmp_path, "42", env=UTC).stderr


def test_an_id_that_two_users_have_at_once_is_two_jobs(jobs, tmp_path):
    for node, user in enumerate(["alice", "bob", "alice", "bob"]):
        write_node(tmp_path, f"n{node}", [Job("42", 60 + node, 660, user)])
    assert [job["nodes"] for job in jobs(tmp_path, "--sort", "user")] == [["n0", "n2"], ["n1", "n3"]]


@pytest.mark.parametrize(
    ("ids", "cgroup", "asked"),
    [
        (["5_1", "5_2"], "/slurm/uid_1/job_1{}", "5_2"),
        (["5[1].head", "5[2].head"], "/pbs_jobs.service/jobid/5[{}].head", "5[2]"),
        (["51", "5"], "/system.slice/slurmstepd.scope/s8FJ2M0QW7XA0{}", "5"),
    ],
)
def test_array_elements_and_ids_that_no_path_shows(report, tmp_path, ids, cgroup, asked):
    ran = [Job(id_, 60, 300 * n, cgroup=cgroup.format(n)) for n, id_ in enumerate(ids, 1)]
    write_node(tmp_path, "n1", ran)
    job = report(tmp_path, asked)
    assert (job["id"], own(job)) == (ids[1], ran[1].counts())


@pytest.mark.parametrize("others", [[], ["n2"]])
def test_a_job_whose_instance_number_release_1_0_used_again_after_a_reboot(report, tmp_path, others):
    first, second = (
        Job("42", 90, 300, cgroup="/slurm/uid_0/job_42"),
        Job("43", 1290, 1500, cgroup="/slurm/uid_0/job_43"),
    )
    boots = [
        write_node(tmp_path / "boots", "n1", [job], range(start, start + 1200, 60), job.id, facts=FIRST_RELEASE)
        for job, start in ((first, 0), (second, 1200))
    ]
    (tmp_path / "all/n1").mkdir(parents=True)
    subprocess.run(["pmlogextract", *boots, tmp_path / "all/n1/day"], check=True)
    for other in others:
        write_node(tmp_path / "all", other, [first], facts=FIRST_RELEASE)
    job = report(tmp_path / "all", "42")
    assert job["nodes"] == ["n1", *others]
    assert job["counts"]["page_faults"] == first.counts()["page_faults"] * len(job["nodes"])


def test_a_jobs_steps_are_not_added_to_it(only):
    job = only(Job("42", 70, 600, cgroup=f"{PATH}/step_0"), WIDE)
    assert (own(job), job["estimated"], value(job, "package_watts")) == (WIDE.counts(), [], 200)


def test_a_cgroup_without_an_id_goes_by_its_path(only, report, tmp_path):
    job = only(Job("", 60, 660, cgroup="/batch/job.9", facts={"id": None, "scheduler": None, "user": None}))
    assert (job["id"], job["scheduler"], job["user"]) == ("/batch/job.9", None, None)
    assert report(tmp_path, "/batch/job.9")["counts"] == job["counts"]


def test_the_first_releases_archives(only):
    job = only(Job("42", 90, 660, cgroup="/slurm/uid_0/job_42"), facts=FIRST_RELEASE)
    assert [job[key] for key in ("id", "scheduler", "user", "complete")] == ["42", "slurm", "root", True]
    assert job["counts"]["page_faults"] == 570 * 16 * 100
    assert (job["cpus"], job["wasted_core_hours"], value(job, "cpu_use")) == (None, None, None)
    assert job["ratios"]["ipc"] == {"value": 1.5, "estimated": False}
    assert job["ratios"]["flop_rate"]["estimated"]  # it began at some time between two samples


@pytest.mark.parametrize("facts", [None, FIRST_RELEASE])
def test_a_restart_of_the_agent(only, facts):
    def restart(second, metrics):
        if second > 400:
            for name, count in WIDE.counts(400).items():
                metrics[f"tally.cgroup.{name}"][PATH] -= count
            metrics["tally.job.complete"][PATH] = 0.0
            metrics.get("tally.job.since", {})[PATH] = START + 400.0

    job = only(WIDE, edit=restart, facts=facts)
    assert job["counts"]["page_faults"] == (600 - 40) * 16 * 100
    assert job["complete"] is False
    assert "On n1, the agent restarted" in job["reason"]
    assert job["ratios"]["flop_rate"] == {"value": approx(64 * G, rel=0.15 if facts else None), "estimated": True}


def test_a_release(only, report, tmp_path):
    def release(second, metrics):
        metrics["tally.release.active"] = float(200 < second < 380)
        if second > 200:
            metrics["tally.job.complete"][PATH] = 0.0
            metrics["tally.job.reason"] = {PATH: "cpu.flops: there was a gap"}
            metrics["tally.cgroup.cpu.flops"][PATH] -= 180 * 64 * G if second > 380 else 0
        if 200 < second < 380:
            metrics["tally.cgroup.cpu.flops"] = {f"{PATH}/other": 0}

    write_node(tmp_path, "n1", [WIDE], edit=release)
    job = report(tmp_path, "42")
    assert job["complete"] is False
    assert "released" in job["reason"]
    assert "(cpu.flops: there was a gap)" in job["reason"]
    assert job["ratios"]["flop_rate"] == {"value": approx(64 * G), "estimated": True}
    assert job["time_lines"]["flop_rate"].count(None) == 4
    assert job["ratios"]["cpu_use"] == {"value": 1, "estimated": False}


def test_a_gap_in_the_archive_loses_no_count_of_the_job_and_shows(report, tmp_path):
    write_node(tmp_path, "n1", [WIDE], [second for second in range(0, 900, 60) if not 200 < second < 450])
    job = report(tmp_path, "42")
    assert own(job) == WIDE.counts()
    assert (job["complete"], job["reason"]) == (False, "On n1, there is a gap in the archive.")
    assert None in job["time_lines"]["ipc"]
    assert job["ratios"]["package_watts"]["estimated"]


def test_multiplexing_makes_estimates_of_all_but_software_events(only):
    job = only(Job("42", 60, 660, facts={"dutycycle": 0.5}))
    assert set(job["estimated"]) == {"cpu.cycles", "cpu.instructions", "cpu.flops"}
    assert (job["complete"], job["ratios"]["ipc"]["estimated"]) == (True, True)
    assert "multiplexed" in job["reason"]


def test_what_one_node_lacks_has_no_total(report, tmp_path):
    write_node(tmp_path, "n1", [WIDE])
    write_node(tmp_path, "n2", [Job("42", 60, 660, work={"page_faults": 1, "cpu.cycles": G})])
    job = report(tmp_path, "42")
    assert (job["counts"]["cpu.flops"], value(job, "flop_rate"), value(job, "ipc")) == (None, None, None)
    assert value(job["per_node"]["n1"], "ipc") == 1.5


def test_a_job_whose_counters_were_refused_is_listed_with_the_reason(only):
    job = only(Job("42", 60, 660, work={}, facts={"complete": 0.0, "reason": "too few file descriptors"}))
    assert (own(job), job["complete"], value(job, "cpu_use")) == ({}, False, 1)
    assert "too few file descriptors" in job["reason"]


def test_a_job_that_the_archive_or_the_span_cuts_off(only, jobs, tmp_path):
    job = only(WIDE, times=range(0, 400, 60))
    assert (job["end"], job["complete"], own(job)) == (None, False, WIDE.counts(360))
    assert "end is not in the archives" in job["reason"]
    (job,) = jobs(tmp_path, "-T", at(250))
    assert (own(job), value(job, "flop_rate")) == (WIDE.counts(240), 64 * G)
    assert "ran on after" in job["reason"]


def test_a_job_that_began_long_before_the_archive_has_its_counts_but_no_energy(only):
    early = Job("42", -6000, 660)
    job = only(early)
    assert (own(job), job["complete"], job["counts"]["energy.package"]) == (early.counts(), True, None)
    assert job["ratios"]["package_watts"] == {"value": approx(200), "estimated": True}


@pytest.mark.parametrize("damage", ["cut", "junk", "no metadata", "junk metadata", "no volume"])
def test_a_damaged_archive_is_named_and_the_rest_are_reported(pmtally, tmp_path, damage):
    write_node(tmp_path, "n1", [WIDE])
    bad = write_node(tmp_path, "n2", [Job("43", 60, 1000)])
    volume, meta = bad.with_suffix(".0"), bad.with_suffix(".meta")
    data = volume.read_bytes()
    {
        "cut": lambda: volume.write_bytes(data[: len(data) // 2 + 2]),
        "junk": lambda: volume.write_bytes(data[:2000] + b"\xff" * 2000 + data[4000:]),
        "no metadata": meta.unlink,
        "junk metadata": lambda: meta.write_bytes(b"junk" * 100),
        "no volume": volume.unlink,
    }[damage]()
    done = pmtally("jobs", "--json", "-a", tmp_path, "--sort", "id", check=False)
    found = json.loads(done.stdout)
    assert (done.returncode, own(found["jobs"][0])) == (1, WIDE.counts())
    assert str(bad) in done.stderr
    assert str(bad) in found["problems"][0]
    assert not any(job["complete"] for job in found["jobs"][1:])


def write_perfevent(folder, host, released=()):
    """pmdaperfevent's metrics on 4 CPUs, each at 2 GHz with an IPC of 0.5, and two packages at 50 W."""
    counted = 0
    with Archive(folder / host, f"{host}.example.org") as archive:
        for second in range(0, 1260, 60):
            counted += 0 if second in released else 60
            rates = {
                "UNHALTED_CORE_CYCLES": (4, 2 * G),
                "INSTRUCTION_RETIRED": (4, G),
                "RAPL_PACKAGE_ENERGY": (2, 50000),
            }
            metrics = {
                f"perfevent.hwcounters.{name}.value": {f"cpu{cpu}": rate * counted for cpu in range(n)}
                for name, (n, rate) in rates.items()
            }
            archive.sample(second, metrics | {"perfevent.active": 0.0 if second in released else 10.0})


def test_a_whole_node_job_in_pmdaperfevents_archives(pmtally, report, tmp_path):
    for host in ("n1", "n2"):
        write_perfevent(tmp_path, host)
    write_perfevent(tmp_path, "n3", released=[300, 360])
    span = ("-S", at(120), "-T", at(720))
    job = report(tmp_path, "--node", "n[1-2]", *span)
    assert (job["id"], job["complete"], job["cpus"], job["elapsed"]) == (None, True, 8, 600)
    assert job["counts"]["INSTRUCTION_RETIRED"] == 8 * 600 * G
    assert (value(job, "ipc"), value(job, "package_watts")) == (0.5, 200)

    job = report(tmp_path, "--node", "n3", *span)
    assert (job["complete"], job["ratios"]["package_watts"]) == (False, {"value": approx(100), "estimated": True})
    assert "released" in job["reason"]

    done = pmtally("report", "--json", "-a", tmp_path, "--node", "n1,n9", *span, env=UTC, check=False)
    assert (done.returncode, json.loads(done.stdout)["complete"]) == (1, False)
    assert "n9" in done.stderr
    assert "no tally.cgroup" in pmtally("jobs", "-a", tmp_path).stderr


def test_a_whole_node_job_from_the_nodes_totals(report, tmp_path):
    def add_totals(second, metrics):
        metrics |= {"tally.node.cycles": G * second, "tally.node.instructions": 2 * G * second}
        metrics["tally.node.energy_package"] = 200 * 10**6 * second

    write_node(tmp_path, "n1", [], edit=add_totals)
    job = report(tmp_path, "--node", "n1")
    assert (value(job, "ipc"), value(job, "package_watts"), job["cpus"]) == (2, 200, 16)
    assert job["counts"]["cpu.cycles"] == 1200 * G


def slots(retiring, speculation, frontend, backend):
    shares = {"retiring": retiring, "bad_speculation": speculation, "frontend": frontend, "backend": backend}
    return {"cpu.slots": 100} | {f"cpu.slots_{name}": share for name, share in shares.items()}


@pytest.mark.parametrize(
    ("busy", "work", "kind", "evidence"),
    [
        (1, {}, None, None),
        (0.125, {}, "idle_cpus", "CPU use was 12.5%: on average 2.00 of its 16 CPUs were busy. That left 2.33 core"),
        (1, {"cpu.cycles": 6 * G, "cpu.cache_misses": G // 10}, "memory_bound", "missed 33.3 times"),
        (1, {"cpu.cycles": G // 2} | slots(20, 5, 5, 70), "memory_bound", "70.0% of the pipeline slots"),
        (1, slots(20, 5, 5, 70), None, None),
        (1, {"cpu.flops": G}, "little_vector_use", "0.33 floating-point operations"),
        (1, {"cpu.flops": 1000}, None, None),
        (1, slots(40, 5, 45, 10), "frontend_bound", "45.0%"),
        (1, slots(50, 30, 10, 10), "bad_speculation", "30.0%"),
    ],
)
def test_findings(report, tmp_path, busy, work, kind, evidence):
    write_node(tmp_path, "n1", [Job("42", 60, 660, busy=busy, work=WORK | work)])
    findings = report(tmp_path, "42")["findings"]
    assert [finding["kind"] for finding in findings] == ([kind] if kind else [])
    assert all(evidence in finding["evidence"] for finding in findings)


@pytest.mark.parametrize(
    ("content", "kinds", "warning"),
    [
        (b"pmtally-thresholds 1\nidle.cpu_use 0.9\n", ["idle_cpus", "node_behind"], ""),
        ("pmtally-thresholds 1\r\n\tbehind.of_median\u00a0off # ours\r\n".encode("utf-16"), [], ""),
        (
            b"pmtally-thresholds 1\nbehind.of_median off\nidle.cpu_use 90\n",
            ["node_behind"],
            "conf:3: idle.cpu_use takes",
        ),
        (b"pmtally-thresholds 1\nidle.cpu_use 0,9\n", ["node_behind"], "such as 0.5"),
        (b"pmtally-thresholds 1\nidle.cpu_us 0.9\n", ["node_behind"], "did you mean idle.cpu_use"),
        (b"pmtally-thresholds 2\n", ["node_behind"], "conf:1: expected 'pmtally-thresholds 1'"),
    ],
)
def test_a_site_changes_thresholds(pmtally, build, cluster, tmp_path, content, kinds, warning):
    (tmp_path / "thresholds.conf").write_bytes(content)
    done = pmtally(
        "report", "--json", "-a", cluster, "42", env={"PMTALLY_DATA_PATH": f"{tmp_path}:{build.dir}/pmtally-data"}
    )
    assert [finding["kind"] for finding in json.loads(done.stdout)["findings"]] == kinds
    assert warning in done.stderr
    assert bool(warning) == bool(done.stderr)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(pmtally, tmp_path):
    write_node(tmp_path, "n1", [Job('=SUM(1,"2")', 60, 660, "@a\x1b[2J\nb", cgroup="/x", facts={"dutycycle": 0.5})])
    (row,) = csv.DictReader(io.StringIO(pmtally("jobs", "--csv", "-a", tmp_path).stdout))
    assert (row["id"], row["user"], row["node_list"]) == ('\'=SUM(1,"2")', "'@a?[2J?b", "n1")
    assert (row["ipc"], row["energy_joules"], row["estimated"]) == ("1.5", "120000", "ipc flop_rate")
    for words in (["jobs"], ["report", '=SUM(1,"2")']):
        assert "@a?[2J?b" in pmtally(*words, "-a", tmp_path).stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["report", "4"], 1, "found no job 4"),
        (["report", "--node", "n2", "7"], 1, "found no job 7"),
        (["report", "--node", "n8"], 1, "fewer than two samples"),
        (["report", "--html", "/nowhere/page", "42"], 1, "cannot write /nowhere/page"),
        (["jobs", "-a", "/nowhere"], 1, "/nowhere"),
        (["jobs", "-a", "/no,where"], 1, "splits a path at its commas"),
        (["report"], 2, "name a job"),
        (["report", "--json", "--html", "-", "42"], 2, "cannot be used together"),
        (["jobs", "-h", "n1"], 2, "cannot be used together"),
        (["jobs", "--sort", "wastd"], 2, "did you mean wasted"),
        (["jobs", "-S", "teatime"], 2, "not a time"),
        (["jobs", "--node", "n[3-1]"], 2, "not a list of nodes"),
        (["jobs", "--node", "n[0-999]x[0-999]"], 2, "more than 100000 nodes"),
    ],
)
def test_errors(pmtally, cluster, words, status, message):
    done = pmtally(*words, "-a", cluster, check=False)
    assert done.returncode == status
    assert message in done.stderr


@pytest.mark.parametrize(
    ("work", "ipc"),
    [
        ({"cpu_core.instructions": 5, "cpu_atom.instructions": 1, "cpu_core.cycles": 1, "cpu_atom.cycles": 2}, 2),
        ({"cpu_core.instructions": 5, "cpu_core.cycles": 1, "cpu_atom.cycles": 2}, None),
        ({"cpu.instructions": 6, "instructions": 6, "cpu_core.instructions": 5, "cycles": 3}, 2),
        ({"armv8_pmuv3_0.inst_retired": 6, "cycles": 3}, 2),
    ],
)
def test_a_ratio_takes_each_kind_of_core_once(only, work, ipc):
    assert value(only(Job("42", 60, 660, work=work)), "ipc") == ipc


def test_idle_time_is_no_gap_on_a_node_without_package_counters(jobs, tmp_path):
    ran = [Job("1", 0, 100), Job("2", 1990, 2200)]
    with Archive(tmp_path / "day") as archive:
        for second in range(0, 2400, 60):
            metrics = {
                name: rows
                for name, rows in sample(ran, second, FIRST_RELEASE).items()
                if "cgroup" in name or "job" in name
            }
            archive.sample(second, metrics | {"tally.cpu.cycles": {"cpu0": second}})
    job = jobs(tmp_path, "--sort", "id")[1]
    assert (job["start"], job["complete"]) == (START + 1980, True)
