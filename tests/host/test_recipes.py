# SPDX-License-Identifier: GPL-2.0-or-later
"""Recipes, presets and the default set, on modelled machines of each CPU family."""

import ctypes
import functools
import json
import operator
import os
import re
import shutil

import pytest
from rig import SOURCE, nodes
from rig.nodes import SANDY_BRIDGE, SKYLAKE, VIRTUAL, amd, arm, intel, power

RECIPES = SOURCE / "data/recipes"
NO_PAPI = {"PAPI_CSV_EVENT_FILE": os.devnull}

# A machine for each recipe, its general counters, and the libpfm4 table with its events.
FAMILIES = {
    "10-intel-nehalem": (intel("2C-2"), 4, "wsm_dp"),
    "10-intel-sandybridge": (SANDY_BRIDGE, 4, "snb_ep"),
    "10-intel-ivybridge": (intel("3E-4"), 4, "ivb_ep"),
    "10-intel-haswell": (intel("3F-2"), 4, "hsw_ep"),
    "10-intel-broadwell": (intel("4F-1"), 4, "bdw_ep"),
    "10-intel-skylake": (intel("5E-3"), 4, "skl"),
    "10-intel-skylake-sp": (SKYLAKE, 4, "skx"),
    "10-intel-icelake": (intel("7E-5", topdown=True), 8, "icx"),
    "10-intel-icelake-sp": (intel("6A-6", topdown=True), 8, "icx"),
    "10-intel-sapphirerapids": (intel("CF-2", topdown=True), 8, "spr"),
    "50-intel": (intel("AD-1", topdown=True), 8, "skx"),
    "10-amd-15h": (amd(21, "1-2"), 6, "amd64_fam15h_interlagos"),
    "10-amd-zen2": (amd(23, "31-0"), 6, "amd64_fam17h_zen2"),
    "10-amd-zen3": (amd(25, "1-1"), 6, "amd64_fam19h_zen3"),
    "10-amd-zen4": (amd(25, "11-1"), 6, "amd64_fam19h_zen4"),
    "50-amd": (amd(26, "2-1"), 6, "amd64_fam19h_zen4"),
    "10-arm-neoverse-n1": (arm("d0c"), 6, None),
    "10-arm-neoverse-n2": (arm("d49"), 6, None),
    "10-arm-neoverse-v1": (arm("d40"), 6, None),
    "10-arm-neoverse-v2": (arm("d4f"), 6, None),
    "50-arm": (arm("d08"), 6, None),
    "10-ibm-power9": (power("004e1202"), 4, None),
    "10-ibm-power10": (power("00800200"), 4, None),
}
CONSTRAINTS_ONLY = ["20-amd-zen", "20-intel-golden-cove", "20-intel-lion-cove"]


@pytest.fixture
def plan(pmtally, public_tmp):
    return nodes.Planner(pmtally, public_tmp)


def lines_of(recipe, pattern):
    return re.findall(pattern, (RECIPES / f"{recipe}.recipe").read_text(), re.MULTILINE)


def general_counters(rows):
    """The core counters that these take, with the NMI watchdog on the cycle counter."""
    fixed = {"0xc0", "0x300", "0x400", "0x8000", "0x8100", "0x8200", "0x8300"}
    intel_fixed = any(part["name"] in ("INSTRUCTION_RETIRED", "slots") for row in rows for part in row["parts"])
    return {
        (part["type"], part["config"])
        for row in rows
        if row["pmu"] in ("cpu", "armv8_pmuv3_0")
        for part in row["parts"]
        if not (intel_fixed and part["config"] in fixed) and part["config"] not in ("0x500fa", "0x600f4")
    }


def test_every_recipe_has_a_machine_here():
    assert {path.stem for path in RECIPES.iterdir()} == {*FAMILIES, *CONSTRAINTS_ONLY, "90-generic"}


def without_smt(machine):
    return machine.replace(nodes.topology(), nodes.topology(smt=False))


@pytest.mark.parametrize("recipe", FAMILIES)
def test_each_definition_encodes_and_fits_the_counters(plan, recipe):
    machine, counters, _ = FAMILIES[recipe]
    cases = [(machine, counters, r"^(\S+) = (?!none:)")]
    if lines_of(recipe, "^if no-smt: "):
        cases.append((without_smt(machine), 8, r"^if no-smt: (\S+) = "))
    for machine, counters, pattern in cases:
        names = list(dict.fromkeys(["cpu.instructions", "cpu.cycles", *lines_of(recipe, pattern)]))
        result = plan(machine, None, *names, env=NO_PAPI)
        assert (result.status, result.stderr) == (0, ""), [row["reason"] for row in result.events]
        for name in names:
            assert len(general_counters(result.rows(name))) <= counters, name


@pytest.fixture(scope="module")
def libpfm4():
    """Encodes one of libpfm4's names, for any x86 CPU."""

    class Request(ctypes.Structure):
        _fields_ = [
            ("codes", ctypes.POINTER(ctypes.c_uint64)),
            ("name", ctypes.c_void_p),
            ("size", ctypes.c_size_t),
            ("count", ctypes.c_int),
            ("index", ctypes.c_int),
        ]

    if os.uname().machine != "x86_64":
        pytest.skip("this libpfm4 has no x86 tables")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIBPFM_ENCODE_INACTIVE", "1")
        library = ctypes.CDLL("libpfm.so.4")
        assert library.pfm_initialize() == 0

    def encode(name):
        codes = (ctypes.c_uint64 * 4)()
        request = Request(codes=codes, size=ctypes.sizeof(Request), count=4)
        assert library.pfm_get_os_event_encoding(name.encode(), 9, 0, ctypes.byref(request)) == 0, name
        return codes[0] & ~0x530000  # less the bits for privilege levels, interrupt and enable

    return encode


def raw_events(recipe):
    """Each one's code, and the names whose masks it combines."""
    for label, code in lines_of(recipe, r"^event (\S+) +r(\w+)"):
        event, *masks = label.split(":")
        yield int(code, 16), [f"{event}:{mask}" for mask in masks] or [event]


@pytest.mark.parametrize("recipe", [name for name, (_, _, table) in FAMILIES.items() if table])
def test_raw_codes_agree_with_libpfm4(libpfm4, recipe):
    table = "ivb_ep" if recipe == "50-intel" else FAMILIES[recipe][2]  # it has the architectural names too
    for code, names in raw_events(recipe):
        assert code == functools.reduce(operator.or_, (libpfm4(f"{table}::{name}") for name in names)), names


def test_raw_codes_agree_with_intels_files_for_emerald_rapids(shared_data):
    def read(name):
        return json.loads((shared_data / f"vendor-events/emeraldrapids_{name}.json").read_text())["Events"]

    codes = {
        event["EventName"]: int(event["EventCode"][:4], 16)
        | int(event["UMask"], 16) << 8
        | int(event.get("CounterMask", 0)) << 24
        for event in read("core") + read("uncore")
    }
    for code, names in raw_events("10-intel-sapphirerapids"):
        names = [name.replace(":", ".").replace("DELIV_CORE", "DELIV.CORE") for name in names]
        assert code == functools.reduce(operator.or_, (codes[name] for name in names)), names
    assert (codes["UNC_M_CAS_COUNT.RD"], codes["UNC_M_CAS_COUNT.WR"]) == (0xCF05, 0xF005)


def test_weights_and_units(plan):
    result = plan(FAMILIES["10-intel-sapphirerapids"][0], None, "cpu.flops", "memory.read_bytes", "energy.package")
    assert result.weights("cpu.flops") == {0x3C7: 1, 0x4C7: 2, 0x18C7: 4, 0x60C7: 8, 0x80C7: 16}
    assert result.weights("memory.read_bytes") == {0xCF05: 64} and len(result.rows("memory.read_bytes")) == 6
    assert result.weights("energy.package")[2] * 2**32 == pytest.approx(1e6, rel=1e-5)


@pytest.mark.parametrize(
    ("machine", "name", "reason"),
    [
        (SANDY_BRIDGE, "cpu.flops_dp", "retried"),
        (SKYLAKE, "cpu.slots_backend", "SMT"),
        (amd(25, "1-1"), "memory.read_bytes", "approximate"),
        (arm("d0c", ["inst_retired", "cpu_cycles"]), "cpu.l1d_misses", "l1d_cache_refill"),
        (VIRTUAL, "TOT_INS", "no hardware PMU"),
    ],
    ids=["overcounts", "smt", "approximate", "not-in-sysfs", "virtual"],
)
def test_an_unsound_metric_is_absent_with_the_reason(plan, machine, name, reason):
    row = plan(machine, None, name)[name]
    assert row["state"] == "refused" and reason in row["reason"]


@pytest.mark.parametrize("recipe", FAMILIES)
def test_the_default_set_fits_beside_the_watchdog_and_has_the_names_that_atop_reads(plan, recipe):
    machine, counters, table = FAMILIES[recipe]
    result = plan(machine)
    metrics = {row["metric"] for row in result.events}
    assert {row["state"] for row in result.events} == {"exact"}
    assert {"tally.cpu.instructions", "tally.cpu.cycles", "perfevent.hwcounters.INSTRUCTIONS_RETIRED.value"} <= metrics
    assert ("perfevent.hwcounters.UNHALTED_REFERENCE_CYCLES.value" in metrics) == bool(table)
    assert all(metric.removesuffix(".value") in result.stderr for metric in metrics)

    spare = counters - len(general_counters(result.events)) - ("amd" in recipe)
    assert spare >= (1 if lines_of(recipe, "^essential .*:") and "bridge" not in recipe else 2)


def test_the_default_set_has_what_supremm_reads_where_it_fits(plan):
    def names(machine):
        return {row["metric"].split(".")[2] for row in plan(machine).events}

    assert {"MEM_LOAD_RETIRED_L1D_HIT", "FP_COMP_OPS_EXE_SSE_FP"} <= names(intel("2C-2"))
    assert {"CPU_CLK_UNHALTED", "RETIRED_INSTRUCTIONS", "RETIRED_SSE_OPS_ALL"} <= names(amd(21, "1-2"))
    assert "SIMD_FP_256_PACKED_DOUBLE" in names(without_smt(SANDY_BRIDGE))


def test_the_default_set_with_no_pmu(plan):
    result = plan(VIRTUAL)
    assert {row["pmu"] for row in result.events} == {"software"} and result["cpu.page_faults"]["state"] == "exact"
    assert result.status == 0 and "no hardware PMU" in result.stderr


def test_the_default_set_gives_way_to_the_rest_of_the_config(plan):
    machine = FAMILIES["10-intel-icelake"][0]
    result = plan(machine, "[perf]\nr11\nr12\nr13\nr14\n[portable]\ndefault\n")
    assert len(general_counters(result.events)) == 6 and result.rows("cpu.cache_misses")


def test_a_user_extends_and_overrides_recipes(plan, public_tmp):
    folder = public_tmp / "recipes"
    folder.mkdir()
    head = "pmtally-recipe 1\nfamily ours\nsource our notes\nmatch libpfm4 skx\n"
    (folder / "ours.recipe").write_text(
        f"{head}metric cpu.divides count Divisions\ncpu.divides = 0.5 * r114 - r214\ncpu.branches = r4c4\n"
    )
    (folder / "broken.recipe").write_text(f"{head}cpu.cycles = r1 * r2\n")
    result = plan(
        SKYLAKE,
        None,
        "cpu.divides,cpu.branches,cpu.cycles",
        env={"PMTALLY_DATA_PATH": f"{public_tmp}:{RECIPES.parent}"},
    )
    assert result.weights("cpu.divides") == {0x114: 0.5, 0x214: -1}
    assert (result["cpu.branches"]["config"], result["cpu.cycles"]["config"]) == ("0x4c4", "0x3c")
    assert "broken.recipe:5: " in result.stderr


def test_a_preset_never_covers_just_one_kind_of_core(plan, public_tmp):
    (public_tmp / "recipes").mkdir()
    (public_tmp / "recipes/ours.recipe").write_text(
        "pmtally-recipe 1\nfamily ours\nsource our notes\nmatch any\nLD_INS = cpu_core/event=0xd0/\n"
    )
    machine = SOURCE / "tests/machines/alder-lake.txt"
    result = plan(machine, None, "LD_INS", "TOT_INS", env={"PMTALLY_DATA_PATH": str(public_tmp), **NO_PAPI})
    assert "the cores of cpu_atom lack" in result["LD_INS"]["reason"]
    assert {row["pmu"] for row in result.rows("TOT_INS")} == {"cpu_core", "cpu_atom"}


def test_presets_come_from_papi_then_recipes_then_the_kernel(plan, public_tmp):
    table = public_tmp / "papi_events.csv"
    table.write_text(
        "CPU,skx\nPRESET,PAPI_TOT_INS,DERIVED_ADD,r11,r12\nPRESET,PAPI_TOT_CYC,NOT_DERIVED,NO_SUCH_EVENT\n"
        "PRESET,PAPI_BR_INS,DERIVED_POSTFIX,N0|N1|/|,r11,r12\nPRESET,PAPI_L2_DCM,DERIVED_SUB,PAPI_TOT_INS,r13\n"
    )
    names = ["total_inst", "papi_tot_cyc:cpu=2", "BR_INS", "L2_DCM", "L1_LDM", "CSR_FAL", "TOT_INZ"]
    result = plan(SKYLAKE, None, *names, env={"PAPI_CSV_EVENT_FILE": str(table)})
    assert result.weights("total_inst") == {0x11: 1, 0x12: 1}
    assert result.weights("L2_DCM") == {0x11: 1, 0x12: 1, 0x13: -1}
    assert (result[names[1]]["config"], result[names[1]]["cpus"]) == ("0x3c", [2])
    assert (result["L1_LDM"]["type"], result["L1_LDM"]["config"]) == (3, "0x10000")
    assert "not a weighted sum" in result["BR_INS"]["reason"]
    assert "neither PAPI nor a recipe" in result["CSR_FAL"]["reason"]
    assert "did you mean TOT_INS" in result["TOT_INZ"]["reason"]


@pytest.mark.parametrize("recipe", ["10-intel-sandybridge", "10-intel-skylake-sp", "10-amd-zen3"])
def test_presets_agree_with_papi_itself(plan, host, libpfm4, recipe):
    if not shutil.which("papi_avail"):
        pytest.skip("PAPI's tools are not installed")
    machine, _, table = FAMILIES[recipe]
    listing = host.run("papi_avail", "-d", env={"LIBPFM_FORCE_PMU": table}).stdout
    natives = {
        block.split()[0]: re.findall(r"Native Code\[\d+\]: \w+ \|(.*)\|", block)
        for block in listing.split("\nPAPI_")[1:]
    }
    defined = [name for name in natives if natives[name]]
    result = plan(machine, None, *defined)
    assert len(defined) > 15
    for name in defined:
        expected = {libpfm4(f"{table}::{native.rpartition('::')[2]}") for native in natives[name]}
        assert {code & ~0x530000 for code in result.weights(name)} == expected, name


def test_with_no_config_the_agent_serves_the_default_set_and_its_ratios(sandbox):
    box = sandbox(None, agent=["pmdatally-model", "--cpus", 8])
    assert "tally.cpu.instructions" in box.value("tally.config.messages")
    assert len(box.values("perfevent.hwcounters.UNHALTED_REFERENCE_CYCLES.value")) == 8
    assert "tally.ratio.package_watts" in box.run("pminfo", "tally.ratio").stdout.split()
    shown = box.run("pmval", "-s", 3, "-t", 0.1, "-f", 3, "-i", "cpu7", "tally.ratio.ipc").stdout
    assert float(shown.split()[-1]) == pytest.approx((0xC0 + 1) / (0x3C + 1), rel=0.01)  # the model's rates
