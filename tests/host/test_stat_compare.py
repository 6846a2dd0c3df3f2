# SPDX-License-Identifier: GPL-2.0-or-later
"""Files of `pmtally stat --json`: compared with --against, and merged over MPI ranks."""

import json
import shutil
import socket

import pytest
from rig.jobs import stat

CALLS = "syscalls:sys_enter_getpgid"

pytestmark = pytest.mark.usefixtures("root", "tracefs")


def runs_of(folder, *counts):
    """The options and the command for runs that make these numbers of calls."""
    (folder / "counts").write_text("".join(f"{count}\n" for count in counts))
    script = f"workload syscalls $(head -1 {folder}/counts); sed -i 1d {folder}/counts"
    return ["-r", len(counts), "-e", f"{CALLS},task-clock", "sh", "-c", script]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "margin"),
    [
        ((90, 100, 110), (190, 200, 210), "higher", 0.2267),  # t(4) = 2.776, times 10 * sqrt(2 / 3)
        ((90, 100, 110), (100, 110, 120), "noise", 0.2267),
        ((100, 100), (99, 99), "lower", 0),
        ((90, 100, 110), (140,), "noise", 0.4969),  # t(2) = 4.303, times 10 * sqrt(4 / 3)
        ((90, 110) * 6, (80, 100) * 6, "lower", 0.0884),  # t(22) = 2.074
        ((100,), (200,), "unknown", None),
    ],
)
def test_a_change_is_told_from_noise(host, pmtally, tmp_path, old, new, verdict, margin):
    pmtally("stat", "--json", "-o", tmp_path / "old.json", *runs_of(tmp_path, *old))
    changes = {
        it["name"]: it
        for it in stat(host, "--against", tmp_path / "old.json", *runs_of(tmp_path, *new)).against["changes"]
    }
    change = sum(new) / len(new) / 100 - 1
    bounds = [None, None] if margin is None else [change - margin, change + margin]
    found = changes[CALLS]
    assert [found["verdict"], found["change"], found["low"], found["high"]] == pytest.approx(
        [verdict, change, *bounds], abs=1e-4
    )
    assert (changes["cpus"]["low"] is None, changes["elapsed"]["low"] is None) == (margin is None, margin is None)


def test_the_table_ends_in_a_verdict_however_the_file_was_saved(pmtally, tmp_path):
    old = json.loads(pmtally("stat", "--json", "-r", 3, "true").stderr) | {"elapsed": 1000, "elapsed_stddev": 0.1}
    (tmp_path / "old.json").write_text(json.dumps(old, indent=1), encoding="utf-16", newline="\r\n")
    assert "This run is faster" in pmtally("stat", "--against", tmp_path / "old.json", "true").stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "is empty"),
        ('{"version": 1,\n"events": [', "old.json:2: the file is cut short"),
        ('{"version": 1, "time": 0.1, "events": []}', "no total"),
        ('{"version": 2, "events": []}', "later pmtally"),
        ('{"counter-value": "1"}', "not written by"),
        ("[1]", "not written by"),
    ],
)
def test_a_file_that_is_no_earlier_run_is_refused(pmtally, tmp_path, text, reason):
    (tmp_path / "old.json").write_text(text)
    done = pmtally("stat", "--against", tmp_path / "old.json", "true", check=False)
    assert (done.returncode, reason in done.stderr) == (1, True), done.stderr


def test_a_pattern_takes_slurm_s_rank_and_o_stays_literal(host, tmp_path):
    host.sh("SLURM_PROCID=12 exec pmtally stat --output-pattern $$.%p.%r.%% true", cwd=tmp_path)
    host.sh("SLURM_PROCID=12 pmtally stat -o x%r true", cwd=tmp_path)
    expanded, literal = sorted(path.name for path in tmp_path.iterdir())
    pid = expanded.split(".")[0]
    assert (expanded, literal) == (f"{pid}.{pid}.12.%", "x%r")


def test_the_ranks_of_open_mpi_are_merged(host, pmtally, tmp_path):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("openmpi-bin is not installed")
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", 4]
    script = "r=$OMPI_COMM_WORLD_RANK; workload syscalls $((r == 2 ? 900 : 100 + r))"
    host.run(
        *mpirun,
        "pmtally",
        "stat",
        "--json",
        "--output-pattern",
        "%h.%r.json",
        "-e",
        CALLS,
        "sh",
        "-c",
        script,
        cwd=tmp_path,
    )
    name = socket.gethostname()
    files = [tmp_path / f"{name}.{rank}.json" for rank in range(4)]

    merged = json.loads(pmtally("report", "--json", *reversed(files)).stdout)
    calls = merged["events"][CALLS]
    assert [calls[key] for key in ("min", "mean", "max", "sum", "min_rank", "max_rank")] == [100, 301, 900, 1204, 0, 2]
    assert (calls["outliers"], merged["notes"]) == ([{"rank": 2, "host": name, "value": 900}], [])
    assert f"outlying: rank 2 on {name} (900)" in pmtally("report", *files).stdout

    lost = json.loads(files[0].read_text())
    lost["events"][0]["complete"] = False
    files[0].write_text(json.dumps(lost))
    merged = json.loads(pmtally("report", "--json", files[0], *files[2:]).stdout)
    assert [merged["events"][CALLS][key] for key in ("min", "sum", "ranks")] == [103, None, 2]
    assert merged["notes"] == ["there is no file for rank 1"]
