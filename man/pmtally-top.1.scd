pmtally-top(1)

# NAME

pmtally-top - show a node's counters, live or from an archive

# SYNOPSIS

*pmtally top* [*-h* _host_ | *-a* _archive_] [_option_...]

# DESCRIPTION

Shows one node's counters as rates: the main figures with their recent trend, a
bar of the top-down shares, a heat map of the CPUs by package, the busiest jobs
with their IDs, users and ratios, and the total of every
counter.

It reads *tally.\** and *perfevent.\** through PCP, so it needs no privilege. It
works on other hosts and on archives, including those of *pmdaperfevent*(1). It
never fetches *papi.\**, so it starts no counter.

It can show only what the agent counts:

- IPC needs instructions and cycles.
- Bandwidth needs *tally.memory.\**.
- Power needs *tally.energy.package* or *RAPL:PACKAGE_ENERGY*.
- The top-down shares need *tally.cpu.slots\**.
- Jobs need a *[jobs]* or *[cgroup]* section in the config.
- The heat map needs per-CPU counters. An archive with only *tally.node.\** shows
  all the rest.

A virtual machine without a PMU shows its software events. On a hybrid CPU, the
counts of the core PMUs are summed before they are divided. The ratios are
defined in _/usr/share/pmtally/ratios.conf_.

The heat map takes the most detailed form that fits: a bar for each CPU, a
grid of numbers, or down to one character for each CPU. In the dense forms a
row starts with the number of its first CPU. Jobs are ranked by cycles, else by
CPU time, else by instructions, else by their first counter. Jobs that have
ended are not shown.

If pmcd or the agent goes away, *top* says so and waits for it.

# MARKS

*~*
	An estimate: the event was multiplexed. In an archive this is known only if
	*tally.event.state* or the events' *dutycycle* was logged.

*·* (*-* outside a UTF-8 locale)
	No value. The reason is shown beside the total. An interval has no value if
	counting had a gap in it, as after a release or a restart. A total has no
	value while its counter fails on any CPU. Archives are not interpolated.

*░* (*,* outside a UTF-8 locale), or a dim number
	An idle CPU in the heat map of a ratio: it ran under 50 million cycles a
	second. Its ratio does not set the scale.

A 0 is always a counted 0.

# OPTIONS

*-h*, *--host* _host_
	The pmcd to connect to, written as in *PCPIntro*(1). The default is the
	local one.

*-a*, *--archive* _archive_
	Replay an archive, or a directory of them. On a terminal it shows two
	samples a second, and stays on the last.

*-S*, *--start* _time_, *-T*, *--finish* _time_
	The time window to replay, written as in *PCPIntro*(1): *10min*
	after the start, *-1hour* from the end, or *@14:30* in the local time zone.

*-t*, *--interval* _time_
	Time between samples, such as *0.5* or *2min*, from 10 ms up. The default
	is 1 second, or in an archive every sample that it has.

*-s*, *--samples* _n_
	Stop after _n_ samples.

*-m*, *--measure* _name_
	What the heat map shows: a per-CPU name from the totals, or its metric.

*--sort* [*-*]_name_
	Sort the jobs by *job*, *user* or a measure, such as *ipc*. A measure sorts
	with the highest first, and a *-* reverses the order.

*-b*, *--batch*
	Print each sample as plain text. This is the default unless both input and
	output are a terminal that can move its cursor.

*--json*
	Print one line of JSON for each sample.

*--help*, *-V*, *--version*
	Show the help or the version.

# KEYS

*Left*, *Right*, *Tab*, *<*, *>*, *h*, *l*
	Choose the heat map's measure.

*Up*, *Down*, *PgUp*, *PgDn*, *k*, *j*
	Scroll.

*Space*, *n*
	Pause or resume; take one sample and pause.

*s*, *r*
	Sort the jobs by the next column; reverse their order.

*?*, *F1*
	Show or hide the list of keys and marks.

*q*
	Quit.

# JSON

```
{"host": "node17", "time": 1800000001.5, "interval": 1, "notice": null,
 "measures": [{"name": "ipc", "metric": null, "unit": "ratio",
               "value": 1.5, "estimated": false, "reason": null,
               "packages": {"0": 1.5}, "cpus": {"0": 1.5, "1": null}}],
 "jobs": [{"cgroup": "/slurm/uid_1000/job_9", "id": "9",
           "scheduler": "slurm", "title": "job 9",
           "user": "alice", "measures": [...]}]}
```

*time* is in seconds since the epoch. *unit* is *count/s*, *byte/s*, *watt*,
*s/s*, *ratio* or *percent*. *metric* is null for a ratio, such as *ipc*,
*bandwidth*, *cache_miss_ratio* or *retiring*. A missing value
is null. *notice* reports a problem with the host or the archive. A job's
measures have *name*, *metric*, *unit*, *value* and *estimated*.

# ENVIRONMENT

*NO_COLOR*
	If set and not empty, no colour is used, and heat is shown by the height of
	the blocks.

*COLUMNS*
	The width of plain text. The default in a pipe is 100.

# EXIT STATUS

0 on success, 1 if the source cannot be read or has no counters, 2 for a usage
error.

# EXAMPLES

Show cache misses on another node:

	pmtally top -h node17 -m cache_misses

Replay this afternoon, a minute at a time:

	pmtally top -a /var/log/pcp/pmlogger/node17 -S @14:30 -t 1min

# PMREP VIEWS

For columns over time, or CSV, run *pmrep*(1) with one of these views. All take
*-h* and *-a*.

*:tally-cpu*, *:tally-topdown*
	IPC, FLOP/s and miss ratios, or the top-down fractions, for each CPU.

*:tally-package*
	Memory bandwidth and power for each package.

*:tally-jobs*
	IPC, cycles and page faults for each job.

*:tally-software*
	Page faults, context switches and migrations for each CPU.

*:tally-events*
	Each event's state, duty cycle and gaps. *pmrep* does not mark multiplexed
	counts, so look here for them.

# SEE ALSO

*pmtally*(1), *pmtally-jobs*(1), *pmtally-status*(1), *pmdatally*(1), *pmrep*(1), *pmlogger*(1)
