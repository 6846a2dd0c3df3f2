# SPDX-License-Identifier: GPL-2.0-or-later
"""Jobs under a real Slurm, in a guest of their own. scripts/test-slurm runs this."""

import json
import stat

import pytest
from rig import SOURCE, Sandbox, wait_for
from rig.guest import Guest
from rig.guest_image import CACHE, LIBRARY_DIRECTORIES, Image, make_initramfs
from rig.jobs import cgroup_jobs, cgroup_labels
from rig.pmu import COUNTERS, config_of, instruction_events

SLURM = CACHE / "guest-slurm"
PLUGINS = "usr/lib/aarch64-linux-gnu/slurm-wlm"
WANTED = (
    "usr/sbin/slurm*-wlm",
    "usr/bin/sbatch",
    "usr/bin/scancel",
    "usr/bin/scontrol",
    "usr/bin/sinfo",
    "usr/bin/squeue",
    "usr/bin/srun",
    f"{PLUGINS}/*.so",
)
INSTRUCTIONS = {"alice": 40_000_000_000, "bob": 30_000_000_000}  # Slurm itself runs 60 million in each job
CHECK_SECONDS = 3


def wait_idly(node, is_done, what):
    """The guest's clock, and with it Slurm, crawls while the guest is busy."""
    return wait_for(lambda: node.run("sleep", 1) and is_done(), what, timeout=120)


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
    for name, source in ("prolog", "prolog.in"), ("epilog", "epilog"):
        text = (SOURCE / "packaging/slurm" / source).read_text().replace("@bin_dir@", "/opt/pmtally")
        text = text.replace("check_seconds=60", f"check_seconds={CHECK_SECONDS}")
        image.add(f"opt/slurm/{name}", stat.S_IFREG | 0o755, text.encode())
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
    config = "[portable]\ncpu.instructions\n[jobs]\ncpu.instructions\n[settings]\nkeep_final 86400\n"
    box, folder = Sandbox(node, config), node.temporary_directory()
    client = box.client()
    ids = {}
    for user, n in INSTRUCTIONS.items():
        meet = f"touch {user}; until [ -e alice -a -e bob ]; do sleep 5; done"
        script = f"#!/bin/sh\n{meet}\nsrun workload instructions {n}\n"
        ids[user] = node.run("sbatch", "--parsable", "-n1", input=script, user=user, cwd=folder).stdout.strip()

    def ended():
        found = cgroup_jobs(client, "cpu.instructions")
        return [job.state for job in found.values()] == ["ended", "ended"] and found

    found, labels = wait_idly(node, ended, "both jobs to end"), cgroup_labels(box)
    assert {labels[name]["user"]: labels[name]["slurm_job"] for name in found} == ids
    assert client.values("tally.job.id") == {name: labels[name]["slurm_job"] for name in found}
    for name, job in found.items():
        expected = INSTRUCTIONS[labels[name]["user"]]
        print(f"{name}: {job.instructions / expected - 1:+.2%} of {expected:,}; {job.reason or 'complete'}")
        assert (job.instructions, job.complete) == (pytest.approx(expected, rel=0.005), 1)
    assert sum(job.instructions for job in found.values()) <= client.total("tally.cpu.instructions")


def test_a_job_that_asks_has_the_counters_until_it_ends_in_any_way(node):
    box, folder = Sandbox(node, config_of(instruction_events(COUNTERS))), node.temporary_directory()
    node.write("/etc/slurm/agent.env", "".join(f"export {name}='{value}'\n" for name, value in box.env.items()))
    client = box.client()

    def start(*options):
        """Returns its ID, and whether the first thing that it ran had every counter."""
        events = " ".join(instruction_events(COUNTERS, "u"))
        first = f"pmtally stat --json -o $SLURM_JOB_ID.json -e '{events}' -- workload instructions 30000000"
        script = f"#!/bin/sh\n{first}\ntouch $SLURM_JOB_ID.runs\nuntil [ -e $SLURM_JOB_ID.end ]; do sleep 1; done\n"
        job = node.run("sbatch", "--parsable", *options, input=script, user="alice", cwd=folder).stdout.strip()
        wait_idly(node, lambda: f"{job}.runs" in node.run("ls", folder).stdout, "the job to run")
        return job, {row["state"] for row in json.loads(node.read(folder / f"{job}.json"))["events"]} == {"exact"}

    def holders():
        return len(json.loads(box.run("pmtally", "release", "--list", "--json").stdout)["holders"])

    def comes_back():
        wait_idly(node, lambda: client.value("perfevent.active") == COUNTERS, "the counters to come back")
        assert node.run("ls", "/run/pmtally-slurm").stdout == ""

    job, has_them = start("--comment=nohwperf")
    assert (has_them, holders()) == (False, 0)
    node.run("scancel", job)

    first, has_them = start("--constraint=hwperf")
    second, has_them_too = start("--comment=run 7, hwperf")
    assert (has_them, has_them_too, holders()) == (True, True, 2)
    node.run("touch", folder / f"{first}.end")
    wait_idly(node, lambda: holders() == 1, "the first job's epilog")
    assert client.value("perfevent.active") == 0
    node.run("scancel", "--signal=KILL", "--full", second)
    comes_back()

    job, _ = start("--constraint=hwperf")
    node.sh(f"kill -KILL $(cat /run/slurm/node.pid); sleep {CHECK_SECONDS + 1}")  # past one look at the queue
    assert holders() == 1
    node.run("scancel", job)  # with no slurmd to run the epilog
    comes_back()
