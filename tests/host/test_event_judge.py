# SPDX-License-Identifier: GPL-2.0-or-later
"""Every event of every CPU in perf's tree is encoded as perf encodes it. tests/x86 holds perf_tables to perf itself."""

import re
import subprocess
import sys

import pytest
from rig import SOURCE, nodes, perf_tables
from rig.perf_tables import Sysfs

# Why an event may be refused, and then only where perf cannot count it either.
REASONS = {
    "the machine lacks its PMU": r"lists no PMU",
    "its PMU is of another revision": r"whose identifier is",
    "the kernel lacks a field, or its field is too narrow": r"this kernel cannot program",
}
# On Arm these are also the kernel's generic events, which its driver maps to the tables' codes.
GENERIC = {"cpu_cycles": 0, "bus_cycles": 6}
# perf's files lack this bit of the QPI's event codes. A test below has the kernel's word for it.
QPI_EXTENSION = 1 << 21

# Where Linux's drivers put the fields. A made-up PMU has just those that perf's terms for it name.
ANY_PMU = {"event": "config:0-63"}
X86 = {"edge": "config:18", "inv": "config:23", "cmask": "config:24-31"}
INTEL_CORE = {**X86, "event": "config:0-7", "umask": "config:8-15,40-47", "any": "config:21"}
INTEL_CORE |= {"offcore_rsp": "config1:0-63", "ldlat": "config1:0-15", "frontend": "config1:0-23"}
INTEL_UNCORE = {**X86, "event": "config:0-7,21", "umask": "config:8-15,32-63", "occ_sel": "config:14-15"}
INTEL_UNCORE |= {"ch_mask": "config:36-47", "fc_mask": "config:48-50", "filter_tid": "config1:0-5"}
INTEL_UNCORE |= {"filter_state": "config1:17-23", "filter_opc": "config1:52-60", "filter_nc": "config1:62"}
AMD = {**X86, "event": "config:0-7,32-37", "umask": "config:8-15,24-27", "rdwrmask": "config:8-9"}
AMD |= {"enallslices": "config:46", "enallcores": "config:47", "sliceid": "config:48-50", "threadmask": "config:56-57"}
ARM_CMN = {"type": "config:0-15", "eventid": "config:16-26"}
CORE_PMUS = {"x86": "cpu", "arm64": "armv8_pmuv3_0", "powerpc": "cpu", "s390": "cpum_cf"}


def candidates(architecture, rows):
    if architecture == "x86":
        families = ["GenuineIntel-6", "AuthenticAMD-23", "AuthenticAMD-25", "AuthenticAMD-26"]
        return [f"{family}-{model:X}-{step}" for family in families for model in range(256) for step in (4, 7)]
    if architecture == "powerpc":
        return [f"0x{version:04x}0200" for version in range(256)]
    if architecture == "s390":
        types = [re.sub(r"\[(.).*?\]", r"\1", re.search(r"\d{3}(\d|\[.*?\])", pattern)[0]) for pattern, _ in rows]
        return [f"IBM,{kind},700,A01,{version},002f" for kind in types for version in ("3.5", "3.6", "3.7")]
    return [pattern for pattern, _ in rows]


def cpu_ids(architecture):
    """One CPU for each folder of the map."""
    rows, found = perf_tables.map_rows(architecture), {}
    for cpu_id in candidates(architecture, rows):
        found.setdefault(perf_tables.folder_for(rows, cpu_id), cpu_id)
    return {folder: found[folder] for _, folder in rows}


def instances(architecture, pmu):
    if pmu == "default_core":
        return [CORE_PMUS[architecture]]
    if "," in pmu:
        return [pmu.replace(",", f"{n}_") + "0" for n in (1, 3)]
    if re.match(r"cpu|pai_|amd_l3|amd_df|.*_\d$", pmu):
        return [pmu]
    return {"ali_drw": ["ali_drw_21000", "ali_drw_a000"], "imx8_ddr": ["imx8_ddr0"]}.get(pmu, [f"{pmu}_0", f"{pmu}_1"])


def layout(cpu_id, pmu):
    if cpu_id.startswith("GenuineIntel"):
        return INTEL_CORE if pmu.startswith("cpu") else INTEL_UNCORE
    return AMD if cpu_id.startswith("AuthenticAMD") else ARM_CMN if pmu.startswith("arm_cmn") else ANY_PMU


def machine_for(architecture, cpu_id, events, identifier=None):
    fields = {}
    hybrid = any(event.pmu == "cpu_core" for event in events)
    for event in events:
        for pmu in [] if hybrid and event.pmu == "default_core" else instances(architecture, event.pmu):
            fields.setdefault(pmu, set()).update(event.terms)
    lines = [f"pmtally/cpu_id:{cpu_id}", "devices/system/cpu/online:0-1"]
    for number, (pmu, used) in enumerate(fields.items()):
        files = {f"format/{field}": bits for field, bits in layout(cpu_id, pmu).items() if field in used}
        files |= {"type": 10 + number, **({"identifier": identifier} if identifier else {})}
        files |= {"cpu_core": {"cpus": 0}, "cpu_atom": {"cpus": 1}}.get(pmu, {})
        lines += [f"{nodes.DEVICES}/{pmu}/{path}:{content}" for path, content in files.items()]
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def tables(scratch):
    made = {}

    def get(architecture):
        if architecture not in made:
            made[architecture] = scratch / f"tables-{architecture}"
            script = [sys.executable, SOURCE / "scripts/make-tables"]
            subprocess.run([*script, perf_tables.tree(), architecture, made[architecture] / "tables"], check=True)
        return made[architecture]

    return get


@pytest.fixture
def judge(pmtally, public_tmp, tables):
    """Gives the disagreements on one machine, and counts the events that perf can count there."""
    plan = nodes.Planner(pmtally, public_tmp)

    def ask(architecture, machine, names):
        found = {}
        for first in range(0, len(names), 256):
            env = {"PMTALLY_DATA_PATH": str(tables(architecture))}
            found |= perf_tables.encodings_in(plan(machine, None, *names[first : first + 256], env=env).events)
        return found

    def run(architecture, machine, events):
        sysfs = Sysfs(machine)
        expected, wrong = sysfs.encode(events), []
        # A name with no dot keeps the meaning that libpfm4 gives it, so those are asked for without libpfm4.
        found = ask(architecture, machine, [name for name in expected if "." in name])
        found |= ask(architecture, machine + "pmtally/libpfm4:perf\n", [name for name in expected if "." not in name])
        for name in expected:
            ours, perfs = found[name], expected[name]
            is_excused = isinstance(ours, dict) or any(re.search(reason, ours) for reason in REASONS.values())
            if name.startswith("unc_q_") and isinstance(ours, dict):
                ours = {pmu: (words[0] & ~QPI_EXTENSION, *words[1:]) for pmu, words in ours.items()}
            if name in GENERIC and perfs:
                perfs = dict.fromkeys(perfs, (GENERIC[name], 0, 0, 0))
            if ours != perfs if perfs else not is_excused:
                wrong.append(f"{sysfs.cpu_id} {name}: perf has {show(perfs)}, pmtally {show(ours)}")
        run.counted += sum(map(bool, expected.values()))
        run.entries += len(events)
        return wrong

    run.counted = run.entries = 0
    return run


def show(encoding):
    return (
        {pmu: [hex(word) for word in words[:2]] for pmu, words in encoding.items()}
        if isinstance(encoding, dict)
        else encoding
    )


@pytest.mark.timeout(900)
@pytest.mark.parametrize("architecture, at_least", [("x86", 40000), ("arm64", 2000), ("powerpc", 2000), ("s390", 600)])
def test_every_event_of_every_cpu(judge, build, architecture, at_least):
    if build.sanitized and architecture == "x86":
        pytest.skip("it takes minutes under a sanitizer")
    wrong = []
    for folder, cpu_id in cpu_ids(architecture).items():
        events = perf_tables.events_of(architecture, folder)
        wrong += judge(architecture, machine_for(architecture, cpu_id, events), events)
    print(f"{judge.entries} entries, of which perf counts {judge.counted} names")
    assert not wrong, f"{len(wrong)} events:\n" + "\n".join(wrong[:3000])
    assert judge.counted >= at_least


def test_arm_uncore_events_go_by_their_pmus_identifier(judge):
    top, wrong = perf_tables.tree() / "arch/arm64", []
    events = [e for path in sorted(top.glob("*/*/sys")) for e in perf_tables.events_of("arm64", path.relative_to(top))]
    for compat in sorted({event.compat for event in events}):
        identifier = re.sub(r"\((\w+).*", r"\g<1>02", compat)
        wrong += judge("arm64", machine_for("arm64", "0x00000000410fd0c0", events, identifier), events)
    assert not wrong, "\n".join(wrong[:50])
    assert judge.counted >= 100


@pytest.mark.parametrize("name", ["alder-lake", "emerald-rapids", "skylake-sp", "zen4"])
def test_every_event_with_a_kernels_own_pmus_and_formats(judge, pmtally, name):
    machine = (SOURCE / f"tests/machines/{name}.txt").read_text()
    sysfs = Sysfs(machine)
    # These files give a kind's formats once.
    for pmu, files in sysfs.files.items():
        first = sysfs.files.get(re.sub(r"_\d+$", "_0", pmu), files)
        machine += "".join(f"{nodes.DEVICES}/{pmu}/{path}:{first[path]}\n" for path in first if "format/" in path)
    events = perf_tables.events_of("x86", perf_tables.folder_for(perf_tables.map_rows("x86"), sysfs.cpu_id))
    wrong = judge("x86", machine, events)
    assert not wrong, "\n".join(wrong[:50])
    assert judge.counted > 200


def test_qpi_events_get_the_bit_that_perfs_files_lack(pmtally, public_tmp, tables):
    """The kernel's drs_data is event=0x102,umask=0x08."""
    machine = machine_for("x86", "GenuineIntel-6-2D-7", perf_tables.events_of("x86", "jaketown"))
    names = ["uncore_qpi/event=0x102,umask=0x08/", "unc_q_rxl_flits_g1.drs_data", "unc_q_rxl_flits_g0.data"]
    plan = nodes.Planner(pmtally, public_tmp)(machine, None, *names, env={"PMTALLY_DATA_PATH": str(tables("x86"))})
    found = perf_tables.encodings_in(plan.events)
    assert found[names[1]] == found[names[0]] and found[names[2]]["uncore_qpi_1"][0] == 0x201
