# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally verify, where instructions are really counted."""

import json

from pytest import approx


def instructions(guest, **how):
    done = guest.run("pmtally", "verify", "--json", check=False, user="alice", **how)
    (row,) = (row for row in json.loads(done.stdout)["checks"] if row["metric"] == "cpu.instructions")
    return done.returncode, row


def test_instructions_are_right(small_guest):
    status, row = instructions(small_guest)
    assert (status, row["result"]) == (0, "ok") and row["counted"] == approx(row["expected"], rel=0.001)


def test_a_wrong_recipe_is_off(small_guest):
    folder = small_guest.temporary_directory()
    small_guest.run("mkdir", folder / "recipes")
    small_guest.write(
        folder / "recipes/wrong.recipe",
        "pmtally-recipe 1\nfamily wrong\nsource none\nmatch any\n"
        "metric cpu.instructions count Instructions\ncpu.instructions = 0.5 * r08\n",
    )
    status, row = instructions(small_guest, env={"PMTALLY_DATA_PATH": str(folder)})
    assert (status, row["result"]) == (1, "off") and row["error"] == approx(-0.5, abs=0.001)
