pmtally-stat(1)

# NAME

pmtally-stat - count events for a command, a process, a cgroup or the machine

# SYNOPSIS

*pmtally stat* [_option_...] [*--*] _command_ [_argument_...]

*pmtally stat* [_option_...] _target_ [[*--*] _command_ [_argument_...]]

# DESCRIPTION

*pmtally stat* runs _command_ and counts events for it, its threads and its
children. It prints each count with its duty cycle and its ratio, then the
elapsed, user and system time. The event names are those of *pmdatally*(1). It
needs no pmcd.

It takes the options of *perf-stat*(1). One that it lacks is named as such.

With a _target_ it counts that instead, while _command_ runs. With no _command_
it counts until *SIGINT* or *SIGTERM*, or until all processes of *-p* or threads
of *-t* have ended.

An event that could not be counted has no value, and the reason is printed. A
multiplexed count is scaled. The table marks it with *~*.

Signals are passed on to _command_. If a signal kills _command_, a note names
the signal.

The results go to standard error if there is a _command_, and to standard output
otherwise. If they go to a pipe that is closed, *stat* still waits for _command_
and exits with its status.

# OPTIONS

## What to count

*-e*, *--event* _list_
	Events, separated by commas or spaces: any name that *pmtally-list*(1)
	shows, a PAPI preset, or a portable metric such as *cpu.flops*. May be
	repeated.

	The default is CPU time, context switches, migrations, page faults, cycles,
	instructions, branches, branch misses, cache references and cache misses.
	*-a* adds memory traffic and energy. A default event that this machine or
	user cannot count is skipped.

	Events in braces, as in *{cycles,instructions}:u*, are counted in one group
	or not at all. With *:W* the group is split if it does not fit. A term
	*name=*_label_ in _pmu_*/*...*/* names the event in the results.

	*duration_time*, *user_time* and *system_time* are in nanoseconds. The last
	two advance in clock ticks, except in a command's total. *task-clock* and
	*cpu-clock* have no value with *:u* or *:k*, which the kernel ignores.

*-d*, *--detailed*
	Add L1 data and last-level cache loads. *-dd* adds the instruction cache
	and the TLBs, and *-ddd* prefetches.

*-M*, *--metrics* _list_
	Metrics and metric groups of perf's event tables, in any letter case. Without
	*-e*, only CPU time, cycles and instructions are counted beside their events.
	A metric of uncore events needs *-a*. On a hybrid CPU each kind of core has
	its own, as _name_ *[*_pmu_*]*.

*--topdown*
	Find the bottleneck; see *TOP-DOWN ANALYSIS*.

*--td-level* _n_
	Go no deeper than level _n_.

With the default events for a command or process, and with *-d* or *-M*, cycles
and instructions are pinned if the other events would multiplex them.

## Targets

*-a*, *--all-cpus*
	Count system-wide. An uncore event is summed over the packages. *:cpu=*_N_
	after an event binds it to one CPU or its package.

*-C*, *--cpu* _list_
	Count only these CPUs, such as *0-3,8*; also with *-G*. An uncore event
	needs a CPU of its PMU's *cpumask* among them.

*-p*, *--pid* _list_
	Count running processes: their threads, and their children from now on. If
	one keeps starting threads while the counters open, the counts are marked
	incomplete.

*-t*, *--tid* _list_
	Count running threads, and those that they start from now on.

*-G*, *--cgroup* _path_
	Count a cgroup and those below it. The path may include the cgroup mount.

*--for-each-cgroup* _list_
	Count each of these cgroups apart. A name with any of *{}[]()|\*+?^$* is an
	extended regular expression, which may match any part of a path below the
	mount.

## When to count

*-r*, *--repeat* _n_
	Run _command_ _n_ times, and print the mean and the sample standard
	deviation. A signal ends the series.

*--exact*
	Never multiplex: run _command_ once for each set of events that fit the
	counters together. This suits a command that does the same work each time.
	Progress is shown on standard error, unless CSV or JSON is printed there.

	With this and with *-r*, a file on standard input is rewound for each run. A
	pipe cannot be. If a run reads from one, a note says so, and the counts of
	the later runs of *--exact* are marked incomplete.

*--pre* _script_, *--post* _script_
	Run a shell command before or after each run. It is not counted. If it
	fails, there are no more runs.

*-D*, *--delay* _ms_
	Start counting after _ms_. With -1, start at the first *enable* of
	*--control*.

*--timeout* _ms_
	Stop counting after _ms_, and send *SIGTERM* to _command_.

*--control* *fifo:*_ctl_[*,*_ack_], *--control* *fd:*_ctl_[*,*_ack_]
	Take commands from a FIFO or a file descriptor; see *REGIONS*.

*--release*
	Make the agent release the hardware counters while *stat* runs, as
	*pmtally-release*(1) does. Job-report tools then discard the counters of
	every job on the node.

## What to print

*-I*, *--interval*, *--interval-print* _ms_
	Also print the counts of every interval. The shortest is 10 ms.

*--interval-count* _n_
	Stop after _n_ intervals, as *--timeout* does.

*-A*, *--per-cpu*, *--no-aggr*
	With *-a*, *-C* or a cgroup, show the counts and ratios of each CPU. A
	package's counts and ratios are shown on the CPU that counts them.

*--per-core*, *--per-cache*[*=L*_n_], *--per-cluster*, *--per-die*, *--per-socket*, *--per-node*
	The same for each of these units, named as perf names them. The cache is the
	last level unless one is given.

*--per-thread*
	Show the counts and ratios of each thread, and for each event the imbalance:
	the highest count divided by the mean of all threads.

	For a _command_, that includes every thread and child that it starts. They
	are followed with *ptrace*(2). So a debugger or LeakSanitizer cannot attach
	to them, set-user-ID programs do not gain their privileges, and each new
	thread waits while its counters are opened. With *-p* or *-t*, a thread that
	starts later is counted with the one that started it.

*--no-merge*
	Give each uncore PMU or kind of core its own row, as _event_ *[*_pmu_*]*. As
	in perf, it also means *-A* if the target has CPUs and no *--per-* option is
	given.

*--against* _file_
	Compare with an earlier run; see *COMPARING RUNS*.

*--csv*, *--json*
	Print in that format; see *OUTPUT*.

*-x*, *--field-separator* _separator_, *-j*, *--json-output*
	Print perf's CSV or JSON. These have no place for regions, imbalance or
	reasons, and an incomplete value is *<not counted>*. Notes go to standard
	error, unless the results do.

*--summary*
	With *-I*, print the total in perf's formats too.

*-o*, *--output* _file_
	Print to _file_, or to standard output for *-*. If counting or _command_
	cannot start, _file_ is left as it was.

*--output-pattern* _pattern_
	As *-o*, but *%r* is the MPI or Slurm rank, *%h* the host, *%p* the PID and
	*%%* a *%*; see *MPI*.

*--append*
	Add to the file. CSV gets its heading only once.

*--log-fd* _n_
	Print to this file descriptor.

*-B*, *--big-num*, *--scale*, *--hybrid-merge*
	Accepted, for they ask for what *stat* always does.

*-h*, *--help*, *-V*, *--version*
	Show the help or the version.

# TOP-DOWN ANALYSIS

*--topdown* first measures how the pipeline's slots were used. For each metric
that is past its threshold it then measures that metric's parts, and so on down.
Nothing is multiplexed: _command_ is run as often as that takes, so it must do
the same work each time. The last line names the bottleneck, which is found by
taking the largest metric past its threshold at each level.

The metrics and thresholds are those of perf's event tables. Where those have no
thresholds, as for AMD and Arm, they are 20% at the first level (70% for
retiring) and 10% below. A CPU with no such tables gets the first level from the
portable metrics *cpu.slots*\*.

With no _command_, with *-I* or with *--per-thread*, there is only one run. It
measures the first level, or all metrics down to *--td-level*, multiplexed if
need be.

# REGIONS

*--control* obeys these lines:

[[ *enable*, *disable*
:[ start or stop adding to the totals and intervals, and to the elapsed time
|  *ping*
:  do nothing
|  *begin* _name_, *end* _name_
:  enter or leave a region

Each line is answered on _ack_ once it has taken effect, with perf's five bytes:
*ack*, a newline and a NUL. Without waiting for that, a program runs on while
the line is read, so the boundary is late. A wrong line is answered too, and
named in a note.

Each region gets its counts and ratios, also while counting is disabled. Regions
may nest, overlap and repeat. A region covers all that is counted in its time,
whichever thread began it. A boundary costs a read of all counters and two
context switches, and a multiplexed count is a poor estimate for a region of less
than some tens of milliseconds. There may be 1,024 regions, with names of 255
bytes.

# COMPARING RUNS

*--against* reads a file of *--json*. For the elapsed time and each event, ratio
and region it prints the change, with Welch's 95% confidence interval. The
verdict is *higher* or *lower* if the interval excludes 0, and *noise* if not.

That takes *-r*. If only one side has it, the other is taken to vary as much. If
neither has, the verdict is *unknown*. So it is for metrics, for a region's
ratios, and for counts that are split by CPU or thread. Whatever changed on the machine between the two
series shows as a change too.

# MPI

Put *mpirun* or *srun* before *pmtally*, and give *--json* and
*--output-pattern*. The rank comes from the variables of Open MPI, MVAPICH,
PMIx, PMI, PALS, Flux or Slurm, in that order.

*pmtally report* _file_... merges the files. For the elapsed time and each event,
ratio, metric and region it gives the minimum, mean and maximum, and the outlying
ranks. Those are further from the median than both 10% of it and five median
absolute deviations. Missing ranks and failed ones are named. With *--json* each
number is:

```
{"min": 100, "mean": 301, "max": 900, "sum": 1204, "min_rank": 0,
 "max_rank": 2, "ranks": 4, "unit": "", "estimated": false,
 "outliers": [{"rank": 2, "host": "n1", "value": 900}]}
```

*ranks* is how many had a complete value. Only events have a *sum*, which is null
unless all ranks had one.

# PRIVILEGE

Your own command or process needs no root. If *kernel.perf_event_paranoid* is 2,
only user space is counted, and events are marked *:u*. Context switches,
migrations and tracepoints happen in the kernel, so they have no value then.
*-a* and *-G* need root, *CAP_PERFMON* or a setting of 0.

The kernel stops counting a process that runs a set-user-ID or set-group-ID
program, or one that it may not read. If _command_ does so, its events have no
value. If one of its children does, that child's work is missing, and nothing
shows it.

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
 "cgroup": null, "command": ["./solver"], "host": "n1", "rank": null,
 "exit_status": 0, "signal": null, "passes": 1, "runs": 1, "notes": [],
 "user_time": 1.41, "system_time": 0.09, "elapsed": 1.52,
 "events": [{"event": "cycles", "cpu": null, "value": 4310528811,
             "unit": "", "duty": 1, "state": "exact",
             "complete": true, "user_only": false, "reason": null}],
 "ratios": {"ipc": {"value": 1.84, "estimated": false}}}
```

An absent *value* is null. *state* is *exact*, *shared* (multiplexed),
*starting*, *lost* or *refused*. *signal* is the number of the signal that
killed _command_.

With *-r*, *value* and *elapsed* are means. Each event and ratio also has *runs*,
*stddev*, *min* and *max*, and the object has *elapsed_stddev*.

Other options add these keys:

*-A*
	*cpu_ratios* has each CPU's ratios, as *{"0": {"ipc": ...}}*.

*--per-core* and the like
	Each event has *core*, such as "S0-D0-C1", and *cpus*, their number.
	*core_ratios* has each core's ratios.

*--per-thread*
	Each event has *tid* and *thread*, its name. *thread_ratios* is by TID.
	*imbalance* has, for each event, *value*, *threads*, *min*, *mean*, *max* and
	*max_tid*.

*--for-each-cgroup*
	Each event has *cgroup*. *cgroup_ratios* is by cgroup, and then by CPU if the
	rows are. *ratios* is empty.

*-C*, *-t*, or *-p* with several PIDs
	*cpu_list*, *tids* or *pids*.

*-M*, *--topdown*
	*metrics* has, by name, *value* (as perf shows it, in *unit*), *estimated*,
	*past_threshold*, *level*, *parent*, *reason* and *description*. Split rows
	add *cpu_metrics* and the like. *bottleneck* is the closing sentence.

*--control*
	*regions* is a list. Each has *name*, *calls*, *runs*, *elapsed*, *events* and
	*ratios*.

*--against*
	*against* has *file*, *confidence* and *changes*. Each change has *region*,
	*kind*, *name*, *old*, *new*, *verdict* and *reason*, and as fractions of
	*old*, *change* and its bounds *low* and *high*.

CSV has a heading, and these columns:

```
time,kind,name,cpu,value,unit,stddev,runs,duty,state,complete,user_only,reason
```

*kind* is *event*, *ratio*, *metric*, *imbalance*, *bottleneck*, *time* or
*note*. Split rows add *cpu_ratio*, *thread_metric* and the like. A region's
kinds start with *region\_*, and include *region_calls*. The column *cpu* holds
whichever of the region, the cgroup and the CPU, unit or thread apply, with *:*
between them. *time* is empty for the total. Text that a spreadsheet would take
for a formula gets a *'* before it.

# RATIOS

A ratio is shown when its events have complete counts for the same CPUs and the
same privilege levels. Their spelling does not matter. On a hybrid CPU, the
counts of the core PMUs are summed before they are divided. The table shows
fractions as percentages and the clock in GHz; *--csv* and *--json* do not. A
ratio's events are multiplexed together where they fit in one group.

The ratios are defined in _/usr/share/pmtally/ratios.conf_. A copy in
_/etc/pmtally_ replaces that file.

[[ *cpus*
:[ CPUs utilized: CPU time divided by elapsed time
|  *ipc*, *clock*
:  instructions per cycle; cycles per second of CPU time, except with *-a*
|  *branch_miss*, *cache_miss*
:  fractions of branches and of cache references
|  *l1d_load_miss*, *llc_load_miss*
:  fractions of loads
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
is the status of the first that failed. Being ended by *--timeout* or
*--interval-count* is no failure. Otherwise:

[[ 0
:[ there was no _command_, and counting worked
|  1
:  counting could not start, *--pre* or *--post* failed, or the output could not be written
|  2
:  a usage error, or an unknown event or metric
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

Whether a change helped:

```
pmtally stat -r 5 --json -o old.json -- ./solver
make
pmtally stat -r 5 --against old.json -- ./solver
```

A Slurm job, every second:

	pmtally stat -G /system.slice/slurmstepd.scope/job_42 -I 1000 --csv

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-list*(1), *pmtally-release*(1),
*pmtally-report*(1), *perf-stat*(1)
