pmtally-reload(1)

# NAME

pmtally-reload - make the running agent read its config again

# SYNOPSIS

*pmtally reload* [*-h* _host_] [*--json*]

# DESCRIPTION

Asks *pmdatally*(1), through pmcd, to read its config and the machine again, and
waits until it has. Warnings and refused events go to standard error.

Unchanged events keep counting. A removed event keeps its metric names, with no value,
so a running *pmlogger*(1) does not exit. pmlogger also picks up new events below a
subtree that it logs. If the file has a syntax error or cannot be read, the agent
keeps its old config.

You must be root, or be on a *control* line in the config's *[access]* section.

Sending the agent SIGHUP also reloads, and so does storing a number to
*tally.control.reload*. The result is then in *tally.config.messages* and the agent's log.

An event that the kernel refuses to open is not reported here. *pmtally-status*(1)
shows it.

# OPTIONS

*-h*, *--host* _host_
	The pmcd to ask, as for PCP's tools. A connection over TCP has no credentials,
	and is refused.

*--json*
	Print *reloaded* (true or false), *file* (the one in use; null for the default
	set) and *messages*.

*--help*; *-V*, *--version*
	Print the usage or the version.

# EXAMPLES

```
pmtally check --config /etc/pmtally/perfevent.conf && pmtally reload
```

# EXIT STATUS

0 if the config was loaded, even with some events refused; 1 if it was not, or the
agent does not answer; 2 for a usage error.

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-perfevent.conf*(5), *pmdatally*(1)
