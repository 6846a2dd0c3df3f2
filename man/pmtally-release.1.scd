pmtally-release(1)

# NAME

pmtally-release - make the agent release the hardware counters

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
*SIGINT*, *SIGTERM* or *SIGHUP*. The agent resumes counting when the last process
that took a release exits, even by *SIGKILL*.

*perfevent.active* reads 0 during a release, and job-report tools then discard
the counters of every job on the node.

The lock and the short options are those of *perfalloc*(1).

# OPTIONS

*-d*, *--background*
	Return once the counters are free, and print the PID of a background process.
	The release lasts until that process is killed. Ignored with a _command_.

*-D*, *--foreground*
	Stay in the foreground. This is the default.

*-f*, *--file* _file_
	Lock _file_ instead of the default lock file.

*-t*, *--timeout* _seconds_
	Fail if the counters are not free by then. The default is 30; 0 waits
	for ever.

*-l*, *--list*
	Show the processes that hold the lock, and take no release. The list
	includes any that the agent ignores because they have no permission.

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
:[ The release has ended, or continues in the background.
|  1
:  The counters were not released: the user has no permission, the agent did not answer, or the lock file cannot be opened.
|  2
:  A usage error.
|  126
:  _command_ cannot be run.
|  127
:  _command_ was not found.

If the default lock file does not exist and no agent is running, _command_ runs
with a warning.

# FILES

_$PCP_PMDAS_DIR/perfevent/perflock_
	A release is an *fcntl*(2) read lock on its first byte.

_$PCP_PMDAS_DIR/perfevent/perflock.socket_
	The socket on which the agent reports that the counters are free.

# EXAMPLES

```
pmtally release -- perf stat -e cycles,instructions ./solver

pid=$(pmtally release -d)
./papi-run
kill "$pid"
```

# SEE ALSO

*pmtally*(1), *pmdatally*(1), *pmtally-perfevent.conf*(5), *perfalloc*(1)
