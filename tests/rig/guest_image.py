# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's initramfs. The Arm guest's is from what `scripts/cross guest` has fetched and built."""

from __future__ import annotations

import os
import re
import stat
import subprocess
from pathlib import Path

from rig import users
from rig.machine import SOURCE

CACHE = Path(
    os.environ.get("PMTALLY_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pmtally")
)
PACKAGES = CACHE / "guest"
BUILD = SOURCE / "build-arm64"
LIBRARY_DIRECTORIES = ("usr/lib/aarch64-linux-gnu", "usr/lib")

# From Debian's packages. The libraries that they need follow by themselves.
WANTED = (
    "etc/pcp.conf",
    "usr/bin/pminfo",
    "usr/bin/pmprobe",
    "usr/bin/pmstore",
    "usr/bin/pmval",
    "usr/lib/pcp/bin/pmcd",
    "usr/lib/pcp/bin/pmcpp",
    "usr/lib/pcp/bin/pmnsmerge",
    "usr/share/papi/**/papi_events.csv",
    "var/lib/pcp/pmdas/linux/help.*",
    "var/lib/pcp/pmdas/linux/pmda_linux.so",
    "var/lib/pcp/pmdas/perfevent/perfalloc",
    "var/lib/pcp/pmdas/perfevent/pmdaperfevent",
    "var/lib/pcp/pmdas/pmcd/*",
    "var/lib/pcp/pmns/root_linux",
    "var/lib/pcp/pmns/root_pmcd",
)
ARM_WANTED = (
    "usr/bin/busybox",
    "usr/bin/perf",
    "usr/lib/aarch64-linux-gnu/libbpf.so.1",
    "usr/lib/aarch64-linux-gnu/libgcc_s.so.1",
    "usr/lib/ld-linux-aarch64.so.1",
)

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /usr/sbin
export PATH=/opt/pmtally:/usr/bin:/usr/sbin HOME=/root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
hostname guest
ip link set lo up
echo 2 > /proc/sys/kernel/perf_event_paranoid
"""

TEXTS = {
    "etc/hosts": "127.0.0.1 localhost guest\n",
    "etc/passwd": users.extend_passwd(
        "root:x:0:0::/root:/bin/sh\npcp:x:999:999::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"
    ),
    "etc/group": users.extend_group("root:x:0:\nadm:x:4:\npcp:x:999:\nnogroup:x:65534:\n"),
}


class Image:
    """A cpio archive in the kernel's "newc" format, written here so that no file needs to be root's."""

    def __init__(self, root: Path = PACKAGES, library_directories: tuple[str, ...] = LIBRARY_DIRECTORIES) -> None:
        self.root, self.library_directories = root, library_directories
        self.entries: dict[str, tuple[int, bytes]] = {}

    def add(self, name: str, mode: int, content: bytes = b"") -> None:
        if (parent := os.path.dirname(name)) and parent not in self.entries:
            self.add(parent, stat.S_IFDIR | 0o755)
        self.entries[name] = (mode, content)

    def add_file(self, name: str, source: Path) -> None:
        if name in self.entries:
            return
        content = source.read_bytes()
        self.add(name, stat.S_IFREG | 0o755, content)
        if content.startswith(b"\x7fELF"):
            dynamic = subprocess.run(["readelf", "-d", source], check=True, capture_output=True, text=True).stdout
            for library in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
                self._add_library(library, source)

    def _add_library(self, library: str, user: Path) -> None:
        for directory in self.library_directories:
            if (self.root / directory / library).exists():
                return self.add_file(f"{directory}/{library}", self.root / directory / library)
        raise FileNotFoundError(
            f"{user} needs {library}, which is not in {self.root}; see guest_packages in scripts/cross"
        )

    def add_from_root(self, *patterns: str) -> None:
        for pattern in patterns:
            for source in list(self.root.glob(pattern)) or [self.root / pattern]:
                self.add_file(str(source.relative_to(self.root)), source)

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            for number, (name, (mode, content)) in enumerate([*self.entries.items(), ("TRAILER!!!", (0, b""))]):
                fields = (number + 1, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name.encode()) + 1, 0)
                header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
                for part in (header.encode(), content):
                    file.write(part + bytes(-len(part) % 4))


def kernel() -> Path:
    return next(PACKAGES.glob("boot/vmlinuz-*"))


def add_system(image: Image, build: Path, end_of_init: str) -> None:
    """What every guest has: PCP, the accounts, and the programs under test."""
    for name in ("proc", "sys", "dev", "root", "run", "usr/sbin", "var/lib/pcp/config/derived"):
        image.add(name, stat.S_IFDIR | 0o755)
    for name in ("tmp", "var/tmp"):
        image.add(name, stat.S_IFDIR | 0o1777)
    for name in ("bin", "sbin", "lib"):
        image.add(name, stat.S_IFLNK | 0o777, f"usr/{name}".encode())
    image.add("usr/bin/sh", stat.S_IFLNK | 0o777, b"busybox")
    for name, text in {**TEXTS, "init": INIT + end_of_init}.items():
        image.add(name, stat.S_IFREG | 0o755, text.encode())
    image.add_from_root(*WANTED)
    for name in (
        "pmtally",
        "pmdatally",
        *(f"tests/workloads/{name}" for name in ("workload", "client", "guest-server")),
    ):
        image.add_file(f"opt/pmtally/{os.path.basename(name)}", build / name)
    for source in SOURCE.glob("data/**/*"):
        if source.is_file():
            image.add_file(f"opt/pmtally/pmtally-data/{source.relative_to(SOURCE / 'data')}", source)
    for table in build.glob("pmtally-built/tables/*"):
        image.add_file(f"opt/pmtally/{table.relative_to(build)}", table)


def make_initramfs(path: Path) -> Path:
    image = Image()
    add_system(image, BUILD, "exec guest-server\n")
    image.add_from_root(*ARM_WANTED)
    image.write(path)
    return path
