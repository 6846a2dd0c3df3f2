# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures the sizing table of docs/cluster.md. A failure shows the row as it should be."""

import re

import pytest
from rig import wait_for
from rig.cluster import MANUAL
from rig.jobs import Cgroups, cgroup_jobs

ROWS = {int(row[1]): row[0] for row in re.finditer(r"^\| (\d+) \|.*", MANUAL, re.M)}
JOBS, NODES, SAMPLES_A_DAY = 4, 10_000, 1440


def bytes_logged(cluster, node, archive, samples):
    cluster.start_logger(node, archive, "-t", 0.02, "-s", samples).finish()
    return archive.with_suffix(".0").stat().st_size


@pytest.mark.parametrize("n_cpus", [32, 128])
def test_series_and_archive_bytes(cluster, host, tmp_path, n_cpus):
    cgroups = Cgroups(host)
    cgroups.make(*(f"slurm/uid_0/job_{n}" for n in range(JOBS)))
    node = cluster.start_node("sized", f"pmdatally-model --cpus {n_cpus}", cgroups)
    wait_for(lambda: sum(bool(job.cycles) for job in cgroup_jobs(node, "cpu.cycles").values()) == JOBS, "the jobs")
    series = len(cluster.scrape(node))
    size = (  # an archive holds its own path, so these two are of one length
        bytes_logged(cluster, node, tmp_path / "many", 12) - bytes_logged(cluster, node, tmp_path / "less", 2)
    ) // 10
    node.stop()
    day = size * SAMPLES_A_DAY
    figures = [
        f"{series:,}",
        f"{size:,}",
        f"{day / 1e6:.1f} MB",
        f"{series * NODES / 1e6:.1f} million",
        f"{day * NODES / 1e9:.0f} GB",
    ]
    assert ROWS[n_cpus] == f"| {n_cpus} | {' | '.join(figures)} |"
