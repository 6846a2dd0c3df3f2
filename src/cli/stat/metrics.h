/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The metrics of perf's event tables, for -M and --topdown. */

#include "cli/stat/stat.h"

/* A metric of the tables. Its expressions are parsed when they are first needed. */
struct stat_definition {
	struct tally_table_metric text;
	struct tally_expr expr, threshold;
	bool is_parsed, is_visited;
	struct stat_definition *namesake; /* for another PMU */
};

/* What a name, a literal or a call in an expression stands for. */
struct stat_term {
	const struct tally_node *node;
	struct stat_event *event; /* or else: */
	double constant;
};

/* One that is counted. */
struct stat_metric {
	const struct stat_metrics *owner;
	struct stat_definition *definition;
	char *name; /* on a hybrid CPU, with its PMU */
	double scale;
	const char *unit;
	TALLY_LIST(struct stat_term) terms; /* also those of the metrics that it names */
	const struct stat_event *first_event;
	char *problem; /* why it can have no value; NULL if it can */

	unsigned level; /* of --topdown, from 1; else 0 */
	const struct stat_metric *parent;
};

struct stat_metrics {
	TALLY_LIST(struct stat_definition) defined;
	struct tally_map by_name;
	TALLY_LIST(struct stat_metric *) chosen; /* with --topdown, each is followed by its parts */
	double tsc_hz;				 /* 0 until it is measured */
	unsigned level;				 /* the deepest of --topdown so far */
	const char *topdown_group;
};

/* metrics.c */

/* Adds those of -M, the first level of --topdown, and their events. */
int stat_choose_metrics(struct stat_session *session);
void stat_metrics_free(struct stat_metrics *metrics); /* NULL is fine */
const struct stat_metric *stat_metric_at(const struct stat_metrics *metrics,
					 size_t index); /* NULL past the last */
void stat_define_metric(struct stat_metrics *metrics,
			struct tally_table_metric text); /* before any is chosen */
bool stat_is_in_group(const struct stat_definition *definition, const char *group);
/* Chooses it, unless it is chosen already, and puts it at that position of the list. */
struct stat_metric *stat_choose_metric(struct stat_session *session, struct stat_definition *definition,
				       size_t position);

/* metric_value.c */

/* Finds what the metric's expression needs on this machine, and adds those events. */
void stat_bind_metric(struct stat_session *session, struct stat_metric *metric);
/* Before its scale. */
struct tally_quantity stat_metric_value(const struct stat_metric *metric, const struct stat_report *report,
					size_t place);
/* 1 or 0. NAN if it has no threshold, or that depends on a metric with no value. */
double stat_metric_past_threshold(const struct stat_metric *metric, const struct stat_report *report,
				  size_t place);
const char *stat_metric_reason(const struct stat_metric *metric, const struct stat_report *report);

/* literals.c: the value of #name or strcmp_cpuid_str(); NAN if it is unknown */
double stat_literal(struct stat_session *session, const struct tally_node *node);

/* topdown.c */

void stat_topdown_define(struct stat_session *session); /* a first level, if the tables have none */
int stat_topdown_start(struct stat_session *session);
/* Chooses the parts of the deepest metrics that are past their thresholds. False if there are none. */
bool stat_topdown_descend(struct stat_session *session);
/* Appends a sentence for each kind of core that names the bottleneck. */
void stat_topdown_conclude(const struct stat_session *session, const struct stat_report *report,
			   struct tally_buf *out);
