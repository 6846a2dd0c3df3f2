# SPDX-License-Identifier: GPL-2.0-or-later
"""The archives that pmlogger would write on nodes whose jobs do known work. Times are seconds from START."""

from dataclasses import dataclass, field
from pathlib import Path

from .archive import START, Archive

G = 10**9
KEEP_FINAL = 600
PACKAGE_CPUS = 8
PACKAGE_RATES = {"memory.read_bytes": 3 * G, "memory.write_bytes": G, "energy.package": 100 * 10**6}
# For each second of CPU time.
WORK = {"cpu.cycles": 2 * G, "cpu.instructions": 3 * G, "cpu.flops": 4 * G, "page_faults": 100}
# What the first release's documented config logged of a job.
FIRST_RELEASE = {"dutycycle", "complete", "ended"}


@dataclass
class Job:
    id: str
    start: float
    end: float
    user: str = "alice"
    cpus: range = range(2 * PACKAGE_CPUS)
    busy: float = 1  # the fraction of its CPUs
    work: dict = field(default_factory=WORK.copy)
    cgroup: str = ""
    facts: dict = field(default_factory=dict)  # that differ from a sound job's

    @property
    def path(self):
        return self.cgroup or f"/system.slice/slurmstepd.scope/job_{self.id}"

    def cpu_seconds(self, time=float("inf")):
        return (min(time, self.end) - self.start) * len(self.cpus) * self.busy

    def counts(self, time=float("inf")):
        return {name: round(rate * self.cpu_seconds(time)) for name, rate in self.work.items()}

    def metrics(self, time):
        facts = {
            "id": self.id,
            "scheduler": "slurm",
            "user": self.user,
            "cpus": float(len(self.cpus)),
            "cpu_list": f"{self.cpus[0]}-{self.cpus[-1]}",
            "cpu_time": round(G * self.cpu_seconds(time)),
            "complete": 1.0,
            "dutycycle": 1.0,
            "since": float(START + self.start),
            "ended": float(START + self.end) if time >= self.end else None,
        } | self.facts
        found = {f"tally.job.{name}": value for name, value in facts.items() if value is not None}
        return found | {f"tally.cgroup.{name}": count for name, count in self.counts(time).items()}


def sample(jobs, time, facts=None):
    metrics = {f"tally.{name}": {f"package{p}": rate * time for p in (0, 1)} for name, rate in PACKAGE_RATES.items()}
    for number, job in enumerate(jobs):
        if not job.start <= time < job.end + KEEP_FINAL:
            continue
        # The agent renames an ended job when its path is used again. Here it has that name all along.
        is_reused = any(other.path == job.path and other.start > job.start for other in jobs)
        for metric, value in job.metrics(time).items():
            if not facts or not metric.startswith("tally.job.") or metric.split(".")[2] in facts:
                metrics.setdefault(metric, {})[job.path + (f"%old-{number}" if is_reused else "")] = value
    return metrics


def write_node(folder, host, jobs, times=range(0, 1260, 60), name="day", edit=None, facts=None):
    """Two packages of eight CPUs. edit(time, metrics) may change a sample."""
    (Path(folder) / host).mkdir(parents=True, exist_ok=True)
    with Archive(Path(folder) / host / name, host) as archive:
        for package in (0, 1) if not facts else ():
            cpus = f"{package * PACKAGE_CPUS}-{(package + 1) * PACKAGE_CPUS - 1}"
            archive.instance("tally.energy.package", f"package{package}", cpu_list=cpus)
        for time in times:
            metrics = sample(jobs, time, facts)
            if edit:
                edit(time, metrics)
            archive.sample(time, metrics)
    return Path(archive.path)


def clone_node(folder, host, other):
    """The same archives under another host name, which is in each file's label and must be as long."""
    (Path(folder) / other).mkdir()
    for file in (Path(folder) / host).iterdir():
        (Path(folder) / other / file.name).write_bytes(file.read_bytes().replace(host.encode(), other.encode(), 1))
