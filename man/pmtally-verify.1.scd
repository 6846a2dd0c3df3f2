pmtally-verify(1)

# NAME

pmtally-verify - check the portable metrics against work of a known size

# SYNOPSIS

*pmtally verify* [*--json*]

# DESCRIPTION

Runs small kernels whose counts are known, each under the portable metrics that
should see it. Prints the CPU's identity, then the expected value, the counted
value and the error of each. It takes up to ten seconds, and needs no pmcd.

Run it on each new kind of node, and after changing a recipe. Do not rely on a
metric that is off. Report it, with the output of *--json*.

Every other portable metric is listed under "Could not try", with the reason.
Cycles, cache misses, stalls, top-down and energy are always there, since no
kernel has a known count of them.

Any user may run it, if *kernel.perf_event_paranoid* is 2 or less. Memory traffic
is counted system-wide, which needs root, *CAP_PERFMON* or a setting of 0.

A count that was multiplexed or had no counter is skipped. If the agent has the
counters, run *pmtally release -- pmtally verify*.

# KERNELS

*loop*
	Three instructions in assembly, one of them a branch. It checks
	*cpu.instructions* and *cpu.branches* to 1%, on x86-64, Arm, POWER and s390.

*scalar*, *SSE*, *AVX*, *NEON*, *SVE*
	Adds, multiplies and, where the CPU has them, fused multiply-adds, in double and
	single precision at each vector width of the CPU. They check *cpu.flops*,
	*cpu.flops_dp* and *cpu.flops_sp* to 2%, on x86-64 and 64-bit Arm. The other
	precision must count 0; its error is a fraction of the kernel's operations.

*new pages*
	Touches each page of a fresh mapping. It checks *cpu.page_faults* to 2%, and
	needs no PMU.

*read*, *write*
	Stream through a buffer of eight times the largest cache: from 1 to 4 GiB, and at
	most a quarter of the memory. They check *memory.read_bytes* and
	*memory.write_bytes* to 25%. The traffic of other programs is measured just before,
	and subtracted. If that is more than 25% of the stream, the check is skipped.
	The buffer is allocated only if the metric can be counted.

Each kernel's result must show that it did its work. A check that is off is run up
to three times, and the closest count stands. On a CPU with several kinds of core,
the checks run on each kind.

# OPTIONS

*--json*
	Print an object with *version* (1), *pmtally*, *cpu_id*, *architecture*, *linux*,
	the numbers *ok*, *off* and *skipped*, and a list of *checks*. Each check has
	*metric*, *kernel*, *pmu* (the kind of core), *result* (*ok*, *off* or *skipped*),
	*expected*, *counted*, *error* and *tolerance* (both fractions), *formula* and
	*reason*. What does not apply is null.

*-h*, *--help*
	Show the options and examples.

*-V*, *--version*
	Show the version.

# ENVIRONMENT

*PMTALLY_DATA_PATH*
	Data directories to use instead of _/etc/pmtally_ and _/usr/share/pmtally_,
	separated by colons. Recipes are in _recipes/_ below each.

# EXIT STATUS

0 if no count is off, even if none could be tried. 1 if one is off, or if there are
no recipes. 2 for a usage error.

# EXAMPLES

```
pmtally verify
sudo pmtally release -- pmtally verify --json > report.json
```

# SEE ALSO

*pmtally*(1), *pmtally-check*(1), *pmtally-release*(1), and _portable-metrics.md_
in pmtally's documentation
