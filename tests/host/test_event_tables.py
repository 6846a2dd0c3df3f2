# SPDX-License-Identifier: GPL-2.0-or-later
"""The event tables as a site meets them, from small trees of our own, and perf's event syntax in check and configs."""

import json
import sys

import pytest
from rig import SOURCE, nodes

EMERALD = SOURCE / "tests/machines/emerald-rapids.txt"
SKYLAKE = SOURCE / "tests/machines/skylake-sp.txt"
ROW = ["GenuineIntel-6-CF", "v1", "new", "core"]
EVENTS = [
    {"EventName": "WIDE.ANY", "EventCode": "0xf1", "UMask": "0x1", "Counter": "0,1,2,3,4,5,6,7"},
    *({"EventName": f"NARROW.M{n}", "EventCode": "0xf2", "UMask": str(n), "Counter": "4,5"} for n in (1, 2, 4)),
    *(
        {"EventName": f"FRONT.V{n}", "EventCode": "0xf3", "Counter": "0,1,2,3", "MSRIndex": "0x3F7", "MSRValue": str(n)}
        for n in (1, 2)
    ),
    {"EventName": "UNC_MDF_CLOCKTICKS", "EventCode": "0x1", "Unit": "MDF"},
    {"EventName": "UNC_CLOCK.SOCKET", "EventCode": "0xff", "Unit": "CLOCK"},
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def make_tables(host, public_tmp):
    def make(source, architecture="x86_64"):
        script = SOURCE / "scripts/make-tables"
        return host.run(sys.executable, script, source, architecture, public_tmp / "share/tables", check=False)

    return make


@pytest.fixture
def linux(public_tmp):
    folder = public_tmp / "linux/tools/perf/pmu-events/arch/x86"
    write(folder / "mapfile.csv", ",".join(ROW) + "\n")
    write(folder / "new/pipeline.json", json.dumps(EVENTS))
    return public_tmp / "linux"


@pytest.fixture
def plan(pmtally, public_tmp):
    planner = nodes.Planner(pmtally, public_tmp)
    env = {"PMTALLY_DATA_PATH": f"{public_tmp}/etc:{public_tmp}/share:{SOURCE}/data"}
    return lambda *arguments: planner(*arguments, env=env)


def test_tables_come_with_their_licence_and_a_sites_own_files_come_first(make_tables, linux, plan, public_tmp):
    assert make_tables(linux).stdout == "1\n"
    assert {path.name for path in (public_tmp / "share/tables").iterdir()} >= {"GPL-2.0", "NOTICE"}
    write(public_tmp / "etc/events/mine.json", json.dumps([{"EventName": "wide.any", "EventCode": "0x77"}]))
    result = plan(EMERALD, None, "WIDE.ANY", "narrow.m2:c=1", "NARROW.M3")
    assert [row["config"] for row in result.events] == ["0x77", "0x10002f2", None]
    assert "did you mean NARROW.M" in result["NARROW.M3"]["reason"]


def test_tables_from_intels_perfmon(make_tables, plan, public_tmp):
    write(public_tmp / "perfmon/mapfile.csv", "GenuineIntel-6-CF,V1,/EMR/events/emr_core.json,core,,,\n")
    write(public_tmp / "perfmon/EMR/events/emr_core.json", json.dumps({"Header": {}, "Events": EVENTS}))
    refusal = make_tables(public_tmp / "perfmon")
    assert refusal.returncode == 1 and "LICENSE" in refusal.stderr
    write(public_tmp / "perfmon/LICENSE", "the terms")
    assert make_tables(public_tmp / "perfmon").returncode == 0
    assert (public_tmp / "share/tables/LICENSE").read_text() == "the terms"
    assert plan(EMERALD, None, "WIDE.ANY")["WIDE.ANY"]["config"] == "0x1f1"
    assert make_tables(public_tmp / "perfmon", "aarch64").stdout == "0\n"


def test_a_damaged_table_is_named(make_tables, linux, plan, public_tmp):
    make_tables(linux)
    table = public_tmp / "share/tables/new.table"
    whole = table.read_text()
    for damaged in ("", whole[:-9], whole.replace("table 1", "table 2")):
        table.write_text(damaged)
        result = plan(EMERALD, None, "WIDE.ANY", "cycles")
        assert f"{table} is damaged" in result["WIDE.ANY"]["reason"] and result["cycles"]["state"] == "exact"


@pytest.mark.parametrize(
    "row", ['"' + '","'.join(ROW) + '"', ";".join(ROW), "\t".join(ROW), "\ufeff" + " , ".join(ROW) + "\r"]
)
def test_a_map_as_a_spreadsheet_saves_it(plan, public_tmp, row):
    write(public_tmp / "etc/events/mapfile.csv", row + "\n")
    write(public_tmp / "etc/events/new/pipeline.json", json.dumps(EVENTS))
    assert plan(EMERALD, None, "WIDE.ANY")["WIDE.ANY"]["config"] == "0x1f1"


def test_a_map_with_no_rows_is_named(plan, public_tmp):
    write(public_tmp / "etc/events/mapfile.csv", "|".join(ROW) + "\n")
    assert "events/mapfile.csv: no line has" in plan(EMERALD, None, "WIDE.ANY")["WIDE.ANY"]["reason"]


def test_a_plan_obeys_the_tables_counters_in_any_spelling(make_tables, linux, plan):
    def states(*names):
        return {row["state"] for row in plan(EMERALD, None, *names).events}

    make_tables(linux)
    assert states("NARROW.M1", "NARROW.M2", "WIDE.ANY", "FRONT.V1") == {"exact"}
    assert "shared" in states("NARROW.M1", "r02f2", "cpu/event=0xf2,umask=4,cmask=1/")
    assert "shared" in states("FRONT.V1", "FRONT.V2")


def test_a_unit_finds_its_pmu_under_the_kernels_newer_name(make_tables, linux, plan):
    make_tables(linux)
    pmus = {"uncore_mdf_sbo_0": 90, "uncore_mdf_sbo_1": 91, "uncore_cncu": 92}
    machine = EMERALD.read_text() + "".join(f"{nodes.DEVICES}/{pmu}/type:{n}\n" for pmu, n in pmus.items())
    machine = "".join(line for line in machine.splitlines(True) if "/uncore_mdf_" not in line or "sbo" in line)
    rows = plan(machine, None, "UNC_MDF_CLOCKTICKS", "UNC_CLOCK.SOCKET").events
    assert [(row["pmu"], row["config"]) for row in rows] == list(zip(pmus, ["0x1", "0x1", "0xff"], strict=True))


def test_a_group_is_counted_together_or_refused(plan):
    result = plan(SKYLAKE, "[perf]\nr11\nr12\nr13\n{r21, r22,r23}:u\n{r31,r32,r33,r34,r35}\n{r41,no-such}\n")
    members = [result[f"r2{n}:u"] for n in (1, 2, 3)]
    assert {(row["state"], row["group"], row["line"]) for row in members} == {("shared", members[0]["group"], 5)}
    assert members[0]["metric"] == "perfevent.hwcounters.r21_u.value"
    assert {result[f"r3{n}"]["state"] for n in range(1, 6)} == {"refused"}
    assert "has too few counters" in result["r31"]["reason"]
    assert "since no-such is refused" in result["r41"]["reason"]

    on_command_line = plan(SKYLAKE, None, "{r31,r32,r33,r34,r35},cycles", "{r41,no-such}", "{r51,no-such:u}:W")
    assert [row["event"] for row in on_command_line.events if row["state"] != "refused"] == ["cycles", "r51"]


@pytest.mark.parametrize(
    "config, why",
    [
        ("[perf]\n{r1,r2\n", "a '{' has no '}'"),
        ("[perf]\n{r1,{r2}}\n", "cannot hold another"),
        ("[perf]\n{}\n", "a group is empty"),
        ("[perf]\n{r1},r2\n", "one group on a line"),
        ("[portable]\n{cpu.cycles}\n", "belongs under [perf]"),
    ],
)
def test_a_wrong_group_is_a_syntax_error(plan, config, why):
    result = plan(SKYLAKE, config)
    (error,) = result.messages("error")
    assert (result.status, error["line"]) == (2, 2) and why in error["text"]


def test_a_name_term_labels_the_row_and_renames_nothing(plan, pmtally):
    typed = "cpu/event=0xc4,name=jumps/"
    assert plan(SKYLAKE, None, typed)[typed]["metric"] == "perfevent.hwcounters.cpu_event_0xc4_name_jumps_.value"
    assert pmtally("check", "--machine", SKYLAKE, typed).stdout.splitlines()[1].startswith("jumps ")


def test_the_agent_serves_a_groups_members(sandbox):
    box = sandbox("[perf]\n{page-faults,minor-faults}:u\n")
    for leaf in ("page_faults_u", "minor_faults_u"):
        assert len(box.values(f"perfevent.hwcounters.{leaf}.value")) > 0


def test_each_corrected_event_of_a_config_is_named(plan):
    result = plan(SKYLAKE, "[perf]\nunc_m_cas_count.rd\nUNC_M_CAS_COUNT:WR\nskx_unc_imc1::UNC_M_CLOCKTICKS\ncycles\n")
    if result["UNC_M_CAS_COUNT:WR"]["state"] == "refused":
        pytest.skip("this libpfm4 has no x86 tables")
    corrected, one_box = result.messages("warning")
    assert corrected["line"] == 2 and "corrected: it is the sum over" in corrected["text"]
    assert one_box["line"] == 3 and "counts only uncore_imc_0" in one_box["text"] and result.status == 0


def test_a_dynamic_line_for_another_machines_pmu_is_a_note(plan):
    result = plan(SKYLAKE, "[dynamic]\nhv_24x7.PM_PB_CYC chip:1\nnest_mcs01_imc.PM_MCS01\nsoftware.page-faults\n")
    assert (result.status, len(result.messages("note")), len(result.events)) == (0, 2, 1)
    assert plan(SKYLAKE, "[dynamic]\nmsr.no-such\n").status == 1
    assert plan(SKYLAKE, "[dynamic]\nsoftwar.page-faults:x\n").status == 1
