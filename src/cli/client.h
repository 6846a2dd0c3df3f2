/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The commands' way to PCP: a pmcd or an archive, with metrics by name. */

#include "base/array.h"
#include "base/error.h"

#include <pcp/pmapi.h>
#include <stdbool.h>

struct cli_client;
struct json_object;

struct cli_value {
	int instance;  /* -1 if the metric has no instances */
	char *name;    /* the instance's, else "" */
	double number; /* NAN for a string */
	uint64_t bits; /* an integer in full, which a double cannot hold */
	char *text;    /* a string as it was sent, so not yet safe to print; NULL for a number */
};

/* Start with { .name = "..." }. Release with cli_metrics_free(). */
struct cli_metric {
	const char *name;
	bool known; /* the source has this name, and desc is filled */
	pmDesc desc;
	int code;    /* 0, or PCP's reason for having no values, for pmErrStr() */
	double time; /* of the values, in seconds since the epoch; 0 before the first */
	TALLY_LIST(struct cli_value) values; /* by rising instance */
};

typedef TALLY_LIST(char *) cli_names;

/* host is as for PCP's -h; NULL is the local pmcd. Fails with -ECONNREFUSED. */
int cli_client_connect(const char *host, struct cli_client **out, struct tally_err *err);
/* path is as for PCP's -a. */
int cli_client_open_archive(const char *path, struct cli_client **out, struct tally_err *err);
void cli_client_close(struct cli_client *client);		  /* NULL is fine */
const char *cli_client_hostname(const struct cli_client *client); /* printable */

/*
 * Replaces the values of n metrics, in one fetch. A metric that is unknown, denied or empty is no failure:
 * see its code. -ECONNRESET means that pmcd is gone; connect again.
 *
 * From an archive it reads one record, and changes only the metrics in it; where logging was interrupted, all
 * lose their values. The end is -ENODATA.
 */
int cli_client_fetch(struct cli_client *client, struct cli_metric *metrics, size_t n, struct tally_err *err);
void cli_metrics_free(struct cli_metric *metrics, size_t n); /* their values, not the array */

/* NULL if there is no such value. */
const struct cli_value *cli_metric_value(const struct cli_metric *metric, int instance);
const struct cli_value *cli_metric_named(const struct cli_metric *metric, const char *instance_name);
/* The first value, for metrics without instances: NAN or NULL if there is none. */
double cli_metric_number(const struct cli_metric *metric);
const char *cli_metric_text(const struct cli_metric *metric);

/*
 * Stores a string or an integer to a metric without instances. A refusal gives PCP's code as the agent sent
 * it (PM_ERR_PERMISSION, -EBUSY...), and PM_ERR_NAME if the agent is not there.
 */
int cli_client_store(struct cli_client *client, const char *name, const char *value, struct tally_err *err);

/* Appends the metric names below root, sorted. An unknown root has none. Release with cli_names_free(). */
int cli_client_names(struct cli_client *client, const char *root, cli_names *out);
void cli_names_free(cli_names *names);

/* The instances' labels, as {"INSTANCE NUMBER": {"label": value}}, or NULL. Release with json_object_put().
 */
struct json_object *cli_client_labels(struct cli_client *client, const struct cli_metric *metric);
