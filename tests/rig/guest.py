# SPDX-License-Identifier: GPL-2.0-or-later
"""Emulated machines, whose PMUs Linux's real drivers drive. tests/workloads/guest_server.c is the other end."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import queue
import re
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from rig import guest_image, users
from rig.machine import Machine, Process

ACCOUNTS = {
    user.name: user
    for user in (
        users.User("root", 0, 0),
        users.User("pcp", 999, 999),
        users.User("nobody", 65534, 65534),
        *users.USERS,
    )
}
MESSAGE = re.compile(rb"@([poezx]) (\d+) ([0-9a-f]*)\n")
BOOT_PATIENCE = 150.0


def _arm_arguments(cpus: int, initramfs: Path) -> list[str]:
    words = f"qemu-system-aarch64 -M virt -cpu neoverse-n1 -m 1024 -smp {cpus},sockets={min(cpus, 2)}".split()
    for node in range(2 if cpus > 1 else 0):
        words += ["-object", f"memory-backend-ram,id=m{node},size=512M"]
        words += ["-numa", f"node,memdev=m{node},cpus={node * cpus // 2}-{(node + 1) * cpus // 2 - 1}"]
    # -icount gives the PMU instructions to count, at one a nanosecond. An idle guest's clock follows ours.
    words += ["-icount", "shift=0,sleep=on", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    options = "console=ttyAMA0 loglevel=2 panic=-1 cryptomgr.notests mitigations=off init_on_alloc=0 nokaslr"
    return [*words, "-kernel", str(guest_image.kernel()), "-initrd", str(initramfs), "-append", options]


class _Handle:
    """As much of a Popen as Process uses."""

    def __init__(self, guest: Emulated, pid: int, errors: IO[bytes]) -> None:
        self.guest, self.pid, self.errors = guest, pid, errors
        reading, self.writing = os.pipe()
        fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, 1 << 20)
        self.stdout = os.fdopen(reading, "rb", 0)
        self.stdin = SimpleNamespace(write=lambda data: guest.send("i", pid, data), close=self._close_input)
        self.returncode: int | None = None
        self.exited = threading.Event()
        self.output_ended = False

    def _close_input(self) -> None:
        if self.returncode is None:
            self.guest.send("c", self.pid)

    def receive(self, kind: bytes, payload: bytes) -> None:
        if kind == b"x":
            self.returncode = os.waitstatus_to_exitcode(int(payload))
            self.exited.set()
        elif kind == b"z":
            self.output_ended = True
            os.close(self.writing)
        else:
            with contextlib.suppress(BrokenPipeError, ValueError):  # the test has closed its end
                os.write(self.writing if kind == b"o" else self.errors.fileno(), payload)

    def lose_machine(self) -> None:
        if not self.output_ended:
            self.receive(b"z", b"")
        if self.returncode is None:
            self.receive(b"x", b"%d" % signal.SIGKILL)

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float) -> int | None:
        assert self.exited.wait(timeout), f"guest process {self.pid} goes on\n{self.guest.console}"
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            self.guest.send("k", self.pid, str(int(number)).encode())


class Emulated(Machine):
    """Has busybox, perf, pminfo, pmprobe, pmstore, pmval, perfalloc and pmdaperfevent, and cgroup v2."""

    def __init__(self, cpus: int, qemu: list[str]) -> None:
        """The server is on QEMU's standard input and output. The kernel may print there, or on standard error."""
        super().__init__()
        self.cpus = list(range(cpus))
        self.console = ""  # what the kernel and QEMU have said
        self._new: queue.Queue[_Handle | None] = queue.Queue()
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *qemu],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pipesize=1 << 20,  # QEMU drops what a console cannot write at once
        )
        self._logger = threading.Thread(target=self._log, daemon=True)
        self._logger.start()
        threading.Thread(target=self._listen, daemon=True).start()
        self._next_process(BOOT_PATIENCE)

    def _log(self) -> None:
        for line in self._qemu.stderr:
            self.console += line.decode(errors="replace")

    def _new_error_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile("a+b")

    def _listen(self) -> None:
        handles: dict[int, _Handle] = {}
        for line in self._qemu.stdout:
            if not (message := MESSAGE.fullmatch(line)):
                self.console += line.decode(errors="replace")
                continue
            kind, pid = message[1], int(message[2])
            if kind == b"p":
                handles[pid] = _Handle(self, pid, self._new_error_file())
                self._new.put(handles[pid])
            else:
                handles[pid].receive(kind, bytes.fromhex(message[3].decode()))
        self._logger.join()
        self._qemu.wait()
        for handle in handles.values():
            handle.lose_machine()
        self._new.put(None)

    @property
    def running(self) -> bool:
        return self._qemu.returncode is None

    def _next_process(self, timeout: float) -> _Handle:
        with contextlib.suppress(queue.Empty):
            if self.running and (handle := self._new.get(timeout=timeout)):
                return handle
        raise AssertionError(f"the guest does not answer:\n{self.console}")

    def send(self, kind: str, pid: int, payload: bytes = b"") -> None:
        with self._sending, contextlib.suppress(BrokenPipeError):  # whoever waits for the answer says so
            self._qemu.stdin.write(f"@{kind} {pid} {payload.hex()}\n".encode())
            self._qemu.stdin.flush()

    def spawn(self, *argv: Any, user: Any = None, env: dict[str, str] | None = None, cwd: Any = None) -> Process:
        who = user if isinstance(user, users.User) else ACCOUNTS[user or "root"]
        words = [str(word) for word in argv]
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        fields = [who.uid, who.gid, " ".join(map(str, who.groups)), cwd or "/tmp", *settings, "", *words]
        self.send("s", 0, "".join(f"{field}\0" for field in fields).encode())
        handle = self._next_process(BOOT_PATIENCE)
        return self.cleanup.enter_context(Process(words, handle, handle.errors))

    def temporary_directory(self) -> Path:
        path = Path(f"/tmp/test-{next(self._numbers)}")
        self.run("mkdir", "-m", "1777", path)
        return path

    def set(self, path: str, value: Any) -> None:
        """Changes a file in /sys or /proc/sys until the end of the test."""
        old = self.sh(f"cat {path}; echo {value} > {path}").stdout
        self.cleanup.callback(self.write, path, old)

    def set_online(self, cpu: int, online: bool) -> None:
        self.set(f"/sys/devices/system/cpu/cpu{cpu}/online", int(online))

    def power_off(self) -> None:
        self._qemu.kill()
        self._qemu.wait()


class Guest(Emulated):
    """A Neoverse N1, under Debian's kernel."""

    def __init__(self, cpus: int, initramfs: Path) -> None:
        super().__init__(cpus, _arm_arguments(cpus, initramfs))
