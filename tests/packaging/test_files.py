# SPDX-License-Identifier: GPL-2.0-or-later
"""What `meson install` installs."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from rig import SOURCE


def installed(staged):
    return [f"/{path.relative_to(staged)}" for path in staged.rglob("*") if not path.is_dir()]


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs dpkg")
def test_no_file_clashes_with_pcp(staged):
    theirs = subprocess.check_output(["dpkg-query", "-L", "pcp", "pcp-conf", "libpcp3-dev"], text=True).split()
    assert "/var/lib/pcp/pmdas/perfevent/Install" in theirs
    ours = {os.path.realpath(path) for path in installed(staged)}
    assert not ours & {os.path.realpath(path.removesuffix(".gz")) for path in theirs}


def test_every_command_has_a_manual_page_and_references_resolve(staged, pmtally):
    pages = {path.name: path.read_text() for path in staged.glob("usr/share/man/*/*")}
    for command in re.findall(r"^  ([a-z]+) {2,}", pmtally("--help").stdout, re.M):
        assert f"pmtally-{command}.1" in pages
        assert f"pmtally-{command}" in pages["pmtally.1"].replace("\\-", "-")
    for page, text in pages.items():
        for name, section in re.findall(r"\\fB(pm(?:da)?tally[^ ]*?)\\fR\((\d)\)", text):
            assert f"{re.sub(r'[^a-z.-]', '', name)}.{section}" in pages, page


def test_the_versions_agree(pmtally):
    version = pmtally("--version").stdout.split()[-1]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"pmtally ({version})")
    assert re.search(rf"^Version: +{version}$", (SOURCE / "packaging/pmtally.spec").read_text(), re.M)


def test_systemd_accepts_the_unit(site):
    done = site.run("systemd-analyze", "verify", "--man=no", "pmdatally.service")
    assert "pmdatally" not in done.stdout + done.stderr


def test_the_installed_programs_find_their_data(site):
    site.run("/usr/bin/pmtally", "check", "tally.cpu.page_faults")
    ratio = site.run("/usr/bin/pmtally", "sandbox", "--", "pmval", "-s1", "tally.ratio.ipc", check=False)
    assert ratio.returncode == 0 or "Derived metric" in ratio.stderr  # known, even where there is no PMU


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("pmtally sta", {"stat", "status"}),
        ("pmtally check --mac", {"--machine"}),
        ("pmtally check --config /etc/pcp.con", {"/etc/pcp.conf"}),
        ("pmtally stat -e cycles,minor-f", {"cycles,minor-faults"}),
        ("pmtally release -- pmtall", {"pmtally"}),
    ],
)
def test_bash_completes(host, staged, line, wanted):
    script = f"""
        . /usr/share/bash-completion/bash_completion
        . {staged}/usr/share/bash-completion/completions/pmtally
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_WORDS=({line}) COMP_CWORD={line.count(" ")}
        _pmtally
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    offered = set(host.run("bash", "-c", script).stdout.split())
    assert wanted <= offered
    assert all(word.startswith(line.split()[-1]) for word in offered)
