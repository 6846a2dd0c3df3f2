# SPDX-License-Identifier: GPL-2.0-or-later
"""Each model boots once, and its tests take turns in it. rig.x86.on() names the models of a test."""

import contextlib
import functools
import os

import pytest
from rig import SOURCE, Sandbox
from rig.x86 import MODELS, X86Guest, make_initramfs


def pytest_collection_modifyitems(items):
    def model(item):
        name = getattr(item, "callspec", None) and item.callspec.params.get("x86")
        return list(MODELS).index(name) if name else -1

    items.sort(key=model)


@pytest.fixture(scope="session")
def initramfs(scratch):
    return make_initramfs(scratch / "x86-initramfs", SOURCE / os.environ.get("PMTALLY_BUILD", "build"))


@pytest.fixture(scope="session")
def boot(initramfs):
    guest = None

    def get(name):
        nonlocal guest
        if guest and not (guest.name == name and guest.running):
            guest.power_off()
        if not guest or not guest.running:
            guest = X86Guest(name, initramfs)
        return guest

    yield get
    if guest:
        guest.power_off()


@pytest.fixture
def x86(boot, request):
    guest = boot(request.param)
    try:
        with guest.cleanup:
            yield guest
        guest.run("true")  # an oops or a warning has stopped the kernel, and fails this
    except BaseException:
        guest.power_off()  # the next test needs a clean one
        raise


@pytest.fixture
def own_guest(initramfs):
    """own_guest(model, kernel option...) boots a guest for this test alone."""
    with contextlib.ExitStack() as stack:

        def start(name, *options):
            guest = X86Guest(name, initramfs, options)
            stack.callback(guest.power_off)
            stack.enter_context(guest.cleanup)
            return guest

        yield start


@pytest.fixture
def x86_sandbox(x86):
    return functools.partial(Sandbox, x86)
