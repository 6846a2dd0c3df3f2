/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The commands' way to PCP: a pmcd or an archive, with metrics by name. It exits if memory runs out. */

#include "base/error.h"
#include "cli/client_metric.h"

struct cli_client;
struct json_object;

typedef TALLY_LIST(char *) cli_names;

/* The metrics that tell how each event is counted. A command's own follow them in its list. */
enum cli_column {
	CLI_STATE,
	CLI_REASON,
	CLI_DUTY,
	CLI_SINCE,
	CLI_GAPS,
	CLI_RELEASED,
	CLI_N_COLUMNS
};

void cli_name_columns(struct cli_metric metrics[CLI_N_COLUMNS]);

/* host is as for PCP's -h; NULL is the local pmcd. Fails with -ECONNREFUSED. */
MUST_CHECK int cli_client_connect(const char *host, struct cli_client **out, struct tally_err *err);
/* path is as for PCP's -a. */
MUST_CHECK int cli_client_open_archive(const char *path, struct cli_client **out, struct tally_err *err);
/* The times of an archive's first and last records, before the first fetch. last may be NULL. */
MUST_CHECK int cli_client_span(struct cli_client *client, double *first, double *last, struct tally_err *err);
/* Narrows a span by PCP's -S and -T. Where one is NULL, that end becomes 0 or INFINITY. */
MUST_CHECK int cli_parse_window(const char *start, const char *finish, double *from, double *to,
				struct tally_err *err);
void cli_client_set_window(struct cli_client *client, double from, double to); /* before the first fetch */
/* Instances are named again only when one comes or goes, which halves the cost of a record. */
void cli_client_keep_names(struct cli_client *client);
void cli_client_close(struct cli_client *client);		  /* NULL is fine */
const char *cli_client_hostname(const struct cli_client *client); /* printable */

/*
 * Replaces the values of n metrics, in one fetch. A metric that is unknown, denied or empty is no failure:
 * see its code. -ECONNRESET means that pmcd is gone; connect again.
 *
 * From an archive it reads the next moment, and changes only the metrics logged then; where logging was
 * interrupted, all lose their values. The end is -ENODATA.
 */
MUST_CHECK int cli_client_fetch(struct cli_client *client, struct cli_metric *metrics, size_t n,
				struct tally_err *err);

/*
 * Stores a string or an integer to a metric without instances. A refusal gives PCP's code as the agent sent
 * it (PM_ERR_PERMISSION, -EBUSY...), and PM_ERR_NAME if the agent is not there.
 */
MUST_CHECK int cli_client_store(struct cli_client *client, const char *name, const char *value,
				struct tally_err *err);

/* Appends the metric names below root, sorted. An unknown root has none. Release with cli_names_free(). */
MUST_CHECK int cli_client_names(struct cli_client *client, const char *root, cli_names *out);

struct cli_instances {
	size_t n;
	int *numbers;
	char **names;
};

/* Every instance number that a metric ever has in an archive, with the last name that it had. */
struct cli_instances cli_client_instances(struct cli_client *client, const char *name);
void cli_instances_free(struct cli_instances *instances);
/* Whether the metric ever has an instance of that name in an archive. */
bool cli_client_has_instance(struct cli_client *client, const char *name, const char *instance);
void cli_names_free(cli_names *names);

/* The instances' labels, as {"INSTANCE NUMBER": {"label": value}}, or NULL. Release with json_object_put().
 */
struct json_object *cli_client_labels(struct cli_client *client, const struct cli_metric *metric);
