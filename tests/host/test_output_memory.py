# SPDX-License-Identifier: GPL-2.0-or-later
"""A command that runs out of memory while it builds its output says so, and never just prints less."""

import re
from pathlib import Path

import pytest

# Each command, and how many of its last allocations are for the output. Earlier ones are mostly libpcp's.
COMMANDS = [("status --json", 60), ("status", 40), ("snapshot --json", 20), ("list -s software --json", 20)]


@pytest.mark.parametrize(("command", "n_last"), COMMANDS)
def test_each_allocation_fails_in_turn(sandbox, build, tmp_path, command, n_last):
    if build.sanitized:
        pytest.skip("AddressSanitizer has its own malloc")
    box = sandbox("[perf]\npage-faults\nno-such-event\n")
    library = tmp_path / "fail.so"
    box.run("cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("fail_allocation.c"))

    def run(**env):
        done = box.run("pmtally", *command.split(), env={"LD_PRELOAD": str(library), **env}, check=False)
        done.stdout = re.sub(r" +\d+s ", " AGE ", done.stdout)
        return done

    complete = run()
    total = int(complete.stderr.split()[-1])
    failures = 0
    for n in range(total - n_last, total):
        done = run(FAIL_ALLOCATION=str(n + 1))
        if (done.returncode, done.stdout) != (0, complete.stdout):
            assert (done.returncode, "memory" in done.stderr) == (1, True), (total - n, done)
            failures += 1
    assert failures > 0
