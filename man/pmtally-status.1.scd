pmtally-status(1)

# NAME

pmtally-status - show the state of each event in the agent

# SYNOPSIS

*pmtally status* [*-h* _host_] [*-A*] [*--json*] [_pattern_...]

# DESCRIPTION

Lists the agent's events, as *tally.event.\** describes them. It enables no
event. On-demand events are shown only to users who may read *papi.\**.

If the config counts jobs, a line says whether BPF accounts for them or each has
counters of its own, and why.

A _pattern_ is a glob, any part of a name, or a metric's full name, in any
letter case.

*STATE*
	See below.

*DUTY*
	The duty cycle: time running / time enabled, over the last few seconds.

*AGE*
	How long the event has counted without a gap.

*GAPS*
	The number of gaps in counting. Restarts, releases, auto-enable timeouts and
	lost counters each cause one.

*REASON*
	The number of a note below the table. It says why the event is not exact.

*ENABLED-BY*
	Who has enabled the event: the config, or users.

# STATES

*exact*
	The event has a counter all the time.

*shared*
	It is multiplexed, and its value is scaled.

*starting*
	It is being opened, or has not been scheduled on the PMU yet.

*released*
	Its counter is released to another program; see *pmtally-release*(1).

*lost*
	It was counting, and another program took its counter. The agent keeps retrying.

*refused*
	It cannot be counted.

*lapsed*
	It is an on-demand event, and auto-enable timed out between two fetches.

*idle*
	It is an on-demand event that nobody has enabled.

# OPTIONS

*-h*, *--host* _host_
	The pmcd to ask, written as in *PCPIntro*(1). The default is the local one.

*-A*, *--all*
	Also show idle events. A _pattern_ finds them without this.

*--json*
	Print JSON. What is not known is null, and *since* is in seconds since the
	epoch.

*--help*, *-V*, *--version*
	Show the help or the version.

# JSON

```
{"host": "node17", "pid": 812, "config": "/etc/pmtally/perfevent.conf",
 "released": false, "released_to": null,
 "job_accounting": {"method": "bpf", "reason": null},
 "events": [{"name": "tally.cpu.cycles", "state": "exact",
             "dutycycle": 1, "since": 1800000000, "gaps": 0,
             "holders": "config", "reason": null}]}
```

# EXIT STATUS

0 whatever the events' states, 1 if the agent does not answer or no event
matches, 2 for a usage error.

# EXAMPLES

Why has this metric no value?

	pmtally status perfevent.hwcounters.LLC_MISSES.value

List what is not exact on another node:

```
pmtally status -h node17 --json |
	jq '.events[] | select(.state != "exact")'
```

# SEE ALSO

*pmtally*(1), *pmtally-doctor*(1), *pmdatally*(1)
