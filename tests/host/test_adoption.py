# SPDX-License-Identifier: GPL-2.0-or-later
"""Taking on pmdaperfevent's identifiers, and what readers of perfevent.* rely on."""

import pytest
from rig.differential import start_theirs, survey

CONFIG = """\
[perf]
perf::PAGE-FAULTS
perf::CPU-CLOCK 1
[twice:derived]
perf::CPU-CLOCK 1 2.0
[dynamic]
software.context-switches
"""
POSITIONS = "[settings]\ninstance_numbers positions\n"
CLOCK = "perfevent.hwcounters.perf__CPU_CLOCK.value"


@pytest.fixture(autouse=True)
def two_cpus(cpus):
    if not {0, 1} <= set(cpus):
        pytest.skip("needs CPUs 0 and 1")


def identifiers(box):
    return {name: (metric.pmid, metric.indom, metric.numbers) for name, metric in survey(box).items()}


def adopt(box, theirs, build):
    (box.state / "adopt").write_text(theirs.run("sh", build.original / "packaging/pmtally-rewrite", "--layout").stdout)
    box.restart_agent()


def assert_like(box, theirs):
    ours, wanted = identifiers(box), identifiers(theirs)
    assert ours == {name: found for name, found in wanted.items() if found[2] or found[1] == "PM_INDOM_NULL"}
    # pmlogger exits if a name that it logs goes or changes, even one that never had a value.
    assert box.run("pminfo", "-md", *wanted).stdout == theirs.run("pminfo", "-md", *wanted).stdout


def test_adopted_identifiers_last_and_a_later_takeover_replaces_them(sandbox, build):
    box, theirs = sandbox(CONFIG), start_theirs(sandbox, CONFIG)
    others = box.run("pminfo", "-m", "tally.agent", "papi.control").stdout
    assert identifiers(box)[CLOCK][2] == {"cpu1": 1}

    adopt(box, theirs, build)
    assert not (box.state / "adopt").exists()
    box.restart_agent()
    assert_like(box, theirs)
    assert identifiers(box)[CLOCK][2] == {"cpu1": 0}
    assert "127.0" in {found[1] for found in identifiers(box).values()}
    assert box.value("tally.agent.collisions") == 0

    edited = CONFIG.replace("[twice", "perf::TASK-CLOCK\n[twice")
    box.reload(edited)
    assert identifiers(box)[CLOCK] == identifiers(theirs)[CLOCK]
    theirs = start_theirs(sandbox, edited)
    assert identifiers(box)[CLOCK] != identifiers(theirs)[CLOCK]
    adopt(box, theirs, build)
    assert_like(box, theirs)
    assert box.run("pminfo", "-m", "tally.agent", "papi.control").stdout == others

    box.reload("[settings]\ninstance_numbers cpus\n" + edited)
    assert identifiers(box)[CLOCK][2] == {"cpu1": 1}


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_client_that_lives_through_a_restart_sees_one_inactive_sample(sandbox, over_tcp):
    """SUPReMM then discards the job's counters. Otherwise it would report negative FLOPs."""
    box = sandbox(CONFIG)
    client = box.client(host=box.tcp if over_tcp else None)
    active = client.value("perfevent.active")
    assert active > 0
    box.restart_agent()
    assert box.value("perfevent.active") == active
    assert [client.value("perfevent.active") for _ in range(2)] == [0, active]
    box.restart_pmcd()
    assert box.value("perfevent.active", host=box.tcp) == active


def test_a_damaged_layout_stops_the_agent_and_changes_nothing(host, root, public_tmp):
    (public_tmp / "adopt").write_text("pmtally-layout 1\nmetric perfevent.hwcounters.A.value 127.4096.0 127.0\n")
    done = host.run("pmdatally", "--no-config", "--state-dir", public_tmp, "--socket", public_tmp / "s", check=False)
    assert done.returncode == 1
    assert f"cannot adopt pmdaperfevent's identifiers: {public_tmp}/adopt:2:" in done.stderr
    assert not (public_tmp / "registry").exists()


def test_positions_number_values_labels_and_profiles(sandbox):
    box = sandbox(POSITIONS + CONFIG)
    found = survey(box)
    for name in (CLOCK, CLOCK.replace(".value", ".dutycycle"), "perfevent.derived.twice.value"):
        assert found[name].numbers == {"cpu1": 0}
        assert found[name].instance_labels["cpu1"]["cpu"] == 1
        assert "No values" not in box.run("pmval", "-s1", "-r", "-i", "cpu1", name).stdout

    box.reload(POSITIONS + "[perf]\nperf::CPU-CLOCK\n")
    assert identifiers(box)[CLOCK][2].items() >= {"cpu0": 0, "cpu1": 1}.items()


def test_an_event_that_cannot_count_resolves_but_is_not_logged(sandbox):
    """The first is refused by name, and the second by the kernel."""
    box = sandbox("[perf]\nUNHALTED_REFERENCE_CYCLES\nsoftware/config=999/\nperf::PAGE-FAULTS\n")
    refused = [name + ".value" for name, event in box.events().items() if event.state == "refused"]
    assert len(refused) == 2
    assert [values.error for values in box.fetch(*refused).values()] == [None, None]

    archive = box.scratch / "archive"
    box.run("pmlogger", "-s1", "-l", f"{archive}.log", archive, input="log mandatory on once perfevent.hwcounters\n")
    logged = box.run("pminfo", "-a", archive, "perfevent").stdout.split()
    assert sorted(logged) == [f"perfevent.hwcounters.perf__PAGE_FAULTS.{leaf}" for leaf in ("dutycycle", "value")]


@pytest.mark.parametrize(
    ("config", "counted", "uncounted"),
    [
        ("[perf]\npage-faults\n", 1, 0),
        ("[perf]\npage-faults\nno-such-event\nsoftware/config=999/\n", 1, 2),
        ("[settings]\nno_such_setting 1\n", 0, 1),
        ('[cgroup "/job_*"]\npage_faults\n', 1, 0),
    ],
)
def test_two_numbers_say_whether_the_config_is_counted(sandbox, config, counted, uncounted):
    box = sandbox(config)
    assert (box.value("tally.config.counted"), box.value("tally.config.uncounted")) == (counted, uncounted)
