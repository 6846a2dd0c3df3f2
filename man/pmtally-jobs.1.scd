pmtally-jobs(1)

# NAME

pmtally-jobs - list jobs and what they wasted, from archives or a live node

# SYNOPSIS

*pmtally jobs* [*-h* _host_ | *-a* _path_...] [_option_...]

# DESCRIPTION

Lists the jobs in *pmlogger*(1)'s archives, each summed over its nodes. Without
*-a*, it lists the jobs that a live node runs or has just ended. The jobs that
wasted the most core-hours come first.

It reads *tally.cgroup.\**, *tally.job.\**, *tally.memory.\** and
*tally.energy.\**. It uses all CPUs, and shows its progress on a terminal.
_docs/reports.md_ says how each figure is computed.

# COLUMNS

*~* marks an estimate, and *-* what was not counted.

*id*, *user*, *nodes*, *cpus*, *start*, *elapsed*
	The scheduler's ID, or else the cgroup's path; its owner; how many nodes and
	CPUs it had; and when it ran, in the local time zone.

*cpu_use*, *wasted*
	CPU time as a part of the allocation, and the rest of it in core-hours.

*ipc*, *flops*
	Instructions per cycle, and FLOP/s.

*bandwidth*, *energy*
	The job's share of its packages' memory traffic and energy. These need an
	archive.

*state*
	*running*, *ended* or *incomplete*. *pmtally-report*(1), the CSV and the JSON
	give the reason.

# OPTIONS

*-h*, *--host* _host_
	The pmcd to connect to, written as in *PCPIntro*(1). The default is the
	local one.

*-a*, *--archive* _path_
	An archive, one node's folder of archives, or a folder of such folders. It
	may be repeated. Folders are searched five levels deep.

*-S*, *--start* _time_, *-T*, *--finish* _time_
	List the jobs that ran in this span, written as in *PCPIntro*(1): *2hour*
	after the first sample of any archive, *-1day* from the last, or
	*'@2026-12-01 14:30'*. The default is all of the archives.

*--user* _name_
	Only the jobs of this user or uid.

*--node* _list_
	Only the jobs that ran on one of these nodes, such as *n1,n2* or
	*n[01-16]*. Their other nodes are still counted. It may be repeated, up to
	100,000 nodes.

*--sort* [*-*]_column_
	Texts and *start* sort upwards, and other numbers downwards. A *-* reverses
	that. Jobs without a value come last.

*--csv*
	Print CSV with a header. Times are in seconds, *start* since the epoch, and
	*cpu_use* is a fraction. What is unknown is empty. The column *estimated*
	names the columns that are estimates. A text that starts with *=*, *+*, *-*
	or *@* gets an apostrophe before it, so that no spreadsheet runs it.

*--json*
	Print JSON.

*--help*, *-V*, *--version*
	Show the help or the version.

# JSON

```
{"version": 1, "problems": [], "jobs": [
  {"id": "42", "scheduler": "slurm", "user": "alice", "uid": 1000,
   "nodes": ["n1", "n2"], "start": 1798300000, "end": 1798303600,
   "elapsed": 3600, "complete": true, "reason": null,
   "cpus": 32, "cpu_time": 72000, "wasted_core_hours": 12,
   "counts": {"page_faults": 1000713, "energy.package": 1440000000000},
   "estimated": ["energy.package"],
   "ratios": {"ipc": {"value": 1.8, "estimated": false}}}]}
```

What is unknown is null, as is the *end* of a job that is still running.
*counts* are named as below *tally.cgroup*, or below *tally* for those of
packages. Energy is in microjoules. *estimated* names the counts that are
estimates. *ratios* always has *cpu_use*, *ipc*, *flop_rate*, *bandwidth* and
*package_watts*, and each other ratio of _ratios.conf_ that has a value.
*problems* names the archives that could not be read.

# EXIT STATUS

0 on success, also if there is no job. 1 if the host or an archive cannot be
read; the other archives are still listed. 2 for a usage error.

# EXAMPLES

The ten jobs that wasted the most in the last day:

	pmtally jobs -a /var/log/pcp/pmlogger -S -1day | head -11

One user's jobs, for a spreadsheet:

	pmtally jobs -a /var/log/pcp/pmlogger --user alice --sort start --csv

# SEE ALSO

*pmtally*(1), *pmtally-report*(1), *pmtally-top*(1), *pmlogger*(1)
