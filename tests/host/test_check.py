# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally check: its output and exit codes, on this kernel and on saved machines."""

import pytest
from rig import SOURCE, WATCHED_ADDRESS, nodes


@pytest.fixture
def plan(pmtally, public_tmp):
    return nodes.Planner(pmtally, public_tmp)


def test_the_kernel_verifies_a_plan_for_this_machine(plan, root):
    result = plan(None, None, "page-faults,context_switches", "minor-faults:cpu=0")
    row = result["minor-faults:cpu=0"]
    assert result.status == 0
    assert {key: row[key] for key in ("metric", "pmu", "type", "config", "config1", "cpus", "state", "reason")} == {
        "metric": "perfevent.hwcounters.minor_faults_cpu_0.value",
        "pmu": "software",
        "type": 1,
        "config": "0x5",
        "config1": "0x0",
        "cpus": [0],
        "state": "exact",
        "reason": None,
    }
    assert all(row["verified"] for row in result.events)
    assert result.json["descriptors"] == 2 * len(result["page-faults"]["cpus"]) + 1


def test_a_fifth_breakpoint_is_refused_up_front(plan, root):
    points = [f"mem:{WATCHED_ADDRESS + 8 * n:#x}:w" for n in range(17)]
    result = plan(None, None, *points)
    assert result.status == 1 and result[points[-1]]["state"] == "refused"
    assert result[points[-1]]["reason"] and result[points[-1]]["verified"]


def test_a_user_who_may_not_count_gets_an_unverified_plan(plan, host, root):
    if int(host.read("/proc/sys/kernel/perf_event_paranoid")) < 1:
        pytest.skip("every user may count for the whole machine")
    result = plan(None, None, "page-faults", user="nobody")
    assert (result.status, result["page-faults"]["state"], result["page-faults"]["verified"]) == (0, "exact", False)
    assert "unverified" in result.stderr


def test_duty_cycles_groups_and_descriptors(plan):
    events = [f"r{code}" for code in range(11, 19)]
    machine = nodes.SKYLAKE + "pmtally/counters/cpu:4\n"
    result = plan(machine, None, *events)
    assert {(row["state"], row["duty"], row["verified"]) for row in result.events} == {("shared", 0.5, False)}
    assert len({row["group"] for row in result.events}) == 2
    assert (result.status, result.json["descriptors"]) == (0, 8 * 8)

    result = plan(machine, "[settings]\nmultiplex off\n[perf]\n" + "\n".join(events))
    assert [row["state"] for row in result.events] == ["exact"] * 4 + ["refused"] * 4
    assert result.status == 1


def test_a_config_that_counts_nothing_says_so(plan):
    result = plan(nodes.SKYLAKE, "[access]\nread user:pcp\n")
    assert (result.status, result.events) == (0, []) and "counts nothing" in result.stderr


def test_the_table(pmtally, public_tmp):
    (public_tmp / "machine").write_text(nodes.SKYLAKE)
    done = pmtally("check", "-m", public_tmp / "machine", "cpu.flops_dp", "power/energy-pkg/", "cycels", check=False)
    title, flops, energy, typo, _, summary, _ = done.stdout.splitlines()
    assert title.split() == ["EVENT", "PMU", "CONFIG", "CPUS", "STATE", "DUTY", "GROUP", "REASON"]
    assert flops.split()[:7] == ["cpu.flops_dp", "cpu", "0x1c7", "+3", "0-7", "exact?", "100%"]
    assert energy.split()[:4] == ["power/energy-pkg/", "power", "0x2", "0,4"]
    assert "refused" in typo and "did you mean cycles" in typo
    assert summary == "3 events: 2 exact, 0 shared, 1 refused; 34 descriptors needed."


@pytest.mark.parametrize("arguments", [["--bogus"], ["--config", "/no/such"], ["--machine", "/no/such"], [","]])
def test_usage_errors(pmtally, arguments):
    done = pmtally("check", *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("pmtally check: ")


def test_every_users_config_on_every_saved_machine(plan, shared_data):
    for machine in sorted((shared_data / "machines").iterdir()):
        default = plan(machine)
        assert default.status == 0 and {row["state"] for row in default.events} == {"exact"}, machine.name
        for config in sorted((shared_data / "configs").iterdir()):
            result = plan(machine, config)
            assert result.status < 2, (machine.name, result.stderr)
            assert all(row["reason"] if row["state"] == "refused" else row["cpus"] for row in result.events)


@pytest.mark.parametrize(
    ("machine", "first", "second"),
    [
        ("intel-cascadelake-snc2", [0, 1, 2, 3], [4, 5, 6, 7]),
        ("intel-haswell-offline-cpu0-node0", [4, 5], [6, 7]),
        ("s390-lpar-books-offline", [1], [2]),
    ],
)
def test_node_placement_on_awkward_topologies(plan, shared_data, machine, first, second):
    config = "[perf]\npage-faults node\nminor-faults node_rr\nmajor-faults node_rr\n"
    result = plan(shared_data / f"machines/topology-{machine}.txt", config)
    assert [row["cpus"] for row in result.events] == [first, second, first]


def test_placement_on_a_hybrid_machine_uses_cpus_that_have_the_event(plan):
    machine = SOURCE / "tests/machines/alder-lake.txt"
    efficient = plan(machine, None, "cpu_atom/event=0x3c/").events[0]["cpus"]
    result = plan(machine, f"[perf]\ncpu_atom/event=0x3c/ node\ninstructions {efficient[1]}\ncpu_atom/event=1/ 0\n")
    assert [(row["pmu"], row["cpus"]) for row in result.events] == [
        ("cpu_atom", efficient[:1]),
        ("cpu_atom", efficient[1:2]),
        (None, []),
    ]
