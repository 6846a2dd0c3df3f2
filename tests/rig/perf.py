# SPDX-License-Identifier: GPL-2.0-or-later
"""`perf stat` as the second opinion on one hardware event."""

import contextlib
import re
from types import SimpleNamespace

# A hybrid CPU has a row for each kind of core. Unscaled, they add up to the count.
PERF_STAT = ("perf", "stat", "-x,", "--no-scale")
IN_C = {"LC_ALL": "C"}


def _total(text):
    """None if perf could not count the event."""
    values = re.findall(r"^([\d.]+),", text, re.M)
    return sum(map(float, values)) if values else None


def perf_count(machine, event, *command, scope=()):
    return _total(machine.run(*PERF_STAT, *scope, "-e", event, "--", *command, env=IN_C, check=False).stderr)


@contextlib.contextmanager
def perf_counting(machine, event, *scope):
    """Counts while the block runs. Afterwards the result has .count."""
    result = SimpleNamespace(count=None)
    perf = machine.spawn(*PERF_STAT, *scope, "-e", event, "--", "workload", "wait", env=IN_C).ready()
    yield result
    result.count = _total(perf.finish("\n").stderr)
