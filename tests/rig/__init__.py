# SPDX-License-Identifier: GPL-2.0-or-later
"""What the end-to-end tests stand on. tests/conftest.py makes fixtures of it."""

from rig.machine import OWN_ADDRESS, SOURCE, WATCHED_ADDRESS, Machine, Process, wait_for
from rig.sandbox import Client, Sandbox, Values
from rig.users import User

__all__ = [
    "OWN_ADDRESS",
    "SOURCE",
    "WATCHED_ADDRESS",
    "Client",
    "Machine",
    "Process",
    "Sandbox",
    "User",
    "Values",
    "wait_for",
]
