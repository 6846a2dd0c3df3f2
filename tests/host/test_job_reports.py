# SPDX-License-Identifier: GPL-2.0-or-later
"""What job-report tools such as SUPReMM rely on in an archive."""

import re

from rig import wait_for

CONFIG = "[perf]\nperf::PAGE-FAULTS\n"
FAULTS = "perfevent.hwcounters.perf__PAGE_FAULTS.value"


def test_the_consumers_contract_holds_across_a_reload_and_a_release(sandbox):
    box = sandbox(CONFIG)
    archive = box.scratch / "archive"
    (box.scratch / "log.conf").write_text("log mandatory on 50 msec { perfevent }\n")
    box.spawn("pmlogger", "-c", box.scratch / "log.conf", "-l", box.scratch / "pmlogger.log", archive)

    def dump(metric):
        return box.run("pmdumplog", archive, metric, check=False).stdout

    def active():
        return [int(value) for value in re.findall(r"\(perfevent.active\): value (\d+)", dump("perfevent.active"))]

    def some_more():
        seen = len(active())
        return wait_for(lambda: (found := active())[seen + 1 :] and found, "more samples")

    n_cpus = some_more()[0]
    box.reload(CONFIG + "perf::CONTEXT-SWITCHES\n")
    assert set(some_more()) == {n_cpus, 2 * n_cpus}

    holder = box.spawn("pmtally", "release", "--", "workload", "wait").ready()
    start = len(some_more()) - 1
    assert set(some_more()[start:]) == {0}
    holder.finish()
    wait_for(lambda: active()[-1] == 2 * n_cpus, "counting to resume")

    samples = re.findall(rf"\({FAULTS}\):((?:\s+inst .*)*)", dump(FAULTS))
    instances = {tuple(re.findall(r"inst \[(.*?)\]", sample)) for sample in samples}
    assert [len(found) for found in instances] == [n_cpus]
