# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally stat, on this kernel."""

import csv
import io
import json
import os
import platform
import re
import shutil
import signal
import statistics
from pathlib import Path

import pytest
from rig import WATCHED_ADDRESS, wait_for
from rig.jobs import Cgroups, perf_counts, stat, stat_report

CALLS = "syscalls:sys_enter_getpgid"
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

pytestmark = pytest.mark.usefixtures("root")


def breakpoints(n):
    if platform.machine() != "x86_64":
        pytest.skip("needs a machine with four hardware breakpoints")
    return [f"mem:{WATCHED_ADDRESS + 8 * word:#x}/8:w:u" for word in range(n)]


def start(host, *argv):
    """Counts until finish(), by way of a command that waits."""
    return host.spawn("pmtally", "stat", "--json", *argv, "--", "workload", "wait").ready()


def test_a_command_with_its_threads_and_children_matches_perf(host, tracefs):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    argv = [
        "-e",
        f"page-faults,{CALLS}",
        "--",
        "workload",
        "children",
        2,
        "threads",
        2,
        "faults",
        5000,
        "syscalls",
        250,
    ]
    ours = stat(host, *argv).events
    theirs = perf_counts(host.run("perf", "stat", "-x,", *argv).stderr)
    assert ours[CALLS].value == theirs[CALLS] == 1000
    assert 20000 <= ours["page-faults"].value == pytest.approx(theirs["page-faults"], rel=0.01)
    assert (ours[CALLS].state, ours[CALLS].duty, ours[CALLS].complete, ours[CALLS].reason) == ("exact", 1, True, None)


def test_the_default_table_stays_off_the_commands_output(pmtally):
    done = pmtally("stat", "--", "sh", "-c", "echo hello; workload faults 12000 # \x1b[2J")
    assert done.stdout == "hello\n"
    columns = (line.partition(" # ")[0].split() for line in done.stderr.splitlines())
    rows = {words[-1]: words for words in columns if words}
    assert re.search(r"task-clock +# +[0-9.]+ CPUs utilized", done.stderr)
    assert rows["page-faults"][0].startswith("12,")
    assert rows["task-clock"][1:3] == ["ms", "100.0%"]
    assert {"context-switches", "cpu-migrations", "elapsed", "user", "system"} <= set(rows)
    assert "\x1b" not in done.stderr


def test_the_cpu_ratio_follows_from_the_counts(host):
    report = stat(host, "-e", "cpu_clock", "--", "workload", "spin", 30)
    assert report.events["cpu_clock"].value >= 25e6
    assert report.ratios["cpus"]["value"] == pytest.approx(report.events["cpu_clock"].value / 1e9 / report.elapsed)


@pytest.mark.skipif(PARANOIA != 2, reason="needs perf_event_paranoid 2")
def test_an_ordinary_user_counts_user_space_and_is_told(host):
    report = stat(
        host, "-e", "page-faults,context-switches", "--", "workload", "faults", 3000, "switches", 5, user="bob"
    )
    faults, switches = report.events.values()
    assert (3000 <= faults.value < 3200, faults.user_only) == (True, True)
    assert switches.value is None  # it would be a false 0
    assert "perf_event_paranoid is 2" in switches.reason
    assert "only user space" in report.notes[0]
    assert "page-faults:u" in host.run("pmtally", "stat", "true", user="bob").stderr

    denied = host.run("pmtally", "stat", "-a", "-e", "page-faults", user="bob", check=False)
    assert (denied.returncode, "CAP_PERFMON" in denied.stdout) == (1, True)


@pytest.mark.skipif(PARANOIA > 2, reason="ordinary users cannot count here")
@pytest.mark.parametrize("launcher", [[], ["env"]])
@pytest.mark.parametrize(("owner", "mode"), [((65534, 0), 0o4755), ((0, 65534), 0o2755), ((0, 0), 0o711)])
def test_a_command_that_lost_its_counters_is_not_passed_off_as_counted(host, public_tmp, launcher, owner, mode):
    if os.statvfs(public_tmp).f_flag & os.ST_NOSUID:
        pytest.skip("set-user-ID programs do not work in /tmp")
    program = public_tmp / "sh"
    shutil.copy("/bin/sh", program)  # it gives up the IDs at once
    os.chown(program, *owner)
    program.chmod(mode)
    row = stat(host, "-e", "page-faults", "--", *launcher, program, "-c", ":", user="bob").events["page-faults"]
    assert (row.value, row.complete) == (None, False)
    assert "set-user-ID" in row.reason


def test_a_command_that_only_changes_its_ids_keeps_its_counters(host):
    script = "import os; os.setuid(65534); b'x' * 50_000_000"
    row = stat(host, "-e", "page-faults", "--", "/usr/bin/python3", "-c", script).events["page-faults"]
    assert row.complete and row.value > 0


def test_each_run_gets_the_input_or_stat_says_that_it_did_not(host, tracefs, tmp_path):
    (tmp_path / "input").write_text("40\n")
    argv = f"pmtally stat --json -o- --exact -e {','.join(breakpoints(5))} sh -c"
    reader = "'read n; workload hits ${n:-0}'"

    def rows(script):
        return list(stat_report(host.sh(script, cwd=tmp_path).stdout).events.values())

    assert [(row.value, row.complete) for row in rows(f"{argv} {reader} <input")] == [(40, True)] * 5
    *first, last = rows(f"cat input | {argv} {reader}")
    assert ([row.complete for row in first], last.complete) == ([True] * 4, False)
    assert "standard input" in last.reason
    assert all(row.complete for row in rows(f"cat input | {argv} 'workload hits 1'"))


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -KILL $$"], 137),
        (["/nonexistent"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_the_exit_status_is_the_commands(pmtally, command, status):
    done = pmtally("stat", "-e", "page-faults", "--", *command, check=False)
    assert done.returncode == status
    assert ("cannot run" if status in (126, 127) else "page-faults") in done.stderr
    assert ("Counts for" in done.stderr) == (status not in (126, 127))


@pytest.mark.parametrize(
    "start", [["/no/such/program"], ["/etc/passwd"], ["-G", "/no/such", "true"], ["-p", 2**31 - 1]]
)
def test_a_run_that_cannot_start_leaves_the_output_file_as_it_was(pmtally, tmp_path, start):
    (tmp_path / "old").write_text("last week")
    for name in ("old", "new"):
        assert pmtally("stat", "-o", tmp_path / name, *start, check=False).returncode != 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "last week"}


def test_a_run_that_starts_replaces_all_of_the_output_file(pmtally, tmp_path):
    (tmp_path / "old").write_text("last week\n" * 10000)
    pmtally("stat", "--json", "-o", tmp_path / "old", "true")
    assert json.loads((tmp_path / "old").read_text())["command"] == ["true"]


@pytest.mark.parametrize("output", ["-o -", "-o /dev/stdout", "2>&1"])
def test_a_closed_pipe_does_not_cost_the_commands_status(host, tmp_path, output):
    """The command ends only once the reader has gone, and stat has more to print after that."""
    script = f"""
        mkfifo gone
        {{ pmtally stat -e page-faults -I 10 {output} -- sh -c 'read x < gone; exit 42'; echo $? > status; }} |
            {{ head -1; exec <&-; echo > gone; }}
    """
    done = host.run("sh", "-c", script, cwd=tmp_path)
    assert ((tmp_path / "status").read_text(), done.stderr) == ("42\n", "")


def test_a_closed_pipe_ends_counting_without_a_command(host):
    done = host.run("bash", "-c", "pmtally stat -a -e cpu-clock -I 10 | head -1; exit ${PIPESTATUS[0]}", check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


def test_a_limit_on_file_size_is_reported(host, tmp_path):
    script = "{ prlimit --fsize=10 pmtally stat -e page-faults -o out true; echo $?; } 2>&1 | cat"
    assert host.run("sh", "-c", script, cwd=tmp_path).stdout == "pmtally stat: cannot write out: File too large\n1\n"


def test_each_cpu_gets_its_ratios(host, pmtally, cpus):
    argv = ["-a", "-A", "-e", "cpu-clock", "true"]
    report = stat(host, *argv)
    assert {int(cpu): ratios["cpus"]["value"] for cpu, ratios in report.cpu_ratios.items()} == pytest.approx(
        {cpu: row.value / 1e9 / report.elapsed for (_, cpu), row in report.events.items()}
    )
    assert report.ratios["cpus"]["value"] == pytest.approx(sum(r["cpus"]["value"] for r in report.cpu_ratios.values()))
    rows = [row for row in csv.DictReader(io.StringIO(pmtally("stat", "--csv", *argv).stderr)) if row["name"] == "cpus"]
    assert [(row["kind"], row["cpu"]) for row in rows] == [("cpu_ratio", cpu) for cpu in report.cpu_ratios] + [
        ("ratio", "")
    ]
    assert re.search(f" {cpus[-1]}  cpu-clock +# +[0-9.]+ CPUs utilized", pmtally("stat", *argv).stderr)


def test_a_command_that_a_signal_killed_is_told_from_one_that_exited(pmtally, tmp_path):
    def run(script, *options):
        return pmtally("stat", "-e", "faults", *options, "sh", "-c", script, check=False, cwd=tmp_path).stderr

    crash = "ulimit -c 0; kill -SEGV $$"
    for options in ([], ["--csv"], ["--json"], ["-a"], ["-r", 2]):
        assert "the command was killed by signal 11 (Segmentation fault)" in run(crash, *options)
    killed, exited = (json.loads(run(script, "--json")) for script in (crash, "exit 139"))
    assert (killed["exit_status"], killed["signal"]) == (139, 11)
    assert (exited["exit_status"], exited["signal"], exited["notes"]) == (139, None, [])


def test_a_signal_reaches_the_command_and_ends_the_repeats(host):
    counting = start(host, "-e", "page-faults", "-r", 5)
    counting.kill(signal.SIGTERM)
    assert counting.wait() == 128 + signal.SIGTERM
    report = stat_report(counting.stderr)
    assert report.events["page-faults"].value > 0
    assert report.notes == ["the command was killed by signal 15 (Terminated)", "stopped after 1 of 5 runs"]


def test_the_command_inherits_nothing_of_ours(host, public_tmp):
    script = "ulimit -n; grep -E 'SigBlk|SigIgn|Cpus_allowed:' /proc/self/status; ls /proc/self/fd"
    limited = ["prlimit", "--nofile=200:"]
    ours = host.run(*limited, "pmtally", "stat", "-a", "-r", 2, "-o", public_tmp / "out", "sh", "-c", script)
    assert ours.stdout == 2 * host.run(*limited, "sh", "-c", script).stdout


def test_repeats_give_the_mean_and_the_spread(host, tracefs, public_tmp):
    script = "echo >> runs; exec workload syscalls $(($(wc -l < runs) * 100))"
    row = stat(host, "-e", CALLS, "-r", 3, "--", "sh", "-c", script, cwd=public_tmp).events[CALLS]
    assert (row.value, row.min, row.max, row.runs) == (200, 100, 300, 3)
    assert row.stddev == pytest.approx(statistics.stdev([100, 200, 300]))


def test_intervals_add_up_to_the_total(host, tracefs):
    work = host.spawn("workload", "wait", "syscalls", 100, "wait", "syscalls", 23).ready()
    counting = host.spawn("pmtally", "stat", "--json", "-I", 20, "-e", CALLS, "-p", work.pid)
    lines = [counting.readline()]
    work.go().ready()
    while sum(stat_report(line).events[CALLS].value for line in lines) < 100:
        lines.append(counting.readline())
    work.finish("\n")  # which ends the counting
    *intervals, total = map(stat_report, lines + counting.finish().stdout.splitlines())
    assert sum(interval.events[CALLS].value for interval in intervals) == total.events[CALLS].value == 123
    assert sum(interval.elapsed for interval in intervals) == pytest.approx(total.elapsed)
    assert (total.time, intervals[-1].time) == (None, total.elapsed)


def test_a_running_process_is_counted_with_its_old_threads(host, tracefs):
    work = host.spawn("workload", "threads", 3, "syscalls", 9, "wait", "syscalls", 100, "wait").ready()
    counting = start(host, "-e", CALLS, "-p", work.pid)
    work.go().ready()
    assert stat_report(counting.finish("\n").stderr).events[CALLS].value == 300


def test_a_cgroup_is_counted_by_either_of_its_paths(host, tracefs):
    cgroups = Cgroups(host)
    cgroups.make("job/step")
    counting = [start(host, "-e", CALLS, "-G", name) for name in (cgroups.name("job"), cgroups.place("job"))]
    cgroups.run("job/step", "syscalls", 321)
    cgroups.run("", "syscalls", 1000)
    assert [stat_report(each.finish("\n").stderr).events[CALLS].value for each in counting] == [321, 321]


def test_the_machine_is_counted_by_cpu(host, cpus):
    [event] = breakpoints(1)
    bound = f"{event}:cpu={cpus[-1]}"
    work = ["--", "workload", "cpu", cpus[0], "hits", 30, "cpu", cpus[-1], "hits", 500]
    rows = stat(host, "-a", "-A", "-e", event, "-e", bound, *work).events
    assert sum(row.value for (name, _), row in rows.items() if name == event) >= 530
    assert [cpu for name, cpu in rows if name == bound] == [cpus[-1]]
    assert 500 <= rows[bound, cpus[-1]].value == rows[event, cpus[-1]].value


def test_without_a_command_it_counts_until_interrupted(host):
    counting = host.spawn("pmtally", "stat", "-a", "-e", "cpu-clock", "-I", 10)
    assert counting.readline().split()[:2] == ["TIME", "VALUE"]
    counting.kill(signal.SIGINT)
    assert "Counts for the whole machine" in counting.finish().stdout


def test_a_fifth_breakpoint_is_absent_with_a_reason_unless_exact_runs_again(host, pmtally):
    events = breakpoints(6)
    argv = ["-e", ",".join(["page-faults", *events]), "--", "workload", "hits", 1000]
    rows = stat(host, *argv).events
    absent = [rows[event] for event in events if rows[event].value is None]
    assert len(absent) >= 2
    assert all(row.state == "refused" and row.reason for row in absent)

    done = pmtally("stat", "--exact", "--json", "-o", "-", *argv)
    report = stat_report(done.stdout)
    assert [report.events[event].value for event in events] == [1000] * 6
    assert report.passes >= 2
    assert f"run 1 of {report.passes}: page-faults, {events[0]}" in done.stderr


def test_csv_is_well_formed_whatever_the_names_hold(pmtally):
    name = "software/config=2,config1=0/"
    done = pmtally("stat", "--csv", "-e", f"{name},task-clock", "--", "workload", "faults", 1000)
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(done.stderr), strict=True)}
    assert all(None not in row and None not in row.values() for row in rows.values())
    assert 1000 <= int(rows[name]["value"]) < 1200
    assert [row["kind"] for row in rows.values()] == ["event", "event", "ratio", "time"]


def test_json_holds_any_command_line(pmtally):
    report = json.loads(pmtally("stat", "--json", "--", "true", '"\\é', os.fsdecode(b"\xff")).stderr)
    assert report["command"] == ["true", '"\\é', "?"]


def test_release_lasts_as_long_as_the_command(sandbox):
    box = sandbox()
    counting = start(box, "--release")
    assert box.value("tally.release.active") == 1
    counting.finish("\n")
    start(box)
    assert box.value("tally.release.active") == 0


@pytest.mark.parametrize(
    ("argv", "status", "text"),
    [
        ("", 2, "give a command"),
        ("-e page-fualts touch ran", 2, "did you mean page-faults"),
        ("-e , touch ran", 2, "names no event"),
        ("-a -p 1 touch ran", 2, "only one of"),
        ("-p 1x", 2, "not a process ID"),
        ("-I 0 touch ran", 2, "from 10 to"),
        ("-r 2 -a", 2, "need a command"),
        ("-r 2 -I 100 touch ran", 2, "cannot be used with"),
        ("-A touch ran", 2, "needs -a or -G"),
        ("-p 2147483647 touch ran", 1, "no process 2147483647"),
        ("-G /no/such touch ran", 1, "cgroup"),
        ("-o /no/such touch ran", 1, "cannot write /no/such"),
        ("-o /dev/full true", 1, "cannot write /dev/full"),
    ],
)
def test_bad_input_is_named_and_the_command_is_not_run(pmtally, tmp_path, argv, status, text):
    done = pmtally("stat", *argv.split(), check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (status, "", [])
    assert text in done.stderr


def test_uncore_events_count_on_every_package_at_once(host, public_tmp, cpus):
    """In a private /sys, each CPU is a package, and page faults stand in for a memory box's reads."""
    if cpus[:2] != [0, 1]:
        pytest.skip("needs CPUs 0 and 1")
    files = {
        "software/type": 1,
        "uncore_imc_0/type": 1,
        "uncore_imc_0/cpumask": "0-1",
        "uncore_imc_0/format/event": "config:0-7",
        "uncore_imc_0/events/reads": "event=2",
        "uncore_imc_0/events/reads.scale": 0.5,
        "uncore_imc_0/events/reads.unit": "MiB",
    }
    for name, text in {**{f"pmus/{name}": text for name, text in files.items()}, "package": 1}.items():
        (public_tmp / name).parent.mkdir(parents=True, exist_ok=True)
        (public_tmp / name).write_text(f"{text}\n")
    script = """
        mount --bind pmus /sys/bus/event_source/devices
        mount --bind package /sys/devices/system/cpu/cpu1/topology/physical_package_id
        exec pmtally stat --json -o - "$@" -- workload cpu 0 faults 20000 cpu 1 faults 40000
    """

    def events(*argv):
        return stat_report(host.run("unshare", "-m", "sh", "-ec", script, "sh", *argv, cwd=public_tmp).stdout).events

    name = "uncore_imc_*/reads/"
    first, second, both = events("-a", "-e", f"{name}:cpu=0,{name}:cpu=1,{name}").values()
    assert (first.value >= 10000, second.value >= 20000, both.unit) == (True, True, "MiB")
    assert both.value == first.value + second.value
    assert "whole package" in events("-e", name)[name].reason


def test_running_out_of_memory_does_not_leave_the_command_behind(host, build, tmp_path):
    if build.sanitized:
        pytest.skip("AddressSanitizer has its own malloc")
    host.run("cc", "-shared", "-fPIC", "-o", tmp_path / "fail.so", Path(__file__).with_name("fail_allocation.c"))
    env = {"LD_PRELOAD": str(tmp_path / "fail.so")}
    argv = ["pmtally", "stat", "--json", "-I", 10, "-o", os.devnull, "-e", "page-faults", "env", "-i"]
    n_at_least = int(host.run(*argv, "true", env=env).stderr.split()[-1])
    counting = host.spawn(
        *argv, "/bin/sh", "-c", "read x; echo late", env=env | {"FAIL_ALLOCATION": str(2 * n_at_least)}
    )
    wait_for(lambda: "out of memory" in counting.stderr, "an interval to fail")
    assert counting.poll() is None
    done = counting.finish("\n", check=False)
    assert (done.returncode, done.stdout) == (1, "late\n")
