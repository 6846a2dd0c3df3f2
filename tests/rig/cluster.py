# SPDX-License-Identifier: GPL-2.0-or-later
"""Three nodes and their collector, set up with the files in docs/cluster.md. Needs a private network."""

import contextlib
import http.client
import json
import os
import re
import urllib.parse
from pathlib import Path

from rig.jobs import Cgroups
from rig.machine import SOURCE, wait_for
from rig.sandbox import Sandbox

MANUAL = (SOURCE / "docs/cluster.md").read_text()
PCP_PROGRAMS = Path(re.search(r"^PCP_BINADM_DIR=(.*)", Path("/etc/pcp.conf").read_text(), re.M)[1])
PMPROXY, PROMETHEUS = 44322, 9090
# pmproxy 6's threads change libuv's timers without a lock, and now and then crash it.
ONE_THREAD_AT_A_TIME = ["taskset", "-c", min(os.sched_getaffinity(0)), "chrt", "--batch", 0]
JOB_RULES = SOURCE / "data/prometheus/pmtally-jobs.rules.yml"
JOB = "slurm/uid_65534/job_4711"


def documented(name, **changes):
    """The manual's file of that name. Each change is a pair: what the manual says, and what a test needs."""
    text = re.search(rf"^```\w*\n(# {re.escape(name)}\n.*?)^```", MANUAL, re.M | re.S)[1]
    for old, new in changes.values():
        assert old in text
        text = text.replace(old, new)
    return text


def get(port, path, **parameters):
    """None until the server is up. Not urllib: pmproxy cuts a long reply short after "Connection: close"."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters, safe=':,')}")
        except ConnectionRefusedError:
            return None
        reply = connection.getresponse()
        text = reply.read().decode()
    assert reply.status in (200, 503), text
    return text if reply.status == 200 else None


class Cluster:
    """node1 counts on the real kernel. node2 and node3 are models, and node3 has more events than counters."""

    def __init__(self, machine):
        self.machine = machine
        self.home = machine.temporary_directory()
        self.env = {f"PCP_{name}_DIR": str(self.home) for name in ("RUN", "TMP", "LOG")}
        self.env |= {"PCP_ARCHIVE_DIR": str(self.home / "pmlogger"), "PMCD_SOCKET": str(self.home / "no-pmcd")}
        self.cgroups = Cgroups(machine)
        self.cgroups.make(JOB)
        self.nodes = {
            "node1": self.start_node("node1"),
            "node2": self.start_node("node2", agent="pmdatally-model"),
            "node3": self.start_node("node3", agent="pmdatally-model", everything=("cpu.cache_*", "all")),
        }
        self._start_prometheus()
        for name in self.nodes:
            self.archive(name).parent.mkdir(parents=True)
        self._start_pmproxy()
        # Written once: a pmlogger that reads it while it is being rewritten finds nothing to log, and exits.
        self.logger_config = self._write("config.pmtally")
        self.loggers = {
            name: self.start_logger(node, self.archive(name), "-t", 0.5) for name, node in self.nodes.items()
        }

    def _write(self, name, **changes):
        path = self.home / name
        with path.open("x") as file:
            file.write(documented(name, **changes))
        return path

    def start_node(self, name, agent=None, cgroups=None, **changes):
        """pmcd labels its metrics with the kernel's host name, so each node has its own."""
        own_jobs = f'[cgroup "{(cgroups or self.cgroups).top}/slurm/*/job_*"]'  # [jobs] would find other tests' too
        config = documented("perfevent.conf", jobs=("[jobs]", own_jobs), **changes)
        own_name = ["unshare", "--uts", "sh", "-c", f'echo {name} > /proc/sys/kernel/hostname && exec "$@"', "sh"]
        return Sandbox(self.machine, config, agent=agent, wrap=own_name)

    def archive(self, name):
        return self.home / "pmlogger" / name / "today"

    def start_logger(self, node, archive, *options, config=None):
        files = ["-c", config or self.logger_config, "-l", f"{archive}.log", archive]
        return self.machine.spawn(PCP_PROGRAMS / "pmlogger", "-h", node.tcp, *options, *files, env=self.env)

    def _start_pmproxy(self):
        self.machine.spawn("redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "redis.log", cwd=self.home)
        wait_for(lambda: "PONG" in self.machine.run("redis-cli", "ping", check=False).stdout, "Redis")
        self.pmproxy_conf = self._write("pmproxy.conf")
        log = self.home / "pmproxy.log"
        argv = [PCP_PROGRAMS / "pmproxy", "-fA", "-c", self.pmproxy_conf, "-l", log, "-i", "127.0.0.1"]
        self.machine.spawn(*ONE_THREAD_AT_A_TIME, *argv, env=self.env)
        wait_for(lambda: log.exists() and "schema version setup" in log.read_text(), "pmproxy to reach Redis")

    def _start_prometheus(self):
        targets = ", ".join(f'"{node.tcp}"' for node in self.nodes.values())
        config = self._write(
            "prometheus.yml",
            targets=("node1, node2, node3", targets),
            often=(": 1m", ": 1s"),
            rules=("/usr/share/pmtally/", f"{SOURCE}/data/prometheus/"),
        )
        self.machine.spawn(
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={self.home}/prometheus",
            f"--web.listen-address=127.0.0.1:{PROMETHEUS}",
        )

    def scrape(self, node):
        """The samples that Prometheus gets, one a line."""
        names = re.search(r'names: \["(.*)"\]', documented("prometheus.yml"))[1]
        lines = get(PMPROXY, "/metrics", hostspec=node.tcp, names=names).splitlines()
        return [line for line in lines if not line.startswith("#")]

    def api(self, path, **parameters):
        return json.loads(wait_for(lambda: get(PROMETHEUS, f"/api/v1/{path}", **parameters), "Prometheus"))["data"]

    def query(self, expression, by="hostname"):
        """The present values, by one label."""
        return {row["metric"].get(by): float(row["value"][1]) for row in self.api("query", query=expression)["result"]}

    def pmseries(self, *arguments):
        return self.machine.run("pmseries", "-c", self.pmproxy_conf, *arguments, env=self.env).stdout
