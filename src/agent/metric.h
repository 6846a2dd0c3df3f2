/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* How a tree adds metrics and instance domains, and answers for them. */

#include "agent/tree.h"

#include <pcp/pmapi.h>

/* Instance domains */

struct agent_indom;
struct agent_instances;

struct agent_indom_ops {
	/* Calls agent_add_instance() for each instance that this client may see. */
	void (*list)(void *data, const struct agent_client *client, struct agent_instances *out);
	/* Calls agent_label_*() for one instance that list() has just given. May be NULL. */
	void (*label)(void *data, int instance, struct tally_buf *labels);
	const char *help;
	const char *labels; /* of the whole domain, as a JSON object; may be NULL */
};

/* Its number derives from name, such as "papi.process". The agent owns it; adding it again rebinds it. */
MUST_CHECK int agent_indom_add(struct agent *agent, const char *name, const struct agent_indom_ops *ops,
			       void *data, struct agent_indom **out, struct tally_err *err);
/* Instance N is cpuN, with the labels cpu, core, package and node. */
struct agent_indom *agent_cpu_indom(const struct agent *agent);

/* Copies name. PCP needs names to differ before their first space. */
void agent_add_instance(struct agent_instances *instances, int instance, const char *name);
/* Any text is safe. It is cut to the 255 bytes that PCP allows. */
void agent_label_text(struct tally_buf *labels, const char *name, const char *text);
void agent_label_number(struct tally_buf *labels, const char *name, int64_t number);

/* Metrics */

/* Errors are -errno or PM_ERR_*, and reach the client as they are. */
struct agent_metric_ops {
	/* Starts what must count and calls agent_want(). A failure is the metric's answer. May be NULL. */
	int (*want)(const struct agent_metric *metric, struct agent_fetch *fetch);
	/* Calls agent_put_*() for each value; none is "no value". A failure discards them. */
	int (*fetch)(const struct agent_metric *metric, struct agent_fetch *fetch);
	/*
	 * For a metric of 64-bit integers: the watch whose counts are all that it is, for every client, until
	 * the next configure(); else NULL. A fetch may then take them itself, in place of want() and fetch().
	 * May be NULL.
	 */
	struct tally_watch *(*plain)(const struct agent_metric *metric);
	/* Only reached by a client that may control. value has the metric's type and is borrowed. May be
	 * NULL. */
	int (*store)(const struct agent_metric *metric, const struct agent_client *client, pmAtomValue value,
		     struct tally_err *err);
};

/* What every fetch needs comes first, to share a cache line. */
struct agent_metric {
	const struct agent_metric_ops *ops;
	void *data; /* for ops */
	size_t index;
	struct agent_indom *indom; /* NULL for none */
	int type;		   /* PM_TYPE_32, _U32, _64, _U64, _DOUBLE or _STRING */
	bool restricted;	   /* a client that may not read gets PM_ERR_PERMISSION */
	/* Resolves but is not listed. An alias is a hidden copy: a shared PMID doubles pmproxy's series. */
	bool hidden;

	const char *name;
	int semantics; /* PM_SEM_* */
	pmUnits units;
	const char *help;      /* one line */
	const char *long_help; /* NULL for the same */
};

/*
 * Serves a copy of *metric and its strings, at any time; *out, if wanted, lasts as long as the agent. Adding
 * a name again replaces all but its descriptor, and tells clients if that lists or hides it. Fails as
 * agent_metric_check(), or with -EEXIST if the name was once served with another descriptor.
 */
MUST_CHECK int agent_metric_add(struct agent *agent, const struct agent_metric *metric,
				const struct agent_metric **out, struct tally_err *err);
/* Changes nothing. -EINVAL: not a PCP name; -EEXIST: above or below a metric; -EDQUOT: the registry is full.
 */
MUST_CHECK int agent_metric_check(const struct agent *agent, const char *name, struct tally_err *err);
/* Changes only whether it is listed. NULL is fine. */
void agent_metric_hide(struct agent *agent, const struct agent_metric *metric, bool hidden);
/* From now on it is hidden and has no value, like a name that only an earlier run served. NULL is fine. */
void agent_metric_retire(struct agent *agent, const struct agent_metric *metric);
/* Whether this or any earlier run has served the name. */
bool agent_metric_is_known(const struct agent *agent, const char *name);
/* How many names below prefix, such as "papi.native", this or any earlier run has served. */
size_t agent_metric_count(const struct agent *agent, const char *prefix);

/* For a tally_named's unit. "" and "microjoule", which PCP cannot express, give none; others, a count. */
pmUnits agent_units(const char *unit);

/* Fetching. None of it allocates in the steady state. */

struct agent_fetch {
	struct agent *agent;
	const struct agent_client *client;
	uint64_t serial;	      /* differs for each fetch */
	uint64_t max_age_ns;	      /* what share_window and public_refresh allow for this client */
	struct tally_sample *samples; /* scratch, with room for tally_engine_cpu_limit() */
	struct agent_reply *reply;    /* the agent's own */
};

static inline void agent_want(const struct agent_fetch *fetch, struct tally_watch *watch)
{
	tally_watch_want(watch, fetch->max_age_ns);
}

/*
 * instance is PM_IN_NULL without an instance domain; those that the client's profile leaves out are dropped.
 * An integer suits a metric of any integer type; a negative one is passed as its two's complement.
 */
void agent_put_integer(struct agent_fetch *fetch, int instance, uint64_t value);
void agent_put_double(struct agent_fetch *fetch, int instance, double value);
void agent_put_string(struct agent_fetch *fetch, int instance, const char *text); /* copied; cut at 32 KiB */
/* For a 64-bit integer: the count of each sample, with its CPU as the instance. Up to TALLY_MAX_CPUS. */
void agent_put_counts(struct agent_fetch *fetch, const struct tally_sample *samples, size_t n);

/* One instance of tally.event.*, named after its metric. Its strings need only last for the call. */
struct agent_explanation {
	const struct agent_metric *metric;
	struct tally_watch *watch;  /* to be read before the values are taken; may be NULL */
	struct tally_status status; /* its state, reason, duty, since_ns and gaps are served */
	const char *state;	    /* in place of status.state's name, such as "lapsed"; may be NULL */
	const char *holders;	    /* NULL for none */
};

/* The explain() hook runs before the read, for the watches, and after it, for the values. */
void agent_explain(struct agent_fetch *fetch, const struct agent_explanation *row);
