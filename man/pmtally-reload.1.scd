pmtally-reload(1)

# NAME

pmtally-reload - make the running agent read its config again

# SYNOPSIS

*pmtally reload* [*-h* _host_] [*--json*]

# DESCRIPTION

Asks *pmdatally*(1), through pmcd, to read its config and the machine again, and
waits until it has. Warnings and refused events go to standard error.

Events that stay lose no count. A removed event keeps its metric names, with no
value, so a running *pmlogger*(1) carries on; it also picks up new events below a
subtree that it logs. A file that has a syntax error or cannot be read changes
nothing.

It needs root, or a *control* line in the config's *[access]* section. Sending the
agent SIGHUP, or storing a number to *tally.control.reload*, does the same; the
outcome is then in *tally.config.messages* and the agent's log.

What only the kernel refuses shows afterwards, in *pmtally-status*(1).

# OPTIONS

*-h*, *--host* _host_
	The pmcd to ask, as for PCP's tools. A connection over TCP has no credentials,
	and is refused.

*--json*
	Print *reloaded* (true or false), *file* (the one in force; null for the default
	set) and *messages*.

*--help*; *-V*, *--version*
	Print the usage or the version.

# EXAMPLES

```
pmtally check --config /etc/pmtally/perfevent.conf && pmtally reload
```

# EXIT STATUS

0 if the file is in force, even with some events refused; 1 if it is not, or the
agent could not be asked; 2 for a usage error.

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-perfevent.conf*(5), *pmdatally*(1)
