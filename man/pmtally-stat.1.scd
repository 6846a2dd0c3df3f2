pmtally-stat(1)

# NAME

pmtally-stat - count events for a command, a process, a cgroup or the machine

# SYNOPSIS

*pmtally stat* [_option_...] [*--*] _command_ [_argument_...]

*pmtally stat* [_option_...] *-a* | *-p* _pid_ | *-G* _cgroup_ [[*--*] _command_ [_argument_...]]

# DESCRIPTION

*pmtally stat* runs _command_ and counts events for it, its threads and its
children. It prints each count with its duty cycle, then the ratios of the
counts. The event names are those of *pmdatally*(1). It needs no pmcd.

With *-a*, *-p* or *-G* it counts that target instead, while _command_ runs.
With no _command_ it counts until *SIGINT* or *SIGTERM*, or until the process of
*-p* exits.

An event that could not be counted has no value, and the reason is printed. A
multiplexed count is scaled. The table marks it with *~*.

Signals are passed on to _command_. If a signal kills _command_, a note names
the signal.

The results go to standard error if there is a _command_, and to standard output
otherwise. If they go to a pipe that is closed, *stat* still waits for _command_
and exits with its status.

# OPTIONS

*-e*, *--event* _list_
	Events, separated by commas or spaces: any name that *pmtally-list*(1)
	shows, a PAPI preset, or a portable metric such as *cpu.flops*. May be
	repeated.

	The default is CPU time, context switches, migrations, page faults, cycles,
	instructions, branches, branch misses, cache references and cache misses.
	*-a* adds memory traffic and energy. A default event that this machine or
	user cannot count is skipped.

*-a*, *--all-cpus*
	Count system-wide. An uncore event is summed over the packages. *:cpu=*_N_
	after an event binds it to one CPU or its package.

*-p*, *--pid* _pid_
	Count a running process: its threads, and its children from now on. If it
	keeps starting threads while the counters open, the counts are marked
	incomplete.

*-G*, *--cgroup* _path_
	Count a cgroup and those below it. The path may include the cgroup mount.

*-A*, *--per-cpu*
	With *-a* or *-G*, show the counts and ratios of each CPU. A package's
	counts and ratios are shown on the CPU that counts them.

*-I*, *--interval* _ms_
	Also print the counts of every interval. The shortest is 10 ms.

*-r*, *--repeat* _n_
	Run _command_ _n_ times, and print the mean and the sample standard
	deviation. A signal ends the series.

*--exact*
	Never multiplex: run _command_ once for each set of events that fit the
	counters together. This suits a command that does the same work each time.
	Progress is shown on standard error, unless CSV or JSON is printed there.

*--release*
	Make the agent release the hardware counters while *stat* runs, as
	*pmtally-release*(1) does. Job-report tools then discard the counters of
	every job on the node.

*--csv*, *--json*
	Print in that format; see *OUTPUT*.

*-o*, *--output* _file_
	Print to _file_, or to standard output for *-*. If counting or _command_
	cannot start, _file_ is left as it was.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# PRIVILEGE

Your own command or process needs no root. If *kernel.perf_event_paranoid* is 2,
only user space is counted, and events are marked *:u*. Context switches,
migrations and tracepoints happen in the kernel, so they have no value then.
*-a* and *-G* need root, *CAP_PERFMON* or a setting of 0.

The kernel stops counting a process that runs a set-user-ID program. If
_command_ exits with other IDs than it began with, its events have no value.

# RUNNING BESIDE THE AGENT

If the agent uses counters that *stat* needs, their events are multiplexed, and
a note says so. The duty cycles of both show it. If the agent uses every
counter, *--exact* needs *--release* to count hardware events. So does *-p*
without *CAP_PERFMON*.

# OUTPUT

JSON is one object. With *-I* it is one line for each interval, with *time* in
seconds from the start, then one for the total, whose *time* is null.

```
{"version": 1, "time": null, "scope": "command", "pid": null,
 "cgroup": null, "command": ["./solver"], "exit_status": 0,
 "signal": null, "passes": 1, "runs": 1, "notes": [], "elapsed": 1.52,
 "events": [{"event": "cycles", "cpu": null, "value": 4310528811,
             "unit": "", "duty": 1, "state": "exact",
             "complete": true, "user_only": false, "reason": null}],
 "ratios": {"ipc": {"value": 1.84, "estimated": false}}}
```

An absent *value* is null. *state* is *exact*, *shared* (multiplexed),
*starting*, *lost* or *refused*. *signal* is the number of the signal that
killed _command_.

With *-r*, *value* and *elapsed* are means. Each event also has *runs*,
*stddev*, *min* and *max*, and the object has *elapsed_stddev*.

With *-A*, *cpu_ratios* has each CPU's ratios, as *{"0": {"ipc": ...}}*.

CSV has a heading, and these columns:

```
time,kind,name,cpu,value,unit,stddev,runs,duty,state,complete,user_only,reason
```

*kind* is *event*, *ratio*, *cpu_ratio*, *time* or *note*. *time* is empty for
the total.

# RATIOS

A ratio is shown when its events have complete counts for the same CPUs and the
same privilege levels. Their spelling does not matter. On a hybrid CPU, the
counts of the core PMUs are summed before they are divided. The table shows
fractions as percentages; CSV and JSON do not.

The ratios are defined in _/usr/share/pmtally/ratios.conf_. A copy in
_/etc/pmtally_ replaces that file.

[[ *cpus*
:[ CPUs utilized: CPU time divided by elapsed time
|  *ipc*, *clock*
:  instructions per cycle; cycles per second of CPU time, except with *-a*
|  *branch_miss*, *cache_miss*
:  fractions of branches and of cache references
|  *l1d_mpki*, *dtlb_mpki*, *itlb_mpki*
:  misses per 1,000 instructions
|  *stall_frontend*, *stall_backend*
:  fractions of cycles
|  *retiring*, *bad_speculation*, *frontend_bound*, *backend_bound*
:  fractions of *cpu.slots*
|  *flop_rate*, *dp_flop_rate*, *sp_flop_rate*
:  FLOP/s
|  *read_bandwidth*, *write_bandwidth*
:  bytes per second
|  *package_watts*, *dram_watts*
:  watts

# EXIT STATUS

That of _command_, or 128 plus the signal that killed it. With several runs, it
is the status of the first that failed. Otherwise:

[[ 0
:[ there was no _command_, and counting worked
|  1
:  counting could not start, or the output could not be written
|  2
:  a usage error, or an unknown event
|  126
:  _command_ cannot be run
|  127
:  _command_ was not found

# EXAMPLES

Five runs, with more events than there are counters, none of them multiplexed:

	pmtally stat -r 5 --exact -e TOT_INS,TOT_CYC,L1_DCM,cpu.flops -- ./solver

Memory reads on two packages at once:

```
pmtally stat -a -e 'uncore_imc_*/cas_count_read/:cpu=0' \\
                -e 'uncore_imc_*/cas_count_read/:cpu=28' -- sleep 10
```

A Slurm job, every second:

	pmtally stat -G /system.slice/slurmstepd.scope/job_42 -I 1000 --csv

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-list*(1), *pmtally-release*(1),
*perf-stat*(1)
