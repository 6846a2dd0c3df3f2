pmtally-release(1)

# NAME

pmtally-release - borrow the hardware counters from the agent

# SYNOPSIS

*pmtally release* [*-f* _file_] [*-t* _seconds_] [*--*] _command_ [_argument_...]

*pmtally release* [*-f* _file_] [*-t* _seconds_] [*-d* | *-D*] [*--json*]

*pmtally release* [*-f* _file_] *--list* [*--json*]

# DESCRIPTION

*pmtally release* makes *pmdatally*(1) close its core, uncore and breakpoint
counters, so that *perf*(1), PAPI or another program can have all of them. It
needs neither root nor pmcd.

The _command_ starts once the counters are free. Signals sent to *pmtally
release* are passed on to it. With no _command_, the release lasts until
*SIGINT*, *SIGTERM* or *SIGHUP*. The agent takes the counters back when the
last holder exits, even by *SIGKILL*.

*perfevent.active* reads 0 during a release, and job-report tools then discard
the counters of every job on the node.

The lock and the short options are those of *perfalloc*(1).

# OPTIONS

*-d*, *--background*
	Return once the counters are free, and print the PID of a process that
	holds them until it is killed. Ignored with a _command_.

*-D*, *--foreground*
	Hold in the foreground. This is the default.

*-f*, *--file* _file_
	Lock _file_ in place of the usual one.

*-t*, *--timeout* _seconds_
	Give up if the counters are not free by then. The default is 30; 0 waits
	for ever.

*-l*, *--list*
	Show the processes that hold the lock, and take no release. The list
	includes any that the agent ignores because they are not allowed.

*--json*
	With *--list*, print _{"holders": [{"pid", "uid", "user", "command"}]}_,
	with null for what is unknown. With *--background*, print _{"pid"}_.

*-h*, *--help*
	Show a summary.

*-v*, *-V*, *--version*
	Show the version.

# EXIT STATUS

That of _command_, or 128 plus the number of the signal that killed it. Otherwise:

[[ 0
:[ The release was held and has ended, or is held in the background.
|  1
:  No release: the user may not take one, the agent did not answer, or the lock file cannot be opened.
|  2
:  A usage error.
|  126
:  _command_ cannot be run.
|  127
:  _command_ was not found.

If the usual lock file does not exist and no agent is running, _command_ runs
with a warning.

# FILES

_$PCP_PMDAS_DIR/perfevent/perflock_
	A release is an *fcntl*(2) read lock on its first byte.

_$PCP_PMDAS_DIR/perfevent/perflock.socket_
	Where the agent says that the counters are free.

# EXAMPLES

```
pmtally release -- perf stat -e cycles,instructions ./solver

holder=$(pmtally release -d)
./papi-run
kill "$holder"
```

# SEE ALSO

*pmtally*(1), *pmdatally*(1), *pmtally-perfevent.conf*(5), *perfalloc*(1)
