pmtally-snapshot(1)

# NAME

pmtally-snapshot - save this machine's CPUs and PMUs, to check a config elsewhere

# SYNOPSIS

*pmtally snapshot* [_OPTION_...] [_FILE_]

# DESCRIPTION

Writes a machine file to _FILE_, or to standard output. *pmtally check* and
*pmtally list* read it with *--machine*, on any other machine. So one login node can
check a config for every type of node.

The file is text, with one _path_:_content_ line for each sysfs file that
describes the CPUs, their topology and the PMUs. Lines below _pmtally/_ add the
CPU's model, libpfm4's PMUs, the number of counters and the sources of energy.
They also record *kernel.nmi_watchdog*, and the generic events that each core PMU's
driver refuses. The file contains no host name, serial number or count.

Any user can take a snapshot. Root's also has the tracepoints and
the energy MSRs. To learn the number of counters, it opens a group of events on
its own thread and never starts them, so it disturbs no other user of the PMU.

# OPTIONS

*-o*, *--output* _FILE_
	The same as _FILE_. A regular file is replaced atomically.

*--json*
	Print an object whose *files* maps each path to its content. *--machine*
	does not read this form.

*-h*, *--help*
	Show the options and examples.

*-V*, *--version*
	Show the version.

# EXIT STATUS

0 on success, 1 if the machine cannot be read or _FILE_ cannot be written, and 2
for a usage error.

# EXAMPLES

```
ssh node17 pmtally snapshot > node17.txt
pmtally check --machine node17.txt --config perfevent.conf
```

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-list*(1), and _events.md_ in pmtally's
documentation
