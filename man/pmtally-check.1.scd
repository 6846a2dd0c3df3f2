pmtally-check(1)

# NAME

pmtally-check - show how events or a config would be counted

# SYNOPSIS

*pmtally check* [*--json*] [*--machine* _file_] [*--config* _file_] [_event_...]

# DESCRIPTION

Plans events as the agent would, with no pmcd, and prints a line for each event
and PMU. An _event_ is any name that *pmtally-list*(1) shows; one argument may
hold several, split by commas. Events and a config are planned together. With
neither, the default set is shown.

On this machine the kernel validates each group, and a short trial shows that it
runs. The trial competes for a moment with other users of the counters, a
running agent among them. For *--machine*, and for a user who may not count for
the whole machine, the plan rests on the number of counters alone and is marked
unverified.

Each *[cgroup]* section is planned by itself, as if its events had the PMU to
themselves.

All faults in a config go to standard error in one run, each as
_file_:_line_:_column_: _message_ [_severity_]. See *pmtally-perfevent.conf*(5).

# OPTIONS

*-c*, *--config* _file_
	Plan this _perfevent.conf_.

*-m*, *--machine* _file_
	Plan for the machine that *pmtally-snapshot*(1) saved.

*-J*, *--json*
	Print JSON.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# OUTPUT

*CONFIG*
	The event's *config*, then *config1* if it is not 0. *+*_N_ stands for _N_
	more counters on that PMU, as in a formula.

*STATE*
	*exact*, *shared* (multiplexed, so the value is an estimate) or *refused*.
	A *?* marks it as unverified.

*DUTY*
	The share of the time that it is expected to be counting.

*GROUP*
	Events with one number count at the same times, and are read together.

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
	Every event can be counted.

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
