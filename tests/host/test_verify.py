# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally verify with no PMU: page faults, wrong recipes, and what it says that it could not try."""

import json
import re

import pytest
from pytest import approx
from rig import SOURCE


@pytest.fixture
def verify(pmtally, public_tmp):
    """verify(recipe lines, option...) runs it with those lines before the real recipes."""
    (public_tmp / "recipes").mkdir()

    def run(lines, *options, **how):
        (public_tmp / "recipes/ours.recipe").write_text(
            f"pmtally-recipe 1\nfamily ours\nsource our notes\nmatch any\n{lines}\n"
        )
        env = {"PMTALLY_DATA_PATH": f"{public_tmp}:{SOURCE / 'data'}"}
        return pmtally("verify", *options, env=env, check=False, **how)

    return run


def rows(done, metric):
    return [row for row in json.loads(done.stdout)["checks"] if row["metric"] == metric]


def test_every_portable_metric_is_tried_or_has_a_reason(verify):
    done = verify("", "--json")
    report = json.loads(done.stdout)
    declared = re.findall(r"^metric (\S+)", (SOURCE / "data/recipes/90-generic.recipe").read_text(), re.MULTILINE)
    assert (done.returncode, report["off"]) == (0, 0) and report["linux"] and report["cpu_id"]
    assert {row["metric"] for row in report["checks"]} == set(declared)
    assert all((row["counted"] is None) == bool(row["reason"]) for row in report["checks"])
    (faults,) = rows(done, "cpu.page_faults")
    assert faults["result"] == "ok" and faults["counted"] == approx(faults["expected"], rel=0.02)

    table = verify("").stdout
    assert re.search(r"^cpu.page_faults +new pages +2000 +20\d\d +\+\d.\d\d% +ok$", table, re.MULTILINE)
    assert set(declared) <= set(table.split()) and "Could not try" in table


def test_a_wrong_recipe_fails_and_its_formula_is_shown(verify):
    done = verify("cpu.page_faults = 2 * page-faults", "--json")
    (row,) = rows(done, "cpu.page_faults")
    assert (done.returncode, row["result"]) == (1, "off") and row["error"] == approx(1, abs=0.05)

    done = verify("cpu.page_faults = 2 * page-faults")
    assert done.returncode == 1 and re.search(r"cpu.page_faults is off: .*2 \* page-faults", done.stdout)


def test_flops_of_the_other_precision_must_be_zero(verify):
    done = verify("cpu.flops_dp = alignment-faults", "--json")
    results = {(row["kernel"].split()[-1], row["result"]) for row in rows(done, "cpu.flops_dp") if row["kernel"]}
    if not results:
        pytest.skip("this architecture has no floating-point kernels")
    assert done.returncode == 1 and results == {("double", "off"), ("single", "ok")}


def test_a_memory_metric_that_counts_nothing_is_off(verify):
    done = verify("memory.read_bytes = alignment-faults", "--json")
    (row,) = rows(done, "memory.read_bytes")
    assert (done.returncode, row["counted"], row["error"]) == (1, 0, -1) and row["expected"] >= 1 << 26


def test_failures(pmtally, public_tmp):
    assert pmtally("verify", "cpu.flops", check=False).returncode == 2
    done = pmtally("verify", env={"PMTALLY_DATA_PATH": str(public_tmp)}, check=False)
    assert done.returncode == 1 and "no recipes were found" in done.stderr
