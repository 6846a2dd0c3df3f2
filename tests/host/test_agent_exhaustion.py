# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent when it runs out of descriptors or memory."""

import mmap
import os
import resource
import signal
import socket
import struct
from pathlib import Path

import pytest
from rig import wait_for

CONFIG = "[perf]\npage-faults\n"
FAULTS = "perfevent.hwcounters.page_faults.value"


def limit_descriptors(pid, limit):
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]))


def test_pmcd_connects_when_every_descriptor_is_in_use(sandbox):
    box = sandbox(CONFIG)
    pid = box.value("tally.agent.pid")
    in_use = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    limit_descriptors(pid, min(set(range(len(in_use) + 1)) - in_use))
    for number in (signal.SIGKILL, signal.SIGTERM):
        box.restart_pmcd(number)
        assert box.value("tally.agent.pid") == pid
        assert box.total(FAULTS) > 0


def test_a_connection_that_cannot_be_accepted_is_dropped(sandbox):
    box = sandbox(CONFIG)
    words = Path(f"/proc/{box.agent_pid}/cmdline").read_text().split("\0")
    limits = resource.prlimit(box.agent_pid, resource.RLIMIT_NOFILE)
    limit_descriptors(box.agent_pid, 3)
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(next(word for word in words if word.endswith(".socket")))
        with pytest.raises(ConnectionResetError):
            caller.recv(1)
    assert box.total(FAULTS) > 0
    resource.prlimit(box.agent_pid, resource.RLIMIT_NOFILE, limits)  # LeakSanitizer needs some at the exit
    assert box.log.count("cannot accept pmcd's connection: Too many open files") == 1


# Counts down a number in a shared file. The allocation that finds it at 1 fails.
FAILING_MALLOC = """
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static volatile int *left;
__attribute__((constructor)) static void start(void)
{
    left = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, open(COUNTDOWN, O_RDWR), 0);
}
#define UNLESS_DUE(call) (left && *left && --*left == 0 ? (errno = ENOMEM, NULL) : call)
void *malloc(size_t size) { return UNLESS_DUE(__libc_malloc(size)); }
void *calloc(size_t n, size_t size) { return UNLESS_DUE(__libc_calloc(n, size)); }
void *realloc(void *old, size_t size) { return UNLESS_DUE(__libc_realloc(old, size)); }
"""


def test_no_failed_allocation_in_a_store_or_a_fetch_is_a_crash(sandbox, host, build, public_tmp):
    if build.sanitized:
        pytest.skip("the sanitizers have their own malloc")
    countdown, source, library = (public_tmp / name for name in ("countdown", "failing.c", "failing.so"))
    countdown.write_bytes(bytes(4))
    source.write_text(FAILING_MALLOC)
    host.run("cc", "-shared", "-fPIC", f'-DCOUNTDOWN="{countdown}"', "-o", library, source)
    # A use of freed memory shows at once.
    poison = ["MALLOC_PERTURB_=165", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"]
    box = sandbox(CONFIG, agent=["env", f"LD_PRELOAD={library}", *poison, "pmdatally"], timeout=1)
    box.store("papi.control.enable", "minor_faults")

    def answers():
        os.kill(box.pmcd_pid, signal.SIGHUP)  # it takes back an agent that it has dropped
        return box.fetch(FAULTS)[FAULTS]

    with countdown.open("r+b") as file, mmap.mmap(file.fileno(), 4) as shared:
        for nth in range(1, 1000):
            with box.client() as client:
                client.values("tally.agent.pid")
                shared[:] = struct.pack("i", nth)
                client.store("papi.control.auto_enable", 100)
                client.values(FAULTS)
                was_due, shared[:] = not any(shared[:]), bytes(4)
            wait_for(answers, "the agent to answer again")
            if not was_due:
                break
    assert nth > 5
    assert "minor_faults" in box.value("papi.control.status")
    box.expected_deaths = nth
    errors = box.stop()
    assert "killed by signal" not in errors
    assert "exited with status 1" in errors
    assert "libpcp ran out of memory" in "".join(log.read_text() for log in box.scratch.glob("perfevent.log*"))
