# SPDX-License-Identifier: GPL-2.0-or-later
"""Install and Remove against a system pmcd. scripts/test-packages does the same with packages and systemd."""

from rig import wait_for
from rig.site import OLD_LINE, PCP_CONFIG, PMCD_CONF, TALLY_DIR

CONFIG = "[perf]\nperf::PAGE-FAULTS\n"
FAULTS = "perfevent.hwcounters.perf__PAGE_FAULTS.value"
PMNS = "/var/lib/pcp/pmns/root"
OWN_CONFIG = "/etc/pmtally/perfevent.conf"


def running(site, name):
    return site.run("pgrep", "-x", name, check=False).stdout.split()


def names_in(site):
    return sorted(site.run("pminfo", "-m", "-n", PMNS, env={"PCP_DERIVED_CONFIG": ""}).stdout.splitlines())


def counts_faults(site, metric):
    before = site.total(metric)
    site.run("workload", "faults", 5000)
    return site.total(metric) - before >= 5000


def test_takes_over_from_pmdaperfevent_and_puts_it_back(site):
    site.start_with_pmdaperfevent(CONFIG)
    conf, names, pmcd = site.read(PMCD_CONF), names_in(site), site.value("pmcd.pid")

    site.install()
    assert site.value("tally.config.file") == PCP_CONFIG
    assert counts_faults(site, FAULTS)
    assert site.value("papi.control.auto_enable") == 120
    assert not running(site, "pmdaperfevent")
    assert "Unknown metric name" not in site.run("pmval", "-s1", "tally.ratio.ipc", check=False).stderr
    assert site.run("pminfo", "-f", "pmcd.pid").stderr == ""  # whatever ratios this machine lacks the parts of

    first = site.value("tally.agent.pid")
    assert "Nothing changed." in site.install().stdout
    site.write(PCP_CONFIG, CONFIG + "perf::CS\n")
    assert "Nothing changed." not in site.install().stdout
    assert site.values("perfevent.hwcounters.perf__CS.value")
    site.write(PCP_CONFIG, CONFIG)
    site.run("pmtally", "reload")
    assert site.value("tally.agent.pid") == first

    site.sh("cd /usr/libexec/pmtally && cp pmdatally new && mv new pmdatally")  # as an upgrade does
    assert "Nothing changed." not in site.install().stdout
    assert running(site, "pmdatally") == [str(site.value("tally.agent.pid"))] != [str(first)]
    assert site.value("tally.config.file") == PCP_CONFIG

    site.run("mkdir", "/etc/pmtally")
    site.write(OWN_CONFIG, CONFIG)
    site.run("pmtally", "reload")
    assert site.value("tally.config.file") == OWN_CONFIG

    site.remove()
    assert (site.read(PMCD_CONF), names_in(site), site.read(PCP_CONFIG)) == (conf, names, CONFIG)
    wait_for(lambda: site.value("perfevent.active"), "pmdaperfevent to count")
    assert counts_faults(site, FAULTS)
    assert not running(site, "pmdatally")
    assert site.value("pmcd.pid") == pmcd

    assert "not installed" in site.remove().stdout
    assert site.read(PMCD_CONF) == conf


def test_a_new_machine_gets_the_default_set(site):
    conf = site.read(PMCD_CONF)
    assert "Restarting pmcd" in site.install().stdout  # this pmcd has started nothing through pmdaroot
    assert site.value("tally.config.file") == OWN_CONFIG
    assert any(name.startswith("tally.cpu.") and event.state == "exact" for name, event in site.events().items())

    site.sh("touch /var/lib/pcp/pmns/.NeedRebuild")  # as an upgrade of PCP does
    site.script("/etc/init.d/pmcd restart")
    assert site.value("tally.config.file") == OWN_CONFIG

    site.remove()
    assert site.read(PMCD_CONF) == conf
    assert not [name for name in names_in(site) if name.startswith(("perfevent", "papi", "tally"))]
    assert not site.exists(OWN_CONFIG)


def test_a_package_installed_before_pmcd_starts_joins_it_then(site):
    site.write(PCP_CONFIG, CONFIG + "perf::NO-SUCH-EVENT\n")
    site.script(f"{TALLY_DIR}/package-hook installed")
    assert not running(site, "pmcd")
    site.start_pmcd()
    wait_for(lambda: not site.sh(f"ls -a {TALLY_DIR}").stdout.count(".NeedInstall"), "pmcd to run Install")
    assert site.value("tally.config.file") == PCP_CONFIG  # it was edited
    assert counts_faults(site, FAULTS)
    assert f"{PCP_CONFIG}:3:" in site.install().stdout


def test_remove_works_while_pmcd_is_stopped(site):
    site.start_with_pmdaperfevent(CONFIG)
    site.install()
    site.script("/etc/init.d/pmcd stop")
    site.remove()
    assert not running(site, "pmcd")
    assert OLD_LINE in site.read(PMCD_CONF)
    site.script(f"{TALLY_DIR}/package-hook upgraded")
    assert not site.exists(f"{TALLY_DIR}/.NeedInstall")


def test_remove_cleans_up_after_pmdaperfevent_has_pushed_us_out(site):
    site.start_with_pmdaperfevent(CONFIG)
    conf, names = site.read(PMCD_CONF), names_in(site)
    site.install()
    site.write(PMCD_CONF, conf)
    site.remove()
    assert (site.read(PMCD_CONF), names_in(site)) == (conf, names)
    assert not running(site, "pmdatally")


def test_an_agent_that_does_not_start_leaves_the_old_one_running(site):
    site.start_with_pmdaperfevent(CONFIG)
    conf = site.read(PMCD_CONF)
    site.sh("cp /bin/false /usr/libexec/pmtally/pmdatally")
    failed = site.install(check=False)
    assert failed.returncode == 1
    assert "did not start" in failed.stdout
    assert site.read(PMCD_CONF) == conf
    assert site.values(FAULTS)


def test_install_fails_if_nothing_counts_and_a_counting_pmdaperfevent_comes_back(site):
    site.start_with_pmdaperfevent(CONFIG)
    conf = site.read(PMCD_CONF)
    site.run("mkdir", "/etc/pmtally")
    site.write(OWN_CONFIG, "[perf]\nno-such-event\n")
    failed = site.install(check=False)
    assert failed.returncode == 1
    assert f"counts nothing with {OWN_CONFIG}" in failed.stdout
    assert site.read(PMCD_CONF) == conf
    wait_for(lambda: site.values(FAULTS), "pmdaperfevent to count")

    site.write(OWN_CONFIG, CONFIG)
    site.install()
    site.write(OWN_CONFIG, "")
    assert [site.install(check=False).returncode for _ in range(2)] == [1, 1]
    assert site.run("pmtally", "doctor", check=False).returncode == 1


def test_refusals_change_nothing(site):
    site.start_pmcd()
    site.write(PMCD_CONF, "other 127 pipe binary /bin/cat\n" + site.read(PMCD_CONF))
    conf = site.read(PMCD_CONF)
    assert "'other' has PCP domain 127" in site.install(check=False).stdout
    assert "not installed" in site.remove().stdout
    assert "only root" in site.run(f"{TALLY_DIR}/Install", user="pcp", check=False).stderr
    assert site.run(f"{TALLY_DIR}/Install", "--force", check=False).returncode == 2
    assert site.read(PMCD_CONF) == conf
