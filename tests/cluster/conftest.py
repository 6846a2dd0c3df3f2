# SPDX-License-Identifier: GPL-2.0-or-later
"""One cluster for all of these tests, in a network namespace of its own."""

import ctypes
import os
import subprocess

import pytest
from rig.cluster import Cluster
from rig.host import Host

CLONE_NEWNET = 0x40000000


@pytest.fixture(scope="session")
def private_network():
    """pmproxy tries Redis's usual address whatever it is told, so nothing runs without this."""
    libc = ctypes.CDLL(None)
    with open("/proc/self/ns/net") as former:
        if os.geteuid() != 0 or libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("a private network namespace needs root")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield
        libc.setns(former.fileno(), CLONE_NEWNET)


@pytest.fixture(scope="session")
def cluster(build, private_mounts, private_network):
    machine = Host()
    with machine.cleanup:
        yield Cluster(machine)
