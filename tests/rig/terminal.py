# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs a program in a real pseudo-terminal, and reads its screen through a terminal emulator."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import pyte

# Not xterm, for which ncurses uses a repeat sequence that pyte lacks.
TERM = "screen-256color"


class Screen(pyte.Screen):
    """With the sequences that scroll by several lines, which ncurses uses where rows have moved."""

    def _scroll(self, lines, edge, step):
        was, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(lines or 1):
            step()
        self.cursor.y = was

    def scroll_up(self, lines):
        self._scroll(lines, 1, self.index)

    def scroll_down(self, lines):
        self._scroll(lines, 0, self.reverse_index)


class Stream(pyte.ByteStream):
    csi = pyte.ByteStream.csi | {"S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, argv, columns=100, lines=30, env=None):
        self.screen = Screen(columns, lines)
        self.raw = b""
        self._stream = Stream(self.screen)
        self._master, slave = os.openpty()
        self.resize(columns, lines)
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, argv)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**inherited, "TERM": TERM, "LC_ALL": "C.UTF-8", "TZ": "UTC", **(env or {})},
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def hang_up(self):
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self._master)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def _read(self, seconds):
        """False once nothing has come for that long, or the program has closed the terminal."""
        if not select.select([self._master], [], [], seconds)[0]:
            return False
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:
            return False
        self.raw += data
        self._stream.feed(data)
        return True

    def wait_for(self, wanted, seconds=30):
        """Returns the screen once it holds a text, or satisfies a function."""
        holds = wanted if callable(wanted) else lambda text: wanted in text
        deadline = time.monotonic() + seconds
        while True:
            while self._read(0.02) and time.monotonic() < deadline:
                pass
            if holds(self.text):
                return self.text
            if time.monotonic() > deadline or (not self._read(0.2) and self.process.poll() is not None):
                raise AssertionError(f"never saw {wanted!r} in:\n{self.text}")

    def finish(self):
        """Returns the exit status."""
        while self._read(30):
            pass
        return self.process.wait(30)
