# SPDX-License-Identifier: GPL-2.0-or-later
"""This machine's PCP installation, behind overlays and in namespaces, for tests that change the system."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rig.machine import Machine, Process, wait_for
from rig.sandbox import Client, Reader, Values

PMCD_CONF = "/etc/pcp/pmcd/pmcd.conf"
PCP_CONFIG = "/var/lib/pcp/pmdas/perfevent/perfevent.conf"
TALLY_DIR = "/var/lib/pcp/pmdas/tally"
ARCHIVES = "/var/log/pcp/pmlogger/node1"
OLD_LINE = "perfevent\t127\tpipe\tbinary \t\t/var/lib/pcp/pmdas/perfevent/pmdaperfevent -d 127 -U nobody"

# Runs as PID 1. It starts from PCP's files as a new installation has them, whatever this machine runs.
BOOT = r"""
staged=$1 layers=$2
mount -t tmpfs tmpfs "$layers"
for tree in etc usr var; do
    mkdir "$layers/$tree" "$layers/$tree.work"
    mount -t overlay overlay -o "lowerdir=/$tree,upperdir=$layers/$tree,workdir=$layers/$tree.work" "/$tree"
done
mkdir /etc/in-test-site
mount -t tmpfs -o mode=755 tmpfs /run
install -d -o pcp -g pcp -m 775 /run/pcp
ip link set lo up
hostname node1
printf '127.0.0.1 localhost node1\n' > /etc/hosts

find /var/log/pcp -type f -delete
rm -rf /var/log/pcp/pmlogger/* /var/lib/pcp/{pmtally,pmdas/tally,pmns/root}
rm -rf /etc/pmtally /etc/pcp/pmlogger/control.d/* /etc/systemd/system/pmdatally.service.d
rm -f /{,usr/}lib/systemd/system/pm{cd,logger}.service
grep -E '^(root|pmcd)\s' /etc/pcp/pmcd/pmcd.conf > /run/agents
printf '# site comment\n%s\n\n[access]\nallow "local:*" : all;\n' "$(cat /run/agents)" > /etc/pcp/pmcd/pmcd.conf
for tree in "$staged"/*; do
    case $(realpath "/${tree##*/}") in
    /etc | /usr | /usr/* | /var) cp -r "$tree"/. "/${tree##*/}/" ;;
    *) echo "$tree is outside the overlays" >&2; exit 1 ;;
    esac
done
echo ready
cat
exit  # keeps bash as PID 1, to reap orphans
"""


class Site(Machine, Reader):
    """Its host name is node1. No pmcd runs until start_pmcd()."""

    def __init__(self, host: Machine, staged: Path) -> None:
        self.host = host
        self.cleanup = host.cleanup
        namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--mount-proc", "--kill-child"]
        layers = host.temporary_directory()
        holder = host.spawn("unshare", *namespaces, "bash", "-ec", BOOT, "boot", staged, layers).ready()
        self._init = int(host.read(f"/proc/{holder.pid}/task/{holder.pid}/children"))
        for folder in ("/var/log/pcp", "/run"):
            self.show_logs(folder)

    def spawn(self, *argv: Any, user: Any = None, env: dict[str, str] | None = None, cwd: Any = None) -> Process:
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
        enter = ["nsenter", f"--target={self._init}", "--root", "--mount", "--net", "--pid", "--uts", "--ipc"]
        guard = ["env", "-C", "/etc/in-test-site"]  # only the overlay has it, so nothing runs on the real files
        return self.host.spawn(*enter, *guard, *become, "env", "-C", cwd or "/", *argv, env=env)

    def temporary_directory(self) -> Path:
        return self.host.temporary_directory()

    def exists(self, path: Any) -> bool:
        return self.run("test", "-e", path, check=False).returncode == 0

    def fetch(self, *names: str, **who: Any) -> dict[str, Values]:
        with Client(self.spawn("client", "unix:", **who)) as client:
            return client.fetch(*names)

    def script(self, command: str, check: bool = True) -> Any:
        """Runs a command that may leave daemons behind. Its .stdout has its standard error too."""
        log = self.temporary_directory() / "log"
        return self.run(
            "sh", "-c", f"{command} </dev/null >{log} 2>&1; status=$?; cat {log}; exit $status", check=check
        )

    def install(self, check: bool = True) -> Any:
        return self.script(f"{TALLY_DIR}/Install", check)

    def remove(self, check: bool = True) -> Any:
        return self.script(f"{TALLY_DIR}/Remove", check)

    def start_pmcd(self) -> None:
        self.script("/etc/init.d/pmcd start")

    def start_with_pmdaperfevent(self, config: str) -> None:
        """Leaves the files as that agent's own Install does, without its pauses."""
        self.write(PCP_CONFIG, config)
        self.write(PMCD_CONF, self.read(PMCD_CONF).replace("\n\n[access]", f"\n{OLD_LINE}\n\n[access]"))
        self.sh("""
            cd /var/lib/pcp/pmns
            ./Rebuild -s
            rm -f .NeedRebuild
            sed s/PERFEVENT:/127:/ ../pmdas/perfevent/pmns > perfevent
            /usr/lib/pcp/bin/pmnsadd perfevent
        """)
        self.start_pmcd()
        wait_for(lambda: self.value("perfevent.active"), "pmdaperfevent to count")
