pmtally-list(1)

# NAME

pmtally-list - search the events that a machine can count

# SYNOPSIS

*pmtally list* [_OPTION_...] [_WORD_...]

# DESCRIPTION

Prints one line for each event that the machine has a PMU for. The line has the
event's source, and the name to use in a config, *pmstore*(1) or *pmtally stat*.
Uncore PMUs of one type are listed once, as a wildcard that counts their sum.

A listed event may still fail to open. *pmtally-check*(1) tests that.

Each _WORD_ must be in an event's name, masks or description, in any letter
case. A _WORD_ with *\** or *?* must match the whole name.

Words also find the ratios whose inputs the machine has, such as *ipc*,
*read_bandwidth* and *package_watts*, and the portable metrics that those are
made of. *topdown* finds the top-down metrics and their ratios.

# OPTIONS

*-d*, *--descriptions*
	Describe each event.

*-m*, *--masks*
	Show the unit masks and modifiers of libpfm4's events.

*-s*, *--source* _SOURCE_
	List only events of this source. May be repeated.

*--machine* _FILE_
	List another machine's events, from its *pmtally-snapshot*(1).

*--json*
	Print an object whose *events* each have *name*, *source*, *description*,
	*masks* and *modifiers*. The last two are lists of objects with *name* and
	*description*.

*-h*, *--help*
	Show the options and examples.

*-V*, *--version*
	Show the version.

# SOURCES

*portable*
	Metrics that mean the same on every CPU, such as *cpu.flops*.

*ratio*
	Computed from portable metrics; *-d* names them. *pmtally stat* shows a ratio
	when it counts those. Ratios are not events, and are listed only with a _WORD_
	or with *-s ratio*.

*preset*
	PAPI's presets, such as *TOT_INS*.

*software*, *generic*
	The kernel's own, such as *page-faults* and *cycles*.

*sysfs*
	Those that a PMU's driver names, such as *power/energy-pkg/*.

*energy*
	*RAPL:PACKAGE_ENERGY* and the other *RAPL:* events.

*libpfm4*
	libpfm4's, which take unit masks: *L2_RQSTS:MISS*.

*vendor*
	Those in the vendor's event files; see *FILES*.

*tracepoint*
	Such as *sched:sched_switch*. They need a tracefs that the user may read.

Raw codes (*r003c*), a PMU's fields (*cpu/event=0x3c,umask=0/*) and breakpoints
(*mem:0x601040:w*) work too. An event may end in *:cpu=*_N_, and all but
*RAPL:* events in *:pinned*.

# FILES

_/usr/share/pmtally/tables/_
	perf's events for this architecture, if pmtally was built with them.

_/etc/pmtally/events/_, _/usr/share/pmtally/events/_
	Event files for a CPU that libpfm4 does not know: Intel's perfmon JSON, or
	perf's pmu-events JSON. A _mapfile.csv_ there, or one level below, selects the
	files for the CPU. With no map, every _\*.json_ there is used.

# ENVIRONMENT

*PMTALLY_DATA_PATH*
	Data directories to use instead of _/etc/pmtally_ and _/usr/share/pmtally_,
	separated by colons.

# EXIT STATUS

0 if an event was listed, 1 if none matches, and 2 for a usage error or a bad
machine file.

# EXAMPLES

```
pmtally list -d cache miss
pmtally list -md FP_ARITH_INST_RETIRED
pmtally list --machine node17.txt 'uncore_imc*'
```

Add Intel's names for Emerald Rapids, from a copy of its perfmon repository:

```
mkdir -p /etc/pmtally/events
cp perfmon/mapfile.csv perfmon/EMR/events/*.json /etc/pmtally/events/
pmtally list -s vendor
```

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-snapshot*(1), *perf-list*(1), and
_events.md_ in pmtally's documentation
