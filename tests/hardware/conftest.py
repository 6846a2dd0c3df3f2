# SPDX-License-Identifier: GPL-2.0-or-later
"""This machine, with its PMU in view. The guests run the same tests, each with a `machine` fixture of its own."""

import pytest
from rig.host import Host
from rig.perf import perf_count


@pytest.fixture
def machine(build, root):
    host = Host()
    with host.cleanup:
        if not perf_count(host, "instructions:u", "workload", "instructions", 1_000_000):
            pytest.skip("this machine has no PMU: perf counts no instructions")
        yield host
