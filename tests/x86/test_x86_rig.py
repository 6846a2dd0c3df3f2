# SPDX-License-Identifier: GPL-2.0-or-later
"""The rig itself, with no pmtally: what the other tests take for granted."""

import subprocess

import pytest
from pytest import approx
from rig import SOURCE, wait_for
from rig.terminal import Terminal
from rig.x86 import MODELS, PARAMETERS, on
from rig.x86_rates import CYCLES, INSTRUCTIONS, USER_SHARE, perf_stat


@on(*MODELS)
def test_perf_sees_the_known_rates(x86):
    assert x86.read("/proc/sys/kernel/nmi_watchdog") == "1\n"
    pmu = "cpu_core" if x86.model.hybrid else "cpu"
    expected = {
        f"{pmu}/cycles/": CYCLES,
        f"{pmu}/instructions/u": INSTRUCTIONS * USER_SHARE,
        f"{pmu}/r0151/": 0x151,
        f"{pmu}/r00fe/": 4000,  # 1,000 on CPU 0, 2,000 on CPU 1, and so on
    }

    def agrees():
        counts = perf_stat(x86, "-C", 3, "-e", ",".join(expected), "sleep", 0.3)
        assert [count.duty for count in counts.values()] == [1] * len(expected)
        return [count.rate for count in counts.values()] == approx(list(expected.values()), rel=0.02)

    wait_for(agrees, "perf to see the rates")


def test_a_kernel_warning_stops_the_guest_and_is_shown(own_guest):
    guest = own_guest("skylake-sp-no-smt")
    guest.sh(f"echo on purpose > {PARAMETERS}/warn", check=False)
    with pytest.raises(AssertionError, match="(?s)does not answer.*WARNING.*panic"):
        guest.run("true")


def test_the_shell_runs_a_command_in_the_current_folder(tmp_path):
    (tmp_path / "file").write_text("from the host\n")
    command = "cat file -; nproc; echo warning >&2; exit 3"
    done = subprocess.run(
        [SOURCE / "scripts/x86-shell", "-k", "nosmt", "skylake-sp", "sh", "-c", command],
        cwd=tmp_path,
        input="typed\n",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (3, "from the host\ntyped\n4\n", "warning\n")


def test_the_shell_is_interactive():
    with Terminal([SOURCE / "scripts/x86-shell", "zen4"]) as terminal:
        terminal.wait_for("/host #", seconds=150)
        terminal.press("sh -c 'echo asleep$((1 + 1)); exec sleep 1000'\r")
        terminal.wait_for("asleep2")
        terminal.press("\x03")  # for the command, not for QEMU
        terminal.wait_for(lambda text: text.rstrip().endswith("/host #"))
        terminal.press("ls /sys/bus/event_source/devices\r")
        terminal.wait_for("amd_umc_0")
        terminal.press("exit\r")
        assert terminal.finish() == 0
