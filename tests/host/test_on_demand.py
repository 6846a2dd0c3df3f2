# SPDX-License-Identifier: GPL-2.0-or-later
"""papi.* through a real pmcd. Other programs add page faults, so upper bounds come from cpu_clock."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from rig import SOURCE, wait_for
from rig.users import ALICE, BOB

CONFIG = "[access]\ncontrol user:alice\nread user:bob\n"
FAULTS = "papi.system.page_faults"
CLOCK = "papi.system.cpu_clock"
AUTO_ENABLE = "papi.control.auto_enable"
STATUS = "papi.control.status"

# Each list is refused whole: pmstore's text, and a part of the status.
BAD_LISTS = [
    ("cpu_clock,page_fualts", "Unknown metric name", "page_fualts"),
    ("cpu_clock ZZ*", "Unknown metric name", "ZZ* matches no event"),
    (" , ", "Bad input to pmstore", "empty"),
    ("cpu_clock page-faults:cpu=99999", "Bad input to pmstore", "99999"),
    ("cpu_clock \x1bc", "Bad input to pmstore", "?c: an event"),
    ("cpu_clock " + "x" * 600, "Result size exceeded", "longer than the limit"),
    ("cpu_clock " * 3000, "Result size exceeded", "longer than the limit"),
    ("perf::CPU-CLOCK:u perf::CPU-CLOCK:u.k", "File exists", "conflicts with that of perf::CPU-CLOCK:u"),
    (
        " ".join(f"software/config=2,config1={i}/" for i in range(257)),
        "Result size exceeded",
        "limit of 256 native events",
    ),
    (" ".join(f"mem:{0x20000000 + 8 * i:#x}:w" for i in range(20)), "No space left on device", "mem:0x2000"),
]


def clock_since(start):
    """The most that cpu_clock can have counted."""
    return (time.monotonic_ns() - start) * os.cpu_count() * 1.01


@pytest.mark.parametrize(
    "start",
    [
        'pmstore papi.control.enable "PAGE_FAULTS,CPU_CLOCK"; pmstore papi.control.reset "PAGE_FAULTS,CPU_CLOCK"',
        "pmprobe papi.preset.page_faults papi.preset.cpu_clock",
    ],
    ids=["stores", "fetch"],
)
def test_two_phase_script(sandbox, start):
    probe = "pmprobe -v papi.preset.page_faults papi.preset.cpu_clock mem.util.shmem"
    script = f"""{start}
        workload faults 20000 spin 200; {probe}; date +%s%N
        pmstore papi.control.reset "CPU_CLOCK"
        workload faults 10000; {probe}; date +%s%N"""
    output = sandbox().sh(script).stdout
    faults, clock, shared_memory = (
        [int(value) for value in re.findall(rf"^{name} 1 (\d+)$", output, re.M)][-2:]
        for name in ("papi.preset.page_faults", "papi.preset.cpu_clock", "mem.util.shmem")
    )
    before, after = map(int, re.findall(r"^\d{19}$", output, re.M))
    assert len(shared_memory) == 2
    assert faults[0] >= 20000 and faults[1] - faults[0] >= 10000
    assert clock[0] >= 200e6
    assert 0 < clock[1] <= (after - before) * os.cpu_count()


def test_only_countable_presets_are_listed_and_the_rest_say_why(sandbox):
    box = sandbox(CONFIG)
    names = box.names("papi")
    assert {FAULTS, "papi.percpu.page_faults"} <= set(names)
    assert not [name for name in names if name.startswith("papi.preset.") or name.count(".") == 1]
    assert box.names("papi.page_faults") == ["papi.page_faults"]
    assert box.names("papi.preset.total_inst") == ["papi.preset.total_inst"]
    assert "papi.system.BTAC_M" not in names
    assert box.values("papi.system.BTAC_M") == {}
    event = box.event("papi.system.BTAC_M")
    assert event.state == "refused" and event.reason
    assert "Operation not supported" in box.store("papi.control.enable", "BTAC_M", check=False).stdout
    assert f"BTAC_M: {event.reason}" in box.value(STATUS)


def test_a_value_starts_at_its_hold_though_the_config_counts_it(sandbox):
    box = sandbox("[dynamic]\nsoftware.cpu-clock\n")
    wait_for(lambda: box.total("perfevent.hwcounters.software.cpu_clock.value") > 4e8)
    with box.client() as client:
        before = client.value("tally.agent.descriptors")
        start = time.monotonic_ns()
        found = client.fetch(CLOCK, "papi.percpu.cpu_clock", "papi.cpu_clock")
        assert found[CLOCK][None] <= clock_since(start)
        assert found[CLOCK][None] == found["papi.cpu_clock"][None] == sum(found["papi.percpu.cpu_clock"].values())
        assert client.value("tally.agent.descriptors") == before


def test_reset_and_disable_reach_only_their_user(sandbox):
    box = sandbox(CONFIG)
    box.store(AUTO_ENABLE, 0)
    for user in (None, "alice"):
        box.store("papi.control.enable", "cpu_clock", user=user)
    with box.client(user="alice") as logger:
        wait_for(lambda: logger.value(CLOCK) > 4e8)
        seen = logger.value(CLOCK)
        start = time.monotonic_ns()
        box.store("papi.control.reset", "all", user="alice")
        assert box.value(CLOCK, user="alice") <= clock_since(start)
        assert logger.value(CLOCK) > seen and box.value(CLOCK) > seen
    assert box.event(CLOCK).holders == "uid 0 (enabled), uid 61001 (enabled)"
    assert box.event(CLOCK, user="bob").holders == "2 other users"
    assert CLOCK not in box.events(user="nobody")
    box.store("papi.control.disable", "*", user="alice")
    assert box.value("papi.control.enable") == "cpu_clock" and box.value(CLOCK) > seen
    box.store("papi.control.disable", "*")
    assert box.value(CLOCK) is None and "auto_enable is 0" in box.event(CLOCK).reason


def test_a_hold_lasts_with_its_client_and_then_lapses_visibly(sandbox):
    box = sandbox("[settings]\nauto_enable 1\n")
    with box.client() as logger:
        assert logger.value(FAULTS) is not None and box.value(CLOCK) is not None
        wait_for(lambda: box.event(CLOCK).state == "lapsed")
        assert box.event(FAULTS).gaps == 0 and logger.value(FAULTS) is not None
    with box.client() as client:
        assert client.value(CLOCK) is None
        assert client.event(CLOCK).gaps == 1 and "auto-enable timed out" in client.event(CLOCK).reason
        assert client.value(CLOCK) is not None


def test_a_failed_store_changes_nothing_and_only_its_user_learns_why(sandbox):
    box = sandbox(CONFIG)
    for events, error, reason in BAD_LISTS:
        assert error in box.store("papi.control.enable", events, user="alice", check=False).stdout
        assert reason in box.value(STATUS, user="alice")
    assert box.value(STATUS) == "counting nothing"
    assert not [name for name in box.names("papi") if "native" in name]
    assert "No permission" in box.store("papi.control.enable", "all", user="bob", check=False).stdout
    assert "last store failed" in box.value(STATUS, user="bob")
    assert "Bad input" in box.store("papi.control.multiplex", 2, check=False).stdout
    box.store("papi.control.enable", "cpu_clock", user="alice")
    assert box.value(STATUS, user="alice") == "counting: cpu_clock exact for uid 61001 (enabled)"


def test_a_native_event_gets_a_name(sandbox, tracefs):
    box = sandbox(CONFIG)
    name = "papi.native.syscalls_sys_enter_getpgid"
    box.store("papi.control.enable", "syscalls:sys_enter_getpgid,software/config=2,config1=0/", user="alice")
    assert name in box.names("papi.native")
    box.run("workload", "syscalls", 1234)
    assert box.value(name, user="alice") >= 1234
    assert box.value("papi.control.enable", user="alice") == "syscalls:sys_enter_getpgid,software/config=2,config1=0/"


def test_a_reload_keeps_counts_and_drops_the_holds_of_a_user_it_shuts_out(sandbox):
    box = sandbox(CONFIG + "[settings]\nauto_enable 0\n")
    box.store("papi.control.enable", "page_faults")
    box.store("papi.control.enable", "cpu_clock", user="alice")
    box.run("workload", "faults", 20000)
    box.reload("[settings]\nauto_enable 0\n")
    wait_for(lambda: "cpu_clock" not in box.value(STATUS))
    assert box.value(FAULTS) >= 20000 and box.event(FAULTS).gaps == 0


def test_a_pmcd_restart_loses_nothing(sandbox):
    box = sandbox(CONFIG)
    with box.client() as client:
        assert client.value(FAULTS) is not None
        box.run("workload", "faults", 10000)
        box.restart_pmcd()
    box.run("workload", "faults", 10000)
    assert box.value(FAULTS) >= 20000 and box.event(FAULTS).gaps == 0


def test_holds_survive_a_crash_but_not_a_reboot(sandbox):
    box = sandbox(CONFIG)
    box.store("papi.control.enable", "page_faults minor-faults", user="alice")
    assert box.value(CLOCK) is not None
    wait_for(lambda: "cpu_clock" in (box.state / "holds").read_text())
    crashed = time.time()
    box.restart_agent()
    box.run("workload", "faults", 5000)
    event = box.event(FAULTS, user="alice")
    assert (event.state, event.gaps) == ("exact", 1) and "restarted" in event.reason and event.since >= int(crashed)
    assert box.value(FAULTS, user="alice") is None and box.value(CLOCK) is None
    assert box.value(FAULTS, user="alice") >= 5000

    box.pause(box.agent_pid)
    holds = box.state / "holds"
    holds.write_text(re.sub(r"(?m)^boot .*", "boot an-earlier-one", holds.read_text()))
    box.restart_agent()
    assert box.value(STATUS) == "counting nothing"
    assert box.value(CLOCK) is not None
    assert box.values("papi.native.minor_faults").error is None


def test_a_full_disk_leaves_the_saved_holds_whole(sandbox, host, private_mounts, public_tmp):
    if not private_mounts:
        pytest.skip("a small file system needs a mount namespace")
    host.run("mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "small", public_tmp)
    host.cleanup.callback(host.run, "umount", public_tmp)
    box = sandbox(CONFIG, agent=["pmdatally", "--state-dir", public_tmp])
    box.store("papi.control.enable", "page_faults")
    assert "No space" in host.sh(f"cat /dev/zero > {public_tmp}/filler", check=False).stderr
    box.store("papi.control.enable", "cpu_clock")
    assert box.value(CLOCK) is not None
    assert re.search("will not survive a restart.*No space", box.value(STATUS))
    box.restart_agent()
    assert box.value("papi.control.enable") == "page_faults"
    assert [path.name for path in public_tmp.glob("holds*")] == ["holds"]


def resident_kib(box):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{box.agent_pid}/status").read_text())[1])


def crowd(box, users):
    """100 clients at once. Half of them leave in order, and half are killed."""
    clients = [box.client(user=users[i % len(users)]) for i in range(100)]
    for i, client in enumerate(clients):
        client.fetch(FAULTS, "papi.percpu.cpu_clock", STATUS, "tally.event.holders")
        client.store("papi.control." + ("enable", "reset", "disable", "enable", "reset")[i % 5], "c* minor-faults")
    assert "34 clients" in box.event(FAULTS).holders
    for i, client in enumerate(clients):
        (client.close if i % 2 else client.process.close)()
    wait_for(lambda: "client" not in box.event(FAULTS).holders)


def test_soak_leaves_memory_and_descriptors_flat(sandbox, build):
    # glibc's per-thread cache of freed blocks takes a dozen rounds to fill, which looks like growth.
    # So does the thread that looks names up again every 30 s.
    config = f"[access]\ncontrol user:{ALICE.uid}\nread user:{BOB.uid}\n"
    box = sandbox(config, env={"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})
    figures = []
    for _ in range(int(os.environ.get("PMTALLY_SOAK_ROUNDS", "3"))):
        crowd(box, (None, "alice", "bob"))
        figures.append((box.open_files(), resident_kib(box)))
    print("descriptors and KiB after each round:", figures)
    assert len({count for count, _ in figures}) == 1
    if not build.sanitized:  # it keeps freed memory aside
        assert figures[-1][1] - figures[1][1] <= 16


def test_valgrind_finds_nothing_in_store_errors_and_shutdown(sandbox, build):
    if build.sanitized or not shutil.which("valgrind"):
        pytest.skip("needs valgrind and a build without sanitizers")
    valgrind = ["valgrind", "--leak-check=full", "--errors-for-leak-kinds=definite,indirect", "pmdatally"]
    valgrind.insert(1, f"--suppressions={SOURCE}/tests/host/valgrind.supp")
    box = sandbox(CONFIG, agent=valgrind, timeout=60)
    root, alice, bob = box.client(), box.client(user="alice"), box.client(user="bob")
    wait_for(lambda: alice.values(AUTO_ENABLE) and bob.values(AUTO_ENABLE), "their names to be looked up")
    assert root.store("papi.control.enable", "page_faults minor-faults") is None
    for events, error, _ in BAD_LISTS:
        assert error in alice.store("papi.control.enable", events)
        assert error in alice.store("papi.control.reset", events)
    assert alice.store("papi.control.disable", "cpu_clock nonsense")
    assert root.store("papi.control.enable", "BTAC_M") and root.store("papi.control.multiplex", 2)
    assert root.store(STATUS, "x") and bob.store("papi.control.enable", "all")
    assert bob.value(CLOCK) is not None and root.value(STATUS) and root.events()
    box.spawn("pmtally", "release", "workload", "wait", user="bob").ready()
    assert "busy" in root.store("papi.control.enable", "mem:0x20000000:w")
    assert root.store(AUTO_ENABLE, 0) is None and root.store("papi.control.reset", "major_faults")
    assert "ERROR SUMMARY: 0 errors" in box.stop() + box.log


def test_the_manuals_script_on_a_modelled_pmu(sandbox):
    """In the model, instructions run at a fixed rate."""
    box = sandbox("[portable]\ncpu.cycles\n", agent=["pmdatally-model", "--cpus", 4])
    probe = "pmprobe -v papi.preset.total_inst papi.preset.L1_DCM"
    output = box.sh(f"""
        pmstore papi.control.enable "TOT_INS,L1_DCM"
        pmstore papi.control.reset "TOT_INS,L1_DCM"
        sleep 0.3; {probe}
        pmstore papi.control.reset "L1_DCM"
        sleep 0.05; {probe}""").stdout
    instructions, misses = (
        [int(value) for value in re.findall(rf"^papi.preset.{name} 1 (\d+)$", output, re.M)]
        for name in ("total_inst", "L1_DCM")
    )
    assert 0 < instructions[0] < instructions[1]
    assert 0 < misses[1] / instructions[1] < 0.99 * misses[0] / instructions[0]
    assert box.value("papi.available.num_counters", user="nobody") == 8


def test_a_scrape_takes_only_free_counters_and_all_shares_them(sandbox):
    box = sandbox("[portable]\ncpu.cycles\ncpu.branches\n", agent=["pmdatally-model", "--cpus", 4])
    box.run("pminfo", "-f", "papi")
    events = box.events()
    refused = [name for name, event in events.items() if event.state == "refused"]
    assert events["tally.cpu.branches"].state == "exact" and len(refused) > 10
    assert all("pmstore papi.control.enable" in events[name].reason for name in refused)
    box.store("papi.control.enable", "all")
    wait_for(lambda: all(box.fetch(*refused).values()))
    assert box.event(refused[0]).state == "shared"
