# SPDX-License-Identifier: GPL-2.0-or-later
"""Recipes, presets and the default set, on modelled machines of each CPU family."""

import ctypes
import functools
import json
import operator
import os
import pathlib
import re
import shutil

import pytest
from rig import SOURCE, nodes
from rig.nodes import SANDY_BRIDGE, SKYLAKE, VIRTUAL, amd, arm, intel, power

RECIPES = SOURCE / "data/recipes"
NO_PAPI = {"PAPI_CSV_EVENT_FILE": os.devnull}

MACHINES = SOURCE / "tests/machines"
HPC = "[portable]\nhpc\n"
TOP_DOWN = [f"cpu.slots_{name}" for name in ("retiring", "bad_speculation", "frontend", "backend")]
APERF = f"{nodes.DEVICES}/msr/events/aperf:event=0x01\n"


def with_id(machine, cpu_id):
    """A later line wins."""
    text = machine if isinstance(machine, str) else machine.read_text()
    return f"{text}pmtally/cpu_id:{cpu_id}\n"


def hybrid(model):
    shares = {"retiring": 0x72, "bad-spec": 0x73, "fe-bound": 0x71, "be-bound": 0x74}
    text = with_id(MACHINES / "alder-lake.txt", f"GenuineIntel-6-{model}")
    return text + nodes.pmu("cpu_atom", 10, None, {f"topdown-{name}": f"event={n:#x}" for name, n in shares.items()})


GRACE = arm("d4f") + "".join(
    nodes.pmu(f"nvidia_scf_pmu_{n}", 20 + n, {"event": "config:0-31"}, cpumask=4 * n) for n in range(2)
)
A64FX = with_id(arm("d0c"), "0x00000000460f0010")
ARROW_LAKE_H = (
    hybrid("C5-2")
    + nodes.pmu("cpu_atom", 10, cpus="4-5")
    + nodes.pmu("cpu_lowpower", 12, nodes.EVENT_AND_UMASK, cpus="6-7")
)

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
    "10-intel-sapphirerapids": (intel("8F-8", topdown=True), 8, "spr"),
    "10-intel-emeraldrapids": (intel("CF-2", topdown=True), 8, None),
    "10-intel-graniterapids": (intel("AD-1", topdown=True), 8, None),
    "05-intel-xeon6": (intel("AD-1", topdown=True), 8, None),
    "10-intel-sierraforest": (intel("AF-3", smt=False), 8, None),
    "10-intel-alderlake": (hybrid("97-2"), 8, None),
    "10-intel-meteorlake": (hybrid("AA-4"), 8, None),
    "10-intel-lunarlake": (hybrid("BD-1"), 8, None),
    "20-intel-hybrid": (hybrid("AA-4"), 8, None),
    "50-intel": (intel("FE-1", topdown=True), 8, "skx"),
    "10-amd-15h": (amd(21, "1-2"), 6, "amd64_fam15h_interlagos"),
    "10-amd-zen2": (amd(23, "31-0"), 6, "amd64_fam17h_zen2"),
    "10-amd-zen3": (amd(25, "1-1"), 6, "amd64_fam19h_zen3"),
    "10-amd-zen4": (amd(25, "11-1"), 6, "amd64_fam19h_zen4"),
    "10-amd-zen1": (amd(23, "1-2"), 6, None),
    "10-amd-zen5": (amd(26, "2-1"), 6, None),
    "50-amd": (amd(26, "50-0"), 6, "amd64_fam19h_zen4"),
    "10-arm-neoverse-n1": (arm("d0c"), 6, None),
    "10-arm-neoverse-n2": (arm("d49"), 6, None),
    "10-arm-neoverse-v1": (arm("d40"), 6, None),
    "10-arm-neoverse-v2": (arm("d4f"), 6, None),
    "05-nvidia-grace": (GRACE, 6, None),
    "10-ampere-one": (with_id(arm("d0c"), "0x00000000c00fac30"), 6, None),
    "10-fujitsu-a64fx": (A64FX, 8, None),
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


@functools.cache
def perf_table(folder):
    """The events of one of perf's folders, by their kind of PMU and their name, each as its code and unit mask."""

    def read(folder):
        files = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
        return [event for file in files if isinstance(file, list) for event in file]

    arch = next(path for path in folder.parents if path.parent.name == "arch")
    standard = {event["EventName"].lower(): event for event in read(arch) if "EventName" in event}
    table = {}
    for event in read(folder):
        event = standard.get(event.get("ArchStdEvent", "").lower(), {}) | event
        if "EventName" in event and "EventCode" in event:
            code, mask, edge, invert, least, rdwr = (
                int(event.get(key, "0").split(",")[0], 0)
                for key in ("EventCode", "UMask", "EdgeDetect", "Invert", "CounterMask", "RdWrMask")
            )
            if arch.name == "x86":
                code = code & 0xFF | code >> 8 << 32 | edge << 18 | invert << 23 | least << 24
            unit = event.get("Unit", "cpu").lower().replace("l3pmc", "l3").replace("umcpmc", "umc")
            table.setdefault(unit, {})[event["EventName"].lower()] = (code, (mask | rdwr) << 8)
    return table


def perf_tables_for(cpu_id):
    tree = os.environ.get("PMTALLY_EVENT_TREE") or pytest.skip("PMTALLY_EVENT_TREE does not name perf's event tables")
    for mapfile in pathlib.Path(tree).glob("arch/*/mapfile.csv"):
        for pattern, _, folder, _ in re.findall(r"^([^#,\n]+),(.*),(.*),(core)$", mapfile.read_text(), re.MULTILINE):
            if re.fullmatch(pattern.replace("[[:xdigit:]]", "[0-9A-Fa-f]") + "(-.*)?", cpu_id):
                return perf_table(mapfile.parent / folder)
    pytest.fail(f"perf has no table for {cpu_id}")


def is_in_table(config, events):
    """It is one event, or the union of the unit masks of several that are otherwise alike."""
    alike = [mask for code, mask in events.values() if config & ~0xFF00 == code and mask & ~config == 0]
    return (config, 0) in events.values() or (alike and functools.reduce(operator.or_, alike) == config & 0xFF00)


# The generic recipes are checked through each CPU. Grace's memory events are the driver's, and in no table.
MODELS_OF_RECIPES = [(recipe, FAMILIES[recipe][0]) for recipe in FAMILIES if not re.match("50|.*15h", recipe)]
MODELS_OF_RECIPES += [("10-intel-sapphirerapids", intel(model, topdown=True)) for model in ("CF-2", "AD-1")]
MODELS_OF_RECIPES += [("10-intel-sierraforest", intel("B6-4")), ("20-intel-hybrid", hybrid("97-2"))]
MODELS_OF_RECIPES += [("10-ampere-one", with_id(arm("d0c"), "0x00000000c00fac40"))]


@pytest.mark.parametrize(("recipe", "machine"), MODELS_OF_RECIPES, ids=[recipe for recipe, _ in MODELS_OF_RECIPES])
def test_every_event_is_in_perfs_tables(plan, recipe, machine):
    cpu_id = re.findall("pmtally/cpu_id:(.*)", machine)[-1]
    tables = perf_tables_for(cpu_id)
    if recipe == "10-intel-lunarlake":  # Linux 6.12 has few of its events; the recipe takes Meteor Lake's to be alike
        tables = {unit: events | tables.get(unit, {}) for unit, events in perf_tables_for("GenuineIntel-6-AA").items()}
    names = {name for path in RECIPES.iterdir() for name in lines_of(path.stem, r"^(?:if \S+ )?(\S+) = (?!none:)")}
    # A table may omit architectural events, and gives POWER's fixed counters their events' other codes.
    optional = {*lines_of("50-arm", r"^event (\S+)"), *lines_of("50-intel", r"^event (\S+)")}
    fixed = set(lines_of(recipe, r"^event (\S+) .* fixed"))
    wrong, checked = set(), 0
    for row in plan(without_smt(machine), None, *names, env=NO_PAPI).events:
        unit = re.sub(r"^armv8.*", "cpu", re.sub(r"^(uncore|amd)_|_\d+$", "", row["pmu"] or ""))
        for part in row["parts"] if row["state"] != "refused" and unit in tables else []:
            config, events = int(part["config"], 16), tables[unit]
            # The kernel gives the codes of generic and named events.
            if part["type"] in (0, 3) or part["name"] in fixed or re.fullmatch(r"\w+/[\w-]+/|slots", part["name"]):
                continue
            event, *masks = (
                re.sub("^(P|E|LP):", "", part["name"]).lower().replace("deliv_core", "deliv.core").split(":")
            )
            named = [events.get(f"{event}.{mask}") for mask in masks] or [events.get(event)]
            if part["name"] in optional and not all(named):
                continue
            if all(named):
                right = config == functools.reduce(operator.or_, (code | mask for code, mask in named))
            else:  # libpfm4's name, which perf spells another way
                right = is_in_table(config, events)
            checked += 1
            if not right:
                wrong.add((part["name"], hex(config)))
    assert checked > 0 and not wrong


def test_weights_and_units(plan):
    result = plan(FAMILIES["10-intel-sapphirerapids"][0], None, "cpu.flops", "memory.read_bytes", "energy.package")
    assert result.weights("cpu.flops") == {0x3C7: 1, 0x4C7: 2, 0x18C7: 4, 0x60C7: 8, 0x80C7: 16}
    assert result.weights("memory.read_bytes") == {0xCF05: 64} and len(result.rows("memory.read_bytes")) == 6
    assert result.weights("energy.package")[2] * 2**32 == pytest.approx(1e6, rel=1e-5)


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        *(
            (
                intel(model),
                {"memory.read_bytes": {0xCF05: 64, 0xCF06: 64}, "memory.write_bytes": {0xF005: 64, 0xF006: 64}},
            )
            for model in ("AD-1", "AE-1", "AF-3")
        ),
        (intel("AD-1"), {"cpu.flops_dp": {0x1C7: 1, 0x4C7: 2, 0x10C7: 4, 0x40C7: 8}}),
        (intel("AF-3"), {"cpu.flops_dp": {0x1C8: 1}, "cpu.slots": {0x3C: 6}}),
        (hybrid("C6-2"), {"cpu.flops_dp": {0x1C7: 1, 0x4C7: 2, 0x10C7: 4, 0x1C8: 1}, "cpu.slots": {0x400: 1, 0x3C: 8}}),
        (
            amd(26, "2-1"),
            {"cpu.flops": {0xF03: 1}, "memory.write_bytes": {0x20A: 64}, "L3_TCM": {0x104: 1}, "cpu.slots": {0x76: 8}},
        ),
        (GRACE, {"memory.read_bytes": {0x1A5: 32}, "memory.write_bytes": {0x1DB: 1}}),
        (
            A64FX,
            {
                "cpu.flops_dp": {0x80C7: 1, 0x80C6: 4},
                "cpu.flops_sp": {0x80C5: 1, 0x80C4: 4},
                "memory.read_bytes": {0x17: 256, 0x325: -256, 0x326: -256},
                "memory.write_bytes": {0x18: 256},
            },
        ),
    ],
    ids=["gnr", "gnr-d", "srf", "gnr-flops", "srf-core", "arl", "zen5", "grace", "a64fx"],
)
def test_the_sums_of_new_cpus(plan, machine, expected):
    result = plan(machine, None, *expected, env=NO_PAPI)
    assert {name: result.weights(name) for name in expected} == expected


def test_each_kind_of_core_has_its_own_terms(plan):
    def terms(machine, name):
        rows = plan(machine, None, name).events
        return {row["pmu"]: (len(row["parts"]), row["cpus"]) for row in rows}

    assert terms(hybrid("AA-4"), "cpu.flops") == {"cpu_core": (4, [0, 1, 2, 3]), "cpu_atom": (1, [4, 5, 6, 7])}
    assert terms(hybrid("AA-4"), "cpu.flops:cpu=5") == {"cpu_atom": (1, [5])}
    assert terms(ARROW_LAKE_H, "cpu.flops")["cpu_lowpower"] == (1, [6, 7])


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
    machine, counters, _ = FAMILIES[recipe]
    result = plan(machine)
    metrics = {row["metric"] for row in result.events}
    assert {row["state"] for row in result.events} == {"exact"}
    assert {"tally.cpu.instructions", "tally.cpu.cycles", "perfevent.hwcounters.INSTRUCTIONS_RETIRED.value"} <= metrics
    assert ("perfevent.hwcounters.UNHALTED_REFERENCE_CYCLES.value" in metrics) == ("cpu_id:0x" not in machine)
    assert all(metric.removesuffix(".value") in result.stderr for metric in metrics)

    spare = counters - len(general_counters(result.events)) - ("amd" in recipe)
    assert spare >= (1 if lines_of(recipe, "^essential .*:") and "bridge" not in recipe else 2)


def test_the_default_set_has_what_supremm_reads_where_it_fits(plan):
    def names(machine):
        return {row["metric"].split(".")[2] for row in plan(machine).events}

    assert {"MEM_LOAD_RETIRED_L1D_HIT", "FP_COMP_OPS_EXE_SSE_FP"} <= names(intel("2C-2"))
    assert {"CPU_CLK_UNHALTED", "RETIRED_INSTRUCTIONS", "RETIRED_SSE_OPS_ALL"} <= names(amd(21, "1-2"))
    assert {"perf__instructions", "perf__cycles"} <= names(arm("d08"))
    assert "SIMD_FP_256_PACKED_DOUBLE" in names(without_smt(SANDY_BRIDGE))


def test_asking_for_more_never_drops_cycles_in_silence(plan):
    config = "\n".join(["[portable]", "default", *TOP_DOWN, ""])
    result = plan(amd(25, "11-1") + APERF, config)
    assert {row["state"] for row in result.events} == {"exact"} and not result.messages("warning")
    assert {result[name]["pmu"] for name in ("cpu.cycles", "UNHALTED_CORE_CYCLES", "CPU_CLK_UNHALTED")} == {"msr"}

    result = plan(amd(25, "11-1"), config)
    assert not result.rows("cpu.cycles") and "skips tally.cpu.cycles" in str(result.messages("warning"))


@pytest.mark.parametrize("recipe", FAMILIES)
def test_the_hpc_set_is_exact_and_counts_or_names_each_metric(plan, recipe):
    machine = FAMILIES[recipe][0] + (APERF if "cpu_id:0x" not in FAMILIES[recipe][0] else "")
    result = plan(machine, HPC)
    counted = {row["event"] for row in result.events}
    skipped = " ".join(re.findall(r"the hpc set skips ([^:]*):", result.stderr)).replace(",", "").split()
    assert {row["state"] for row in result.events} == {"exact"} and {"cpu.instructions", "cpu.cycles"} <= counted
    for name in ["cpu.flops", "memory.read_bytes", "energy.package", *TOP_DOWN]:
        assert (name in counted) != (f"tally.{name}" in skipped), name
    if any(row["state"] != "refused" for row in plan(machine, None, "cpu.flops", "cpu.flops_dp").events):
        assert counted & {"cpu.flops", "cpu.flops_dp"}


def test_the_hpc_set_keeps_flops_on_skylake_and_reads_cycles_from_aperf(plan):
    result = plan(MACHINES / "skylake-sp.txt", HPC)
    assert (result["cpu.flops_dp"]["pmu"], result["cpu.cycles"]["pmu"]) == ("cpu", "msr")
    assert "(from msr/aperf/)" in result.stderr and "leaves 0 general counters" in result.stderr


@pytest.mark.parametrize("recipe", FAMILIES)
def test_the_sample_config_fits(plan, recipe):
    machine = FAMILIES[recipe][0] + (APERF if "cpu_id:0x" not in FAMILIES[recipe][0] else "")
    result = plan(machine, SOURCE / "data/perfevent.conf")
    counted = {row["event"].removeprefix("tally.") for row in result.events}
    assert {row["state"] for row in result.events} == {"exact"} and {"cpu.instructions", "cpu.cycles"} <= counted
    if re.search("rapids|forest|meteor|lunar|zen|grace|a64fx|neoverse-v", recipe):
        assert counted & {"cpu.flops", "cpu.flops_dp"}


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


@pytest.mark.parametrize("line", ["section", "hpc", "hpc cpu.flops or", "default or cpu.flops"])
def test_a_set_or_section_line_needs_names(plan, public_tmp, line):
    (public_tmp / "recipes").mkdir()
    (public_tmp / "recipes/ours.recipe").write_text(f"pmtally-recipe 1\nfamily ours\nsource us\nmatch any\n{line}\n")
    assert "ours.recipe:5: " in plan(SKYLAKE, None, "r11", env={"PMTALLY_DATA_PATH": str(public_tmp)}).stderr


def test_instructions_stay_on_zen_when_the_config_takes_every_counter(plan):
    machine = amd(25, "11-1") + APERF + f"{nodes.DEVICES}/msr/events/irperf:event=0x06\n"
    result = plan(machine, "[perf]\nr11\nr12\nr13\nr14\nr15\n[portable]\ndefault\n")
    assert [(result[name]["config"], result[name]["state"]) for name in ("cpu.instructions", "cpu.cycles")] == [
        ("0x6", "exact"),
        ("0x1", "exact"),
    ]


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
