# SPDX-License-Identifier: GPL-2.0-or-later
"""Accounts that exist only in the tests' mount namespace and in the guest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    groups: tuple[int, ...] = ()


HPC_GID = 61100
ALICE = User("alice", 61001, 61001, (HPC_GID,))
BOB = User("bob", 61002, 61002)
CAROL = User("carol", 61003, 61003, (4,))  # in adm, which must mean nothing
USERS = (ALICE, BOB, CAROL)


def _without_ours(text: str) -> list[str]:
    ours = {user.name for user in USERS} | {"hpc"}
    return [line for line in text.splitlines() if line.partition(":")[0] not in ours]


def extend_passwd(text: str) -> str:
    added = [f"{user.name}:x:{user.uid}:{user.gid}::/nonexistent:/bin/sh" for user in USERS]
    return "\n".join([*_without_ours(text), *added, ""])


def extend_group(text: str) -> str:
    lines = [
        line + ("" if line.endswith(":") else ",") + CAROL.name if line.startswith("adm:") else line
        for line in _without_ours(text)
    ]
    added = [f"{user.name}:x:{user.gid}:" for user in USERS]
    return "\n".join([*lines, *added, f"hpc:x:{HPC_GID}:{ALICE.name}", ""])
