# SPDX-License-Identifier: GPL-2.0-or-later
"""This machine, seen from a mount namespace of the tests' own."""

from __future__ import annotations

import ctypes
import os
import pwd
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

from rig import users
from rig.machine import SOURCE, Machine, Process

CLONE_NEWNS = 0x20000
TRACEFS = Path("/sys/kernel/tracing")
PMUS = Path("/sys/bus/event_source/devices")
ANY_MACHINES_PMUS = {"breakpoint", "kprobe", "msr", "software", "tracepoint", "uprobe"}


def public_directory() -> Path:
    path = Path(tempfile.mkdtemp(prefix="pmtally-test.", dir="/tmp"))
    path.chmod(0o1777)
    return path


def _everyone_can_reach(path: Path) -> bool:
    return all(step.stat().st_mode & stat.S_IXOTH for step in (path, *path.parents))


class Build:
    """The programs under test: $PMTALLY_BUILD, or build/. Copied if other users have no way to them."""

    def __init__(self, scratch: Path) -> None:
        self.original = Path(os.environ.get("PMTALLY_BUILD", SOURCE / "build")).resolve()
        if not (self.original / "pmtally").exists():
            pytest.exit(f"no pmtally in {self.original}: build it, or set PMTALLY_BUILD", 2)
        reachable = _everyone_can_reach(self.original) and _everyone_can_reach(SOURCE)
        self.dir = self.original if reachable else scratch / "build"
        if not reachable:
            shutil.copytree(self.original, self.dir, ignore=shutil.ignore_patterns("*.p", "*.a", "test_*"))
        self.pmtally = self.dir / "pmtally"
        self.pmdatally = self.dir / "pmdatally"
        self.workload = self.dir / "tests/workloads/workload"
        self.sanitized = b"__asan_init" in self.pmtally.read_bytes()
        self.search_path = [self.dir, self.workload.parent, self.dir / "tests/agents"]


def _hide_hardware_pmus() -> None:
    """What a PMU counts, and who else uses it, differs from one machine to the next. The guest has a known one."""
    found = {link.name: link.resolve() for link in PMUS.glob("*")}
    if found.keys() <= ANY_MACHINES_PMUS or os.environ.get("PMTALLY_REAL_PMU"):
        return
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "pmus", PMUS], check=True)
    for name in found.keys() & ANY_MACHINES_PMUS:
        (PMUS / name).symlink_to(found[name])


def enter_private_mounts(scratch: Path) -> bool:
    """Gives this process tracefs, the test accounts and no hardware PMU, unseen by the rest of the machine."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    for name, extend in (("passwd", users.extend_passwd), ("group", users.extend_group)):
        (scratch / name).write_text(extend(Path("/etc", name).read_text()))
        subprocess.run(["mount", "--bind", scratch / name, f"/etc/{name}"], check=True)
    if TRACEFS.is_dir() and not (TRACEFS / "events").exists():
        subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], check=False)
    _hide_hardware_pmus()
    return True


def find_user(user: users.User | str) -> users.User:
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    if isinstance(user, users.User):
        return user
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        pytest.skip(f"the account {user} needs a mount namespace, which this machine refuses")
    return users.User(user, entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(user, entry.pw_gid)))


class Host(Machine):
    def spawn(self, *argv: Any, user: Any = None, env: dict[str, str] | None = None, cwd: Any = None) -> Process:
        words = [str(word) for word in argv]
        identity: dict[str, Any] = {}
        if user is not None:
            who = find_user(user)
            identity = {"user": who.uid, "group": who.gid, "extra_groups": who.groups}
            cwd = cwd or "/"
        errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (the Process closes it)
        handle = subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            **identity,
        )
        return self.cleanup.enter_context(Process(words, handle, errors))

    def read(self, path: Any) -> str:
        return Path(path).read_text(errors="replace")

    def write(self, path: Any, text: str) -> None:
        Path(path).write_text(text)

    def kill(self, pid: int, number: int) -> None:
        os.kill(pid, number)

    def temporary_directory(self) -> Path:
        path = public_directory()
        self.cleanup.callback(shutil.rmtree, path)
        self.show_logs(path)
        return path
