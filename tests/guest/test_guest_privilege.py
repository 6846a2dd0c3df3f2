# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent's capabilities under Debian's kernel, whose highest paranoia level is its own."""

import re

import pytest
from rig import wait_for

INSTRUCTIONS = "perfevent.hwcounters.instructions.value"
SYS_ADMIN = 21


@pytest.mark.parametrize("paranoia", [2, 3])
def test_it_keeps_what_reloads_and_hotplug_need(guest, guest_sandbox, paranoia):
    guest.set("/proc/sys/kernel/perf_event_paranoid", paranoia)
    box = guest_sandbox("[perf]\npage-faults\n")
    kept = int(re.search(r"CapPrm:\s+(\w+)", guest.read(f"/proc/{box.agent_pid}/status")).group(1), 16)
    assert bool(kept >> SYS_ADMIN & 1) == (paranoia == 3)
    assert (kept & ~(1 << SYS_ADMIN)).bit_count() == 4

    box.reload("[perf]\ninstructions\n")
    guest.set_online(3, False)
    guest.set_online(3, True)
    wait_for(lambda: sorted(box.values(INSTRUCTIONS)) == ["cpu0", "cpu1", "cpu2", "cpu3"], "CPU 3 to count again")
