pmtally-stat(1)

# NAME

pmtally-stat - count events for a command, a process, a cgroup or the machine

# SYNOPSIS

*pmtally stat* [_option_...] [*--*] _command_ [_argument_...]

*pmtally stat* [_option_...] *-a* | *-p* _pid_ | *-G* _cgroup_ [[*--*] _command_ [_argument_...]]

# DESCRIPTION

*pmtally stat* runs _command_ and prints what it, its threads and its children
counted, with each event's duty cycle and the ratios that follow. It uses the
event names and the planner of *pmdatally*(1), and needs no pmcd.

With *-a*, *-p* or *-G* it counts that for as long as _command_ runs. With no
_command_ it counts until *SIGINT* or *SIGTERM*, or until the process of *-p*
exits.

An event that could not be counted has no value, and a reason. A multiplexed
count is scaled, and a table marks it with *~*.

Signals are passed on to _command_. The results go to standard error if there is
a _command_, and to standard output otherwise.

# OPTIONS

*-e*, *--event* _list_
	Events, split by commas or spaces: any name that *pmtally-list*(1) shows, a
	PAPI preset, or a portable metric such as *cpu.flops*. May be repeated.

	The default is CPU time, context switches, migrations, page faults, cycles,
	instructions, branches, cache references and the misses of those two, as far
	as this machine and user can count them. *-a* adds memory traffic and energy.

*-a*, *--all-cpus*
	Count everything on every CPU. An uncore event is summed over the packages;
	*:cpu=*_N_ after an event binds it to one CPU or its package.

*-p*, *--pid* _pid_
	Count a running process: its threads, and its children from now on. If it
	keeps starting threads while the counters open, the counts are marked
	incomplete.

*-G*, *--cgroup* _path_
	Count a cgroup and those below it. The path may include the cgroup mount.

*-A*, *--per-cpu*
	With *-a* or *-G*, show each CPU by itself, and so each package.

*-I*, *--interval* _ms_
	Also print the counts of every interval, of 10 ms or more.

*-r*, *--repeat* _n_
	Run _command_ _n_ times, and print the mean and the sample standard
	deviation. A signal ends the series.

*--exact*
	Never multiplex: run _command_ once for each set of events that fit the
	counters together. This suits a command that does the same work each time.
	Progress goes to standard error, unless CSV or JSON does.

*--release*
	Take the hardware counters from the agent meanwhile, as *pmtally-release*(1)
	does. Job-report tools then discard the counters of every job on the node.

*--csv*, *--json*
	Print in that format; see *OUTPUT*.

*-o*, *--output* _file_
	Print to _file_, or to standard output for *-*.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# PRIVILEGE

Your own command or process needs no root. If *kernel.perf_event_paranoid* is 2,
only user space is counted, and events are marked *:u*. Context switches,
migrations and tracepoints happen in the kernel, so they have no value then.
*-a* and *-G* need root, *CAP_PERFMON* or a setting of 0.

The kernel stops counting a process that runs a set-user-ID program. If
_command_ exits with other IDs than it began with, its events have no value.

# SHARING WITH THE AGENT

Where the agent holds counters that are needed, the two take turns and a note
says so. Both see it in their duty cycles. If the agent holds every counter,
*--exact*, and *-p* without *CAP_PERFMON*, count hardware events only with
*--release*.

# OUTPUT

JSON is one object. With *-I* it is one line for each interval, with *time* in
seconds from the start, then one for the total, whose *time* is null.

```
{"version": 1, "time": null, "scope": "command", "pid": null,
 "cgroup": null, "command": ["./solver"], "exit_status": 0,
 "passes": 1, "runs": 1, "notes": [], "elapsed": 1.52,
 "events": [{"event": "cycles", "cpu": null, "value": 4310528811,
             "unit": "", "duty": 1, "state": "exact",
             "complete": true, "user_only": false, "reason": null}],
 "ratios": {"ipc": {"value": 1.84, "estimated": false}}}
```

An absent *value* is null. *state* is *exact*, *shared*, *starting*, *lost* or
*refused*. With *-r*, *value* and *elapsed* are means; each event also has
*runs*, *stddev*, *min* and *max*, and the object has *elapsed_stddev*.

CSV has a heading, and these columns:

```
time,kind,name,cpu,value,unit,stddev,runs,duty,state,complete,user_only,reason
```

*kind* is *event*, *ratio*, *time* or *note*. *time* is empty for the total.

A ratio is given when its events were counted in full, on the same CPUs and at
the same privilege levels, whichever way they were spelled. Shares are
fractions of 1, and rates are per second.

[[ *cpus*
:[ CPU time over elapsed time
|  *ipc*, *clock*
:  instructions per cycle; cycles per second of CPU time
|  *branch_miss*, *cache_miss*
:  shares of branches and of cache references
|  *l1d_mpki*, *dtlb_mpki*, *itlb_mpki*
:  misses per 1,000 instructions
|  *stall_frontend*, *stall_backend*
:  shares of cycles
|  *retiring*, *bad_speculation*, *frontend_bound*, *backend_bound*
:  shares of *cpu.slots*
|  *flop_rate*, *dp_flop_rate*, *sp_flop_rate*
:  FLOP/s
|  *read_bandwidth*, *write_bandwidth*
:  bytes per second
|  *package_watts*, *dram_watts*
:  watts

# EXIT STATUS

That of _command_, or 128 plus the signal that ended it. Of several runs, that
of the first to fail. Otherwise:

[[ 0
:[ with no _command_, it counted
|  1
:  counting could not start, or the output could not be written
|  2
:  a usage error, or an unknown event
|  126
:  _command_ cannot be run
|  127
:  _command_ was not found

# EXAMPLES

Five runs, with more events than there are counters, none of them estimated:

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
