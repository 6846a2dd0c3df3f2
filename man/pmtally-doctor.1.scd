pmtally-doctor(1)

# NAME

pmtally-doctor - diagnose setup problems, and suggest fixes

# SYNOPSIS

*pmtally doctor* [*-c* _file_] [*--json*]

# DESCRIPTION

Checks this machine and its pmcd, and suggests a fix for each finding. It changes
nothing. It needs neither root nor a running pmcd.

A finding is *ok*, a *warning*, a *problem*, or *skipped*. With a warning pmtally
works, but it counts less or costs more than it could.

# CHECKS

*permission*
	Whether you have permission to count your own programs, and system-wide. It
	tries both. For a failure it names *kernel.perf_event_paranoid* or the container as the cause.

*pmu*
	Whether the kernel has a driver for the CPU's counters. Most virtual
	machines have none.

*counting*
	Whether the PMU counts correctly, which some virtual PMUs do not. It counts the
	instructions of a loop of a million iterations on one CPU. If no counter is
	free, it takes one from the agent for about a millisecond.

*watchdog*
	Whether the NMI watchdog uses a counter.

*libpfm4*
	Whether libpfm4 has event names for this CPU.

*pmcd*
	Whether the local pmcd answers. A pmcd that accepts the connection but times out
	gets a warning, since it may be waiting for a stalled agent.

*agent*
	Whether the agent is installed and answers, whether another agent has its
	domain (127), and whether *pmdaperfevent*(1) runs beside it.

*config*
	Whether the config has errors on this machine. A syntax error is a problem, and
	so is a config with no event that can be counted. It reads the file on disk,
	which may be newer than what the agent has loaded.

*descriptors*
	Whether the file descriptors that the counters need fit the agent's limit.
	It warns from 80%. With no agent, it uses the caller's hard limit.

*events*
	Whether any event is multiplexed, refused, lost or released. It is a problem if
	an event is lost, if all configured events are refused, or if nothing is counted.

*pmlogger*
	Whether the primary pmlogger's config names pmtally's metrics, and whether
	its user has access to those that it names.

*bpf*
	Whether this build has the BPF program for batched reads, and the kernel accepts
	it. Without it the counts are the same, but a fetch interrupts each CPU once for
	each event group instead of once. Only root can check the kernel's side.

If _/sys_ or the data files cannot be read, the only finding is *machine*.

# OPTIONS

*-c*, *--config* _file_
	Check this config instead of the agent's.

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
