pmdatally(1)

# NAME

pmdatally - hardware performance counter agent for Performance Co-Pilot

# SYNOPSIS

*pmdatally* [*-c* _file_ | *--no-config*] [*--prefer* _file_] [*-u* _socket_] [*-d* _domain_] [*-l* _logfile_] [*--state-dir* _dir_]

# DESCRIPTION

*pmdatally* counts CPU, uncore, energy and kernel events with
*perf_event_open*(2), and serves them to *pmcd*(1). Its three metric trees share one
set of counters.

*perfevent*
	The events of *pmtally-perfevent.conf*(5), counted all the time, under the
	names that *pmdaperfevent*(1) gives them. Anyone may read them.

*papi*
	PAPI presets and native events, counted on demand for the machine or for a
	process. Only root has access, until the config gives it to others.

*tally*
	Metrics that mean the same on every CPU, counts for each job, how each event
	is counted, and the agent's own cost.

An event that was not counted has no value. It is never reported as 0.
*tally.event.reason*, or
*pmtally-status*(1), says why. An event that cannot be counted is logged, and
the others keep counting. Errors in the config do not stop the agent.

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

*--prefer* _file_
	Count what _file_ lists instead, if it exists. That is checked at the start
	and at each reload.

*-u*, *--socket* _path_
	Stay in the foreground, and wait for pmcd on a Unix socket. Counting then
	continues across restarts of pmcd. The socket's directory must exist. Only
	root and pmcd's user may connect, one at a time. Readiness is reported as by
	*sd_notify*(3). Without this option the agent is a pipe agent. It talks to pmcd
	on standard input and output, and exits with it.

*-d*, *--domain* _domain_
	The PCP domain number. The default is 127, which is *pmdaperfevent*'s.

*-l*, *--log* _logfile_
	Log to _logfile_, or to standard error for *-*. The default is standard error
	with *--socket*, and otherwise *tally.log* in the current directory.

*--state-dir* _dir_
	Keep the state files in _dir_, not in *$PCP_VAR_DIR/pmtally*.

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

Measure one phase of a job, check that the count has no gaps, and disable the event:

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

# AUTO-ENABLE

A fetch of a *papi* metric also enables its event. The event counts until
*papi.control.auto_enable* seconds (120) after that client disconnects. If more time
passes between two runs of *pmprobe*(1), auto-enable times out. To avoid that, raise
the setting, keep a client connected, or use *papi.control.enable*.

After a timeout or a restart of the agent, the user's next fetch has no value. So a
partial count is never mistaken for a complete one.

Enabled events and their counts belong to the uid. If two scripts run as one user, a
*reset* or *disable* by one also affects the other. A *reset* applies only to later
connections, so a running *pmlogger*(1) or *pmval*(1) never sees a counter decrease.

# ACCESS

The config can give users and groups permission to read *papi.\**, or also to store.
These lines give *pmlogger* read access:

```
[access]
read user:pcp
```

*Anonymous clients of* *pmproxy*(1) *can connect as the same user*. So never give
*pcp* control access. Do not give it read access if untrusted people can reach pmproxy.

Clients over TCP have no credentials, and get only the public metrics. Clients without
access get a new energy reading at most once a second.

After start-up the agent keeps only CAP_PERFMON, CAP_BPF, CAP_SYS_PTRACE and
CAP_DAC_READ_SEARCH. It also keeps CAP_SYS_ADMIN if the kernel will not count
without it, or if the config has a breakpoint on a kernel address. It keeps
CAP_SYS_RAWIO if the config needs the MSR device. To add such an event, restart the
agent.

# SIGNALS

*SIGHUP*
	Reload the config, as *pmtally-reload*(1) does.

*SIGTERM*, *SIGINT*
	Stop. Events that users enabled are enabled again at the next start in the same
	boot.

# FILES

*$PCP_VAR_DIR/pmtally/registry*
	Every name ever served, with its identifier and descriptor. Keep it: a running
	pmlogger exits if a name that it logs stops resolving.

*$PCP_VAR_DIR/pmtally/adopt*
	*pmdaperfevent*'s identifiers, as *pmtally-rewrite --layout* prints them.
	*Install* writes it. At its next start the agent moves them into the registry
	and removes the file. If it cannot, it exits.

*$PCP_VAR_DIR/pmtally/quota*
	How many names each user has added under *papi.native*.

*$PCP_VAR_DIR/pmtally/holds*, *$PCP_VAR_DIR/pmtally/starts*
	Who has enabled which events, and the number of starts.
	Both are ignored after a reboot.

*$PCP_VAR_DIR/pmtally/\*.damaged*
	A copy of a state file that the agent found damaged. It can be deleted.

*$PCP_PMDAS_DIR/perfevent/perflock*, *perflock.socket*
	Used by *pmtally-release*(1) and *perfalloc*(1).

# EXIT STATUS

0 when it is stopped, or when pmcd disconnects from it as a pipe agent. 1 if it cannot
start, or if libpcp runs out of memory while reading a request; the state is saved in
that case. 2 for a usage error.

# SEE ALSO

*pmtally*(1), *pmtally-perfevent.conf*(5), *pmtally-doctor*(1), *pmcd*(1),
*pmstore*(1), *pmval*(1), *perf_event_open*(2)
