# SPDX-License-Identifier: GPL-2.0-or-later
"""Emulated x86 machines. Linux's own perf drivers run in them, over the registers of tests/x86/kernel."""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import stat
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from rig import guest_image
from rig.guest import Emulated
from rig.machine import SOURCE

LIBRARIES = "usr/lib/x86_64-linux-gnu"
PARAMETERS = "/sys/module/rig/parameters"


@dataclasses.dataclass(frozen=True)
class Model:
    """A server has two packages of two cores. A hybrid CPU has two P cores, and then two E cores with no SMT."""

    family: int
    number: int
    stepping: int
    threads: int = 2  # 1 is SMT turned off in the firmware
    hybrid: bool = False

    @property
    def amd(self) -> bool:
        return self.family != 6

    @property
    def packages(self) -> list[list[int]]:
        size = 2 * self.threads
        return [list(range(6))] if self.hybrid else [list(range(size)), list(range(size, 2 * size))]

    @property
    def uncore_module(self) -> str:
        return "amd-uncore" if self.amd else "intel-uncore"


P_CORES, E_CORES = [0, 1, 2, 3], [4, 5]  # their CPUs
MODELS = {
    "sandy-bridge-ep": Model(6, 45, 7),
    "sandy-bridge-ep-no-smt": Model(6, 45, 7, threads=1),
    "skylake-sp": Model(6, 85, 4),
    "skylake-sp-no-smt": Model(6, 85, 4, threads=1),
    "sapphire-rapids": Model(6, 143, 8),
    "granite-rapids": Model(6, 173, 1),
    "alder-lake": Model(6, 151, 2, hybrid=True),
    "zen3": Model(25, 1, 1),
    "zen4": Model(25, 17, 1),
    "zen5": Model(26, 2, 1),
}

# One thread runs all CPUs, so that none spins waiting for another that a busy host has put aside.
QEMU = """qemu-system-x86_64 -accel tcg,thread=single -machine pc -m 1G -nodefaults -display none -no-reboot
-chardev file,id=log,path=/dev/stderr,append=on -serial chardev:log
-chardev stdio,id=io,signal=off -device virtio-serial-pci,max_ports=1 -device virtconsole,chardev=io"""

# The kernel passes these variables on from its command line.
# cgroup v2 has no perf_event until some controller is enabled.
END_OF_INIT = """echo ${controllers-+pids} > /sys/fs/cgroup/cgroup.subtree_control
mkdir /dev/pts && mount -t devpts devpts /dev/pts
for module in $modules; do insmod /opt/modules/$module.ko; done
"""
SERVE = "exec guest-server <> /dev/hvc0 >&0\n"


def on(*models: str) -> pytest.MarkDecorator:
    """Runs a test once for each model, as the fixture x86. Run in parallel, a model's tests share one worker."""
    together = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in models]
    return pytest.mark.parametrize("x86", together, indirect=True)


@functools.cache
def kernel_folder() -> Path:
    """Builds the kernel, unless the cache has it."""
    given = os.environ.get("PMTALLY_X86_KERNEL")
    return Path(given or subprocess.check_output([SOURCE / "scripts/x86-kernel"], text=True).strip())


def make_initramfs(path: Path, build: Path, start: str = SERVE) -> Path:
    """With this machine's own build, PCP and libraries."""
    image = guest_image.Image(Path("/"), (LIBRARIES, "usr/lib"))
    guest_image.add_system(image, build, END_OF_INIT + start)
    image.add_from_root(*(f"{LIBRARIES}/{name}" for name in ("ld-linux-x86-64.so.2", "libbpf.so.1", "libgcc_s.so.1")))
    image.add("lib64", stat.S_IFLNK | 0o777, LIBRARIES.encode())
    image.add_file("usr/bin/busybox", Path("/bin/busybox"))
    image.add_file("usr/bin/perf", kernel_folder() / "perf")
    for module in kernel_folder().glob("*.ko"):
        image.add_file(f"opt/modules/{module.name}", module)
    image.write(path)
    return path


def _topology(model: Model) -> list[str]:
    if model.hybrid:
        words = ["-smp", "4,maxcpus=8,cores=4,threads=2"]
        for core in (2, 3):
            words += ["-device", f"Nehalem-x86_64-cpu,socket-id=0,core-id={core},thread-id=0"]
        return words
    words = ["-smp", f"{4 * model.threads},sockets=2,cores=2,threads={model.threads}"]
    for node, cpus in enumerate(model.packages):
        words += ["-object", f"memory-backend-ram,id=m{node},size=512M"]
        words += ["-numa", f"node,memdev=m{node},cpus={cpus[0]}-{cpus[-1]}"]
    return words


def _tsc_khz() -> int:
    """The guest has this machine's TSC, and may fail to measure it. Linux's BogoMIPS are twice its MHz."""
    return round(float(re.findall(r"^bogomips\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)[0]) * 500)


def qemu_arguments(model: Model, initramfs: Path, options: Sequence[str] = ()) -> list[str]:
    """The kernel logs to standard error. An oops or a warning ends the machine."""
    vendor = "AuthenticAMD" if model.amd else "GenuineIntel"
    cpu = f"Nehalem,-hypervisor,vendor={vendor},family={model.family},model={model.number},stepping={model.stepping}"
    command_line = [
        "console=ttyS0 loglevel=5 panic=-1 oops=panic panic_on_warn=1",
        # The guest's clock runs on while a busy host keeps its CPUs waiting.
        f"tsc=reliable tsc_early_khz={_tsc_khz()} no_timer_check",
        "nosoftlockup rcupdate.rcu_cpu_stall_suppress=1",
        "norandmaps",  # QEMU would translate every program and library again at each new address
        f'modules="{model.uncore_module} rapl msr"',
        *options,
    ]
    words = [*QEMU.split(), "-cpu", cpu + (",level=0x1a" if model.hybrid else ""), *_topology(model)]
    words += ["-kernel", str(kernel_folder() / "bzImage"), "-initrd", str(initramfs)]
    return [*words, "-append", " ".join(command_line)]


class X86Guest(Emulated):
    """The NMI watchdog is on, and the modules for the uncore, RAPL and /dev/cpu/N/msr are loaded."""

    def __init__(self, name: str, initramfs: Path, options: Sequence[str] = (), devices: Sequence[str] = ()) -> None:
        self.name, self.model = name, MODELS[name]
        cpus = sum(map(len, self.model.packages))
        super().__init__(cpus, [*qemu_arguments(self.model, initramfs, options), *devices])

    def turn_smt_off(self) -> None:
        """At run time, until the end of the test."""
        self.set("/sys/devices/system/cpu/smt/control", "off")

    def take_offline(self, cpus: Iterable[int]) -> None:
        """With no pause between them, until bring_online() or the end of the test."""
        cpus = list(cpus)
        self.cleanup.callback(self.bring_online, cpus)
        self._switch(cpus, 0)

    def bring_online(self, cpus: Iterable[int]) -> None:
        self._switch(cpus, 1)

    def _switch(self, cpus: Iterable[int], online: int) -> None:
        self.sh("; ".join(f"echo {online} > /sys/devices/system/cpu/cpu{cpu}/online" for cpu in cpus))

    def unload(self, module: str) -> None:
        """Until load(), or the end of the test."""
        self.run("rmmod", module)
        self.cleanup.callback(self.load, module)

    def load(self, module: str) -> None:
        self.sh(f"test -d /sys/module/{module.replace('-', '_')} || insmod /opt/modules/{module}.ko")

    def add_to(self, parameter: str, amount: int) -> None:
        """Moves registers on at once: extra_joules every energy meter, extra_counts every running uncore counter."""
        self.sh(f"cd {PARAMETERS}; echo $(($(cat {parameter}) + {amount})) > {parameter}")
