pmtally-report(1)

# NAME

pmtally-report - show how one job ran, in the terminal or as a web page

# SYNOPSIS

*pmtally report* [*-h* _host_ | *-a* _path_...] [_option_...] _job_

*pmtally report* *-a* _path_... *--node* _list_ *-S* _time_ *-T* _time_ [_option_...]

*pmtally report* [*--json* | *--html* _file_] _stat.json_...

# DESCRIPTION

The first form joins one job across its nodes. It shows findings with their
evidence, the main measures with their imbalance and time lines, totals, a line
for each node, and notes on how far to trust it all. _job_ is an ID as
*pmtally-jobs*(1) lists it; PBS's server name may be omitted. If several runs
have that ID, it shows the latest and names the others.

The second form is for a job that had whole nodes. It reports all that they
counted in that time, so it also works on archives of *pmdaperfevent*(1).

The third form merges the files that *pmtally stat --json* wrote for each MPI
rank, into minimum, mean, maximum and the outlying ranks. *pmtally-stat*(1)
describes the result. Operands are taken as files if no host, archive, node or
time is given, and there are several, or the one exists or ends in _.json_.

*~* marks an estimate, and *-* what was not counted. Imbalance is 1 - mean /
maximum, over the nodes. A time line is scaled from 0, and is blank where
nothing was counted. _docs/reports.md_ says how each figure is computed.

# OPTIONS

*-h*, *--host* _host_, *-a*, *--archive* _path_
	As in *pmtally-jobs*(1). A live node gives no time lines, bandwidth or
	energy.

*-S*, *--start* _time_, *-T*, *--finish* _time_
	Read only this span, written as in *pmtally-jobs*(1). That chooses among
	runs of one ID.

*--node* _list_
	Nodes, such as *n1,n2* or *n[01-16]*, with or without their domain. With a
	_job_, choose the run that was on one of them.

*--html* _file_
	Write one page that has no script and needs no network. *-* is stdout. It
	adds a heat map of nodes by time, the top-down shares, and a roofline if the
	job has FLOPs and bandwidth.

*--json*
	Print JSON.

*--help*, *-V*, *--version*
	Show the help or the version.

# JSON

One job as in *pmtally-jobs*(1), with *version* and *problems*, and these:

*per_node*
	By node name, the job's keys from *start* to *ratios*.

*time_lines*
	By measure, its value in up to 120 equal parts of the job's time.

*imbalance*
	By measure, a fraction of 1.

*findings*
	Each has *kind*, *title*, *evidence* and *advice*. The kinds are
	*idle_cpus*, *node_behind*, *memory_bound*, *little_vector_use*,
	*frontend_bound* and *bad_speculation*.

*notes*
	Sentences on how far to trust the figures.

# FILES

_/usr/share/pmtally/thresholds.conf_
	When a finding is made, with a comment on each threshold.

_/etc/pmtally/thresholds.conf_
	The line *pmtally-thresholds 1*, and the thresholds that a site changes.

# EXIT STATUS

0 on success. 1 if there is no such job, or if the host, a file or an archive
cannot be read; the other archives are still reported. 2 for a usage error.

# EXAMPLES

A page to mail to a user:

	pmtally report -a /var/log/pcp/pmlogger --html 4711.html 4711

A job in archives without per-job metrics:

	pmtally report -a /var/log/pcp/pmlogger --node 'n[1-4]' -S @9:00 -T @11:30

# SEE ALSO

*pmtally*(1), *pmtally-jobs*(1), *pmtally-stat*(1), *pmlogger*(1)
