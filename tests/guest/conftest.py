# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of guest boots once, and its tests take turns in it."""

import functools
import os
import subprocess

import pytest
from rig import SOURCE, Sandbox
from rig.guest import Guest
from rig.guest_image import make_initramfs


@pytest.fixture(scope="session")
def boot(scratch):
    if "PMTALLY_GUEST_IS_BUILT" not in os.environ:
        subprocess.run([SOURCE / "scripts/cross", "guest"], check=True)
    initramfs = make_initramfs(scratch / "initramfs")
    guests = {}

    def get(cpus):
        if cpus not in guests:
            guests[cpus] = Guest(cpus, initramfs)
        return guests[cpus]

    yield get
    for guest in guests.values():
        guest.power_off()


@pytest.fixture
def guest(boot):
    """Four CPUs, in two packages and two nodes. Each one counts the instructions of all four."""
    machine = boot(4)
    with machine.cleanup:
        yield machine


@pytest.fixture
def small_guest(boot):
    """One CPU: faster, and its counts are true."""
    machine = boot(1)
    with machine.cleanup:
        yield machine


@pytest.fixture
def guest_sandbox(guest):
    return functools.partial(Sandbox, guest)


@pytest.fixture
def small_sandbox(small_guest):
    return functools.partial(Sandbox, small_guest)
