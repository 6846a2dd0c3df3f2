pmtally-doctor(1)

# NAME

pmtally-doctor - find what keeps counters from working, and the fix

# SYNOPSIS

*pmtally doctor* [*-c* _file_] [*--json*]

# DESCRIPTION

Checks this machine and its pmcd, and gives a fix for each finding. It changes
nothing, and needs neither root nor a running pmcd.

A finding is *ok*, a *warning* (pmtally works, but counts less than it could),
a *problem*, or *skipped*.

# CHECKS

*permission*
	Whether you may count your own programs and the whole machine, by trying
	both. Names *kernel.perf_event_paranoid* or the container as the cause.

*pmu*
	Whether the kernel has a driver for the CPU's counters. Most virtual
	machines have none.

*counting*
	Counts the instructions of a loop of a million turns on one CPU, since some
	hypervisors offer a PMU that runs but counts wrongly. If no counter is
	free, it takes one from the agent for about a millisecond.

*watchdog*
	Whether the NMI watchdog holds a counter.

*libpfm4*
	Whether libpfm4 has event names for this CPU.

*pmcd*
	Whether the local pmcd answers.

*agent*
	Whether the agent is installed and answers, whether another agent has its
	domain (127), and whether *pmdaperfevent*(1) runs beside it.

*config*
	Whether the config has faults on this machine. It is read as it is on disk,
	which may be newer than what the agent has loaded.

*descriptors*
	Whether the file descriptors that the counters need fit the agent's limit.
	It warns from 80%. With no agent, it uses the caller's hard limit.

*events*
	Whether any event is estimated, refused, lost or lent out.

*pmlogger*
	Whether the primary pmlogger's config names pmtally's metrics, and whether
	its user is let in to read those that it names.

If _/sys_ or the data files cannot be read, the only finding is *machine*.

# OPTIONS

*-c*, *--config* _file_
	Judge this config in place of the agent's.

*--json*
	Print *{"checks": [{"check", "level", "found", "fix"}]}*. *fix* is null if
	there is nothing to do.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# EXIT STATUS

0 if there are at most warnings, 1 if there is a problem, 2 for a usage error.

# EXAMPLES

List the fixes:

	pmtally doctor --json | jq -r '.checks[].fix // empty'

# SEE ALSO

*pmtally*(1), *pmtally-status*(1), *pmtally-check*(1), *pmdatally*(1)
