# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally top on archives with known contents: its numbers, and its screen in a real pseudo-terminal."""

import json
import re
import signal

import pytest
from rig import job_archives
from rig.archive import START, Archive
from rig.job_archives import WORK, Job
from rig.terminal import Terminal

G = 10**9
UTF8 = {"LC_ALL": "C.UTF-8", "TZ": "UTC"}
HOSTILE = "/a\x1b]0;owned\x07\x1b[2J\x9b31m\u202eb\r\n%n%s"


def job(number):
    return f"/slurm/uid_1/job_{number}"


def write_node(path, n_cpus, packages=2, seconds=4, jobs=(7, 9, 8)):
    """CPU c is in package c % packages, and has an IPC of 1 + its package. Job j keeps j CPUs busy."""
    cpus = range(n_cpus)
    with Archive(path) as archive:
        for cpu in cpus:
            archive.instance("tally.cpu.cycles", f"cpu{cpu}", package=cpu % packages)
        for number in jobs:
            archive.instance("tally.cgroup.cpu.cycles", job(number), slurm_job=number, user="alice")
        for t in range(seconds):
            metrics = {
                "tally.cpu.cycles": {f"cpu{c}": 2 * G * t for c in cpus},
                "tally.cpu.instructions": {f"cpu{c}": 2 * G * t * (1 + c % packages) for c in cpus},
                "tally.cpu.flops": {f"cpu{c}": G * t for c in cpus},
                "tally.memory.read_bytes": {f"package{p}": 30 * G * t for p in range(packages)},
                "tally.memory.write_bytes": {f"package{p}": 10 * G * t for p in range(packages)},
                "tally.energy.package": {f"package{p}": (100 + p) * 10**6 * t for p in range(packages)},
                "tally.cgroup.cpu.cycles": {job(j): 2 * G * t * j for j in jobs},
                "tally.cgroup.cpu.instructions": {job(j): 3 * G * t * j for j in jobs},
                "tally.event.state": {"tally.cpu.flops": "shared", "tally.cpu.cycles": "exact"},
            }
            archive.sample(t, metrics)
    return path


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return write_node(tmp_path_factory.mktemp("top") / "node", 4)


@pytest.fixture(scope="module")
def big_node(tmp_path_factory):
    return write_node(tmp_path_factory.mktemp("top") / "big", 512, packages=4)


@pytest.fixture
def frames(pmtally):
    def replay(archive, *options):
        lines = pmtally("top", "--json", "-a", archive, *options).stdout.splitlines()
        found = [json.loads(line) for line in lines]
        for frame in found:
            frame.update({measure["name"]: measure for measure in frame["measures"]})
        return found

    return replay


@pytest.fixture
def staged(tmp_path, frames):
    """The frames of an archive with one sample a second; None stands for a break in logging."""

    def replay(samples, *options):
        with Archive(tmp_path / "staged") as archive:
            for second, metrics in enumerate(samples):
                archive.sample(second, metrics) if metrics else archive.interrupt()
        return frames(archive.path, *options)

    return replay


def cycles(*counts, **event):
    metrics = {"tally.cpu.cycles": {f"cpu{cpu}": n for cpu, n in enumerate(counts) if n is not None}}
    return metrics | {f"tally.event.{fact}": {"tally.cpu.cycles": value} for fact, value in event.items()}


def totals(found, name="cycles"):
    return [frame.get(name, {}).get("value") for frame in found]


def test_rates_ratios_and_sums_by_cpu_package_and_machine(frames, node):
    found = frames(node)
    assert [(frame["host"], frame["time"] - START, frame["interval"]) for frame in found] == [
        ("node1", second, 1) for second in (1, 2, 3)
    ]
    frame = found[0]
    assert frame["ipc"]["cpus"] == {"0": 1, "1": 2, "2": 1, "3": 2}
    assert (frame["ipc"]["packages"], frame["ipc"]["value"]) == ({"0": 1, "1": 2}, 1.5)
    assert (frame["bandwidth"]["value"], frame["bandwidth"]["unit"]) == (80 * G, "byte/s")
    assert (frame["energy.package"]["packages"], frame["energy.package"]["unit"]) == ({"0": 100, "1": 101}, "watt")
    assert [measure["name"] for measure in frame["measures"] if measure["estimated"]] == ["flops"]


def test_the_busiest_job_comes_first(frames, node):
    jobs = frames(node)[0]["jobs"]
    assert [(job["title"], job["user"]) for job in jobs] == [(f"job {n}", "alice") for n in (9, 8, 7)]
    assert {m["name"]: m["value"] for m in jobs[0]["measures"]} == {
        "ipc": 1.5,
        "instructions": 27 * G,
        "cycles": 18 * G,
    }


def test_ended_jobs_leave_and_multiplexed_ones_are_marked(staged):
    def jobs(t):
        return {
            "tally.cgroup.cpu.cycles": {"/a": t, "/b": 2 * t, "/c": 3 * t},
            "tally.cgroup.page_faults": {"/b": t},
            "tally.event.state": {"tally.cgroup.cpu.cycles": "shared"},
            "tally.job.ended": {"/c": START + 0.5},
            "tally.job.dutycycle": {"/a": 1.0, "/b": 0.5, "/c": 1.0},
        }

    found = staged([jobs(0), jobs(1)])[0]["jobs"]
    assert [(job["cgroup"], job["measures"][0]["estimated"]) for job in found] == [("/b", True), ("/a", False)]
    assert not found[0]["measures"][1]["estimated"]  # page faults


def test_the_ipc_of_many_cpus_is_a_ratio_of_sums_and_an_idle_cpu_has_none(staged):
    def sample(t):
        return cycles(900 * t, 100 * t, 0) | {"tally.cpu.instructions": {"cpu0": 900 * t, "cpu1": 300 * t, "cpu2": 0}}

    frame = staged([sample(0), sample(1)])[0]
    assert (frame["ipc"]["value"], frame["ipc"]["cpus"]) == (1.2, {"0": 1, "1": 3, "2": None})
    assert frame["cycles"]["cpus"]["2"] == 0


def per_second(staged, rates, **more):
    """The frame of one second, at those rates by metric and instance."""
    samples = [{name: {at: n * t for at, n in row.items()} for name, row in rates.items()} | more for t in (0, 1)]
    return staged(samples)[0]


HYBRID = {
    "perfevent.hwcounters.cpu_core.instructions.value": {"cpu0": 7},
    "perfevent.hwcounters.cpu_core.cycles.value": {"cpu0": 2},
    "perfevent.hwcounters.cpu_atom.instructions.value": {"cpu1": 1},
    "perfevent.hwcounters.cpu_atom.cycles.value": {"cpu1": 2},
}


def test_a_hybrid_cpu_is_summed_over_its_kinds_of_core_before_dividing(staged):
    jobs = {f"tally.cgroup.{name.split('.', 2)[2][:-6]}": {"/a": sum(row.values())} for name, row in HYBRID.items()}
    frame = per_second(staged, HYBRID | jobs)
    assert (frame["ipc"]["value"], frame["ipc"]["cpus"]) == (2, {"0": 3.5, "1": 0.5})
    assert (frame["jobs"][0]["measures"][0]["name"], frame["jobs"][0]["measures"][0]["value"]) == ("ipc", 2)


def test_one_kind_of_core_does_not_pass_for_the_machine_when_the_other_is_lost(staged):
    lost = "perfevent.hwcounters.cpu_atom.cycles"
    samples = [{name: {at: n * t for at, n in row.items()} for name, row in HYBRID.items()} for t in (0, 1)]
    samples[1] |= {"tally.event.state": {lost: "lost"}, "tally.event.reason": {lost: "taken"}}
    samples[1][f"{lost}.value"] = {"cpu0": 0}  # so that the record has the metric, but no count
    ipc = staged(samples)[0]["ipc"]
    assert (ipc["value"], ipc["cpus"]["0"], ipc["reason"]) == (None, 3.5, "taken")


def test_an_uncore_pmus_cycles_are_not_the_cores(staged):
    frame = per_second(
        staged,
        {
            "perfevent.hwcounters.arm_dsu_0.cycles.value": {"cpu0": 1},
            "perfevent.hwcounters.armv8_pmuv3_0.cpu_cycles.value": {"cpu0": 3},
            "perfevent.hwcounters.armv8_pmuv3_0.inst_retired.value": {"cpu0": 6},
        },
    )
    assert (frame["ipc"]["value"], frame["arm_dsu_0.cycles"]["value"]) == (2, 1)


def test_an_event_counted_under_two_names_goes_into_a_ratio_once(staged):
    everywhere = {"perfevent.hwcounters.instructions.value": {"cpu0": 7, "cpu1": 1}}
    assert per_second(staged, HYBRID | everywhere)["ipc"]["value"] == 2


def test_events_spelled_with_slashes_make_a_ratio_too(staged):
    slashed = {re.sub(r"(cpu_\w+)\.(\w+)", r"\1_\2_", name): row for name, row in HYBRID.items()}
    frame = per_second(staged, slashed | {"perfevent.hwcounters.cpu_core_ref_cycles_.value": {"cpu0": 9, "cpu1": 9}})
    assert (frame["ipc"]["value"], frame["cpu_atom_cycles_"]["value"]) == (2, 2)


def test_packages_may_have_large_numbers(staged):
    packages = {"package36": 5, "package12722": 7}
    frame = per_second(staged, {"tally.memory.read_bytes": packages, "tally.memory.write_bytes": packages})
    assert (frame["bandwidth"]["value"], frame["bandwidth"]["packages"]) == (24, {"36": 10, "12722": 14})


def test_counts_past_what_a_double_holds_lose_nothing(staged):
    assert totals(staged([cycles(2**63 + 1), cycles(2**63 + 4)])) == [3]


def test_a_counter_that_steps_back_has_no_rate_and_spoils_the_sum(staged):
    found = staged([cycles(100, 100), cycles(110, 5), cycles(120, 15)])
    assert found[0]["cycles"]["cpus"] == {"0": 10, "1": None}
    assert totals(found) == [None, 20]


def test_a_cpu_that_is_away_has_no_value(staged):
    found = staged([cycles(0, 0), cycles(10, 10), cycles(20, None), cycles(30, 11), cycles(40, 21)])
    assert [frame["cycles"]["cpus"]["1"] for frame in found] == [10, None, None, 10]


def test_no_rate_spans_a_break_in_logging(staged):
    samples = [cycles(0), cycles(10), None, cycles(12), cycles(22)]
    assert [total for total in totals(staged(samples)) if total is not None] == [10, 10]


def test_a_long_step_does_not_hide_a_break(staged):
    assert totals(staged([cycles(0), cycles(10), None, cycles(12), cycles(22)], "-t", 4)) == [None]


@pytest.mark.parametrize("sign", [{"gaps": 1.0}, {"since": START + 1.5}], ids=["gaps", "since"])
def test_a_release_between_two_samples_voids_that_interval(staged, sign):
    before = {"gaps": 0.0, "since": START - 9.0}
    after = before | sign
    found = staged([cycles(0, **before), cycles(10, **before), cycles(13, **after), cycles(23, **after)])
    assert totals(found) == [10, None, 10]
    assert "interrupted" in found[1]["cycles"]["reason"]


def test_a_counter_lost_on_one_cpu_has_a_reason_and_no_total(staged):
    frame = staged([cycles(0, 0), cycles(10, None, state="lost", reason="taken on CPU 1")])[0]["cycles"]
    assert (frame["value"], frame["cpus"]["0"], frame["reason"]) == (None, 10, "taken on CPU 1")


def test_groups_logged_apart_and_at_different_intervals(tmp_path, frames):
    with Archive(tmp_path / "groups") as archive:
        for t in range(7):
            archive.sample(t, cycles(10 * t))
            archive.sample(t + 0.002, {"tally.cpu.instructions": {"cpu0": 20 * t}})
            if t in (0, 2):
                archive.sample(t + 0.004, {"tally.energy.package": {"package0": 5 * 10**6 * t}})
    found = frames(archive.path)
    assert totals(found, "ipc") == pytest.approx([2] * 6, rel=1e-5)
    assert totals(found, "energy.package") == pytest.approx([None, 5, 5, None, None, None], rel=1e-5)


def test_an_archive_of_pcps_own_agent(staged):
    """It numbers instances by position, has no package labels and no tally.*, and gives energy in mJ."""

    def sample(t):
        return {
            "perfevent.hwcounters.INSTRUCTION_RETIRED.value": {"cpu1": 30 * t, "cpu3": 10 * t},
            "perfevent.hwcounters.INSTRUCTION_RETIRED.dutycycle": {"cpu1": 0.5, "cpu3": 1.0},
            "perfevent.hwcounters.UNHALTED_CORE_CYCLES.value": {"cpu1": 10 * t, "cpu3": 10 * t},
            "perfevent.hwcounters.UNHALTED_CORE_CYCLES.dutycycle": {"cpu1": 1.0, "cpu3": 1.0},
            "perfevent.hwcounters.RAPL_PACKAGE_ENERGY.value": {"cpu3": 45_000 * t},
            "perfevent.hwcounters.RAPL_THERMAL_SPEC.value": {"cpu3": 95_000},
        }

    frame = staged([sample(0), sample(1)])[0]
    assert frame["ipc"]["cpus"] == {"1": 3, "3": 1}
    assert (frame["ipc"]["estimated"], frame["UNHALTED_CORE_CYCLES"]["estimated"]) == (True, False)
    assert (frame["RAPL_PACKAGE_ENERGY"]["value"], frame["RAPL_PACKAGE_ENERGY"]["unit"]) == (45, "watt")
    assert "RAPL_THERMAL_SPEC" not in frame


def test_start_finish_interval_and_samples(staged, frames, tmp_path):
    def seconds(found):
        return [frame["time"] - START for frame in found]

    assert seconds(staged([cycles(t) for t in range(20)], "-S", 4, "-T", 9, "-t", 3)) == [7, 10, 13]
    assert seconds(frames(tmp_path / "staged", "-s", 2)) == [1, 2]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-t", "soon"], 2, "not an interval"),
        (["-t", "0"], 2, "not an interval"),
        (["-s", "-1"], 2, "not a number of samples"),
        (["-h", "unix:/nowhere"], 2, "cannot be used together"),
        (["node17"], 2, "name a host with -h"),
        (["-S", "whenever"], 1, "not a time"),
        (["-S", "3"], 1, "needs two samples"),
        (["-m", "cylces"], 1, "did you mean cycles"),
        (["-a", "/nowhere"], 1, "cannot open the archive /nowhere"),
    ],
)
def test_mistakes_are_named(pmtally, node, options, status, message):
    done = pmtally("top", "-a", node, *options, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_an_archive_without_counters(pmtally, tmp_path):
    with Archive(tmp_path / "other") as archive:
        archive.sample(0, {"kernel.all.load": 1.0})
    assert "add them to pmlogger's config" in pmtally("top", "-a", archive.path, check=False).stderr


def test_a_pipe_gets_plain_text(pmtally, node):
    text = pmtally("top", "-a", node, "-s", 1, env=UTF8).stdout
    assert "\x1b" not in text
    assert "package 1   IPC 2.00   bandwidth 40.0 GB/s   power 101 W\n" in text
    assert re.search(r"^ flops +~4.00 G/s$", text, re.M)
    assert re.search(r"^ job 9 +alice +1.50 +27.0 G/s +18.0 G/s$", text, re.M)


def test_an_ascii_locale_gets_ascii(pmtally, big_node):
    text = pmtally("top", "-a", big_node, "-s", 1, env={"LC_ALL": "C"}).stdout
    assert text.isascii()
    assert "?" not in text


def test_no_value_none_and_very_little_look_different(pmtally, tmp_path):
    with Archive(tmp_path / "few") as archive:
        archive.sample(0, cycles(0, 0, 0))
        archive.sample(1000, cycles(0, None, 1))
    text = pmtally("top", "-a", archive.path, env=UTF8).stdout
    assert re.findall(r"^ +\d [■┈ ]+(.*)$", text, re.M) == ["0 /s", "·", "<0.01 /s"]


@pytest.mark.parametrize("width", [1, 7, 20, 39, 61, 300])
def test_no_line_passes_the_edge(pmtally, node, big_node, width):
    for archive in (node, big_node):
        text = pmtally("top", "-a", archive, "-s", 1, env={**UTF8, "COLUMNS": str(width)}).stdout
        assert max(map(len, text.splitlines())) <= width


def test_a_closed_pipe_ends_it_quietly(host, big_node):
    assert host.sh(f"pmtally top --json -a {big_node} | true").stderr == ""


@pytest.fixture
def screen(host):
    def start(archive, *options, **how):
        return host.cleanup.enter_context(Terminal(["pmtally", "top", "-a", archive, *options], **how))

    return start


def heat_cells(terminal):
    """The colour and glyph of every cell of a dense heat map."""
    rows = [y for y, line in enumerate(terminal.screen.display) if re.fullmatch(r" +\d+ [▁-█]+ *", line)]
    cells = (terminal.screen.buffer[y][x] for y in rows for x in range(6, terminal.screen.columns))
    return [(cell.fg, cell.data) for cell in cells if cell.data != " "]


def test_512_cpus_and_the_jobs_fit_an_80_by_24_terminal(screen, big_node):
    terminal = screen(big_node, columns=80, lines=24)
    text = terminal.wait_for("job 7")
    assert re.findall(r"package (\d) +IPC (\S+)", text) == [(str(p), f"{p + 1}.00") for p in range(4)]
    cells = heat_cells(terminal)
    assert len(cells) == 512
    assert [len(set(cells[p * 128 : (p + 1) * 128])) for p in range(4)] == [1] * 4
    assert len({colour for colour, _ in cells}) >= 3


def test_no_color_keeps_the_heat_in_the_glyphs(screen, big_node):
    terminal = screen(big_node, columns=80, lines=24, env={"NO_COLOR": "1"})
    terminal.wait_for("job 7")
    assert not re.search(rb"\x1b\[[0-9;]*[34][0-8](;[0-9;]*)?m", terminal.raw)
    assert len({glyph for _, glyph in heat_cells(terminal)}) >= 3


def test_it_follows_a_resize(screen, node):
    terminal = screen(node, columns=120, lines=40)
    terminal.wait_for("end  2027")
    terminal.resize(34, 16)
    terminal.wait_for(lambda text: text.startswith(" node1") and "q quit" in text.splitlines()[15] and "2.00" in text)
    terminal.resize(1, 1)
    terminal.wait_for(lambda text: not text)
    terminal.resize(100, 30)
    terminal.wait_for(lambda text: "power 101 W" in text and "q quit" in text.splitlines()[29])


def test_keys_choose_step_and_scroll(screen, tmp_path):
    terminal = screen(write_node(tmp_path / "long", 4, seconds=50), columns=80, lines=14)
    terminal.wait_for("IPC by CPU")
    terminal.press(" ")
    second = int(re.search(r"paused .*:(\d\d)", terminal.wait_for("paused"))[1])
    terminal.press("nn\x1bOC")
    assert f"08:00:{second + 2:02}" in terminal.wait_for("flops by CPU, ~estimated")
    terminal.press("\x1bOD\x1bOD")
    assert "memory write" not in terminal.wait_for("cycles by CPU")
    terminal.press("j" * 40)
    terminal.wait_for("memory write")


@pytest.mark.parametrize("stop", ["q", "\x03", signal.SIGTERM])
def test_the_terminal_is_put_back(screen, node, stop):
    terminal = screen(node)
    terminal.wait_for("IPC")
    assert terminal.screen.cursor.hidden and not terminal.echoes
    terminal.press(stop) if isinstance(stop, str) else terminal.process.send_signal(stop)
    assert terminal.finish() == 0
    assert terminal.echoes and not terminal.screen.cursor.hidden


@pytest.mark.parametrize("term", ["dumb", "no-such-terminal"])
def test_a_terminal_without_a_cursor_gets_plain_text(screen, node, term):
    terminal = screen(node, env={"TERM": term})
    assert terminal.finish() == 0
    assert b"IPC by CPU" in terminal.raw and b"\x1b" not in terminal.raw


def test_others_text_cannot_drive_the_terminal(screen, pmtally, frames, tmp_path):
    with Archive(tmp_path / "hostile", host="h\x1b[2Jost") as archive:
        for t in range(2):
            jobs = {"tally.cgroup.page_faults": {HOSTILE: t, "/日本語" * 20: t}}
            archive.sample(t, jobs | cycles(t, state="lost", reason=HOSTILE))
    terminal = screen(archive.path, columns=60)
    text = terminal.wait_for("%n%s")
    assert "/a?]0;owned??[2J?31m?b??%n%s" in text
    assert terminal.screen.title == "" and "\u202e".encode() not in terminal.raw
    wide_row = next(y for y, line in enumerate(terminal.screen.display) if "日本語" in line)
    assert "".join(terminal.screen.buffer[wide_row][x].data for x in range(52, 60)) == "1.00 /s "
    assert all(c.isprintable() or c == "\n" for c in pmtally("top", "-a", archive.path, env=UTF8).stdout)
    assert "\x1b" not in frames(archive.path)[0]["jobs"][0]["cgroup"]


def test_it_ends_with_its_terminal_even_under_nohup(host, node):
    with Terminal(["env", "--ignore-signal=HUP", "pmtally", "top", "-a", node]) as terminal:
        terminal.wait_for("IPC")
        terminal.hang_up()
        assert terminal.process.wait(30) in (0, 1)


@pytest.mark.parametrize("n_cpus", [4, 32, 512])
def test_idle_cpus_are_dim_and_do_not_set_the_scale(screen, tmp_path, n_cpus):
    with Archive(tmp_path / "idle") as archive:
        for t in range(2):
            cycles_now = {f"cpu{c}": t * (2 * G if c % 2 else 1000) for c in range(n_cpus)}
            instructions = {f"cpu{c}": t * (2 * G if c % 2 else 7000) for c in range(n_cpus)}
            archive.sample(t, {"tally.cpu.cycles": cycles_now, "tally.cpu.instructions": instructions})
    terminal = screen(archive.path, columns=100, lines=24)
    text = terminal.wait_for("totals" if n_cpus < 512 else "448")
    assert re.search(r"IPC by CPU, idle ones dim ─+ 0 \S+ 1.00", text)
    mark = "░" if n_cpus == 512 else "7.00"
    assert text.count(mark) >= n_cpus // 2
    y, line = next((y, line) for y, line in enumerate(terminal.screen.display) if mark in line)
    cell, dim = terminal.screen.buffer[y][line.index(mark)], terminal.screen.buffer[23][3]
    assert (cell.fg, cell.reverse) == (dim.fg, False)


@pytest.fixture
def busy_node(tmp_path):
    slots = {"slots": 100, "slots_retiring": 40, "slots_bad_speculation": 10, "slots_frontend": 20, "slots_backend": 30}
    work = WORK | {f"cpu.{name}": share for name, share in slots.items()}
    jobs = [
        Job("10", 0, 9999, "bob", range(8), work=work),
        Job("9", 0, 9999, "carol", range(8, 12), work=work | {"cpu.instructions": 4 * G}),
        Job("77.head", 0, 9999, "alice", range(12, 13), work=work | {"cpu.instructions": G}, cgroup="/pbs/x"),
    ]

    def add_cpus(second, metrics):
        metrics |= {f"tally.cpu.{name}": {"cpu0": share * second} for name, share in slots.items()}

    return job_archives.write_node(tmp_path, "n1", jobs, [60, 120], edit=add_cpus)


def order_of(text):
    return re.findall(r"(?m)^ job (\d+)", text)


def test_top_down_is_shown_as_shares_and_each_job_with_its_id_user_and_ratios(pmtally, frames, busy_node):
    text = " ".join(pmtally("top", "-a", busy_node, env=UTF8 | {"COLUMNS": "140"}).stdout.split())
    assert re.search(r"40.0% retiring . 10.0% bad spec. . 20.0% front end . 30.0% back end", text)
    assert "slots_retiring" not in text
    assert "job 77.head alice 1.00 CPU 0.50 4.00 G/s 30.0% 10.0% 20.0% 40.0%" in text
    assert [(job["id"], job["scheduler"]) for job in frames(busy_node)[0]["jobs"]][0] == ("10", "slurm")


def test_jobs_are_sorted_by_any_column(pmtally, screen, busy_node):
    for key, order in [("ipc", "9 10 77"), ("-ipc", "77 10 9"), ("user", "77 10 9"), ("job", "9 10 77")]:
        assert order_of(pmtally("top", "-a", busy_node, "--sort", key).stdout) == order.split()
    assert "no measure 'icp'" in pmtally("top", "-a", busy_node, "--sort", "icp", check=False).stderr
    terminal = screen(busy_node, lines=40)
    for keys, heading, order in [
        ("", "jobs", "10 9 77"),
        ("s", "by job", "9 10 77"),
        ("sr", "by user", "9 10 77"),
        ("ss", "▸IPC", "9 10 77"),
        ("r", "▸IPC", "77 10 9"),
    ]:
        terminal.press(keys)
        terminal.wait_for(
            lambda text, heading=heading, order=order: heading in text and order_of(text) == order.split()
        )


def test_a_question_mark_lists_the_keys(screen, node):
    terminal = screen(node)
    terminal.wait_for("? keys")
    terminal.press("?")
    terminal.wait_for("sort the jobs by the next column")
    terminal.press("?")
    terminal.wait_for("IPC by CPU")


def test_an_archive_of_node_totals_alone(staged):
    totals_at = lambda t: {"tally.node.cycles": G * t, "tally.node.instructions": 3 * G * t}  # noqa: E731
    assert totals(staged([totals_at(0), totals_at(1)]), "ipc") == [3]


@pytest.mark.parametrize(("event", "ipc"), [("armv8_pmuv3_0.inst_retired", 2), ("cpu_core.instructions", None)])
def test_a_jobs_event_that_names_its_pmu_covers_the_job_unless_the_cpu_is_hybrid(staged, event, ipc):
    (job,) = per_second(staged, {f"tally.cgroup.{event}": {"/a": 6}, "tally.cgroup.cycles": {"/a": 3}})["jobs"]
    assert {measure["name"]: measure["value"] for measure in job["measures"]}.get("ipc") == ipc
