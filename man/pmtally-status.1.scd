pmtally-status(1)

# NAME

pmtally-status - show what the agent counts, for whom, and why not

# SYNOPSIS

*pmtally status* [*-h* _host_] [*-A*] [*--json*] [_pattern_...]

# DESCRIPTION

Lists the agent's events, as *tally.event.\** describes them. It starts no
counter. On-demand events are shown only to users who may read *papi.\**.

A _pattern_ is a glob, any part of a name, or a metric's full name, in any
letter case.

*STATE*
	See below.

*DUTY*
	The share of the last few seconds for which the event had a counter.

*FOR*
	How long it has counted without a break.

*GAPS*
	The number of breaks: restarts, releases, lapsed holds and lost counters.

*WHY*
	The number of the note below the table that gives the reason.

*HOLDERS*
	What keeps it counting: the config, or users.

# STATES

*exact*
	It has a counter all the time.

*shared*
	It takes turns with other events, and its value is scaled up.

*starting*
	Its counters are being opened, or wait for their first turn.

*released*
	Its counter is lent out through *pmtally-release*(1).

*lost*
	It ran, and something took its counter. The agent keeps trying.

*refused*
	It cannot be counted.

*lapsed*
	An on-demand event whose hold ran out between two fetches.

*idle*
	An on-demand event that nobody holds.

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
 "events": [{"name": "tally.cpu.cycles", "state": "exact",
             "dutycycle": 1, "since": 1800000000, "gaps": 0,
             "holders": "config", "reason": null}]}
```

# EXIT STATUS

0 whatever the events' states, 1 if the agent cannot be asked or no event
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
