# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups of a test's own, and what the agent and `pmtally stat` say about jobs."""

import json
import re
import shlex
import uuid
from types import SimpleNamespace

import pytest

FACTS = ("state", "reason", "complete", "dutycycle", "since", "ended")


class Cgroups:
    """A subtree of the hierarchy that perf events follow. Paths are below .top; all go with the test."""

    def __init__(self, machine, mount=None):
        self.machine = machine
        self.mount = mount or _find_mount(machine)
        self.top = f"/pmtally-test-{uuid.uuid4().hex[:8]}"
        self.running = []
        if machine.run("mkdir", self.place(""), check=False).returncode != 0:
            pytest.skip("cannot make cgroups here")
        machine.cleanup.callback(self._remove_all)

    def _remove_all(self):
        for process in self.running:
            process.close()
        self.remove("")

    def name(self, path):
        return f"{self.top}/{path}".rstrip("/")

    def place(self, path):
        return self.mount + self.name(path)

    def make(self, *paths):
        self.machine.run("mkdir", "-p", *map(self.place, paths))

    def remove(self, path):
        self.machine.run("find", self.place(path), "-depth", "-type", "d", "-exec", "rmdir", "{}", "+")

    def start(self, path, *steps, user=None):
        """A workload that is already loaded, and waits in the cgroup for go()."""
        process = self.machine.spawn("workload", "wait", *steps, user=user).ready()
        self.running.append(process)
        self.machine.sh(f"echo {process.pid} > {shlex.quote(self.place(path))}/cgroup.procs")
        return process

    def run(self, path, *steps):
        self.start(path, *steps).finish("\n")


def start_cgroup_v2(guest):
    """The kernel gives v2 cgroups their perf_event state only once some controller has been set, as init does."""
    guest.sh("cd /sys/fs/cgroup; echo +pids > cgroup.subtree_control; echo -pids > cgroup.subtree_control")
    return guest


def skip_without_bpf_accounting(machine):
    """By what the kernel has, so that a program which it refuses is a failure."""
    mount = _find_mount(machine)
    if machine.sh(f"test -e /sys/kernel/btf/vmlinux -a -e {mount}/cgroup.controllers", check=False).returncode != 0:
        pytest.skip("accounting with BPF needs BTF and cgroup v2")
    if machine.run("stat", "-c", "%i", mount).stdout.strip() != "1":
        pytest.skip("accounting with BPF needs the root of the cgroup hierarchy")


def _find_mount(machine):
    mounts = [line.split() for line in machine.read("/proc/mounts").splitlines()]
    v1 = [place for _, place, kind, options, *_ in mounts if kind == "cgroup" and "perf_event" in options.split(",")]
    v2 = [place for _, place, kind, *_ in mounts if kind == "cgroup2"]
    if not v1 + v2:
        pytest.skip("no cgroup hierarchy for perf events is mounted")
    return (v1 + v2)[0]


def _jobs(reader, counts, facts, leaves, who):
    names = {leaf: f"{counts}.{leaf}" for leaf in leaves} | {fact: f"{facts}.{fact}" for fact in FACTS}
    found = reader.fetch(*names.values(), **who)
    return {
        instance: SimpleNamespace(**{key.split(".")[-1]: found[name].get(instance) for key, name in names.items()})
        for instance in found[names["state"]]
    }


def cgroup_jobs(reader, *leaves, **who):
    """By instance name: the facts, and each count under the last part of its leaf, all from one fetch."""
    return _jobs(reader, "tally.cgroup", "tally.job", leaves, who)


def cgroup_labels(box):
    """By instance name, as pminfo shows them."""
    lines = box.run("pminfo", "-l", "tally.job.state").stdout
    return {name: json.loads(text) for name, text in re.findall(r'or "(.*?)"\] labels (\{.*\})', lines)}


def attached(reader, *leaves, **who):
    """The same for attached processes, by PID."""
    return {
        int(name.split()[0]): job for name, job in _jobs(reader, "papi.process", "papi.attached", leaves, who).items()
    }


def stat_report(text):
    """`pmtally stat --json`, with "events" by name, or by name and CPU."""
    report = json.loads(text)
    report["events"] = {
        row["event"] if row["cpu"] is None else (row["event"], row["cpu"]): SimpleNamespace(**row)
        for row in report["events"]
    }
    return SimpleNamespace(**report)


def stat(runner, *argv, **how):
    return stat_report(runner.run("pmtally", "stat", "--json", "-o", "-", *argv, **how).stdout)


def perf_counts(text):
    """`perf stat -x,` by event."""
    rows = [line.split(",") for line in text.splitlines()]
    return {row[2]: int(row[0]) for row in rows if len(row) > 2 and row[0].isdigit()}


def perf_stat_around(runner, work, *options):
    """perf's counts while a waiting workload goes on to its next `wait`."""
    perf = runner.spawn("perf", "stat", "-x,", *options, "--", "workload", "wait").ready()
    work.go().ready()
    return perf_counts(perf.finish("\n").stderr)
