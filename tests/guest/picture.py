# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes docs/top.svg; run it with scripts/picture."""

import contextlib
import os
import select
import socket
import threading

import pytest
from rig import SOURCE, svg
from rig.jobs import Cgroups
from rig.terminal import Terminal
from rig.users import USERS

CONFIG = """
[portable]
cpu.instructions
cpu.cycles
cpu.page_faults
cpu.context_switches

[cgroup "{top}/slurm/*/job_*"]
cpu.instructions
cpu.cycles
page_faults
"""
# For each job: its CPUs, and the work of one round.
JOBS = {
    4711: ([0, 1], "faults $((3000 + i % 5 * 1500)) instructions 20000000"),
    4712: ([2], "faults 2500 instructions $((5000000 + i % 7 * 4000000))"),
    4713: ([3], "faults 600 switches 200"),
}


def relay(listener, nc):
    """The guest has no network, so its pmcd is reached through a program's input and output."""
    with contextlib.suppress(OSError, ValueError), listener.accept()[0] as peer:
        pipes = nc._handle
        while True:
            from_top = peer in select.select([peer, pipes.stdout], [], [])[0]
            if not (data := peer.recv(1024) if from_top else os.read(pipes.stdout.fileno(), 1 << 16)):
                return
            (pipes.stdin.write if from_top else peer.sendall)(data)


@pytest.mark.timeout(900)
def test_make_the_picture(build, guest, guest_sandbox):
    guest.sh("echo +pids > /sys/fs/cgroup/cgroup.subtree_control")  # Linux 6.1 counts in no cgroup before that
    cgroups = Cgroups(guest)
    box = guest_sandbox(CONFIG.format(top=cgroups.top), hostname="qemu-neoverse-n1")
    for user, (job, (cpus, work)) in zip(USERS, JOBS.items(), strict=False):
        path = f"slurm/uid_{user.uid}/job_{job}"
        cgroups.make(path)
        for cpu in cpus:
            rounds = f"i={cpu}; while :; do workload cpu {cpu} {work}; sleep 0.1; i=$((i + 1)); done"
            guest.spawn("sh", "-c", f"echo $$ > {cgroups.place(path)}/cgroup.procs; {rounds}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener, guest.spawn("nc", "127.0.0.1", box.port)), daemon=True).start()
        argv = ["pmtally", "top", "-h", f"127.0.0.1:{listener.getsockname()[1]}", "-m", "page_faults", "-t", 1]
        with Terminal(argv, columns=96, lines=27, env={"PMCD_REQUEST_TIMEOUT": "60"}) as terminal:
            terminal.wait_for(lambda text: sum(map(text.splitlines()[-3].count, svg.RAMP)) >= 30, seconds=600)
            (SOURCE / "docs/top.svg").write_text(svg.draw(terminal.screen, "pmtally top"))
    guest.power_off()
    guest.cleanup.pop_all()  # it went with the guest
