# SPDX-License-Identifier: GPL-2.0-or-later
"""A job on two nodes of a real Slurm. Both nodes are in one guest, each with its slurmd, agent and pmlogger."""

import json
import re
import stat

import pytest
from rig import SOURCE, Sandbox, wait_for
from rig.cluster import documented
from rig.guest import Guest
from rig.guest_image import make_initramfs
from test_slurm import SLURM, WANTED, SlurmImage

INSTRUCTIONS = {"n1": 12_000_000_000, "n2": 4_000_000_000}


def two_node_script():
    script = (SOURCE / "tests/slurm/node.sh").read_text()
    for old, new in [
        (r"NodeName=guest .*", "NodeName=n[1-2] NodeHostname=guest NodeAddr=127.0.0.1 Port=[7001-7002] CPUs=1"),
        (r"Nodes=guest", "Nodes=n[1-2]"),
        (r"(SlurmdSpoolDir|SlurmdLogFile)=.*", r"\g<0>.%n"),
        (r"(?m)^(Prolog|Epilog)=.*", ""),
        (r"slurmd -D >&2 &", "for node in n1 n2; do slurmd -D -N $node >&2 & done"),
    ]:
        script, n_changes = re.subn(old, new, script)
        assert n_changes, old
    return script


@pytest.fixture
def guest(scratch):
    if not SLURM.is_dir():
        pytest.skip("Slurm has not been fetched; run scripts/test-slurm")
    image = SlurmImage()
    for source in (source for pattern in WANTED for source in SLURM.glob(pattern)):
        image.add_file(str(source.relative_to(SLURM)).removesuffix("-wlm"), source)
    image.add_from_root("usr/bin/pmlogger", "usr/lib/**/libpcp_archive.so.1")
    image.add("usr/bin/slurm-nodes", stat.S_IFREG | 0o755, two_node_script().encode())
    image.write(scratch / "two-nodes.cpio")
    initramfs = make_initramfs(scratch / "initramfs-with-two-nodes")
    with initramfs.open("ab") as file:
        file.write((scratch / "two-nodes.cpio").read_bytes())
    running = Guest(1, initramfs)
    try:
        with running.cleanup:
            running.spawn("slurm-nodes").ready()
            yield running
    finally:
        running.power_off()


def test_a_report_has_each_nodes_known_work(guest):
    folder = guest.temporary_directory()
    guest.write(folder / "config", documented("config.pmtally"))
    for node in INSTRUCTIONS:
        jobs = f'[cgroup "/system.slice/{node}_slurmstepd.scope/job_*"]\ncpu.instructions\n'
        box = Sandbox(guest, f"[portable]\ncpu.instructions\n{jobs}[settings]\nkeep_final 86400\n", hostname=node)
        box.spawn("pmlogger", "-t", 20, "-c", folder / "config", "-l", folder / f"{node}.log", folder / node)
    work = " ".join(f"{node}) workload instructions {n};;" for node, n in INSTRUCTIONS.items())
    script = f"#!/bin/sh\nsrun sh -c 'case $SLURMD_NODENAME in {work} esac'\n"
    job_id = guest.run(
        "sbatch", "--parsable", "--wait", "-N2", timeout=300, input=script, user="alice", cwd=folder
    ).stdout.strip()

    def ended():
        job = json.loads(guest.run("pmtally", "report", "--json", "-a", folder, job_id, check=False).stdout or "{}")
        return job.get("end") and len(job["nodes"]) == len(INSTRUCTIONS) and job

    job = wait_for(ended, "the job's end in both archives")
    counted = {node: figures["counts"]["cpu.instructions"] for node, figures in job["per_node"].items()}
    print({node: f"{counted[node] / n - 1:+.2%}" for node, n in INSTRUCTIONS.items()}, job["reason"])
    assert (job["user"], job["scheduler"], job["complete"]) == ("alice", "slurm", True)
    assert counted == pytest.approx(INSTRUCTIONS, rel=0.01)  # slurmstepd, srun and the kernel are in the job too
    assert job["counts"]["cpu.instructions"] == sum(counted.values())
