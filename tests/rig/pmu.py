# SPDX-License-Identifier: GPL-2.0-or-later
"""Events for the guest's PMU, which has six general counters and one for cycles."""

import re

from rig.machine import wait_for

COUNTERS = 6


def instruction_events(n: int, modifiers: str = "") -> list[str]:
    """Events that all count instructions, yet cannot share a counter: they differ in a field the driver ignores."""
    return [f"armv8_pmuv3/event=8,config2={index}/{modifiers}" for index in range(1, n + 1)]


def config_of(events: list[str], *settings: str) -> str:
    return "\n".join(["[settings]", *settings, "[perf]", *events, ""])


def name_of(event: str) -> str:
    """A configured event's name in tally.event.*."""
    return "perfevent.hwcounters." + re.sub(r"[^\w.]", "_", event)


def value_of(event: str) -> str:
    return name_of(event) + ".value"


def counts_during(sandbox, events: list[str], instructions: int) -> list[int]:
    """How far each configured event moves while a loop runs."""
    client = sandbox.client()
    work = sandbox.spawn("workload", "wait", "instructions", instructions, "wait").ready()
    names = [value_of(event) for event in events]
    before = wait_for(lambda: _all_or_none(client.fetch(*names)), "values for all events")
    work.go().ready()
    after = client.fetch(*names)
    work.finish()
    assert all(after.values()), client.events()
    return [sum(after[name].values()) - sum(before[name].values()) for name in names]


def _all_or_none(fetched):
    return fetched if all(fetched.values()) else None


def states(reader, events: list[str]) -> list[str]:
    found = reader.events()
    return [found[name_of(event)].state for event in events]
