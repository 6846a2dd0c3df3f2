/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/client.h"

#include "base/text.h"
#include "cli/cli.h"

#include <json-c/json.h>
#include <math.h>

/* pmlogger writes each of its groups as a record of its own, a few milliseconds apart. */
#define SAME_MOMENT_S 0.05
/* What a time stamp may lose on its way through a double. */
#define ROUNDING_S 5e-6
#if PMAPI_VERSION >= 4
#define cli_pcp_time_of pmtimespecFromReal
#else
#define cli_pcp_time_of pmtimevalFromReal
#endif

struct cli_client {
	int context;
	bool archive, keeps_names;
	char hostname[256];
	pmResult *ahead; /* an archive's next record, if it has been read */
	double finish;
	size_t n_looked_up; /* an archive gains names only at a mark, where the next of a set begins */
};

void cli_name_columns(struct cli_metric metrics[CLI_N_COLUMNS])
{
	metrics[CLI_STATE].name = "tally.event.state";
	metrics[CLI_REASON].name = "tally.event.reason";
	metrics[CLI_DUTY].name = "tally.event.dutycycle";
	metrics[CLI_SINCE].name = "tally.event.since";
	metrics[CLI_GAPS].name = "tally.event.gaps";
	metrics[CLI_RELEASED].name = "tally.release.active";
}

static struct cli_client *wrap_context(int context, bool archive)
{
	struct cli_client *client = cli_allocated(calloc(1, sizeof(*client)));

	client->context = context;
	client->archive = archive;
	client->finish = INFINITY;
	pmGetContextHostName_r(context, client->hostname, sizeof(client->hostname));
	tally_make_printable(client->hostname);
	return client;
}

int cli_client_connect(const char *host, struct cli_client **out, struct tally_err *err)
{
	int context = pmNewContext(PM_CONTEXT_HOST, host ? host : "local:");

	if (context >= 0) {
		*out = wrap_context(context, false);
		return 0;
	}
	if (host)
		return tally_fail(err, -ECONNREFUSED, "cannot reach pmcd at %s: %s", host, pmErrStr(context));
	return tally_fail(
		err, -ECONNREFUSED,
		"cannot reach the local pmcd: %s; start it with 'systemctl start pmcd', or run this "
		"inside 'pmtally sandbox'",
		pmErrStr(context));
}

int cli_client_open_archive(const char *path, struct cli_client **out, struct tally_err *err)
{
	int context = pmNewContext(PM_CONTEXT_ARCHIVE, path);

	if (context < 0)
		return tally_fail(err, -EINVAL, "cannot open the archive %s: %s", path, pmErrStr(context));
	*out = wrap_context(context, true);
	return 0;
}

static MUST_CHECK int read_ahead(struct cli_client *client)
{
	pmResult *record;

	if (!client->ahead) {
		int rc = pmFetchArchive(&record);

		cli_need_memory(rc != -ENOMEM);
		if (rc < 0)
			return rc;
		client->ahead = record;
	}
	return cli_pcp_seconds(&client->ahead->timestamp) > client->finish ? PM_ERR_EOL : 0;
}

int cli_client_span(struct cli_client *client, double *first, double *last, struct tally_err *err)
{
	cli_pcp_time end;
	int rc;

	pmUseContext(client->context);
	if (last && (rc = pmGetArchiveEnd(&end)) < 0)
		return tally_fail(err, -EIO, "cannot read the archive: %s", pmErrStr(rc));
	if ((rc = read_ahead(client)) < 0)
		return tally_fail(err, rc == PM_ERR_EOL ? -ENODATA : -EIO, "cannot read the archive: %s",
				  pmErrStr(rc));
	*first = cli_pcp_seconds(&client->ahead->timestamp);
	if (last)
		*last = cli_pcp_seconds(&end);
	return 0;
}

int cli_parse_window(const char *start, const char *finish, double *from, double *to, struct tally_err *err)
{
	cli_pcp_time first, last, begin, end, offset;
	char *why = NULL;

	cli_pcp_time_of(*from, &first);
	cli_pcp_time_of(*to, &last);

	int rc = pmParseTimeWindow(start, finish, NULL, NULL, &first, &last, &begin, &end, &offset, &why);

	free(why);
	if (rc < 0)
		return tally_fail(err, -EINVAL,
				  "the start or finish is not a time within the archive; write them as "
				  "10min, -1hour or @14:30");
	*from = start ? cli_pcp_seconds(&begin) : 0;
	*to = finish ? cli_pcp_seconds(&end) : (double)INFINITY;
	return 0;
}

void cli_client_set_window(struct cli_client *client, double from, double to)
{
	cli_pcp_time start;

	client->finish = to + ROUNDING_S;
	if (from <= 0)
		return;
	if (client->ahead)
		pmFreeResult(client->ahead);
	client->ahead = NULL;
	cli_pcp_time_of(from - ROUNDING_S, &start);
	pmUseContext(client->context);
	pmSetMode(PM_MODE_FORW, &start, 0);
}

void cli_client_keep_names(struct cli_client *client)
{
	client->keeps_names = true;
}

void cli_client_close(struct cli_client *client)
{
	if (!client)
		return;
	if (client->ahead)
		pmFreeResult(client->ahead);
	pmDestroyContext(client->context);
	free(client);
}

const char *cli_client_hostname(const struct cli_client *client)
{
	return client->hostname;
}

static void look_up(struct cli_metric *metric)
{
	pmID id = PM_ID_NULL;
	int rc = pmLookupName(1, &metric->name, &id);

	if (rc >= 0)
		rc = pmLookupDesc(id, &metric->desc);
	cli_need_memory(rc != -ENOMEM);
	metric->known = rc >= 0;
	metric->code = TALLY_MIN(rc, 0);
}

static bool means_pmcd_is_gone(int code)
{
	return code == PM_ERR_IPC || code == PM_ERR_TIMEOUT || code == PM_ERR_NOTCONN || code == -EPIPE ||
	       code == -ECONNRESET;
}

/* Where libpcp runs out of memory, it gives an instance no name or a metric no value. */
static void take_result(const struct cli_client *client, struct cli_metric *metrics, size_t n,
			pmResult *result)
{
	errno = 0;
	cli_need_memory(cli_metrics_take(metrics, n, result, !client->keeps_names) == 0 && errno != ENOMEM);
	pmFreeResult(result);
}

static MUST_CHECK int fetch_live(struct cli_client *client, struct cli_metric *metrics, size_t n,
				 struct tally_err *err)
{
	pmID *ids = cli_allocated(calloc(n + 1, sizeof(*ids)));
	pmResult *result = NULL;
	int n_ids = 0, rc = 0;

	for (size_t i = 0; i < n; i++) {
		cli_metric_clear(&metrics[i]);
		if (metrics[i].known)
			ids[n_ids++] = metrics[i].desc.pmid;
		else if (means_pmcd_is_gone(metrics[i].code))
			rc = metrics[i].code;
	}
	if (n_ids > 0)
		rc = pmFetch(n_ids, ids, &result);
	free(ids);
	if (rc < 0)
		return tally_fail(err, -ECONNRESET, "lost the connection to pmcd on %s: %s", client->hostname,
				  pmErrStr(rc));
	if (!result)
		return 0;
	take_result(client, metrics, n, result);
	return 0;
}

/* Records are read as they were logged: PCP's interpolation would fill in what was never counted. */
static MUST_CHECK int fetch_moment(struct cli_client *client, struct cli_metric *metrics, size_t n,
				   struct tally_err *err)
{
	int rc = read_ahead(client);

	if (rc == PM_ERR_EOL)
		return tally_fail(err, -ENODATA, "the archive ends here");
	if (rc < 0)
		return tally_fail(err, -EIO, "cannot read the archive: %s", pmErrStr(rc));

	double end = cli_pcp_seconds(&client->ahead->timestamp) + SAME_MOMENT_S;
	bool is_mark = client->ahead->numpmid == 0;

	client->n_looked_up = is_mark ? 0 : n;
	do {
		take_result(client, metrics, n, client->ahead);
		client->ahead = NULL;
	} while (!is_mark && read_ahead(client) == 0 && client->ahead->numpmid > 0 &&
		 cli_pcp_seconds(&client->ahead->timestamp) < end);
	return 0;
}

int cli_client_fetch(struct cli_client *client, struct cli_metric *metrics, size_t n, struct tally_err *err)
{
	pmUseContext(client->context);
	for (size_t i = client->n_looked_up; i < n; i++) {
		if (!metrics[i].known)
			look_up(&metrics[i]);
	}
	return client->archive ? fetch_moment(client, metrics, n, err) : fetch_live(client, metrics, n, err);
}

/* PCP builds a value block only in private functions, so the request is a fetched result with a new value. */
static MUST_CHECK int store_into(pmResult *result, int type, const char *text)
{
	pmValueSet *set = result->vset[0];
	size_t size = strlen(text) + 1;
	uint64_t number;

	if (set->numval != 1)
		return set->numval < 0 ? set->numval : PM_ERR_VALUE;
	if (type == PM_TYPE_32 || type == PM_TYPE_U32) {
		if (tally_parse_u64(text, &number) < 0 || number > INT32_MAX)
			return PM_ERR_CONV;
		set->vlist[0].value.lval = (int)number;
		return pmStore(result);
	}
	if (type != PM_TYPE_STRING)
		return PM_ERR_TYPE;
	if (size > PM_VAL_VLEN_MAX - PM_VAL_HDR_SIZE)
		return PM_ERR_TOOBIG;

	pmValueBlock *fetched = set->vlist[0].value.pval,
		     *block = cli_allocated(calloc(1, sizeof(*block) + size));

	block->vtype = PM_TYPE_STRING;
	block->vlen = (PM_VAL_HDR_SIZE + size) & PM_VAL_VLEN_MAX;
	memcpy((char *)block + PM_VAL_HDR_SIZE, text, size);
	set->vlist[0].value.pval = block;

	int rc = pmStore(result);

	set->vlist[0].value.pval = fetched;
	free(block);
	return rc;
}

int cli_client_store(struct cli_client *client, const char *name, const char *value, struct tally_err *err)
{
	struct cli_metric metric = { .name = name };
	pmResult *result;

	pmUseContext(client->context);
	look_up(&metric);
	if (metric.code == PM_ERR_NAME)
		return tally_fail(err, PM_ERR_NAME,
				  "pmcd on %s has no %s, so pmtally's agent is not running there",
				  client->hostname, name);

	int rc = metric.known ? pmFetch(1, &metric.desc.pmid, &result) : metric.code;

	if (metric.known && rc >= 0) {
		rc = store_into(result, metric.desc.type, value);
		pmFreeResult(result);
	}
	return rc < 0 ? tally_fail(err, rc, "cannot store to %s: %s", name, pmErrStr(rc)) : 0;
}

static void add_name(const char *name, void *names)
{
	cli_need_memory(tally_list_push((cli_names *)names, cli_allocated(strdup(name))) == 0);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int cli_client_names(struct cli_client *client, const char *root, cli_names *out)
{
	size_t first = out->n;

	pmUseContext(client->context);

	int rc = pmTraversePMNS_r(root, add_name, out);

	cli_need_memory(rc != -ENOMEM);
	if (means_pmcd_is_gone(rc))
		return -ECONNRESET;
	if (out->n > first)
		qsort(out->items + first, out->n - first, sizeof(*out->items), by_text);
	return 0;
}

struct cli_instances cli_client_instances(struct cli_client *client, const char *name)
{
	struct cli_metric metric = { .name = name };
	struct cli_instances found = { 0 };

	pmUseContext(client->context);
	look_up(&metric);

	int n = metric.known ? pmGetInDomArchive(metric.desc.indom, &found.numbers, &found.names) : 0;

	cli_need_memory(n != -ENOMEM);
	found.n = (size_t)TALLY_MAX(n, 0);
	return found;
}

void cli_instances_free(struct cli_instances *instances)
{
	free(instances->numbers);
	free(instances->names);
}

bool cli_client_has_instance(struct cli_client *client, const char *name, const char *instance)
{
	struct cli_metric metric = { .name = name };

	pmUseContext(client->context);
	look_up(&metric);
	return metric.known && pmLookupInDomArchive(metric.desc.indom, instance) >= 0;
}

void cli_names_free(cli_names *names)
{
	for (size_t i = 0; i < names->n; i++)
		free(names->items[i]);
	free(names->items);
	*names = (cli_names){ 0 };
}

struct json_object *cli_client_labels(struct cli_client *client, const struct cli_metric *metric)
{
	pmLabelSet *sets = NULL;

	if (!metric->known || metric->desc.indom == PM_INDOM_NULL)
		return NULL;
	pmUseContext(client->context);

	int n = pmGetInstancesLabels(metric->desc.indom, &sets);

	cli_need_memory(n != -ENOMEM);
	if (n <= 0)
		return NULL;

	struct json_object *all = cli_json_object();

	for (int i = 0; i < n; i++) {
		char key[16],
			*text = cli_allocated(strndup(sets[i].json ? sets[i].json : "", sets[i].jsonlen));

		snprintf(key, sizeof(key), "%u", sets[i].inst);
		errno = 0;
		cli_json_set(all, key, json_tokener_parse(text));
		cli_need_memory(errno != ENOMEM);
		free(text);
	}
	pmFreeLabelSets(sets, n);
	return all;
}
