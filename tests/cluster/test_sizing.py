# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures the sizing table of docs/cluster.md. A failure shows the figures as they should be."""

import re

import pytest
from rig import wait_for
from rig.cluster import MANUAL, documented
from rig.jobs import Cgroups, cgroup_jobs

JOBS, NODES, SAMPLES_A_DAY = 4, 10_000, 1440


def log(cluster, node, config, archive, samples):
    cluster.start_logger(node, archive, "-t", 0.02, "-s", samples, config=config).finish()
    return archive.with_suffix(".0").stat().st_size


def count_series(host, archive):
    """In the last sample: those of the node, and those of its jobs."""
    last = re.split(r"(?m)^\d\d:\d\d:\d\d\.\d+ .*", host.run("pmdumplog", archive).stdout)
    values = re.findall(r"(?m)^.*\bvalue .*", next(part for part in reversed(last) if "tally.node" in part))
    of_jobs = sum("/job_" in value.partition("]")[0] for value in values)
    return len(values) - of_jobs, of_jobs


@pytest.mark.parametrize(("row", "more"), [("as on this page", ""), ("with `tally.cpu`", "tally.cpu ")])
def test_series_and_archive_bytes(cluster, host, tmp_path, row, more):
    cgroups = Cgroups(host)
    cgroups.make(*(f"slurm/uid_0/job_{n}" for n in range(JOBS)))
    node = cluster.start_node("sized", "pmdatally-model --cpus 128", cgroups)
    wait_for(lambda: sum(bool(job.cycles) for job in cgroup_jobs(node, "cpu.cycles").values()) == JOBS, "the jobs")
    wait_for(lambda: len(node.values("tally.job.user")) == JOBS, "the jobs' users")
    config = tmp_path / "config"
    config.write_text(documented("config.pmtally", more=("tally.node", more + "tally.node")))
    # An archive holds its own path, so these two are of one length.
    size = (log(cluster, node, config, tmp_path / "many", 12) - log(cluster, node, config, tmp_path / "less", 2)) // 10
    own, of_jobs = count_series(host, tmp_path / "many")
    assert len([line for line in cluster.scrape(node) if "/job_" not in line]) < 60
    node.stop()
    assert more or own < 60
    # The jobs' strings vary a little from one machine to another.
    found = re.search(rf"(?m)^\| {row} \| (.*) \|$", MANUAL)[1].split(" | ")
    day = size * SAMPLES_A_DAY
    measured = [own, of_jobs / JOBS, size, day / 1e6, day * NODES / 1e9]
    assert [float(cell.split()[0].replace(",", "")) for cell in found] == pytest.approx(measured, rel=0.1), measured
    assert int(found[0]) == own
