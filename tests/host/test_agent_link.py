# SPDX-License-Identifier: GPL-2.0-or-later
"""An answer that is too large for the pipe or the socket to pmcd, and is interrupted on its way."""

import ctypes
import fcntl
import os
import signal
import termios

import pytest
from rig import wait_for

N_CPUS = 2048
EVENTS = [f"model:e{i}" for i in range(16)]
METRICS = [f"perfevent.hwcounters.{event.replace(':', '_')}.value" for event in EVENTS]
SYS_PIDFD_GETFD = 438


def has_a_request(pid):
    """/proc cannot open a socket, so the descriptor is borrowed."""
    with os.fdopen(os.pidfd_open(pid), "rb") as process:
        borrowed = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process.fileno(), 0, 0)
    if borrowed < 0:
        pytest.skip("this kernel does not lend another process's descriptors")
    with os.fdopen(borrowed, "rb") as requests:
        return any(fcntl.ioctl(requests, termios.FIONREAD, bytes(4)))


def count_values(fetcher):
    return int(fetcher.readline().split()[0])


def fetch_once(fetcher):
    fetcher.writeline("1 0")
    return fetcher


def leave_half_an_answer(sandbox, build, pipe):
    """pmcd is stopped, and the agent waits for it to read on."""
    config = "\n".join(["[perf]", *EVENTS, ""])
    box = sandbox(config, agent=["pmdatally-model", "--cpus", N_CPUS], pipe=pipe, timeout=60)
    fetcher, agent = box.spawn(build.dir / "bench/fetcher", *METRICS), box.agent_pid
    wait_for(lambda: count_values(fetch_once(fetcher)) == N_CPUS * len(METRICS), "every value")
    box.pause(agent)
    fetch_once(fetcher)
    wait_for(lambda: has_a_request(agent), "the request")
    box.pause(box.pmcd_pid)
    os.kill(agent, signal.SIGCONT)
    wait_for(lambda: not has_a_request(agent) and box.status(agent, "State") == "S", "the agent to wait")
    return box, fetcher


@pytest.mark.parametrize("pipe", [True, False])
def test_an_agent_that_is_stopped_and_continued_sends_the_rest(sandbox, build, pipe):
    box, fetcher = leave_half_an_answer(sandbox, build, pipe)
    box.pause(box.agent_pid)
    os.kill(box.agent_pid, signal.SIGCONT)
    os.kill(box.pmcd_pid, signal.SIGCONT)
    assert count_values(fetcher) == N_CPUS * len(METRICS)
    assert len(box.values(METRICS[-1])) == N_CPUS


def test_the_next_pmcd_gets_nothing_of_it(sandbox, build):
    box, _ = leave_half_an_answer(sandbox, build, pipe=False)
    agent = box.agent_pid
    box.restart_pmcd(signal.SIGKILL)
    assert box.value("tally.agent.pid") == agent
    assert len(box.values(METRICS[-1])) == N_CPUS
    assert box.log.count("did not take the answer to a fetch") == 1
