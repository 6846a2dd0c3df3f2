pmtally-sandbox(1)

# NAME

pmtally-sandbox - run a command or a shell against a private pmcd and agent

# SYNOPSIS

*pmtally sandbox* [_OPTION_...] [*--* _COMMAND_...]

# DESCRIPTION

Starts a private *pmcd*(1) with *pmdatally*(1) and PCP's *pmcd* and *linux*
agents, and runs _COMMAND_ or *$SHELL*. When that exits, it stops them and removes
their files.
Use it to try a config, or to count for a while, without changing the machine's
own PCP.

Inside, *pminfo*(1), *pmstore*(1), *pmval*(1), *pmlogger*(1), *pmtally*(1) and
other PCP clients reach the private pmcd with no *-h*. That works for any user
who keeps the environment, as with *runuser -u* or *sudo -E*. The *tally.ratio*
derived metrics and pmtally's *pmrep*(1) views are loaded.

A sandbox has its own config, release lock and state, so several can run at
once, and beside a production agent. They still share the hardware counters.
The sandbox is not a security boundary: it does not confine _COMMAND_.

If pmcd or the agent dies, the sandbox says so and starts it again, as a service
manager would. Signals sent to the sandbox are passed on to _COMMAND_. If the sandbox is
killed, even by *SIGKILL*, _COMMAND_, pmcd and the agent end too.

System-wide counting needs root, *CAP_PERFMON*, or
*kernel.perf_event_paranoid* at 0 or less. Without that the sandbox still
starts, and *pmtally status* says why each event has no value.

# OPTIONS

*-c*, *--config* _FILE_
	The agent's config; see *pmtally-perfevent.conf*(5). Its errors and warnings
	are shown at the start. The file is used in place, so *pmtally reload* picks
	up edits. A pipe is read only once. Without this option the agent counts its
	default set, whatever the machine's own config says.

*-l*, *--logs* _DIR_
	Keep _pmcd.log_ and the agent's _perfevent.log_ in _DIR_. After a restart the
	earlier log ends in _.prev_.

*-p*, *--port* _PORT_
	pmcd's TCP port on 127.0.0.1, the only address that it listens on. The
	default is a free one.

*-H*, *--hostname* _NAME_
	The host name that pmcd reports.

*-t*, *--timeout* _SECONDS_
	How long pmcd waits for an agent's answer before it drops the agent. The
	default is 5.

*--agent* _LINE_
	Run this shell command line in place of *pmdatally*. The sandbox appends
	*-d 127 -l* _LOG_, and without *--pipe* also *--socket* _PATH_ and any
	*--config* _FILE_. A line that names *pmdaperfevent* gets that agent's
	PMNS, and needs *--pipe*.

*--pipe*
	Run the agent as a child of pmcd. It finds the config at
	_$PCP_PMDAS_DIR/perfevent/perfevent.conf_, and stops counting when pmcd
	stops.

*-h*, *--help*
	Show a summary.

*-V*, *--version*
	Show the version.

# ENVIRONMENT

The sandbox's directory is made in *$TMPDIR* if every user can reach that and
its path is short and needs no quoting. Otherwise it is made in _/tmp_. _COMMAND_ gets:

*PMTALLY_SANDBOX*
	The sandbox's directory.

*PMTALLY_PMCD_PID*, *PMTALLY_AGENT_PID*
	The process IDs at the start. The files _pmcd.pid_ and _agent.pid_ in the
	sandbox's directory have the current ones, and change once a restarted
	process answers.

*PMCD_SOCKET*, *PMCD_PORT*
	Where pmcd listens. A client that comes by TCP (*-h localhost*) has no
	credentials.

*PCP_CONF*, *PCP_PMCDCONF_PATH*, *PCP_PMDAS_DIR*, *PCP_VAR_DIR*, *PCP_SYSCONF_DIR*, *PCP_RUN_DIR*, *PCP_TMP_DIR*, *PCP_LOG_DIR*
	The sandbox's own files and directories. Files that it does not change are
	symbolic links to the machine's, so do not edit them from inside.

*PATH*
	Starts with a directory that contains this *pmtally* and PCP's *perfalloc*.

# EXIT STATUS

That of _COMMAND_, or 128 plus the signal that ended it. Otherwise:

*2*
	A usage error, or the config cannot be read.

*125*
	pmcd or the agent did not start. The end of the log is shown.

*126*, *127*
	_COMMAND_ could not be run, or was not found.

# EXAMPLES

Try a config:

```
pmtally sandbox --config perfevent.conf -- pmtally status
```

Record ten samples in an archive:

```
echo 'log mandatory on 1 sec { tally.cpu }' > logger.conf
pmtally sandbox -- pmlogger -c logger.conf -s 10 run1
```

Compare with PCP's own agent on the same config:

```
pmtally sandbox --config perfevent.conf --pipe \\
    --agent /var/lib/pcp/pmdas/perfevent/pmdaperfevent -- pminfo -f perfevent
```

# SEE ALSO

*pmtally*(1), *pmdatally*(1), *pmtally-perfevent.conf*(5), *pmcd*(1)
