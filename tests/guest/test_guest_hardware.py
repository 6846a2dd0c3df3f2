# SPDX-License-Identifier: GPL-2.0-or-later
"""Few build machines have a PMU for tests/hardware, so they run here too."""

import pytest
from hardware.test_against_perf import *  # noqa: F403
from hardware.test_known_work import *  # noqa: F403
from rig.jobs import start_cgroup_v2


@pytest.fixture
def machine(small_guest):
    return start_cgroup_v2(small_guest)
