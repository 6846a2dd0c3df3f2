# SPDX-License-Identifier: GPL-2.0-or-later
"""perfevent.conf, as `pmtally check` applies it to modelled machines."""

from pathlib import Path

import pytest
from rig import SOURCE, nodes
from rig.nodes import SANDY_BRIDGE, SKYLAKE, VIRTUAL

READS = "snbep_unc_imc0::UNC_M_CAS_COUNT:RD"
WRITES = "snbep_unc_imc0::UNC_M_CAS_COUNT:WR"
ALL_CPUS = list(range(8))


@pytest.fixture
def plan(pmtally, public_tmp):
    return nodes.Planner(pmtally, public_tmp)


def cpus_of(result):
    return {row["event"]: row["cpus"] for row in result.events}


def test_placements(plan):
    result = plan(SANDY_BRIDGE, "[perf]\ncycles\ninstructions cpu\nbranches node\nbranch-misses 5\n")
    assert cpus_of(result) == {"cycles": ALL_CPUS, "instructions": ALL_CPUS, "branches": [0, 4], "branch-misses": [5]}
    assert result.status == 0


def test_round_robin_is_dealt_from_the_bottom_as_in_pmdaperfevent(plan):
    config = """[perf]
        page-faults cpu_rr
        context-switches cpu_rr
        no-such-event cpu_rr
        minor-faults cpu_rr
        major-faults node_rr
        cpu-migrations node_rr"""
    assert cpus_of(plan(SANDY_BRIDGE, config)) == {
        "page-faults": [3],
        "context-switches": [2],
        "no-such-event": [],
        "minor-faults": [0],
        "major-faults": [1, 5],
        "cpu-migrations": [0, 4],
    }


def test_round_robin_wraps_and_keeps_off_excluded_cpus(plan):
    config = "[settings]\nexclude_cpus 0, 2-4\n[perf]\ncycles\nbranches node\n"
    config += "".join(f"r{code} node_rr\n" for code in (13, 12, 11, 10))
    assert cpus_of(plan(SANDY_BRIDGE, config)) == {
        "cycles": [1, 5, 6, 7],
        "branches": [1, 5],
        "r10": [1, 5],
        "r11": [1, 6],
        "r12": [1, 7],
        "r13": [1, 5],
    }


def test_isolated_cpus_are_not_disturbed(plan):
    machine = SANDY_BRIDGE + "devices/system/cpu/isolated:4-5\n"
    result = plan(machine, f"[settings]\nexclude_cpus isolated\n[perf]\ncycles\nbranches 5\n{READS}\n")
    assert cpus_of(result) == {"cycles": [0, 1, 2, 3, 6, 7], "branches": [], READS: [0]}
    assert "exclude_cpus covers CPU 5" in result["branches"]["reason"]
    assert "only CPU 4" in result.messages("warning")[0]["text"]


@pytest.mark.parametrize("placement", ["", "cpu", "cpu_rr", "node", "node_rr"])
def test_an_uncore_event_counts_once_a_package_whatever_the_placement(plan, placement):
    result = plan(SANDY_BRIDGE, f"[snb_ep]\n{READS} {placement}\nRAPL:PACKAGE_ENERGY {placement}\n")
    assert cpus_of(result) == {READS: [0, 4], "RAPL:PACKAGE_ENERGY": [0, 4]}


def test_a_cpu_number_picks_an_uncore_events_package(plan):
    result = plan(SANDY_BRIDGE, f"[snb_ep]\n{READS} 4\n[dynamic]\nuncore_imc_1.cas_count_read 6\n")
    assert result[READS]["cpus"] == [4]
    assert result["uncore_imc_1.cas_count_read"]["cpus"] in ([4], [6])


def test_an_absent_cpu_is_never_another_cpu(plan):
    result = plan(SANDY_BRIDGE, "[perf]\ncycles 8\ninstructions\n")
    assert (result.status, result["cycles"]["cpus"], result["instructions"]["state"]) == (1, [], "exact")
    assert "0-7" in result["cycles"]["reason"]


def test_a_mistake_surfaces_at_its_line(plan):
    result = plan(SANDY_BRIDGE, "[dynamic]\nsoftware.page-faults\n  cpu.cpu_cycles\n  cpu.cpu-cyles\n")
    assert result["software.page-faults"]["metric"] == "perfevent.hwcounters.software.page_faults.value"
    assert result["cpu.cpu_cycles"]["config"] == "0x3c"
    (message,) = result.messages("refused")
    assert "config:4:3: " in message["text"] and "cpu-cycles" in message["text"]


def test_no_section_fits(plan):
    result = plan(SKYLAKE, "[power9]\nPM_CYC\n[arm_n1]\nCPU_CYCLES\n[dynamic]\nsoftware.page-faults\n")
    (warning,) = result.messages("warning")
    assert all(part in warning["text"] for part in ("skx", "[power9] on line 1", "[arm_n1] on line 3"))
    assert list(cpus_of(result)) == ["software.page-faults"]


def test_sections_are_not_ignored_in_silence(plan):
    config = "[perf]\nRAPL:PACKAGE_ENERGY\n[power9]\nPM_CYC\n[icx, skx]\nL1D:REPLACEMENT\n"
    result = plan(SKYLAKE, config)
    assert list(cpus_of(result)) == ["RAPL:PACKAGE_ENERGY"]
    (warning,) = result.messages("warning")
    assert "[skx] on line 5" in warning["text"] and "sections all" in warning["text"]

    result = plan(SKYLAKE, config + "[settings]\nsections all\n")
    assert (list(cpus_of(result)), result.stderr) == (["RAPL:PACKAGE_ENERGY", "L1D:REPLACEMENT"], "")


def test_one_failure_does_not_stop_everything(plan):
    result = plan(VIRTUAL, "[perf]\ncycles\npage-faults\n")
    assert (result["cycles"]["state"], result["page-faults"]["state"]) == ("refused", "exact")
    assert "no hardware counters" in result["cycles"]["reason"]


def test_an_empty_header_does_not_end_its_section(plan):
    assert list(cpus_of(plan(SKYLAKE, "[]\n[skx]\ncycles\n[]\nbranches\n"))) == ["cycles", "branches"]


def test_repeats_count_once_and_a_taken_name_is_refused(plan):
    config = "[perf]\nr11\nr11\nr12 cpu_rr\nr12 cpu_rr\nr13 0\nr13 1\nRAW:x rawcode=0x14\nRAW:x rawcode=0x15\n"
    result = plan(SKYLAKE, config)
    assert [(row["line"], row["config"]) for row in result.events] == [
        (2, "0x11"),
        (4, "0x12"),
        (6, "0x13"),
        (7, None),
        (8, "0x14"),
        (9, None),
    ]
    assert "line 6" in result.rows("r13")[1]["reason"]
    assert result.rows("RAW:x")[0]["metric"] == "perfevent.hwcounters.RAW_x.value"


def test_power_parameters_are_encoded_and_named_as_in_pmdaperfevent(plan):
    formats = {"domain": "config:0-3", "chip": "config:16-31", "core": "config:16-31"}
    formats |= {"offset": "config:32-63", "lpar": "config1:0-15"}
    events = {"CYC": "domain=?,offset=0x20,core=?,lpar=?", "BUS": "domain=0x1,offset=0x30,chip=?,lpar=0x0"}
    machine = nodes.power("004e1202") + nodes.pmu("hv_24x7", 9, formats, events, cpumask=0)
    config = """[dynamic]
        hv_24x7.BUS\tchip:0
        hv_24x7.BUS chip:1
        hv_24x7.CYC lpar:5 core:1 domain:2
        hv_24x7.CYC core:1 lpar:7 domain:3
        hv_24x7.CYC core:2"""
    *good, incomplete = plan(machine, config).events
    assert [(row["metric"].split(".")[3], row["config"], row["config1"]) for row in good] == [
        ("BUS_chip_0", "0x3000000001", "0x0"),
        ("BUS_chip_1", "0x3000010001", "0x0"),
        ("CYC_domain_2_core_1", "0x2000010002", "0x0"),
        ("CYC_domain_3_core_1_lpar_7", "0x2000010003", "0x7"),
    ]
    assert "domain" in incomplete["reason"]


def terms_of(derived):
    return [(term["event"], term["scale"]) for term in derived["terms"]]


def test_derived_takes_the_first_alternative_that_is_counted(plan):
    config = f"""[skx]\nL1D:REPLACEMENT\n[snb_ep]\n{READS} node\n{WRITES} node\nbranches\n
        [dynamic]\nuncore_imc_1.cas_count_read
        [mega-bytes:derived]\n{READS}\nL1D:REPLACEMENT\n||\n{READS} node perf_scale\n{WRITES} node 6.1e-5
        uncore_imc_1.cas_count_read perf_scale\n||\nbranches
        [elsewhere:derived]\nL1D:REPLACEMENT"""
    result = plan(SANDY_BRIDGE, config)
    (derived,) = result.derived
    assert derived["metric"] == "perfevent.derived.mega_bytes.value"
    assert terms_of(derived) == [(READS, 2**-14), (WRITES, 6.1e-5), ("uncore_imc_1.cas_count_read", 2**-14)]
    assert result.status == 0


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("cycles\nbranchs", "did you mean branches"),
        ("cycles\nbranches", "one placement"),
        ("cycles 64", "write 64.0"),
        ("cycles perf_scale", "no scale"),
        ("cycles\ncycles 0,5", "has an error"),
        ("", "no events"),
    ],
)
def test_a_doubtful_sum_is_refused_rather_than_wrong(plan, lines, reason):
    result = plan(SKYLAKE, f"[perf]\ncycles\nbranches node\n[sum:derived]\n{lines}\n")
    assert result.derived[0]["terms"] == [] and reason in result.derived[0]["reason"]
    assert result.status > 0


def test_portable_and_cgroup_sections(plan):
    config = """[skx]\ntally.cpu.branches\n[portable]\nCPU.Cycles\nenergy.p*\ncpu.slots\ncpu.cycls\nflops
        [cgroup "/a b/#*"]\npapi_tot_ins\npage-faults\ntally.cpu.cycles\nmemory.read_bytes"""
    result = plan(SKYLAKE, config)
    assert [(row["metric"], row["cgroup"], row["state"]) for row in result.events] == [
        ("tally.cpu.branches", None, "exact"),
        ("tally.cpu.cycles", None, "exact"),
        ("tally.energy.package", None, "exact"),
        ("tally.energy.platform", None, "exact"),
        ("tally.cpu.slots", None, "refused"),
        ("tally.cgroup.TOT_INS", "/a b/#*", "exact"),
        ("tally.cgroup.page_faults", "/a b/#*", "exact"),
        ("tally.cgroup.cpu.cycles", "/a b/#*", "exact"),
        ("tally.cgroup.memory.read_bytes", "/a b/#*", "refused"),
    ]
    assert "did you mean cpu.cycles" in result.stderr and "write cpu.flops" in result.stderr
    assert result.json["descriptors_per_cgroup"] == 3 * 8


ERRORS = [
    ("[perf]", None, None),
    ("cycles nodes", 8, "did you mean node"),
    ("cycles -1", 8, "from 0 to 8191"),
    ("cycles 99999999999999999999", 8, "from 0 to 8191"),
    ("cycles node cpu", 13, "keep one"),
    ("cycles, instructions", 9, "one event"),
    ("cycles chip:1", 8, "[dynamic]"),
    ("  RAW:é rawcode=1e", 9, "0x"),
    ("RAW:x", 1, "rawcode="),
    ("// comment", 1, "#"),
    ("||", 1, "derived"),
    ("multiplex off", 1, "[settings]"),
    ("branches", None, None),
    ("[skx", 5, "add ]"),
    ("[skx] cycles", 7, "line of its own"),
    ("[setings]", 2, "did you mean settings"),
    ("[sum:derive]", 2, "[NAME:derived]"),
    ("[cgroup]", 1, "one pattern"),
    ("[cgroup slurm/*]", 9, '"/slurm/*"'),
    ("[dynamic]", None, None),
    ("hv_24x7.X chips:1", 11, "did you mean chip"),
    ("[settings]", None, None),
    ("multiplexing on", 1, "did you mean multiplex"),
    ("yield everyone", 7, "nobody, jobs or configured"),
    ("duty_floor 50%", 12, "from 0 to 1"),
    ("auto_enable = 2m", 15, "seconds"),
    ("exclude_cpus 1,3-x", 16, "1,4-7"),
    ("keep_final", 11, "needs a value"),
    ("[access]", None, None),
    ("read user:pcp alice", 15, "user:alice"),
]


def test_all_errors_come_in_one_run_with_line_column_and_fix(plan):
    result = plan(SKYLAKE, "\n".join(line for line, _, _ in ERRORS))
    expected = [(number, column, fix) for number, (_, column, fix) in enumerate(ERRORS, 1) if column]
    found = result.messages("error")
    assert [(error["line"], error["column"]) for error in found] == [item[:2] for item in expected]
    for error, (number, column, fix) in zip(found, expected, strict=True):
        assert f"config:{number}:{column}: " in error["text"] and fix in error["text"]
    assert (result.status, list(cpus_of(result))) == (2, ["branches"])


CLEAN = f"""[power9 snb_ep]
L1D:REPLACEMENT node_rr # a comment
{READS} node
RAW:mine rawcode=0x1e
[dynamic]
software.page-faults 3
[sum:derived]
{READS} node perf_scale
[portable]
cpu.cycles
[settings]
exclude_cpus 1
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", " \n \t"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.rstrip(),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.replace("power9 snb_ep", ' "power9",snb_ep, '),
    ],
    ids=["crlf", "bom", "utf-16", "indented", "no-break", "no-last-newline", "upper", "lower", "commas"],
)
def test_a_file_as_people_save_it(plan, saved):
    def essence(result):
        return result.status, result.stderr, str([result.events, result.derived]).lower()

    clean = plan(SANDY_BRIDGE, CLEAN)
    assert (clean.status, len(clean.events)) == (0, 5)
    assert essence(plan(SANDY_BRIDGE, saved)) == essence(clean)


def test_limits(plan, pmtally, public_tmp):
    config = "[perf]\n" + "".join(f"r{code:x} 0\n" for code in range(0x10000, 0x10000 + 2049))
    result = plan(SKYLAKE, config)
    assert (result.status, len(result.events)) == (2, 2048)
    assert "config:2050:1: more than 2048 events" in result.stderr

    assert "512 bytes" in plan(SKYLAKE, "[perf]\n" + "x" * 513).stderr
    assert len(plan(SKYLAKE, "[perf]\n" + "?\n" * 5000).messages("error")) == 101

    result = plan(SKYLAKE, "[perf]\n" + "".join(f"cycels:c={n}\n" for n in range(60)) + "cycles 9\ncycles:u")
    assert [result.stderr.count(part) for part in ("did you mean", "finds the nearest", "0-7")] == [50, 10, 1]

    (public_tmp / "huge").write_text("#" * (1 << 20) + "\n")
    done = pmtally("check", "--config", public_tmp / "huge", check=False)
    assert done.returncode == 2 and "limit" in done.stderr


def test_text_from_the_file_cannot_drive_the_terminal(pmtally, public_tmp):
    (public_tmp / "conf").write_text('[perf]\nx\x1b[2Jy\n[cgroup "/\x1b[2J"]\npage_faults\n')
    done = pmtally("check", "--config", public_tmp / "conf", check=False)
    assert "x?[2Jy" in done.stdout and "\x1b" not in done.stdout + done.stderr


MACHINES = {
    "core2": nodes.intel("17-6"),
    "nehalem-ex": nodes.intel("2E-6"),
    "westmere-dp": nodes.intel("2C-2"),
    "sandybridge-ep": SANDY_BRIDGE,
    "haswell-ep": nodes.intel("3F-2"),
    "skylake-sp": SKYLAKE,
    "sapphirerapids": nodes.intel("8F-8", topdown=True),
    "emeraldrapids": nodes.intel("CF-2", topdown=True),
    "amd-10h": nodes.amd(16, "8-0"),
    "amd-15h": nodes.amd(21, "1-2"),
    "zen4": nodes.amd(25, "11-1"),
    "neoverse-v2": nodes.arm("d4f"),
    "power10": nodes.power("00800200"),
    "virtual": VIRTUAL.replace("6-55-4", "6-FF-0"),
}


@pytest.mark.parametrize("name", MACHINES)
def test_our_sample_counts_exactly_on(plan, name):
    result = plan(MACHINES[name], SOURCE / "data/perfevent.conf")
    assert {row["state"] for row in result.events} == {"exact"}, result.stderr
    assert result.status == 0 and not result.messages("warning")


def test_our_sample_spreads_northbridge_events_over_cores(plan):
    result = plan(MACHINES["amd-10h"], SOURCE / "data/perfevent.conf")
    placed = [row["cpus"] for row in result.events if ":" in row["event"]]
    assert placed == [[3, 7], [2, 6], [1, 5], [0, 4]]
    assert result["cpu.instructions"]["cpus"] == result["cpu.cycles"]["cpus"] == ALL_CPUS


def test_pcps_own_sample(plan):
    sample = Path("/var/lib/pcp/pmdas/perfevent/perfevent.conf")
    if not sample.exists():
        pytest.skip("PCP's perfevent agent is not installed")
    result = plan(SANDY_BRIDGE, sample)
    assert not result.messages("error")
    assert result[READS]["cpus"] == [0, 4]
    assert [scale for _, scale in terms_of(result.derived[0])] == [2**-14] * 8


class TestUsersFiles:
    @pytest.fixture
    def users(self, plan, shared_data):
        return lambda machine, name: plan(machine, shared_data / "configs" / f"{name}.conf")

    def test_commented_headers(self, users):
        result = users(SKYLAKE, "skx-commented-headers")
        assert result.status == 0 and len({row["event"] for row in result.events}) == 25

    def test_three_sections(self, users):
        result = users(SKYLAKE, "skx-three-sections")
        (warning,), (typo,) = result.messages("warning"), result.messages("refused")
        assert "[ix86arch]" in warning["text"] and "[skx_unc_imc0]" in warning["text"]
        assert "did you mean L2_RQSTS" in typo["text"]

    def test_every_event(self, users):
        result = users(nodes.intel("7E-5", topdown=True), "icl-every-event")
        assert len(result.events) > 480 and all(row["duty"] > 0 for row in result.events)
        assert result.json["descriptors"] > 8 * 350

    def test_duplicates(self, plan, users, shared_data):
        zen = nodes.amd(23, "1-1") + "pmtally/libpfm4:amd64_fam17h_zen1 amd64_rapl perf\n"
        text = (shared_data / "configs/amd-fam17h-duplicates.conf").read_text()
        names = [row["event"] for row in plan(zen, text + "[settings]\nsections all\n").events]
        assert sorted(names) == sorted({line for line in text.split() if line[0] != "["})
        result = users(zen, "amd-fam17h-duplicates")
        assert "[amd64_fam17h] on line 3" in result.messages("warning")[0]["text"]

    def test_empty_headers(self, users):
        result = users(nodes.intel("55-7"), "clx-empty-headers")
        assert result.status == 0 and len(result.events) == 23

    def test_no_header(self, users):
        result = users(nodes.amd(23, "31-0"), "no-header")
        assert "before any section" in result.messages("warning")[0]["text"]
        assert result["L1_ITLB_MISS_L2_ITLB_HIT"]["state"] == "exact"


def test_a_jobs_event_on_a_pmu_of_another_cpu_is_skipped(plan):
    result = plan(SANDY_BRIDGE, "[jobs]\ncpu_atom/instructions/\ninstructions\n")
    assert result.status == 0 and "cpu_atom/instructions/ is skipped" in result.messages("note")[0]["text"]
