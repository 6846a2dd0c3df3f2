# SPDX-License-Identifier: GPL-2.0-or-later
"""The options and formats that `pmtally stat` shares with `perf stat`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from rig.guest_image import CACHE
from rig.jobs import Cgroups, stat, stat_report

CALLS = "syscalls:sys_enter_getpgid"
LINUX = Path("/usr/src/linux-source-6.12.tar.xz")
SPLITS = ["core", "cache", "cluster", "die", "socket", "node"]

pytestmark = pytest.mark.usefixtures("root")


@pytest.fixture(scope="session")
def linux_tests():
    """Linux's tools/perf/tests/shell, from Debian's source package."""
    if not LINUX.exists():
        pytest.skip("linux-source-6.12 is not installed")
    folder = CACHE / f"perf-shell-tests-{LINUX.stat().st_size}"
    if not folder.exists():
        new = folder.with_name(f"{folder.name}.{os.getpid()}")
        new.mkdir(parents=True)
        member = "linux-source-6.12/tools/perf/tests/shell"
        subprocess.run(["tar", "-I", "xz -T0", "-xf", LINUX, "-C", new, "--strip-components=5", member], check=True)
        new.rename(folder)
    return folder


@pytest.fixture
def perf():
    return shutil.which("perf") or pytest.skip("perf is not installed")


def fields(text, separator=";"):
    return [line.split(separator) for line in text.splitlines() if line and not line.startswith("#")]


def counted(host, *argv):
    return host.spawn("pmtally", "stat", "--json", *argv, "--", "workload", "wait").ready()


@pytest.mark.timeout(300)
@pytest.mark.parametrize("script", ["stat+csv_output.sh", "stat+json_output.sh"])
def test_linux_s_own_output_tests_pass(host, linux_tests, tmp_path, script):
    (tmp_path / "perf").symlink_to(shutil.which("pmtally"))
    path = f"PATH={tmp_path}:{os.environ['PATH']}"
    output = host.run("env", path, "PYTHON=/usr/bin/python3", "bash", linux_tests / script).stdout
    assert (output.count("[Success]"), "Skip" in output) == (12, False), output


@pytest.mark.parametrize("options", ["", "-r 2", "-a -A", "-a --per-core", "-a --per-socket", "-a --per-node", "-C 0"])
def test_csv_has_perf_s_columns(host, perf, options):
    argv = ["stat", "-x;", *options.split(), "-e", "cpu-clock,page-faults", "true"]

    def shape(program):
        """The labels, units and names, with N for each number. Rates may have another prefix."""
        lines = fields(host.run(program, *argv).stderr)
        return sorted([re.sub(r"^[0-9.]+|^[KMG](?=/sec)", "", field) for field in line] + [len(line)] for line in lines)

    assert shape("pmtally") == shape(perf)


def test_perf_s_formats_hold_the_right_values(pmtally, tracefs):
    argv = ["-e", f"task-clock,{CALLS},cycles,duration_time", "workload", "syscalls", 123, "spin", 20]
    clock, calls, cycles, duration = fields(pmtally("stat", "-x", "\\t", *argv).stderr, "\t")
    assert float(clock[0]) == pytest.approx(int(clock[3]) / 1e6, rel=0.05) and float(clock[0]) >= 19
    assert float(clock[5]) == pytest.approx(float(clock[0]) * 1e6 / int(duration[0]), abs=0.002)
    assert (calls[:3], calls[4], cycles[0]) == (["123", "", CALLS], "100.00", "<not supported>")
    rows = [json.loads(line) for line in pmtally("stat", "-j", *argv).stderr.splitlines()]
    assert (rows[1]["counter-value"], rows[1]["event"], rows[1]["pcnt-running"]) == ("123.000000", CALLS, 100)


@pytest.mark.parametrize("split", SPLITS)
def test_each_split_covers_every_cpu_once(host, split):
    report = json.loads(host.run("pmtally", "stat", "--json", "-a", f"--per-{split}", "-e", "cpu-clock", "true").stderr)
    assert sum(row["cpus"] for row in report["events"]) == os.sysconf("SC_NPROCESSORS_ONLN")
    for row in report["events"]:
        assert report[f"{split}_ratios"][row[split]]["cpus"]["value"] == pytest.approx(
            row["value"] / 1e9 / report["elapsed"]
        )


def test_only_the_cpus_of_c_are_counted(host, tracefs, cpus):
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    cgroups = Cgroups(host)
    cgroups.make("job")
    counting = counted(host, "-e", CALLS, "-C", cpus[1], "-G", cgroups.name("job"))
    cgroups.run("job", "cpu", cpus[0], "syscalls", 1000, "cpu", cpus[1], "syscalls", 77)
    assert stat_report(counting.finish("\n").stderr).events[CALLS].value == 77
    assert list(stat(host, "-C", cpus[1], "-A", "-e", "cpu-clock", "true").events) == [("cpu-clock", cpus[1])]


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_several_processes_or_threads_are_summed(host, tracefs, option):
    works = [host.spawn("workload", "wait", "syscalls", n).ready() for n in (100, 20)]
    counting = counted(host, "-e", CALLS, option, f"{works[0].pid},{works[1].pid},{works[0].pid}")
    for work in works:
        work.finish("\n")
    assert stat_report(counting.finish("\n").stderr).events[CALLS].value == 120


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_counting_ends_with_the_last_process_or_thread(host, tracefs, option):
    works = [host.spawn("workload", "wait", "syscalls", 5).ready() for _ in range(2)]
    argv = ["--json", "-I", 10, "-e", CALLS, option, ",".join(str(work.pid) for work in works)]
    counting = host.spawn("pmtally", "stat", *argv)
    for work in works:
        counting.readline()
        work.finish("\n")
    assert stat_report(counting.finish().stdout.splitlines()[-1]).events[CALLS].value == 10


def test_each_cgroup_gets_its_rows(host, tracefs):
    cgroups = Cgroups(host)
    cgroups.make("a", "b1", "b2")
    names = [cgroups.name(name).lstrip("/") for name in ("a", "b1", "b2")]
    counting = counted(host, "-a", "-e", CALLS, "--for-each-cgroup", f"{names[0]},^{names[1][:-1]}[0-9]$")
    for name, calls in (("a", 1), ("b1", 20), ("b2", 300)):
        cgroups.run(name, "syscalls", calls)
    rows = json.loads(counting.finish("\n").stderr)["events"]
    assert [(row["cgroup"], row["value"]) for row in rows] == list(zip(names, (1, 20, 300), strict=True))


def test_the_times_are_the_kernel_s(host):
    busy = "import time\nwhile time.process_time() < 0.15: sum(range(20000))"
    report = stat(host, "-e", "task-clock,user_time,system_time,duration_time", "/usr/bin/python3", "-c", busy)
    clock, user, system, duration = (row.value / 1e9 for row in report.events.values())
    assert (user, system, duration) == pytest.approx((report.user_time, report.system_time, report.elapsed))
    assert user > system and 0.15 <= user + system <= clock + 0.05


def test_a_clock_is_not_passed_off_as_split_by_privilege(host):
    for row in stat(host, "-e", "task-clock:u,task-clock:k,cpu-clock:u", "true").events.values():
        assert row.value is None and "user_time" in row.reason


def test_a_delay_leaves_out_the_start(host, tracefs):
    row = stat(host, "-D", 3_600_000, "-e", CALLS, "workload", "syscalls", 50).events[CALLS]
    assert (row.value, "disabled" in row.reason) == (None, True)

    counting = host.spawn(
        "pmtally", "stat", "--json", "-o-", "-D", 30, "-I", 10, "-e", CALLS, "sh", "-c", "read x; workload syscalls 7"
    )
    while stat_report(counting.readline()).events[CALLS].value is None:
        pass
    assert stat_report(counting.finish("\n").stdout.splitlines()[-1]).events[CALLS].value == 7


@pytest.mark.parametrize("target", [["sleep", 600], ["-a"]])
def test_counting_stops_in_time(pmtally, target):
    report = stat_report(pmtally("stat", "--json", "-o-", "--timeout", 30, *target).stdout)
    assert (report.elapsed >= 0.03, report.exit_status) == (True, 0)
    argv = ["stat", "-x;", "-o-", "-e", "cpu-clock", "-I", 10, "--interval-count", 3]
    assert len(fields(pmtally(*argv, *target).stdout)) == 3
    assert fields(pmtally(*argv, "--summary", *target).stdout)[3][0] == "summary"


def test_append_keeps_what_was_there(pmtally, tmp_path):
    for _ in range(2):
        pmtally("stat", "--csv", "--append", "-o", tmp_path / "log", "-e", "page-faults", "true")
    assert [line[1] for line in fields((tmp_path / "log").read_text(), ",")] == ["kind", *["event", "time"] * 2]


def test_hooks_run_around_each_run_and_are_not_counted(host, pmtally, tracefs, tmp_path):
    hook = "workload syscalls 1000; echo {} >>log"
    argv = ["-r", 2, "-e", CALLS, "--pre", hook.format("pre"), "--post", hook.format("post")]
    report = stat(host, *argv, "sh", "-c", "workload syscalls 3; echo run >>log", cwd=tmp_path)
    assert (report.events[CALLS].value, (tmp_path / "log").read_text().split()) == (3, ["pre", "run", "post"] * 2)

    failed = pmtally("stat", "--pre", "exit 3", "touch", "ran", check=False, cwd=tmp_path)
    assert (failed.returncode, "--pre ended with status 3" in failed.stderr, (tmp_path / "ran").exists()) == (
        1,
        True,
        False,
    )


def test_a_group_s_modifiers_go_to_each_member(host):
    report = stat(host, "-e", "{page-faults, minor-faults}:uW,{major-faults:k}:u cs", "true")
    assert list(report.events) == ["page-faults:u", "minor-faults:u", "major-faults:ku", "cs"]


def test_detail_without_a_pmu_is_explained(host):
    assert "none of the cache events" in stat(host, "-d", "true").notes[-1]


@pytest.mark.parametrize(
    ("argv", "status", "text"),
    [
        ("--metric-only", 2, "--metric-only is an option of perf stat"),
        ("-v", 2, "-v, --verbose is an option of perf stat"),
        ("--filter x", 2, "--filter is an option of perf stat"),
        ("-e {cs", 2, "has no '}'"),
        ("-e cs}", 2, "has no '{'"),
        ("-e {{cs}}", 2, "cannot hold another"),
        ("-e {}", 2, "is empty"),
        ("-C 8000", 2, "8000"),
        ("-C x", 2, "-C"),
        ("-p 1 -t 1", 2, "only one of"),
        ("-t 2147483647", 1, "no thread 2147483647"),
        ("--per-core", 2, "needs -a"),
        ("-a --per-core --per-die", 2, "only one of"),
        ("-a --per-cache=L9", 2, "L1 to L4"),
        ("-a --per-thread", 2, "unlike in perf"),
        ("-r 2 --per-thread", 2, "other threads"),
        ("--for-each-cgroup (", 2, "no regular expression"),
        ("--for-each-cgroup ^no-such$", 1, "no cgroup"),
        ("--interval-count 2", 2, "needs -I"),
        ("-D -1", 2, "needs --control"),
        ("-x, --json", 2, "only one of"),
        ("--log-fd 77", 1, "not open"),
        ("--control fifo:/no/such", 1, "mkfifo"),
        ("--control fifo:/etc/passwd", 1, "not a FIFO"),
        ("--control fd:77", 1, "not an open file descriptor"),
        ("--output-pattern %r", 2, "no rank"),
        ("--output-pattern %z", 2, "'%z'"),
        ("--against /etc/passwd", 1, "/etc/passwd:1: this is not JSON"),
        ("-M no_such_metric", 2, "no_such_metric"),
        ("--topdown", 1, "hardware PMU"),
    ],
)
def test_a_wrong_option_is_named_before_anything_runs(pmtally, tmp_path, argv, status, text):
    done = pmtally("stat", *argv.split(), "touch", "ran", check=False, cwd=tmp_path)
    assert (done.returncode, text in done.stderr, list(tmp_path.iterdir())) == (status, True, []), done.stderr
