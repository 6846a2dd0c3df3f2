# SPDX-License-Identifier: GPL-2.0-or-later
"""The ratios of `stat` and `top` on the real drivers. The rig retires 3 instructions in every 2 cycles."""

import json

from pytest import approx
from rig import wait_for
from rig.jobs import stat
from rig.x86 import on

EACH_KIND = [f"cpu_{kind}/{event}/" for kind in ("core", "atom") for event in ("instructions", "cpu-cycles")]


@on("alder-lake")
def test_stat_sums_the_kinds_of_core(x86):
    work = ["workload", "cpu", 0, "spin", 50, "cpu", 5, "spin", 50]
    report = stat(x86, "-e", ",".join([*EACH_KIND, "task-clock"]), "--", *work)
    count = {name: row.value for name, row in report.events.items()}
    cycles = count["cpu_core/cpu-cycles/"] + count["cpu_atom/cpu-cycles/"]
    assert report.ratios["clock"]["value"] == approx(1e9 * cycles / count["task-clock"])
    assert report.ratios["ipc"]["value"] == approx(1.5, rel=0.05)


@on("alder-lake")
def test_top_has_an_ipc_for_both_kinds_of_core(x86, x86_sandbox):
    box = x86_sandbox("\n".join(["[perf]", *EACH_KIND, ""]))

    def agrees():
        ipc = json.loads(box.run("pmtally", "top", "--json", "-s", 1, "-t", 0.3).stdout)["measures"][0]
        return (ipc["name"], ipc["cpus"]) == ("ipc", approx({str(cpu): 1.5 for cpu in x86.cpus}, rel=0.05))

    wait_for(agrees, "the IPC of every CPU")


@on("skylake-sp")
def test_stat_gives_each_cpu_and_package_its_ratios(x86):
    ratios = stat(x86, "-a", "-A", "-e", "instructions,cycles,energy.package", "--", "sleep", 0.3).cpu_ratios
    assert {int(cpu): each["ipc"]["value"] for cpu, each in ratios.items()} == approx(
        dict.fromkeys(x86.cpus, 1.5), rel=0.1
    )
    watts = {cpu: each["package_watts"]["value"] for cpu, each in ratios.items() if "package_watts" in each}
    assert list(watts) == ["0", "4"]
    assert watts["4"] / watts["0"] == approx(2, rel=0.25)
