# SPDX-License-Identifier: GPL-2.0-or-later
"""Two users' jobs side by side under a real Slurm, in a guest of their own. scripts/test-slurm runs this."""

import pytest
from rig import SOURCE, Sandbox, wait_for
from rig.guest import Guest
from rig.guest_image import CACHE, LIBRARY_DIRECTORIES, Image, make_initramfs
from rig.jobs import cgroup_jobs, cgroup_labels

SLURM = CACHE / "guest-slurm"
PLUGINS = "usr/lib/aarch64-linux-gnu/slurm-wlm"
WANTED = (
    "usr/sbin/slurm*-wlm",
    "usr/bin/sbatch",
    "usr/bin/sinfo",
    "usr/bin/srun",
    f"{PLUGINS}/*.so",
)
INSTRUCTIONS = {"alice": 20_000_000_000, "bob": 12_000_000_000}


class SlurmImage(Image):
    def _add_library(self, library, user):
        """Those that are missing are for plugins that stay unused."""
        for directory in (*LIBRARY_DIRECTORIES, PLUGINS):
            if (SLURM / directory / library).exists():
                self.add_file(f"{directory}/{library}", SLURM / directory / library)


@pytest.fixture
def node(scratch):
    if not SLURM.is_dir():
        pytest.skip("Slurm has not been fetched; run scripts/test-slurm")
    image = SlurmImage()
    for pattern in WANTED:
        for source in SLURM.glob(pattern):
            name = str(source.relative_to(SLURM)).removesuffix("-wlm")  # as Debian's alternatives name them
            image.add_file(name, source)
    image.add_file("usr/bin/slurm-node", SOURCE / "tests/slurm/node.sh")
    image.write(scratch / "slurm.cpio")
    initramfs = make_initramfs(scratch / "initramfs-with-slurm")
    with initramfs.open("ab") as file:  # the kernel unpacks one archive after another
        file.write((scratch / "slurm.cpio").read_bytes())
    guest = Guest(1, initramfs)
    try:
        with guest.cleanup:
            daemons = guest.spawn("slurm-node").ready()
            yield guest
            print(
                daemons.stderr, guest.sh("cat /run/slurm/slurmd.log /tmp/*/slurm-*.out", check=False).stdout
            )  # shown on failure
    finally:
        guest.power_off()


def test_two_jobs_are_each_credited_with_their_own_instructions(node):
    config = '[cgroup "/system.slice/*slurmstepd.scope/job_*"]\nTOT_INS\n[settings]\nkeep_final 86400\n'
    box, folder = Sandbox(node, config), node.temporary_directory()
    client = box.client()
    ids = {}
    for user, n in INSTRUCTIONS.items():
        meet = f"touch {user}; until [ -e alice -a -e bob ]; do sleep 5; done"
        script = f"#!/bin/sh\n{meet}\nsrun workload instructions {n}\n"
        ids[user] = node.run("sbatch", "--parsable", "-n1", input=script, user=user, cwd=folder).stdout.strip()

    def ended():
        found = cgroup_jobs(client, "TOT_INS")
        return [job.state for job in found.values()] == ["ended", "ended"] and found

    found, labels = wait_for(ended, "both jobs to end", timeout=60), cgroup_labels(box)
    assert {labels[name]["user"]: labels[name]["slurm_job"] for name in found} == ids
    for name, job in found.items():
        expected = INSTRUCTIONS[labels[name]["user"]]
        print(f"{name}: {job.TOT_INS / expected - 1:+.2%} of {expected:,}; {job.reason or 'complete'}")
        assert pytest.approx(expected, rel=0.01) == job.TOT_INS
