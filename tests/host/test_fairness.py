# SPDX-License-Identifier: GPL-2.0-or-later
"""One user cannot use up what others need, and lost state is not taken for a clean start."""

import re
import signal
import sys

import pytest
from rig import wait_for

USERS = "[access]\ncontrol user:alice user:bob\n"
FEW_DESCRIPTORS = ["prlimit", "--nofile=132"]
THREADS = """
import sys, threading
for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


def refusal(box, user, control, value):
    done = box.store(f"papi.control.{control}", value, user=user, check=False)
    return box.value("papi.control.status", user=user) if done.returncode else None


def restart(box, change):
    """Changes the state while the agent cannot save it."""
    box.value("tally.agent.pid")
    box.pause(box.agent_pid)
    change()
    box.restart_agent(signal.SIGKILL)


def reboot(box):
    restart(box, lambda: [(box.state / name).unlink() for name in ("starts", "holds")])


def test_a_modifiers_case_tells_events_apart_and_other_case_does_not(sandbox):
    box = sandbox(USERS)
    box.store("papi.control.enable", "page-faults:h", user="alice")
    box.store("papi.control.enable", "page-faults:H PAGE-FAULTS:h", user="bob")
    assert sorted(box.names("papi.native")) == ["papi.native.page_faults_H", "papi.native.page_faults_h"]
    box.run("workload", "faults", 2000)
    assert box.value("papi.native.page_faults_H", user="bob") >= 2000


def test_one_user_cannot_use_up_the_names(sandbox):
    def use(first, n):
        names = [f"software/config=2,config2={number}/" for number in range(first, first + n)]
        return refusal(box, "alice", "enable", " ".join(names)) or refusal(box, "alice", "disable", "all")

    box = sandbox(USERS)
    assert use(0, 256) is None
    assert "limit of 256 native events for one user" in use(256, 1)
    assert refusal(box, "bob", "enable", "minor-faults:u") is None
    reboot(box)
    assert use(256, 256) is None
    reboot(box)
    assert "you have added 512 metric names" in use(512, 1)
    assert use(0, 1) is None
    assert refusal(box, "bob", "enable", "minor-faults:k") is None


def test_one_user_cannot_use_up_the_descriptors_with_processes(sandbox):
    box = sandbox(USERS, wrap=FEW_DESCRIPTORS)
    sleepers = [box.spawn("workload", "wait", user="alice").ready() for _ in range(5)]
    assert [refusal(box, "alice", "attach", each.pid) is None for each in sleepers] == [True] * 4 + [False]
    assert refusal(box, "bob", "attach", box.spawn("workload", "wait", user="bob").ready().pid) is None


@pytest.mark.parametrize("attach_first", [True, False])
def test_nor_with_threads(sandbox, attach_first):
    box = sandbox(USERS, wrap=FEW_DESCRIPTORS)
    crowd = box.spawn(sys.executable, "-c", THREADS, 80, user="alice").ready()
    steps = [("attach", crowd.pid), ("enable", "minor-faults")]
    refusals = [refusal(box, "alice", *step) for step in (steps if attach_first else reversed(steps))]
    if attach_first:
        wait_for(lambda: "one user may take" in str(box.values("papi.attached.reason", user="alice")))
    else:
        assert "one user may take" in refusals[1]
    assert box.value("tally.agent.descriptors") < 80


def test_a_process_that_turns_undumpable_is_not_accused_of_more(sandbox):
    box = sandbox(USERS)
    script = (
        "import ctypes; print('ready', flush=True); input(); ctypes.CDLL(None).prctl(4, 0); print('ready'); input()"
    )
    process = box.spawn(sys.executable, "-uc", script, user="alice").ready()
    box.store("papi.control.enable", "page-faults")
    box.store("papi.control.attach", process.pid)
    process.go().ready()
    (reason,) = box.values("papi.attached.reason").values()
    assert "may no longer trace it. If that is because" in reason


def other_digit(found):
    return found[1] + ("1" if found[2] == "0" else "0")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text(path.read_text()[:-12]),
        lambda path: path.write_text(re.sub(r"(boot )(.)", other_digit, path.read_text())),
        lambda path: path.write_text(re.sub(r"boot .*", "boot ????", path.read_text())),
    ],
    ids=["deleted", "cut", "digit", "garbled"],
)
def test_lost_holds_show_as_a_gap(sandbox, damage):
    box = sandbox("")
    box.store("papi.control.enable", "minor_faults")
    restart(box, lambda: damage(box.state / "holds"))
    client = box.client()
    client.fetch("papi.system.minor_faults")
    assert client.event("papi.system.minor_faults").gaps > 0
    assert "may be lost" in box.log


def test_a_restart_with_nothing_enabled_is_clean(sandbox):
    box = sandbox("")
    restart(box, lambda: None)
    client = box.client()
    client.fetch("papi.system.minor_faults")
    assert client.event("papi.system.minor_faults").gaps == 0


@pytest.mark.parametrize("save", [lambda text: text.replace(b"\n", b"\r\n"), bytes.rstrip], ids=["crlf", "no-newline"])
def test_state_files_that_an_editor_saved_are_read_whole(sandbox, save):
    def edit():
        for name in ("holds", "attached", "starts", "registry"):
            (box.state / name).write_bytes(save((box.state / name).read_bytes()))

    box = sandbox("")
    process = box.spawn("workload", "wait").ready()
    box.store("papi.control.enable", "minor-faults:u")
    box.store("papi.control.attach", process.pid)
    restart(box, edit)
    assert box.value("papi.control.enable") == "minor-faults:u"
    assert box.value("papi.control.attach") == str(process.pid)
    assert box.value("tally.agent.restarts") == 1
    assert "Warning" not in box.log
