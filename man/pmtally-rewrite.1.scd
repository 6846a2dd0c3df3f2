pmtally-rewrite(1)

# NAME

pmtally-rewrite - convert archives between pmdaperfevent and pmdatally

# SYNOPSIS

*pmtally-rewrite* [*-n*] [*-h* _host_ | *--like* _layout_] _archive_|_directory_...

*pmtally-rewrite* [*-h* _host_] *--layout*

# DESCRIPTION

*pmdaperfevent*(1) numbers its metrics, instance domains and instances by their
position in its config. *pmdatally*(1) derives them from names and CPU numbers.
Archives from the two do not merge, or open together, until they agree.
*Install* has *pmdatally* adopt the other's identifiers, so most sites never need
this program. *Install* and *Remove* print the command when it is needed.

*pmtally-rewrite* changes the identifiers of each archive's *perfevent* metrics to
those of a running agent, which may be either of the two. It works in place. Each
archive gets its own rules, so the config that it was written under does not matter.
Values, other metrics, compression and ownership stay as they are.

A metric that never had a value in the archive is dropped from it, if its
identifiers differ. A renumbered instance loses its labels. A metric that the
agent does not serve keeps its identifiers, unless the agent uses them for another.

The new archive is written to the hidden folder *.pmtally-rewrite* beside the old
one, so the disk needs room for two uncompressed copies of one archive. The file
system must have hard and symbolic links. All of an archive's files then change
in one step. After a full disk, a kill or a power cut, every archive is complete,
and is either the old one or the new. Its files may then be links into that folder.
Do not delete the folder: run the program again, which finishes the work.

An archive that pmlogger is still writing is refused. If *pmlogger_daily*(1) or
*pmlogger_check*(1) has locked the directory, the program waits for up to two minutes.

# OPTIONS

*-h*, *--host* _host_
	Match the agent on _host_, in place of this machine's.

*--like* _layout_
	Match a layout saved with *--layout*, or another archive.

*--layout*
	Print the agent's identifiers, which are called its layout. The first
	line names the format's version.

*-n*, *--dry-run*
	Name the archives that need rewriting, and change nothing.

*--help*, *-V*, *--version*
	Show the help or the version.

# EXIT STATUS

0 if every archive matches now, 1 if not, 2 on a usage error.

# EXAMPLES

On a central logger, after node17 has changed agents:

```
pmtally-rewrite -h node17 /var/log/pcp/pmlogger/node17
```

Merge two archives, with no agent running:

```
pmtally-rewrite --like after before
pmlogextract before after merged
```

# SEE ALSO

*pmtally*(1), *pmlogrewrite*(1), *pmlogextract*(1), *pmlogger_daily*(1)
