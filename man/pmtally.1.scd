pmtally(1)

# NAME

pmtally - hardware performance counters for Performance Co-Pilot

# SYNOPSIS

*pmtally* _command_ [_option_...]

*pmtally* *--help* | *--version*

# DESCRIPTION

*pmtally* counts hardware and software events for a program or a machine. It also
controls *pmdatally*(1), the agent that serves the same events to PCP as
*perfevent.\**, *papi.\** and *tally.\**.

An event that was not counted has no value. *pmtally status* gives the reason, and
*pmtally doctor* suggests a fix.

Each command has its own *--help* and manual page.

# COMMANDS

These need no pmcd:

*pmtally-stat*(1)
	Count events for a command, a process, a cgroup or the machine.

*pmtally-list*(1)
	Search this machine's events.

*pmtally-check*(1)
	Show how events or a config would be counted.

*pmtally-verify*(1)
	Check the portable metrics against work of a known size.

*pmtally-snapshot*(1)
	Save this machine's CPUs and PMUs, to check a config elsewhere.

*pmtally-doctor*(1)
	Diagnose setup problems, and suggest fixes.

*pmtally-sandbox*(1)
	Run a command or a shell against a private pmcd and agent.

These work with a running agent:

*pmtally-top*(1)
	Show a node's counters, live or from an archive.

*pmtally-jobs*(1)
	List jobs and what they wasted, from archives or a live node.

*pmtally-report*(1)
	Show how one job ran, in the terminal or as a web page.

*pmtally-status*(1)
	Show the state of each event in the agent.

*pmtally-release*(1)
	Make the agent release the hardware counters.

*pmtally-reload*(1)
	Make the agent read its config again.

A separate program, *pmtally-rewrite*(1), converts archives between this agent
and *pmdaperfevent*(1).

# INSTALLING THE AGENT

The packages do this themselves. After *meson install*, run as root:

```
/var/lib/pcp/pmdas/tally/Install
```

It replaces *pmdaperfevent*(1), and uses that agent's config. It keeps that agent's
identifiers, so archives still merge. *Remove*, in the same directory, undoes this.
With *-Q*, both skip their final count of the metrics.

# EXIT STATUS

0 on success, 1 on failure, 2 on a usage error. A command that runs a program
exits with that program's status, with 126 if it cannot be run, or with 127 if
it is not found.

# FILES

_/etc/pmtally/perfevent.conf_, _$PCP_PMDAS_DIR/perfevent/perfevent.conf_
	The config. The metric *tally.config.file* names the one in use.

_/usr/share/pmtally_
	Recipes, the definitions of ratios, a sample config and a Grafana dashboard.

_/etc/pmtally/ratios.conf_
	If it exists, it overrides _/usr/share/pmtally/ratios.conf_.

_$PCP_VAR_DIR/pmtally_
	The agent's state.

# EXAMPLES

Count a program:

```
pmtally stat -- ./solver
```

Try the agent without installing it:

```
sudo pmtally sandbox -- pminfo -f perfevent
```

# SEE ALSO

*pmdatally*(1), *pmtally-perfevent.conf*(5), *PCPIntro*(1), *pmcd*(1),
*perf_event_open*(2)
