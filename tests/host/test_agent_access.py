# SPDX-License-Identifier: GPL-2.0-or-later
"""Who gets what, with real users on each way into pmcd; and what the agent itself may do."""

import json
import platform
import re
import time
from pathlib import Path

import pytest
from rig import wait_for

FAULTS = "perfevent.hwcounters.page_faults.value"
PRIVATE = "papi.control.auto_enable"
DENIED = "No permission to perform requested operation"
UNDECIDED = "Try again. Information not currently available"
RULES = "[perf]\npage-faults\n[access]\nread group:hpc user:pcp\ncontrol user:bob\n"


def rights(client):
    """Everyone gets the public metrics."""
    assert client.total(FAULTS) > 0
    wait_for(lambda: client.values(PRIVATE).error != UNDECIDED, "the user's groups to be looked up")
    answers = {"read": client.values(PRIVATE).error, "control": client.store(PRIVATE, 120)}
    assert set(answers.values()) <= {None, DENIED}
    return {right for right, error in answers.items() if error is None}


def test_only_root_has_access_by_default(sandbox):
    box = sandbox("[perf]\npage-faults\n")
    assert rights(box.client()) == {"read", "control"}
    for user in ("carol", "pcp", "nobody"):
        assert rights(box.client(user)) == set()
    assert rights(box.client(host=box.tcp)) == set()
    assert box.value("papi.available.version", host=box.tcp)


def test_named_users_and_groups_over_the_socket_and_nobody_over_tcp(sandbox):
    box = sandbox(RULES)
    for user, expected in {"alice": {"read"}, "pcp": {"read"}, "bob": {"read", "control"}, "carol": set()}.items():
        assert rights(box.client(user)) == expected, user
        assert rights(box.client(user, box.tcp)) == set(), user

    alice = box.client("alice")
    assert rights(alice) == {"read"}
    box.reload("[perf]\npage-faults\n", user="bob")
    assert rights(alice) == set()


@pytest.mark.parametrize("pipe", [False, True])
def test_slots_are_reused_without_their_credentials(sandbox, pipe):
    box = sandbox(RULES, pipe=pipe)
    for _ in range(3):
        with box.client() as root:
            assert rights(root) == {"read", "control"}
            assert rights(box.client(host=box.tcp)) == set()
        with box.client(host=box.tcp) as stranger:
            assert rights(stranger) == set()
    wait_for(lambda: box.value("tally.agent.clients") == 4, "the three strangers that stayed, and this client")


def test_credentials_go_with_the_pmcd_that_vouched_for_them(sandbox):
    box = sandbox(RULES)
    roots = [box.client() for _ in range(3)]
    assert all(rights(root) for root in roots)
    box.restart_pmcd(9)
    assert [rights(box.client(host=box.tcp)) for _ in range(3)] == [set()] * 3


def test_connected_clients_keep_their_rights_through_an_agent_restart(sandbox):
    box = sandbox(RULES)
    alice, stranger = box.client("alice"), box.client(host=box.tcp)
    box.restart_agent()
    assert (rights(alice), rights(stranger)) == ({"read"}, set())


REST_CLIENT = """
import json, sys, time, urllib.error, urllib.parse, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

def ask(verb, **query):
    for _ in range(600):
        try:
            return json.load(opener.open(f"http://127.0.0.1:44322/pmapi/{verb}?{urllib.parse.urlencode(query)}"))
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)
        except urllib.error.URLError:
            time.sleep(0.05)

def rights(host):
    fetched = {name: ask("fetch", hostspec=host, names=name) for name in sys.argv[1:3]}
    # pmproxy prints 0 for a metric that has no instances and no value.
    readable = [name for name, got in fetched.items() if any(i["value"] for v in got["values"] for i in v["instances"])]
    return readable, ask("store", hostspec=host, name=sys.argv[2], value=5)["success"]

print(json.dumps([rights(host) for host in sys.argv[3:]]))
"""


def test_pmproxys_anonymous_clients_can_arrive_as_pcp(sandbox, public_tmp):
    box = sandbox(RULES, wrap=["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"])
    inside = ["nsenter", f"--net=/proc/{box.pmcd_pid}/ns/net"]
    (public_tmp / "conf").write_text("[pmproxy]\nredis.enabled = false\nsecure.enabled = false\n")
    pmproxy = Path(box.sh(". $PCP_CONF; echo $PCP_BINADM_DIR").stdout.strip(), "pmproxy")
    as_pcp = ["setpriv", "--reuid=pcp", "--regid=pcp", "--clear-groups"]
    files = ["-c", public_tmp / "conf", "-l", public_tmp / "log", "-s", public_tmp / "socket"]
    box.spawn(*inside, *as_pcp, pmproxy, "-f", "-A", "-i", "127.0.0.1", "-p", 44322, *files)
    asked = box.run(*inside, "/usr/bin/python3", "-c", REST_CLIENT, FAULTS, PRIVATE, box.tcp, f"unix:{box.socket}")
    assert json.loads(asked.stdout) == [[[FAULTS], False], [[FAULTS, PRIVATE], False]]
    assert box.value(PRIVATE) == 120


def test_energy_is_coarse_for_clients_with_no_access(sandbox):
    box = sandbox("[portable]\nenergy.package\n[access]\nread user:alice\n", agent=["pmdatally-model"])
    clients = {"alice": box.client("alice"), "bob": box.client("bob"), "tcp": box.client(host=box.tcp)}
    seen = {name: [] for name in clients}
    start = time.monotonic()
    while len(set(seen["bob"])) < 2 or len(seen["bob"]) < 20:
        for name, client in clients.items():
            seen[name].append(client.value("tally.energy.package", "package0"))
        time.sleep(0.02)
    assert len(set(seen["alice"])) == len(seen["alice"])
    assert len(set(seen["bob"] + seen["tcp"])) <= time.monotonic() - start + 1


def capabilities(box):
    status = Path(f"/proc/{box.agent_pid}/status").read_text()
    masks = {name: int(mask, 16) for name, mask in re.findall(r"Cap(\w+):\s+(\w+)", status)}
    return {name: {bit for bit in range(64) if mask >> bit & 1} for name, mask in masks.items()}


DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN, PERFMON, BPF = 2, 19, 21, 38, 39
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_paranoia = pytest.mark.skipif(PARANOIA < 1, reason="this kernel lets anyone count")


def test_it_keeps_few_capabilities_and_still_reloads(sandbox, tracefs):
    box = sandbox("[perf]\npage-faults\n")
    kept = capabilities(box)
    assert kept["Prm"] <= {DAC_READ_SEARCH, SYS_PTRACE, PERFMON, BPF} | ({SYS_ADMIN} if PARANOIA > 2 else set())
    assert kept["Bnd"] == kept["Inh"] == kept["Amb"] == set()
    box.reload("[perf]\nsched:sched_switch\n")
    assert box.total("perfevent.hwcounters.sched_sched_switch.value") > 0


@needs_paranoia
def test_without_cap_perfmon_it_falls_back_on_cap_sys_admin(sandbox):
    box = sandbox("[perf]\n", agent=["setpriv", "--bounding-set=-perfmon,-bpf", "pmdatally"])
    assert capabilities(box)["Prm"] == {DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN}
    box.reload("[perf]\npage-faults\n")
    assert box.total(FAULTS) > 0


@needs_paranoia
def test_with_no_privilege_it_stays_up_and_names_the_cause(sandbox):
    box = sandbox("[perf]\npage-faults\n", user="bob")
    assert box.values(FAULTS) == {}
    assert "perf_event_paranoid is" in box.event("perfevent.hwcounters.page_faults").reason
    assert box.log.count("perf_event_paranoid is") == 1


@needs_paranoia
def test_a_containers_user_namespace_is_named(sandbox, host):
    if host.run("unshare", "--map-root-user", "true", check=False).returncode != 0:
        pytest.skip("no user namespaces")
    box = sandbox("[perf]\npage-faults\n", agent=["unshare", "--map-root-user", "pmdatally"])
    assert box.values(FAULTS) == {}
    assert "user namespace" in box.value("tally.config.messages")


# Makes one system call fail with EPERM, as a container's default profile does, and runs a program.
WITHOUT_CALL = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


def test_a_containers_seccomp_filter_is_named(sandbox, public_tmp):
    perf_event_open = {"x86_64": 298, "aarch64": 241}.get(platform.machine()) or pytest.skip("unknown call number")
    (public_tmp / "confine.py").write_text(WITHOUT_CALL)
    confined = ["/usr/bin/python3", public_tmp / "confine.py", perf_event_open, "pmdatally"]
    box = sandbox("[perf]\npage-faults\n", agent=confined)
    assert "seccomp" in box.event("perfevent.hwcounters.page_faults").reason
    assert "a seccomp filter" in box.value("tally.config.messages")


def test_lockdown_is_named(sandbox):
    script = """
        mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/security
        echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown
        exec pmdatally "$@"
    """
    box = sandbox("[perf]\npage-faults\n", agent=["unshare", "--mount", "sh", "-ec", script, "sh"])
    assert "kernel lockdown" in box.log
    assert box.total(FAULTS) > 0
