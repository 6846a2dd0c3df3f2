/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"
#include "event/event.h"
#include "machine/machine.h"

/* The names that libpfm4, the kernel and vendors' event files give to one machine's events. */
struct tally_natives;

/*
 * data_path is a colon-separated list of data directories; vendor event files are in events/ and tables/
 * below each. ctx and machine must outlive the result. Release with tally_natives_free().
 */
MUST_CHECK int tally_natives_new(struct tally_ctx *ctx, const struct tally_machine *machine,
				 const char *data_path, struct tally_natives **out, struct tally_err *err);
void tally_natives_free(struct tally_natives *natives);

/*
 * Any spelling: libpfm4's, perf's, a vendor's, "pmu.event" of [dynamic], or RAPL:*. Release *out with
 * tally_event_unref(). Fails with -ENOENT for an unknown name (err suggests the nearest), -ENODEV for a known
 * event whose PMU this machine lacks, and -EINVAL for a bad mask, modifier or CPU. With err NULL no time goes
 * into suggestions. RAPL:*_ENERGY count in millijoules, from whichever source the machine has.
 */
MUST_CHECK int tally_natives_resolve(struct tally_natives *natives, const char *name,
				     struct tally_event **out, struct tally_err *err);

/*
 * Appends what there is to say of an event as resolved: that its count is not the one that libpfm4 would
 * give, or that it counts one uncore PMU of several. Mostly nothing. 0 or -ENOMEM.
 */
MUST_CHECK int tally_natives_remark(struct tally_natives *natives, const struct tally_event *event,
				    struct tally_buf *out);

/* Adds the event tables' limits on counters, for a plan that cannot ask the kernel. 0 or -ENOMEM. */
MUST_CHECK int tally_natives_constrain(struct tally_natives *natives, struct tally_event *event);

/* The libpfm4 PMUs of this machine, which config sections are matched against. NULL past the last. */
const char *tally_natives_pfm_pmu(const struct tally_natives *natives, size_t index);

/*
 * Whether a config section for this libpfm4 PMU applies, in any letter case. If a machine file does not say
 * which CPU it has, the first model asked for that its PMUs allow is assumed from then on, with a warning.
 * 1, 0 or -ENOMEM.
 */
MUST_CHECK int tally_natives_match_pfm_pmu(struct tally_natives *natives, const char *name);

/* The .scale of the sysfs event that has this part's encoding, whatever name it came by. False if there is
 * none. */
bool tally_natives_sysfs_scale(const struct tally_natives *natives, const struct tally_part *part,
			       double *out);

/* A metric of perf's event files. What the file does not give is "", never NULL. */
struct tally_table_metric {
	const char *name, *expression;
	const char *groups; /* "a;b" */
	const char *threshold;
	const char *scale_unit; /* "100%" */
	const char *description;
	const char *pmu; /* the file's Unit, such as cpu_core */
};

/* This CPU's metrics, read at the first call and borrowed until natives is freed. NULL past the last. */
const struct tally_table_metric *tally_natives_metric(struct tally_natives *natives, size_t index);

enum tally_native_role {
	TALLY_NATIVE_EVENT,
	TALLY_NATIVE_MASK,     /* of the event before it */
	TALLY_NATIVE_MODIFIER, /* likewise */
};

/* The strings are borrowed for the call, and never NULL. */
struct tally_native {
	enum tally_native_role role;
	const char *source; /* software, generic, sysfs, energy, libpfm4, vendor or tracepoint */
	const char *name;   /* as a user would type it; boxes of one kind are one wildcard */
	const char *description;
};

typedef void tally_native_fn(void *data, const struct tally_native *native);

/* Visits the events that this machine has a PMU for. */
void tally_natives_each(struct tally_natives *natives, tally_native_fn *visit, void *data);

/* The general counters that the kernel gives a core PMU, or that a machine file records. 0 if unknown. */
unsigned tally_natives_measured_counters(struct tally_natives *natives, const struct tally_pmu *pmu);

/* Why tracepoints cannot be looked up, as -ENODEV; 0 if they can. */
MUST_CHECK int tally_tracefs_problem(const struct tally_machine *machine, struct tally_err *err);

/* Appends the lines of a machine file that sysfs does not give: libpfm4's PMUs, counters, tracepoints. */
void tally_natives_snapshot(struct tally_natives *natives, struct tally_buf *out);

/* Cuts the next name off a list split by blanks or commas, though not inside pmu/.../. NULL at the end. */
char *tally_next_event_name(char **rest);
