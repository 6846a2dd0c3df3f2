# SPDX-License-Identifier: GPL-2.0-or-later
"""What perf makes of its event files. Its own jevents.py gives the terms, and this puts them into a PMU's formats."""

from __future__ import annotations

import csv
import dataclasses
import functools
import json
import os
import re
import sys
from pathlib import Path

import pytest

from rig.nodes import DEVICES

WORDS = ("config", "config1", "config2", "config3")
Encoding = dict[str, tuple[int, ...]]  # the four words, by PMU


@dataclasses.dataclass(frozen=True)
class Event:
    name: str
    pmu: str
    terms: dict[str, int]
    compat: str | None


@functools.cache
def tree() -> Path:
    path = Path(os.environ.get("PMTALLY_EVENT_TREE") or "/nonexistent")
    if not (path / "jevents.py").exists():
        pytest.skip("there is no pmu-events tree of perf; set PMTALLY_EVENT_TREE=$(scripts/event-tree)")
    return path


@functools.cache
def _jevents(architecture: str):
    sys.path.append(str(tree()))
    sys.dont_write_bytecode = True
    import jevents

    jevents.preprocess_arch_std_files(str(tree() / "arch" / architecture))
    return jevents


def events_of(architecture: str, folder: str) -> list[Event]:
    jevents, found = _jevents(architecture), []
    for path in sorted((tree() / "arch" / architecture / folder).glob("*.json")):
        entries = json.loads(path.read_text())
        for entry in entries if isinstance(entries, list) else []:
            if "MetricExpr" not in entry or "EventName" in entry:
                event = jevents.JsonEvent({key: entry[key] for key in entry if key != "MetricExpr"})
                if event.name:
                    terms = dict(term.split("=") for term in event.event.split(","))
                    terms.pop("period", None)
                    # With no MSRValue it writes "None", which perf refuses as it does too large a value.
                    terms = {key: 1 << 64 if value == "None" else int(value, 0) for key, value in terms.items()}
                    found.append(Event(event.name, event.pmu, terms, event.compat))
    return found


def map_rows(architecture: str) -> list[tuple[str, str]]:
    """The pattern and the folder of each row."""
    lines = (tree() / "arch" / architecture / "mapfile.csv").read_text().splitlines()
    rows = [row for row in csv.reader(lines) if len(row) == 4 and row[3] == "core" and row[0][0] != "#"]
    return [(row[0].replace("[:xdigit:]", "0-9a-fA-F"), row[2]) for row in rows]


def folder_for(rows: list[tuple[str, str]], cpu_id: str) -> str | None:
    """The first row that fits, with or without an x86 stepping."""
    fitting = (
        row[1] for row in rows if re.fullmatch(row[0], cpu_id) or re.fullmatch(row[0], cpu_id.rpartition("-")[0])
    )
    return next(fitting, None)


class Sysfs:
    """The PMUs of a machine file."""

    def __init__(self, text: str) -> None:
        self.cpu_id = re.findall(r"^pmtally/cpu_id:(.*)", text, re.MULTILINE)[-1]
        self.files: dict[str, dict[str, str]] = {}
        for pmu, path, content in re.findall(rf"^{DEVICES}/([^/]+)/([^:]+):(.*)", text, re.MULTILINE):
            self.files.setdefault(pmu, {})[path] = content
        self._named = functools.cache(self._find)

    def _find(self, wanted: str, compat: str | None) -> list[str]:
        if wanted == "default_core":
            pattern = r"cpu|cpu_core|cpu_atom|cpum_cf|armv8_.*"
        else:
            pattern = r"\d*_".join(map(re.escape, wanted.split(","))) + r"(_?(\d+|[0-9a-f]{3,}))?"
        return [
            pmu
            for pmu, files in self.files.items()
            if re.fullmatch(pattern, pmu) and (not compat or re.fullmatch(compat, files.get("identifier", "")))
        ]

    def pmus_of(self, event: Event) -> list[str]:
        return self._named(event.pmu, event.compat)

    def words(self, pmu: str, terms: dict[str, int]) -> tuple[int, ...] | None:
        """None if the PMU lacks a field, or a value does not fit."""
        words = dict.fromkeys(WORDS, 0)
        for field, value in terms.items():
            layout = f"{field}:0-63" if field in WORDS else self.files[pmu].get(f"format/{field}")
            if not layout:
                return None
            word, _, ranges = layout.partition(":")
            for span in ranges.split(","):
                first, _, last = span.partition("-")
                width = int(last or first) - int(first) + 1
                words[word] |= (value & ((1 << width) - 1)) << int(first)
                value >>= width
            if value:
                return None
        return tuple(words.values())

    def encode(self, events: list[Event]) -> dict[str, Encoding | None]:
        """By name. None where perf refuses it: the machine has no PMU for it, or one cannot take its terms."""
        found: dict[str, dict] = {}
        for event in events:
            on = found.setdefault(event.name, {})
            for pmu in self.pmus_of(event):
                on.setdefault(pmu, self.words(pmu, event.terms))
        return {name: on if on and None not in on.values() else None for name, on in found.items()}


def encodings_in(rows: list[dict]) -> dict[str, Encoding | str]:
    """The same from the rows of `pmtally check --json`, with the reason for a name that has no encoding."""
    found: dict = {}
    for row in rows:
        if row["pmu"]:
            found.setdefault(row["event"], {})[row["pmu"]] = tuple(int(row[word], 16) for word in WORDS)
        else:
            found[row["event"]] = row["reason"]
    return found
