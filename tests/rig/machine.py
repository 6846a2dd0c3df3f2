# SPDX-License-Identifier: GPL-2.0-or-later
"""Running programs, the same way on this machine and in the guest."""

from __future__ import annotations

import contextlib
import os
import platform
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

from rig import logs

SOURCE = Path(__file__).resolve().parents[2]
WATCHED_ADDRESS = 0x10000000  # `workload hits N` writes to the 8 words from here
# For exact counts over the whole machine, with `workload at OWN_ADDRESS hits N`. The heap of a program such as Python
# or cc1 can lie at WATCHED_ADDRESS, and another run of the tests writes there too.
OWN_ADDRESS = (0x2000_0000_0000 if platform.machine() == "x86_64" else 0x6000_0000) + os.getpid() % 4096 * 0x10000
PATIENCE = 60.0  # seconds; only a failing test waits this long

T = TypeVar("T")


def wait_for(condition: Callable[[], T], what: str = "", timeout: float = 30.0) -> T:
    """Calls condition until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or condition}; last got {result!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


class Process:
    """A running program. Its standard error goes to a file, so that it never blocks on that."""

    def __init__(self, argv: list[str], handle: Any, errors: IO[bytes]) -> None:
        self.argv = argv
        self.pid: int = handle.pid
        self._handle = handle  # a Popen, or the guest's likeness of one
        self._errors = errors
        self._unread = b""
        logs.follow(self)

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def stderr(self) -> str:
        """All that it has written there so far."""
        return os.pread(self._errors.fileno(), 1 << 24, 0).decode(errors="replace")

    def _read_more(self, deadline: float) -> bool:
        if not select.select([self._handle.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise AssertionError(f"{shlex.join(self.argv)} is stuck, after {self._unread!r}\n{self.stderr}")
        more = os.read(self._handle.stdout.fileno(), 1 << 16)
        self._unread += more
        return bool(more)

    def readline(self, timeout: float = PATIENCE) -> str:
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            if not self._read_more(deadline):
                raise AssertionError(f"{shlex.join(self.argv)} ended with {self.wait()}\n{self.stderr}")
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace")

    def writeline(self, line: str = "") -> None:
        self._handle.stdin.write(line.encode() + b"\n")

    def ready(self) -> Process:
        """Waits until a workload has reached its next `wait`."""
        line = self.readline()
        assert line == "ready", line
        return self

    def go(self) -> Process:
        """Lets a workload pass its `wait`."""
        self.writeline()
        return self

    def poll(self) -> int | None:
        return self._handle.poll()

    def wait(self, timeout: float = PATIENCE) -> int:
        return self._handle.wait(timeout)

    def kill(self, number: int = signal.SIGKILL) -> None:
        self._handle.send_signal(number)

    def finish(
        self, input: str = "", *, check: bool = True, timeout: float = PATIENCE
    ) -> subprocess.CompletedProcess[str]:
        """Ends its input, and waits for it to exit."""
        deadline = time.monotonic() + timeout
        with contextlib.suppress(BrokenPipeError):
            if input:
                self._handle.stdin.write(input.encode())
            self._handle.stdin.close()
        while self._read_more(deadline):
            pass
        output = self._unread.decode(errors="replace")
        done = subprocess.CompletedProcess(self.argv, self.wait(timeout), output, self.stderr)
        if check and done.returncode != 0:
            raise AssertionError(f"{shlex.join(self.argv)} exited {done.returncode}\n{output}{done.stderr}")
        return done

    def sections(self) -> list[logs.Section]:
        state = "running" if self.poll() is None else f"exited {self.poll()}"
        return [(f"{shlex.join(self.argv)[:300]} (pid {self.pid}, {state})", logs.tail(self.stderr) or "(no errors)")]

    def close(self) -> None:
        if not self._errors.closed:
            logs.end_program(self, worth_showing=self.poll() != 0 or bool(self.stderr))
        self.kill()
        self.wait()
        for file in (self._handle.stdin, self._handle.stdout, self._errors):
            file.close()


class Runner:
    """Starts programs. Arguments may be numbers and paths; a user is given by name or as a User."""

    def spawn(self, *argv: Any, user: Any = None, env: dict[str, str] | None = None, cwd: Any = None) -> Process:
        raise NotImplementedError

    def run(
        self, *argv: Any, check: bool = True, input: str = "", timeout: float = PATIENCE, **how: Any
    ) -> subprocess.CompletedProcess[str]:
        with self.spawn(*argv, **how) as process:
            return process.finish(input, check=check, timeout=timeout)

    def sh(self, script: str, **how: Any) -> subprocess.CompletedProcess[str]:
        return self.run("sh", "-ec", script, **how)


class Machine(Runner):
    """This machine or the guest. pmtally, pmdatally, workload and client are on its PATH."""

    console = ""  # what a guest's kernel has said

    def __init__(self) -> None:
        self.cleanup = contextlib.ExitStack()  # unwound at the end of each test
        logs.follow_console(self)

    def show_logs(self, folder: Any) -> None:
        """If the test fails, its report has the logs in this folder."""
        logs.LogFolder(self, folder)

    def read(self, path: Any) -> str:
        return self.run("cat", path).stdout

    def write(self, path: Any, text: str) -> None:
        self.run("sh", "-c", 'cat > "$0"', path, input=text)

    def kill(self, pid: int, number: int) -> None:
        self.sh(f"kill -{int(number)} {pid}")

    def temporary_directory(self) -> Path:
        """One that every user may write in, until the test ends."""
        raise NotImplementedError
