# SPDX-License-Identifier: GPL-2.0-or-later
"""A throw-away copy of this machine, with pmtally's files installed and a system pmcd of its own."""

import os
import subprocess

import pytest
from rig.site import Site


@pytest.fixture(scope="session")
def staged(build, scratch):
    """What `meson install` installs."""
    folder = scratch / "staged"
    command = ["meson", "install", "--no-rebuild", "--quiet", "-C", build.original, "--destdir", folder]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def site(host, root, staged):
    if subprocess.run(["unshare", "-mnpf", "true"], check=False).returncode != 0:
        pytest.skip("this machine refuses new namespaces")
    if len(os.sched_getaffinity(0) & {0, 1}) < 2:
        pytest.skip("needs CPUs 0 and 1")
    return Site(host, staged)
