# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally doctor. Problems are staged in private namespaces; tests/unit/test_probe.c has the PMU that lies."""

import json
from types import SimpleNamespace

import pytest
from rig.differential import start_theirs

FAULTS = "[perf]\nperf::PAGE-FAULTS\n"
OURS = "tally 127 pipe binary /usr/libexec/pmtally/pmdatally -d 127\n"
CHECKS = "permission pmu counting watchdog libpfm4 pmcd agent config descriptors events pmlogger bpf"


def findings(done):
    found = {check["check"]: SimpleNamespace(**check) for check in json.loads(done.stdout)["checks"]}
    assert list(found) == CHECKS.split()
    assert all(check.fix for check in found.values() if check.level in ("warning", "problem"))
    assert done.returncode == any(check.level == "problem" for check in found.values())
    return SimpleNamespace(**found)


def doctor(box, **how):
    return findings(box.run("pmtally", "doctor", "--json", check=False, **how))


@pytest.fixture
def alone(host, root, public_tmp):
    """Runs doctor where there is no pmcd, after a shell script that changes only its own view of the machine."""

    def run(script="", *, before="", pmcd_conf=OURS, config=FAULTS, logger=None):
        (public_tmp / "pmcd.conf").write_text(pmcd_conf)
        (public_tmp / "perfevent.conf").write_text(config)
        if logger is not None:
            (public_tmp / "config/pmlogger").mkdir(parents=True, exist_ok=True)
            (public_tmp / "config/pmlogger/config.default").write_text(logger)
        env = {
            "PMCD_SOCKET": f"{public_tmp}/no.socket",
            "PCP_PMCDCONF_PATH": f"{public_tmp}/pmcd.conf",
            "PCP_VAR_DIR": str(public_tmp),
        }
        line = f"{script}\nexec {before} pmtally doctor --json --config {public_tmp}/perfevent.conf"
        return findings(host.run("unshare", "--mount", "--net", "sh", "-ec", line, env=env, check=False))

    return run


def with_pmus(**types):
    script = "cd /sys/bus/event_source; mount -t tmpfs none devices\n"
    return script + "".join(f"mkdir devices/{pmu}; echo {n} > devices/{pmu}/type\n" for pmu, n in types.items())


def with_sysctls(**values):
    script = "mount -t tmpfs none /proc/sys/kernel\n"
    return script + "".join(f"echo {value} > /proc/sys/kernel/{name}\n" for name, value in values.items())


def test_a_virtual_machine_without_a_pmu(alone, public_tmp):
    (public_tmp / "cpuinfo").write_text("flags : fpu hypervisor lahf_lm\n")
    found = alone(with_pmus(software=1) + f"mount --bind {public_tmp}/cpuinfo /proc/cpuinfo")
    assert found.pmu.level == "warning"
    assert "virtual machine" in found.pmu.found and "pmu=on" in found.pmu.fix
    assert found.counting.level == found.watchdog.level == "skipped"


@pytest.mark.parametrize(("setting", "level"), [(1, "warning"), (0, "ok")])
def test_the_nmi_watchdog(alone, setting, level):
    found = alone(with_pmus(software=1, cpu=4) + with_sysctls(nmi_watchdog=setting, perf_event_paranoid=2))
    assert (found.pmu.level, found.watchdog.level) == ("ok", level)
    assert ("kernel.nmi_watchdog=0" in (found.watchdog.fix or "")) == bool(setting)


def test_root_hears_that_paranoia_locks_users_out(alone):
    found = alone(with_sysctls(perf_event_paranoid=3)).permission
    assert found.level == "warning" and "kernel.perf_event_paranoid=2" in found.fix


def test_a_container_without_the_capability(alone, host):
    if int(host.read("/proc/sys/kernel/perf_event_paranoid")) < 1:
        pytest.skip("this kernel lets everyone count")
    found = alone(before="setpriv --bounding-set=-perfmon,-sys_admin --inh-caps=-all").permission
    assert found.level == "problem" and "CAP_PERFMON" in found.fix


def test_a_cpu_newer_than_libpfm4(alone):
    found = alone(before="env LIBPFM_FORCE_PMU=perf").libpfm4
    assert found.level == "warning" and "/pmtally/events" in found.fix


def test_without_pmcd_or_root_the_rest_is_still_checked(alone):
    found = alone(before="setpriv --reuid=65534 --regid=65534 --clear-groups")
    assert found.pmcd.level == "problem" and "systemctl" in found.pmcd.fix
    assert (found.agent.level, found.config.level, found.descriptors.level) == ("skipped", "ok", "ok")
    assert "perf_event_paranoid" in found.permission.found


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("perfevent\t127\tpipe\tbinary\t/var/lib/pcp/pmdas/perfevent/pmdaperfevent -d 127\r\n", "PCP's own"),
        ("perfevent 127 dso perfevent_init /var/lib/pcp/pmdas/perfevent/pmda_perfevent.so\n", "PCP's own"),
        ("local 127 pipe binary /opt/pmdalocal # not pmdatally\n", "Another agent, 'local'"),
        ("# " + OURS, "not installed"),
    ],
)
def test_who_has_our_domain(alone, line, cause):
    found = alone(pmcd_conf=line).agent
    assert found.level == "problem" and cause in found.found and "/tally/Install" in found.fix


def test_a_config_that_needs_more_descriptors_than_the_limit(alone):
    config = "[perf]\n" + "".join(f"mem:{0x1000 + 8 * n:#x}:w\n" for n in range(40))
    found = alone(before="prlimit --nofile=32:32", config=config).descriptors
    assert found.level == "problem" and "limit is 32" in found.found and "LimitNOFILE=" in found.fix


def test_a_config_with_errors(alone):
    found = alone(config="[perf]\nperf::PAGE-FALTS\n[access]\nraed user:pcp\n").config
    assert found.level == "problem" and "2 errors" in found.found and "perfevent.conf:4" in found.found


@pytest.mark.parametrize(
    ("access", "logged", "level", "fix"),
    [
        ("", "papi.system.TOT_INS", "problem", "read user:pcp"),
        ("hide cgroups", "tally.cgroup", "problem", "read user:pcp"),
        ("read user:pcp", "papi.system.TOT_INS", "ok", None),
        ("control group:pcp", "papi", "ok", None),
        ("", "tally.cpu # not papi.system", "ok", "read user:pcp"),
        ("", "kernel.all.load", "warning", "pmlogconf"),
    ],
)
def test_pmlogger_without_access(alone, access, logged, level, fix):
    found = alone(config=f"{FAULTS}[access]\n{access}\n", logger=f"log advisory on default {{\n\t{logged}\n}}\n")
    assert found.pmlogger.level == level
    assert fix in found.pmlogger.fix if fix else found.pmlogger.fix is None


def test_bpf_that_is_missing_is_a_warning_with_its_cost(alone):
    hide = "for library in $(ldconfig -p | grep -o '/.*/libbpf.so.*'); do mount --bind /dev/null $library; done"
    found = alone(hide).bpf
    assert found.level == "warning" and "once for each group" in found.found and "libbpf" in found.fix
    assert alone(hide, config=FAULTS + "[settings]\nbatch_reads off\n").bpf.level == "skipped"


def test_bpf_is_reported_as_the_agent_finds_it(sandbox, cpus):
    """Two pinned events are two groups, which the agent reads in one batch on every CPU but its own."""
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    box = sandbox("[perf]\n" + "".join(f"software/config=2,config1={n}/:pinned\n" for n in range(2)))
    box.fetch(*box.names("perfevent.hwcounters"))
    level = doctor(box).bpf.level
    assert level == ("ok" if box.value("tally.agent.batches") else "warning")
    assert doctor(box, user="alice").bpf.level in {"skipped", level} - {"ok"}


def test_a_healthy_agent(sandbox):
    box = sandbox(FAULTS)
    found = doctor(box, user="alice")
    assert {found.pmcd.level, found.agent.level, found.config.level, found.descriptors.level, found.events.level} == {
        "ok"
    }
    assert str(box.agent_pid) in found.agent.found and str(box.config) in found.config.found
    text = box.run("pmtally", "doctor", env={"COLUMNS": "72"}, check=False).stdout
    assert "ok       agent " in text and max(map(len, text.splitlines())) <= 72


def test_refused_events_and_a_release(sandbox):
    box = sandbox(FAULTS + "perf::NO-SUCH-EVENT\n")
    found = doctor(box).events
    assert found.level == "warning" and "1 refused" in found.found and "NO_SUCH_EVENT" in found.found
    box.spawn("pmtally", "release", "workload", "wait", user="alice").ready()
    assert "released to" in doctor(box).events.found


def test_an_agent_short_of_descriptors(sandbox):
    events = "".join(f"software/config=2,config1={n}/\n" for n in range(80))
    box = sandbox("[perf]\n" + events, agent="prlimit --nofile=64:64 pmdatally")
    found = doctor(box).descriptors
    assert found.level == "problem" and "LimitNOFILE=" in found.fix


def problems(found):
    return {name for name, check in vars(found).items() if check.level == "problem"}


@pytest.mark.parametrize("pipe", [False, True], ids=["socket", "pipe"])
@pytest.mark.parametrize("timeout", [1, 600], ids=["pmcd drops it", "pmcd waits"])
def test_a_stalled_agent_and_nothing_else_is_blamed(sandbox, pipe, timeout):
    box = sandbox(FAULTS, pipe=pipe, timeout=timeout)
    box.pause(box.agent_pid)
    box.expected_deaths += 1  # pmcd kills a pipe agent that it drops
    impatient = {"PMCD_REQUEST_TIMEOUT": "1", "PMCD_CONNECT_TIMEOUT": "1"} if timeout > 1 else {}
    # A second client finds pmcd blocked, or the agent dropped. pmcd replaces a pipe agent that it has dropped.
    for _ in range(1 if pipe else 2):
        found = doctor(box, env=impatient)
        assert problems(found) == {"agent"} and "does not answer" in found.agent.found
        assert "Install" not in found.agent.fix


def test_the_stock_agent_in_a_sandbox_is_not_taken_for_a_stalled_one(sandbox):
    assert "PCP's own" in doctor(start_theirs(sandbox, FAULTS)).agent.found


UNKNOWN = "[perf]\nperf::NO-SUCH-EVENT\n"
KERNEL_REFUSES = "[perf]\nsoftware/config=999/\n"


@pytest.mark.parametrize("config", [UNKNOWN, KERNEL_REFUSES, "[portable]\ncpu.cycles\n"])
def test_a_config_whose_events_are_all_refused(sandbox, config):
    box = sandbox(config)
    assert "events" in problems(doctor(box))
    box.store("papi.control.enable", "page_faults")
    box.spawn("pmtally", "release", "workload", "wait").ready()
    assert "Every configured event is refused" in doctor(box).events.found
    assert box.run("pmtally", "status").returncode == 0


@pytest.mark.parametrize(
    ("config", "level"),
    [
        (UNKNOWN, "problem"),
        ('[cgroup "/job_*"]\nNO-SUCH-EVENT\n', "problem"),
        (UNKNOWN + "perf::PAGE-FAULTS\n", "warning"),
        (UNKNOWN + '[cgroup "/job_*"]\npage_faults\n', "warning"),
    ],
)
def test_all_refused_is_a_problem_and_some_refused_a_warning(alone, sandbox, config, level):
    assert alone(config=config).config.level == level
    assert bool(problems(doctor(sandbox(config)))) == (level == "problem")
