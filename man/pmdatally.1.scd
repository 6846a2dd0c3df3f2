pmdatally(1)

# NAME

pmdatally - hardware performance counter agent for Performance Co-Pilot

# SYNOPSIS

*pmdatally* [*-c* _file_ | *--no-config*] [*-u* _socket_] [*-d* _domain_] [*-l* _logfile_] [*--state-dir* _dir_]

# DESCRIPTION

*pmdatally* counts CPU, uncore, energy and kernel events with
*perf_event_open*(2), and serves them to *pmcd*(1) in three trees that share one
set of counters.

*perfevent*
	The events of *pmtally-perfevent.conf*(5), counted all the time, under the
	names that *pmdaperfevent*(1) gives them. Anyone may read them.

*papi*
	PAPI presets and native events, counted on demand for the machine or for a
	process. Only root may use them, until the config lets others in.

*tally*
	Metrics that mean the same on every CPU, counts for each job, how each event
	is counted, and the agent's own cost.

A count that was not taken has no value; it is never 0. *tally.event.reason*, or
*pmtally-status*(1), says why. An event that cannot be counted gets one line in
the log, and the others count. The agent stays up whatever the config holds.

Install it with *$PCP_PMDAS_DIR/tally/Install*, or try it without installing
with *pmtally-sandbox*(1).

# OPTIONS

*-c*, *--config* _file_
	Count what _file_ lists. The default is
	*$PCP_PMDAS_DIR/perfevent/perfevent.conf* if it exists, and otherwise a set
	that fits this machine without multiplexing. *tally.config.file* and
	*tally.config.messages* say which.

*--no-config*
	Count that set even if the file exists.

*-u*, *--socket* _path_
	Stay in the foreground, and wait for pmcd on a Unix socket. Counting then
	goes on through restarts of pmcd. The socket's directory must exist. Only
	root and pmcd's user may connect, one at a time. Readiness is reported as by
	*sd_notify*(3). Without this option the agent is pmcd's child, talks to it on
	standard input and output, and ends with it.

*-d*, *--domain* _domain_
	The PCP domain number. The default is 127, which is *pmdaperfevent*'s.

*-l*, *--log* _logfile_
	Log to _logfile_, or to standard error for *-*. The default is standard error
	with *--socket*, and otherwise *tally.log* in the current directory.

*--state-dir* _dir_
	Keep the registry and holds in _dir_, not in *$PCP_VAR_DIR/pmtally*.

*-h*, *--help*; *-V*, *--version*
	Print the usage or the version.

# EXAMPLES

Count page faults and context switches on demand, as root. These two need no
hardware counters; TOT_INS or L1_DCM work in the same way.

```
# pmstore papi.control.enable "page_faults,context_switches"
papi.control.enable old value="" new value="page_faults,context_switches"
# pmval -s 2 -f 0 papi.system.page_faults

metric:    papi.system.page_faults
host:      node1
semantics: cumulative counter (converting to rate)
units:     count (converting to count / sec)
samples:   2
interval:  1.00 sec
                 5210
                 4877
```

Measure one phase of a job, check that the count is whole, and let go:

```
# pmstore papi.control.reset page_faults >/dev/null
# ./phase1
# pmprobe -v papi.system.page_faults
papi.system.page_faults 1 100412
# pmval -s 1 -i papi.system.page_faults tally.event.gaps | tail -n 1
          0
# pmstore papi.control.disable all >/dev/null
```

If a store fails, *pminfo -f papi.control.status* gives the cause.

# HOLDS

A fetch also starts a *papi* counter, and holds it until *papi.control.auto_enable*
seconds (120) after that client has gone. For longer phases between two runs of
*pmprobe*(1), raise that, keep a client connected, or use *papi.control.enable*.
After a hold has lapsed or the agent has restarted, the user's next fetch has no
value, so that a short total never passes for a whole one.

Stored holds and zeros belong to the uid. Two scripts of one user share them: one's
*reset* or *disable* is also the other's. A *reset* moves the zero only for later
connections, so a running *pmlogger*(1) or *pmval*(1) never sees a step back.

# ACCESS

The config can let users and groups read *papi.\**, or also store. These lines let
*pmlogger* in:

```
[access]
read user:pcp
```

*Anonymous clients of* *pmproxy*(1) *can arrive as the same user*, so do not give
*pcp* control, nor read where pmproxy is open to people who should not have it.
Clients over TCP have no credentials, and get only the public metrics. Clients that
are not let in get a new energy reading at most once a second.

After start-up the agent keeps only CAP_PERFMON, CAP_BPF, CAP_SYS_PTRACE and
CAP_DAC_READ_SEARCH. It also keeps CAP_SYS_ADMIN if the kernel will not count
without it or the config has a breakpoint on a kernel address, and CAP_SYS_RAWIO if
the config needs the MSR device. To add such an event, restart the agent.

# SIGNALS

*SIGHUP*
	Reload the config, as *pmtally-reload*(1) does.

*SIGTERM*, *SIGINT*
	Stop. Stored holds come back at the next start in the same boot.

# FILES

*$PCP_VAR_DIR/pmtally/registry*
	Every name ever served, with its identifier and descriptor. Keep it: a running
	pmlogger exits if a name that it logs stops resolving.

*$PCP_VAR_DIR/pmtally/holds*, *$PCP_VAR_DIR/pmtally/starts*
	The saved holds, and the number of starts. Both are ignored after a reboot.

*$PCP_PMDAS_DIR/perfevent/perflock*, *perflock.socket*
	Used by *pmtally-release*(1) and *perfalloc*(1).

# EXIT STATUS

0 when it is stopped or, as a pipe agent, pmcd has gone; 1 if it cannot start;
2 for a usage error.

# SEE ALSO

*pmtally*(1), *pmtally-perfevent.conf*(5), *pmtally-doctor*(1), *pmcd*(1),
*pmstore*(1), *pmval*(1), *perf_event_open*(2)
