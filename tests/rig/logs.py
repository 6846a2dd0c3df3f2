# SPDX-License-Identifier: GPL-2.0-or-later
"""
What a failed test shows of the programs that it started. tests/conftest.py adds it to pytest's report.

Every Process and LogFolder enters itself here. Each keeps its last words when it is closed, since a failure in a
fixture is reported only after the clean-up.
"""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterable
from typing import Any, Protocol

LINES = 60  # of each log
MOST_ENDED = 20  # a test that polls runs thousands of programs
TAIL_LOGS = rf"""
find "$0" -type f \( -name log -o -name '*.log' -o -name '*.log.prev' -o -name '*.out' \) 2>/dev/null | sort |
while read -r file; do printf '\n==> %s\n' "$file"; tail -n {LINES} "$file"; done
"""

Section = tuple[str, str]  # a title and a text


class Source(Protocol):
    def sections(self) -> Iterable[Section]: ...


_running: dict[Source, None] = {}
_ended_programs: list[Section] = []
_ended_files: list[Section] = []
_consoles: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # how much earlier tests left there


def tail(text: str) -> str:
    return "\n".join(text.splitlines()[-LINES:])


def follow(source: Source) -> None:
    _running[source] = None


def follow_console(machine: Any) -> None:
    _consoles[machine] = 0


def end_program(source: Source, worth_showing: bool) -> None:
    if source in _running:
        del _running[source]
        _ended_programs.extend(source.sections() if worth_showing else ())


class LogFolder:
    """The files named log, *.log, *.log.prev or *.out, at any depth of a folder, until the machine's clean-up."""

    def __init__(self, machine: Any, path: Any) -> None:
        self.machine, self.path = machine, path
        if not any(isinstance(other, LogFolder) and vars(other) == vars(self) for other in _running):
            follow(self)
            machine.cleanup.callback(self._end)

    def _end(self) -> None:
        del _running[self]
        _ended_files.extend(self.sections())

    def sections(self) -> Iterable[Section]:
        try:
            text = self.machine.run("sh", "-c", TAIL_LOGS, self.path, check=False).stdout
        except (AssertionError, OSError) as error:  # a guest that has crashed
            return [(str(self.path), f"cannot be read: {error}")]
        parts = re.split(r"\n==> (.*)\n", text)
        return zip(parts[1::2], parts[2::2], strict=True)


def start_test() -> None:
    _ended_programs.clear()
    _ended_files.clear()
    _consoles.update({machine: len(machine.console) for machine in _consoles})


def report() -> list[Section]:
    """Of all that runs, in a fixture of any scope, and of all that has ended since start_test()."""
    running = [section for source in list(_running) for section in source.sections()]
    consoles = [("a guest's console", machine.console[old:]) for machine, old in _consoles.items()]
    files_and_programs = dict([*_ended_programs[-MOST_ENDED:], *_ended_files, *running])
    return [*files_and_programs.items(), *(console for console in consoles if console[1].strip())]
