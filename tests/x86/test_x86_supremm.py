# SPDX-License-Identifier: GPL-2.0-or-later
"""What SUPReMM's plugins rely on, with the config that we ship for them."""

import re

from rig import SOURCE, wait_for
from rig.differential import survey
from rig.x86 import on

CONFIG = (SOURCE / "data/supremm.conf").read_text()
GENERIC = ["UNHALTED_REFERENCE_CYCLES", "INSTRUCTIONS_RETIRED", "L1D_REPLACEMENT"]
FLOPS = [
    "SIMD_FP_256_PACKED_DOUBLE",
    *(f"FP_COMP_OPS_EXE_{kind}" for kind in ("SSE_FP_PACKED_DOUBLE", "SSE_SCALAR_DOUBLE", "X87")),
]
MEMORY = [f"snbep_unc_imc{box}__UNC_M_CAS_COUNT_{way}" for box in range(4) for way in ("RD", "WR")]
READ = {
    "sandy-bridge-ep-no-smt": [*GENERIC, "MEM_LOAD_UOPS_RETIRED_L1_HIT", *FLOPS, *MEMORY],
    "skylake-sp": GENERIC,
    "zen4": ["perf__instructions", "perf__cycles"],
}


@on(*READ)
def test_its_sets_are_complete_and_numbered_as_array_indexes(x86, x86_sandbox):
    """It takes the first set whose names are all in the archive, and uses an instance's number as an index."""
    box = x86_sandbox(CONFIG)
    client = box.client()
    names = [f"perfevent.hwcounters.{event}.value" for event in READ[x86.name]]
    wait_for(lambda: all(client.fetch(*names).values()), "values for all events")
    listed = {name: metric for name, metric in survey(box).items() if re.search(r"hwcounters.*value", name)}
    assert sorted(listed) == sorted(names)
    for name, metric in listed.items():
        cpus = (
            [package[0] for package in x86.model.packages]
            if "_unc_" in name
            else [cpu for package in x86.model.packages for cpu in package]
        )
        assert metric.numbers == {f"cpu{cpu}": position for position, cpu in enumerate(cpus)}, name
    assert client.value("perfevent.active") > 0


@on("skylake-sp")
def test_hotplug_moves_no_position(x86, x86_sandbox):
    def numbers():
        return survey(box)["perfevent.hwcounters.INSTRUCTIONS_RETIRED.value"].numbers

    box = x86_sandbox(CONFIG.replace("sections first", "sections first\nexclude_cpus 0"))
    before = numbers()
    assert before == {f"cpu{cpu}": cpu - 1 for cpu in range(1, 8)}
    x86.take_offline([2])
    wait_for(lambda: numbers() == {name: number for name, number in before.items() if name != "cpu2"})
    x86.bring_online([2])
    wait_for(lambda: numbers() == before)
