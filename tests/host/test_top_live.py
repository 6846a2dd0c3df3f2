# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally top against a real pmcd and kernel."""

import json
import os
import re
import signal

from rig import OWN_ADDRESS
from rig.jobs import Cgroups
from rig.terminal import Terminal

HITS = f"mem:{OWN_ADDRESS:#x}:w:u"
FAULTS = "[perf]\nperf::PAGE-FAULTS\n"


def next_frame(top):
    frame = json.loads(top.readline())
    return frame | {measure["name"]: measure for measure in frame["measures"]}


def watch(box, *options):
    return box.machine.cleanup.enter_context(Terminal(["pmtally", "top", "-t", 0.1, *options], env=box.env))


def test_rates_add_up_to_a_known_workload_on_the_right_cpu(sandbox, cpus):
    box = sandbox(f"[perf]\n{HITS}\n")
    top = box.spawn("pmtally", "top", "--json", "-t", 0.05, "-h", box.tcp, user="alice")
    next_frame(top)
    box.run("workload", "at", OWN_ADDRESS, "cpu", cpus[-1], "hits", 5000)
    seen = dict.fromkeys(map(str, cpus), 0)
    while sum(seen.values()) < 4999.5:
        frame = next_frame(top)
        for cpu in seen:
            seen[cpu] += frame["measures"][0]["cpus"][cpu] * frame["interval"]
    assert {cpu: round(hits) for cpu, hits in seen.items() if hits} == {str(cpus[-1]): 5000}


def test_the_default_set_is_worth_watching_on_any_machine(sandbox):
    terminal = watch(sandbox(None, hostname="node17"))
    text = terminal.wait_for(lambda text: re.search(r"by CPU.*totals.*^▸(IPC|page_faults) +\d", text, re.M | re.S))
    assert "node17" in text and "package 0" in text
    assert "software.page_faults" not in text  # the same counter under another name


def test_it_survives_restarts_of_pmcd_and_of_the_agent(sandbox):
    box = sandbox(FAULTS)
    terminal = watch(box)

    def counting(text):
        return re.search(r"^▸perf__PAGE_FAULTS +\d", text, re.M)

    terminal.wait_for(counting)
    keeper = box.keeper_pid
    box.pause(keeper)  # or it would bring pmcd back before anyone saw
    box.expected_deaths += 1
    os.kill(box.pmcd_pid, signal.SIGKILL)
    try:
        terminal.wait_for(lambda text: "pmcd is not answering" in text and not counting(text))
    finally:
        os.kill(keeper, signal.SIGCONT)
    terminal.wait_for(counting)
    box.restart_agent()
    terminal.wait_for(lambda text: counting(text) and re.search(r"FAULTS .*··*[▁-█]+··*[▁-█]+$", text, re.M))


def test_a_reload_brings_new_counters_and_a_refusal_shows_its_reason(sandbox):
    box = sandbox(FAULTS)
    terminal = watch(box)
    terminal.wait_for("PAGE_FAULTS")
    box.reload("[perf]\nperf::CONTEXT-SWITCHES\nperf::PAGE-FALTS\n", check=False)
    terminal.wait_for(lambda text: "CONTEXT_SWITCHES by CPU" in text or "context_switches by CPU" in text)
    terminal.wait_for(lambda text: re.search(r"PAGE_FALTS +·  \S", text) and "PAGE_FAULTS " not in text)


def test_a_release_shows_as_no_value_not_as_zero(sandbox):
    box = sandbox(f"[perf]\n{HITS}\n")
    top = box.spawn("pmtally", "top", "--json", "-t", 0.05)
    assert next_frame(top)["measures"][0]["value"] is not None
    holder = box.spawn("pmtally", "release", "workload", "wait").ready()
    while not (frame := next_frame(top))["notice"]:
        pass
    assert "are released" in frame["notice"]
    assert frame["measures"][0]["value"] is None and set(frame["measures"][0]["cpus"].values()) == {None}
    holder.go().finish()
    while next_frame(top)["measures"][0]["value"] is None:
        pass


def test_the_busiest_job_is_on_top_until_it_ends(sandbox, host):
    cgroups = Cgroups(host)
    box = sandbox(f'[cgroup "{cgroups.top}/slurm/*/job_*"]\npage_faults\ncpu_clock\n')
    terminal = watch(box)
    cgroups.make("slurm/uid_65534/job_1", "slurm/uid_0/job_2")
    busy = cgroups.start("slurm/uid_0/job_2", "spin", 30_000).go()
    terminal.wait_for(lambda text: re.search(r"job 2 +root +[01]\.\d+ CPU .*\n job 1 +nobody +0 CPU +0 /s", text))
    busy.close()
    cgroups.remove("slurm/uid_0/job_2")
    terminal.wait_for(lambda text: "job 2" not in text and "job 1" in text)
