# SPDX-License-Identifier: GPL-2.0-or-later
"""The body of scripts/x86-shell."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO

from rig import x86
from rig.machine import SOURCE

MOUNT = "mkdir /host && mount -t 9p -o trans=virtio,ro,msize=262144 host /host\n"
INTERACT = (
    "cd /host; setsid -c sh -c 'stty rows {0.lines} cols {0.columns}; exec sh' <> /dev/hvc0 >&0 2>&0; reboot -f\n"
)


class Guest(x86.X86Guest):
    def _new_error_file(self) -> IO[bytes]:
        return open(os.dup(2), "wb")

    def relay(self, command: list[str]) -> int:
        handle = self.spawn(*command, cwd="/host")._handle

        def send_input() -> None:
            while data := os.read(0, 4096):
                handle.stdin.write(data)
            handle.stdin.close()

        threading.Thread(target=send_input, daemon=True).start()
        while data := handle.stdout.read(1 << 16):
            os.write(1, data)
        handle.exited.wait()
        if not self.running:
            sys.exit(f"x86-shell: the guest's kernel stopped:\n{self.console}")
        return handle.returncode if handle.returncode >= 0 else 128 - handle.returncode


def main() -> int:
    parser = argparse.ArgumentParser(prog="x86-shell")
    parser.add_argument("-k", "--kernel-option", action="append", default=[])
    parser.add_argument("model", choices=x86.MODELS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    build = Path(os.environ.get("PMTALLY_BUILD", SOURCE / "build"))
    for program in (
        "pmtally",
        "pmdatally",
        *(f"tests/workloads/{name}" for name in ("workload", "client", "guest-server")),
    ):
        if not (build / program).exists():
            sys.exit(f"x86-shell: there is no {build / program}: build it with -Dtests=enabled, or set PMTALLY_BUILD")
    share = ["-virtfs", "local,path=.,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    with tempfile.TemporaryDirectory() as scratch:
        start = x86.SERVE if given.command else INTERACT.format(shutil.get_terminal_size())
        initramfs = x86.make_initramfs(Path(scratch, "initramfs"), build, MOUNT + start)
        if not given.command:
            return subprocess.call(x86.qemu_arguments(x86.MODELS[given.model], initramfs, given.kernel_option) + share)
        guest = Guest(given.model, initramfs, given.kernel_option, share)
    try:
        return guest.relay(given.command)
    finally:
        guest.power_off()


if __name__ == "__main__":
    sys.exit(main())
