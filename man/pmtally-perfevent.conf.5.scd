pmtally-perfevent.conf(5)

# NAME

pmtally-perfevent.conf - what pmdatally counts, and for whom

# DESCRIPTION

*pmdatally*(1) reads the _perfevent.conf_ of *pmdaperfevent*(1), with some more
sections. The metric *tally.config.file* names the file in use. Try a file with
*pmtally-check*(1), and apply it with *pmtally-reload*(1). With no file the agent
counts the default set; with one, only what the file lists.

```
[skx clx]                 # the first section that matches is used
LONGEST_LAT_CACHE:MISS
skx_unc_imc0::UNC_M_CAS_COUNT:RD

[portable]
default

[access]
read user:pcp
```

A *#* starts a comment. Blanks around words, line endings, a byte-order mark and
no-break spaces do not matter. Nor does letter case, except in user and group
names and cgroup patterns; but a metric's name keeps the case of its event.

# PMU SECTIONS

*[*_pmu_...*]* names libpfm4 PMUs, split by blanks or commas. It matches a machine
that has any of them. *[perf]* matches every machine. Recipes name the CPUs that
libpfm4 lacks: *emr*, *gnr*, *srf*, *adl*, *mtl*, *lnl*, *arl*, *amd64_fam1ah_zen5*,
*arm_a64fx* and *ampereone*. Only the first section that
matches is used, unless *sections all* is set. An empty *[]* is ignored. Events
before any header count on every machine, with a warning.

Each line is one of:

_event_ [_placement_]
	Any name that *pmtally-list*(1) shows, with its masks and modifiers.

*{*_event_*,*_event_...*}*[*:*_modifiers_] [_placement_]
	Events to count in one group, or else to refuse. Each is served as if it had a
	line of its own, with the group's modifiers after its name.

*RAW:*_name_ *rawcode=0x*_hex_ [_placement_]
	A raw code for the core PMU.

*tally.*_metric_
	A portable metric, as under *[portable]*, for these machines only.

An event is served as *perfevent.hwcounters.*_NAME_*.value* and *.dutycycle*.
_NAME_ is the event as typed, with *\_* for each character other than a letter, a
digit or a dot between two parts. An event listed twice is counted once. Of two
different events with one _NAME_, the second is refused.

## Placement

*cpu*
	Every CPU, and those that come online later. This is the default.

*cpu_rr*
	One CPU, the next for each such event.

*node*
	The first CPU of each NUMA node. CPUs in no node count as one more.

*node_rr*
	One CPU in each node, the next for each such event.

_N_
	That CPU. If it is offline, absent or excluded, the event is refused.

As in *pmdaperfevent*, round-robin starts with a section's last line and goes
upwards. It skips excluded CPUs. On a hybrid machine it also skips those that
lack the event.

An uncore or energy event is counted once for each package, die or cache that its
PMU covers, whatever the placement. There _N_ picks the one that contains CPU _N_.

# [dynamic]

The kernel's events, counted beside the section that matches:

```
pmu.event [placement] [parameter:N]...
```

_pmu_ and _event_ are from _/sys/bus/event_source/devices_; software events such
as *software.page-faults* work too. The parameters are those of POWER's *hv_24x7* and
*hv_gpci*: *domain*, *chip*, *core*, *lpar*, *phys_processor_idx*, *partition_id*,
*hw_chip_id* and *sibling_part_id*. They join the metric's name in that order, as
in *hv_24x7.PM_PB_CYC_chip_1*. With a *domain* of 2 or less, *lpar* is ignored.

A line for a PMU that the machine lacks is skipped, with a note.

# [NAME:derived]

Serves a weighted sum of counted events as *perfevent.derived.*_NAME_*.value*.

```
[traffic:derived]
snbep_unc_imc0::UNC_M_CAS_COUNT:RD node 64.0
snbep_unc_imc0::UNC_M_CAS_COUNT:WR node 64.0
||
uncore_imc.data_reads perf_scale
```

*||* separates alternatives, and the first whose events are all counted is used.
If those belong to sections for other machines, the sum is skipped with a note.

A scale is 1 unless given. It needs a decimal point or an exponent, since an integer
is a CPU number. *perf_scale* is the *.scale* that sysfs gives the event. A
placement may be repeated here, but only that of the event's own line has effect. All
events of a sum must count on equally many CPUs.

# [portable]

Metrics that mean the same on every CPU, served as *tally.cpu.\**,
*tally.memory.\** and *tally.energy.\**. Each line is one of:

_name_
	Such as *cpu.flops_dp*. Where the CPU has no recipe for it, it is refused.

_glob_, *all*
	Those that match, such as *energy.\**, and that this machine has.

*default*
	The default set, as far as it fits beside the file's other events with no
	multiplexing.

*hpc*
	Instructions, FLOPs, cycles, memory traffic, energy and top-down, in that order,
	then the default set. It is never multiplexed, but may leave users no counter.
	*pmtally-check*(1) says what it skipped, and how many counters are left.

# [jobs]

Counts the events below it, one a line, for each job of Slurm, PBS, LSF, HTCondor
and Flux, and for each Kubernetes pod. With no lines, it counts the per-CPU
metrics of *[portable]*. They are served as *tally.cgroup.*_NAME_. Events of a whole
package, such as memory traffic, are refused. An event on a PMU that the machine
lacks is skipped. _/etc/pmtally/schedulers.conf_ can add schedulers; see _docs/jobs.md_.

# [cgroup "PATTERN"]

The same, for each cgroup whose path below the cgroup mount matches the glob.
*\** does not match a */*, and a part that is *\*\** matches any number of folders.

```
[cgroup "/slurm/*/job_*"]
cpu.instructions
page_faults
```

# [settings]

One _key_ and _value_ a line; a *=* between them is allowed.

*sections* *first*|*all*
	Use the first PMU section that matches, or all that do. If unset, the first is
	used, with a warning that names the others.

*exclude_cpus* _list_|*isolated*
	Open and read nothing on these CPUs, such as *1,4-7*. *isolated* is those
	of *isolcpus* and *nohz_full*. A package whose uncore PMU is served by an
	excluded CPU is skipped.

*reserve_counters* _N_
	Core counters to leave free for users' own programs. Default 0.

*multiplex* *on*|*off*
	With *off*, refuse configured events that do not fit. It is also the value
	of *papi.control.multiplex* at start. Default *on*.

*duty_floor* _fraction_
	A fetch does not enable an event that would push the others' duty cycle below
	this. Default 1: it never causes multiplexing.

*auto_enable* _seconds_
	The value of *papi.control.auto_enable* at start. Default 120.

*share_window* _milliseconds_
	How old a value may be, so that many clients share one read. Default 0.

*instance_numbers* *cpus*|*positions*
	How the instances of *perfevent.\** are numbered. With *cpus*, an instance
	has its CPU's number. With *positions*, each event's instances are 0, 1 and
	so on, as with *pmdaperfevent*(1); SUPReMM needs that. The names are
	*cpu*_N_ either way. The default is *positions* after *Install* has taken
	over from *pmdaperfevent*, else *cpus*. Archives from before and after a
	change do not agree; see *pmtally-rewrite*(1).

*batch_reads* *on*|*off*
	Read all of a CPU's groups with one interrupt, where the kernel allows BPF.
	Default *on*.

*yield* *nobody*|*jobs*|*configured*
	What happens on a full PMU. With *nobody*, the default, all are multiplexed. With
	*jobs*, process and cgroup events that do not fit are refused. With
	*configured*, they are pinned, and so take precedence.

*job_accounting* *auto*|*bpf*|*kernel*
	How cgroups are counted. With *bpf*, they are credited from the node's own
	counters at each context switch, or refused if that cannot be done. With
	*kernel*, each has counters of its own. *auto*, the default, uses *bpf* where it can.

*keep_final* _seconds_
	How long an ended process or cgroup stays readable. Default 600.

*max_job_descriptors* _N_
	File descriptors for all cgroups' own counters; past that, new ones are refused. The
	default, 0, is half of the agent's limit.

# [access]

_who_ is *user:*_name_ or *group:*_name_; a number serves as a name. Root may
always do everything.

*read* _who_...
	May fetch *papi.\**. pmlogger needs *read user:pcp*, but anonymous clients
	of pmproxy can arrive as that user too.

*control* _who_...
	May also store.

*release* _who_...
	Only they may run *pmtally-release*(1). By default everyone may.

*hide cgroups*
	Hide *tally.cgroup.\** from clients that have no *read* access.

*public_refresh* _milliseconds_
	Such clients cause fresh reads at most this often. Default 0.

# DIAGNOSTICS

*error*
	The file has an error. A reload keeps the running events. At start, the valid
	lines apply. The first 100 are shown.

*refused*
	One event cannot be counted, and the rest are.

*warning*, *note*
	Something may not be as intended, such as a section that is not used.

# LIMITS

A file may have 1 MiB, of which 2,048 events apply to one machine. An event's name
may have 512 bytes. CPU numbers go up to 8,191. The number of counters times
the CPUs that each counts on is limited to 2,097,152.

# FILES

_/usr/share/pmtally/perfevent.conf_
	A sample for a mixed cluster.

# SEE ALSO

*pmdatally*(1), *pmtally-check*(1), *pmtally-list*(1), *pmtally-reload*(1)
