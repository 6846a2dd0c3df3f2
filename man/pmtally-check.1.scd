pmtally-check(1)

# NAME

pmtally-check - show how events or a config would be counted

# SYNOPSIS

*pmtally check* [*--json*] [*--machine* _file_] [*--config* _file_] [_event_...]

# DESCRIPTION

Assigns events to counters as the agent would, and prints a line for each event and
PMU. It needs no pmcd.

An _event_ is any name that *pmtally-list*(1) shows. One argument may have several,
separated by commas. Events in perf's braces, as in *'{cycles,instructions}:u'*, are
counted in one group or refused. If both events and a config are given, they are checked
together. With neither, the default event set is checked.

On this machine the kernel validates each event group, and a short trial run shows
that it is scheduled on the PMU. The trial briefly competes with other users of the
counters, including a running agent.

With *--machine*, or without permission to count system-wide, the kernel is not asked.
The result is then marked unverified. It follows the counter constraints of the
drivers and of the event tables.
If an x86 machine file does not say whether the NMI watchdog is on, it is taken to be.

Each *[cgroup]* section is checked beside the system-wide events, and follows the
*yield* setting, as in the agent. There is a warning if a running job would cause the
system-wide events to be multiplexed.

All errors in a config are printed to standard error in one run, each as
_file_:_line_:_column_: _message_ [_severity_]. See *pmtally-perfevent.conf*(5).

A warning names each event whose count differs from the one that libpfm4 gives, and
each that counts only the first of several uncore PMUs.

# OPTIONS

*-c*, *--config* _file_
	Check this _perfevent.conf_.

*-m*, *--machine* _file_
	Check for the machine that *pmtally-snapshot*(1) saved.

*-J*, *--json*
	Print JSON.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# OUTPUT

*EVENT*
	As typed, or the label that its *name=* term gives.

*CONFIG*
	The event's *config*, then *config1* if it is not 0. *+*_N_ stands for _N_
	more counters on that PMU, as in a formula.

*STATE*
	*exact*, *shared* (multiplexed, so the value is an estimate) or *refused*.
	A *?* marks it as unverified.

*DUTY*
	The expected duty cycle: time running / time enabled.

*GROUP*
	The event group. Its events are scheduled and read together.

The last line gives the file descriptors that the counters need.

The JSON object has these members:

*events*
	An entry for each event and PMU: *event* as typed, *metric*, *line*,
	*cgroup*, *pmu*, *type*, *config* to *config3* as hexadecimal strings,
	*cpus*, *state*, *verified*, *reason*, *duty* (0 to 1) and *group*. What
	does not apply is null. *parts* lists each counter on that PMU with its
	*name*, *weight* and encoding.

*derived*
	*metric*, *line*, *reason* and *terms*, each an *event* and its *scale*.

*messages*
	*severity*, *line*, *column* and *text*.

*verified*, *descriptors*, *descriptors_per_cgroup*
	For the whole plan.

# EXIT STATUS

*0*
	Every event can be counted. A *[dynamic]* line for a PMU that the machine lacks is
	skipped, with a note.

*1*
	Some are refused.

*2*
	A usage or syntax error, or a file that cannot be read.

# EXAMPLES

Do these fit together?

```
pmtally check cycles instructions L1_DCM cpu.flops_dp
```

Check a config for every type of node, from one of them:

```
ssh gpu01 pmtally snapshot >gpu.machine
for m in *.machine; do pmtally check --machine "$m" --config perfevent.conf; done
```

# SEE ALSO

*pmtally*(1), *pmtally-list*(1), *pmtally-snapshot*(1), *pmtally-perfevent.conf*(5)
