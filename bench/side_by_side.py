# SPDX-License-Identifier: GPL-2.0-or-later
"""pmtally beside other tools on this machine's kernel. docs/performance.md has the method."""

import contextlib
import functools
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import contenders
from contenders import Agent, Program, Sampler, cpu_us
from report import Measure

N_EVENTS = 64
GROUP_SIZE = 6
FETCHES = 500
OURS, THEIRS = "pmtally", "pmdaperfevent"
NO_COUNTER = ["perfevent.version"]
BARE_READS = "bare group reads"
SAME_FETCH = "empty agent, same fetch"
SERVICE = "pmtally as a socket agent"
FLOOR = "floor: bare reads and the empty agent"


class Field:
    """Both agents on the same events. Everything runs on one CPU, so what reaches the others is the agents' doing."""

    def __init__(self, build: Path, scratch: Path, rounds: int, stack: contextlib.ExitStack) -> None:
        self.build, self.scratch, self.rounds, self.stack = build, scratch, rounds, stack
        self.cpus = sorted(os.sched_getaffinity(0))
        if len(self.cpus) < 2:
            raise SystemExit("bench: needs two CPUs")
        os.sched_setaffinity(0, self.cpus[:1])
        self.events = contenders.quiet_tracepoints(N_EVENTS)
        self.metrics = [contenders.value_metric(event) for event in self.events]
        self.n_cpus = os.sysconf("SC_NPROCESSORS_ONLN")
        config = self.config("all", self.events)
        self.ours = self.agent("--pipe", "--config", config)
        self.theirs = self.agent("--pipe", "--config", config, "--agent", f"{contenders.pmdaperfevent()} -U root")
        self.await_values(self.ours)
        self.await_values(self.theirs)

    def config(self, name: str, events: list[str], settings: str = "") -> str:
        path = self.scratch / f"{name}.conf"
        path.write_text("\n".join(["[perf]", *events, settings, ""]))
        return str(path)

    def agent(self, *options: str) -> Agent:
        return self.stack.enter_context(contextlib.closing(Agent(self.build, list(options))))

    def await_values(self, agent: Agent) -> None:
        agent.await_values(self.metrics, N_EVENTS * self.n_cpus)

    def in_small_groups(self, name: str, settings: str = "") -> Agent:
        """Running groups are never rebuilt, so each reload's events stay a group of their own."""
        agent = self.agent("--pipe", "--config", self.config(name, self.events[:GROUP_SIZE], settings))
        for end in range(2 * GROUP_SIZE, N_EVENTS + GROUP_SIZE, GROUP_SIZE):
            self.config(name, self.events[:end], settings)
            agent.run("pmtally", "reload")
        self.await_values(agent)
        return agent

    def take_turns(
        self, title: str, fetches: dict[str, tuple[Agent, list[str]]], reads: Program | None = None
    ) -> tuple[Measure, Measure]:
        cpu = Measure(f"Agent CPU per fetch, {title}", "us")
        interrupts = Measure(f"Interrupts to other CPUs per fetch, {title}", "count")
        for _ in range(self.rounds):
            for name, (agent, metrics) in fetches.items():
                agent.fetch(metrics, FETCHES // 10)
                cpu_before, interrupts_before = cpu_us(agent.pid), contenders.call_interrupts(self.cpus[0])
                agent.fetch(metrics, FETCHES)
                interrupts.add(name, (contenders.call_interrupts(self.cpus[0]) - interrupts_before) / FETCHES)
                cpu.add(name, (cpu_us(agent.pid) - cpu_before) / FETCHES)
            if reads:
                cpu.add(BARE_READS, int(reads.ask(str(FETCHES))) / FETCHES / 1000)
        return cpu, interrupts

    def interrupts_at_most(self, measure: Measure, each_cpu: int) -> None:
        measure.at_most("pmtally, for each other CPU", round(measure.median(OURS) / (self.n_cpus - 1), 1), each_cpu)

    @contextlib.contextmanager
    def sampler(self, name: str, hertz: int) -> Iterator[Sampler]:
        if name == "perf stat":
            with contenders.perf_stat(self.events, hertz, self.scratch / "perf.out") as sampler:
                yield sampler
        elif name == "node_exporter":
            with contenders.node_exporter(self.events, hertz) as sampler:
                yield sampler
        else:
            agent = self.ours if name == OURS else self.theirs
            yield Sampler(agent.pid, functools.partial(agent.fetch, self.metrics, hertz=hertz))


def fetch_cost(field: Field) -> list[Measure]:
    service = field.agent("--config", field.config("all", field.events))
    empty = field.agent("--pipe", "--agent", str(field.build / "bench/empty-agent"))
    field.await_values(service)
    fetches = {
        OURS: (field.ours, field.metrics),
        SERVICE: (service, field.metrics),
        THEIRS: (field.theirs, field.metrics),
        SAME_FETCH: (empty, field.metrics),
    }
    ids = map(contenders.tracepoint_id, field.events)
    command = [str(field.build / "bench/bare-reads"), contenders.online_cpus(), *ids]
    with contextlib.closing(Program(command)) as reads:
        cpu, interrupts = field.take_turns(f"{N_EVENTS} events", fetches, reads)
    cpu.add_sums(FLOOR, BARE_READS, SAME_FETCH)
    cpu.at_least("pmdaperfevent / pmtally", cpu.ratio(THEIRS, OURS), 12)
    cpu.at_least("pmdaperfevent / socket agent", cpu.ratio(THEIRS, SERVICE), 12)
    cpu.at_most("pmtally / floor", cpu.ratio(OURS, FLOOR), 1.25)
    field.interrupts_at_most(interrupts, 1)
    return [cpu, interrupts]


def partial_fetch_cost(field: Field) -> list[Measure]:
    one = field.metrics[:1]
    cpu, _ = field.take_turns(f"1 of {N_EVENTS} events", {OURS: (field.ours, one), THEIRS: (field.theirs, one)})
    cpu.at_least("pmdaperfevent / pmtally", cpu.ratio(THEIRS, OURS), 15)
    _, interrupts = field.take_turns("no counter", {OURS: (field.ours, NO_COUNTER), THEIRS: (field.theirs, NO_COUNTER)})
    field.interrupts_at_most(interrupts, 0)
    return [cpu, interrupts]


def small_group_cost(field: Field) -> list[Measure]:
    plain = "pmtally, batch_reads off"
    cpu, interrupts = field.take_turns(
        f"{N_EVENTS} events in groups of {GROUP_SIZE}",
        {
            OURS: (field.in_small_groups("batched"), field.metrics),
            plain: (field.in_small_groups("plain", "[settings]\nbatch_reads off"), field.metrics),
            THEIRS: (field.theirs, field.metrics),
        },
    )
    cpu.at_least("pmdaperfevent / pmtally", cpu.ratio(THEIRS, OURS), 3)
    cpu.at_least("pmdaperfevent / batch_reads off", cpu.ratio(THEIRS, plain), 3)
    field.interrupts_at_most(interrupts, 1)
    return [cpu, interrupts]


def idle_cost(field: Field) -> list[Measure]:
    seconds = 3
    agents = {OURS: field.ours, THEIRS: field.theirs}
    wakes, memory = Measure("Wake-ups when idle", "per second"), Measure("Resident memory", "MB")
    time.sleep(1)
    before = {name: contenders.wake_ups(agent.pid) for name, agent in agents.items()}
    time.sleep(seconds)
    for name, agent in agents.items():
        wakes.add(name, (contenders.wake_ups(agent.pid) - before[name]) / seconds)
        memory.add(name, contenders.resident_mb(agent.pid))
    wakes.at_most(OURS, wakes.median(OURS), 0)
    memory.at_most("pmtally / pmdaperfevent", memory.ratio(OURS, THEIRS), 1)
    return [wakes, memory]


SAMPLERS = (OURS, THEIRS, "perf stat", "node_exporter")


def sample_cost(field: Field) -> list[Measure]:
    hertz, samples = 10, 20
    cpu = Measure(f"CPU per sample at {hertz} Hz, {N_EVENTS} events", "us")
    with contextlib.ExitStack() as stack:
        samplers = {name: stack.enter_context(field.sampler(name, hertz)) for name in SAMPLERS}
        for _ in range(min(field.rounds, 5)):
            for name, sampler in samplers.items():
                before = cpu_us(sampler.pid)
                sampler.sample(samples)
                cpu.add(name, (cpu_us(sampler.pid) - before) / samples)
    for rival in SAMPLERS[2:]:
        cpu.at_least(f"{rival} / pmtally", cpu.ratio(rival, OURS), 1)
    return [cpu]


def lost_while(field: Field, sampler: Sampler | None, hertz: int) -> float:
    seconds = 2
    work_for = [str(field.build / "bench/fixed-work"), str(seconds), contenders.cross_call_tracepoint()]
    command = ["taskset", "-c", str(field.cpus[-1]), *work_for]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as work:
        time.sleep(0.05)  # or the first sample comes before the loop has started
        if sampler:
            sampler.sample(seconds * hertz)
        return int(work.communicate()[0]) / seconds / 1000


def disturbance(field: Field) -> list[Measure]:
    measures = []
    for hertz in (1, 10, 100):
        lost = Measure(
            f"Time that a fixed-work loop on another CPU loses, sampling at {hertz} Hz",
            "us per second",
        )
        for _ in range(min(field.rounds, 5)):
            lost.add("no sampling", lost_while(field, None, hertz))
            for name in SAMPLERS:
                with field.sampler(name, hertz) as sampler:
                    lost.add(name, lost_while(field, sampler, hertz))
        measures.append(lost)
    return measures


SECTIONS = {
    "fetch": fetch_cost,
    "partial": partial_fetch_cost,
    "groups": small_group_cost,
    "idle": idle_cost,
    "sample": sample_cost,
    "disturbance": disturbance,
}
