# SPDX-License-Identifier: GPL-2.0-or-later
"""
tests/hardware's comparisons with perf, for the events that the Arm guest lacks. Its loops of a known size are left
out, since counts here follow the clock and not the instructions.
"""

import pytest
from hardware.test_against_perf import *  # noqa: F403
from rig.x86 import on

pytestmark = on("skylake-sp", "alder-lake")


@pytest.fixture
def machine(x86):
    return x86
