/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/client.h"

#include "base/text.h"

#include <json-c/json.h>
#include <math.h>

/* PCP 7 changed a result's timestamp from a timeval to a timespec. */
#define SECONDS_OF(stamp)                                                                                    \
	_Generic((stamp), struct timeval * : timeval_seconds, struct timespec * : timespec_seconds)(stamp)

struct cli_client {
	int context;
	bool archive;
	char hostname[256];
};

/* The names of one instance domain, kept for the length of a fetch. */
struct domain {
	pmInDom indom;
	int n, *instances;
	char **names;
};

static inline double timeval_seconds(const struct timeval *time)
{
	return (double)time->tv_sec + (double)time->tv_usec / 1e6;
}

static inline double timespec_seconds(const struct timespec *time)
{
	return (double)time->tv_sec + (double)time->tv_nsec / 1e9;
}

static int wrap_context(int context, bool archive, struct cli_client **out, struct tally_err *err)
{
	struct cli_client *client = calloc(1, sizeof(*client));

	if (!client) {
		pmDestroyContext(context);
		return tally_no_memory(err);
	}
	client->context = context;
	client->archive = archive;
	pmGetContextHostName_r(context, client->hostname, sizeof(client->hostname));
	tally_make_printable(client->hostname);
	*out = client;
	return 0;
}

int cli_client_connect(const char *host, struct cli_client **out, struct tally_err *err)
{
	int context = pmNewContext(PM_CONTEXT_HOST, host ? host : "local:");

	if (context >= 0)
		return wrap_context(context, false, out, err);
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
	return wrap_context(context, true, out, err);
}

void cli_client_close(struct cli_client *client)
{
	if (client)
		pmDestroyContext(client->context);
	free(client);
}

const char *cli_client_hostname(const struct cli_client *client)
{
	return client->hostname;
}

static void clear_values(struct cli_metric *metric)
{
	for (size_t i = 0; i < metric->values.n; i++) {
		free(metric->values.items[i].name);
		free(metric->values.items[i].text);
	}
	metric->values.n = 0;
}

void cli_metrics_free(struct cli_metric *metrics, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		clear_values(&metrics[i]);
		free(metrics[i].values.items);
		metrics[i] = (struct cli_metric){ .name = metrics[i].name };
	}
}

static void look_up(struct cli_metric *metric)
{
	pmID id = PM_ID_NULL;
	int rc = pmLookupName(1, &metric->name, &id);

	if (rc >= 0)
		rc = pmLookupDesc(id, &metric->desc);
	metric->known = rc >= 0;
	metric->code = TALLY_MIN(rc, 0);
}

static void domain_load(struct domain *domain, pmInDom indom)
{
	if (domain->indom == indom)
		return;
	free(domain->instances);
	free(domain->names);
	*domain = (struct domain){ .indom = indom };
	if (indom != PM_INDOM_NULL)
		domain->n = pmGetInDom(indom, &domain->instances, &domain->names);
}

/* Values mostly come in the domain's order, so the search starts at the value's own position. */
static const char *domain_name(const struct domain *domain, int instance, int position)
{
	for (int i = 0; i < domain->n; i++) {
		int at = (position + i) % domain->n;

		if (domain->instances[at] == instance)
			return domain->names[at];
	}
	return "";
}

static int extract(const pmValueSet *set, int index, int type, struct cli_value *out)
{
	const pmValue *value = &set->vlist[index];
	pmAtomValue atom;
	int rc = pmExtractValue(set->valfmt, value, type, &atom,
				type == PM_TYPE_STRING ? type : PM_TYPE_DOUBLE);

	if (rc < 0)
		return rc;
	*out = (struct cli_value){ .instance = value->inst, .number = NAN };
	if (type == PM_TYPE_STRING) {
		out->text = atom.cp;
		return 0;
	}
	out->number = atom.d;
	if (type <= PM_TYPE_U64 && pmExtractValue(set->valfmt, value, type, &atom, PM_TYPE_U64) >= 0)
		out->bits = atom.ull;
	return 0;
}

static int by_instance(const void *a, const void *b)
{
	int left = ((const struct cli_value *)a)->instance, right = ((const struct cli_value *)b)->instance;

	return (left > right) - (left < right);
}

static int take_values(struct cli_metric *metric, const pmValueSet *set, struct domain *domain)
{
	metric->code = TALLY_MIN(set->numval, 0);
	if (set->numval <= 0)
		return 0;
	if (tally_list_reserve(&metric->values, (size_t)set->numval) < 0)
		return -ENOMEM;
	domain_load(domain, metric->desc.indom);
	for (int i = 0; i < set->numval; i++) {
		struct cli_value *value = &metric->values.items[metric->values.n];

		metric->code = TALLY_MIN(extract(set, i, metric->desc.type, value), 0);
		if (metric->code < 0)
			break;
		metric->values.n++;
		value->name = strdup(domain_name(domain, value->instance, i));
		if (!value->name)
			return -ENOMEM;
	}
	qsort(metric->values.items, metric->values.n, sizeof(*metric->values.items), by_instance);
	return 0;
}

static int take_result(pmResult *result, struct cli_metric *metrics, size_t n)
{
	struct domain domain = { .indom = PM_INDOM_NULL };
	int rc = 0;

	for (size_t i = 0; i < n && rc == 0; i++) {
		const pmValueSet *set = NULL;

		for (int j = 0; j < result->numpmid && metrics[i].known && !set; j++) {
			if (result->vset[j]->pmid == metrics[i].desc.pmid)
				set = result->vset[j];
		}
		/* A record with no metrics marks a break in an archive. */
		if (!set && result->numpmid > 0)
			continue;
		clear_values(&metrics[i]);
		metrics[i].time = SECONDS_OF(&result->timestamp);
		if (set)
			rc = take_values(&metrics[i], set, &domain);
	}
	domain_load(&domain, PM_INDOM_NULL);
	return rc;
}

static bool means_pmcd_is_gone(int code)
{
	return code == PM_ERR_IPC || code == PM_ERR_TIMEOUT || code == PM_ERR_NOTCONN || code == -EPIPE ||
	       code == -ECONNRESET;
}

/* Leaves *out alone if there is nothing to fetch. */
static int fetch_live(struct cli_metric *metrics, size_t n, pmResult **out)
{
	pmID *ids = calloc(n + 1, sizeof(*ids));
	int n_ids = 0, rc = ids ? 0 : -ENOMEM;

	for (size_t i = 0; i < n && ids; i++) {
		clear_values(&metrics[i]);
		if (metrics[i].known)
			ids[n_ids++] = metrics[i].desc.pmid;
		else if (means_pmcd_is_gone(metrics[i].code))
			rc = metrics[i].code;
	}
	if (n_ids > 0)
		rc = pmFetch(n_ids, ids, out);
	free(ids);
	return rc;
}

int cli_client_fetch(struct cli_client *client, struct cli_metric *metrics, size_t n, struct tally_err *err)
{
	pmResult *result = NULL;

	pmUseContext(client->context);
	for (size_t i = 0; i < n; i++) {
		if (!metrics[i].known)
			look_up(&metrics[i]);
	}

	int rc = client->archive ? pmFetchArchive(&result) : fetch_live(metrics, n, &result);

	if (rc == PM_ERR_EOL)
		return tally_fail(err, -ENODATA, "the archive ends here");
	if (rc < 0 && client->archive)
		return tally_fail(err, -EIO, "cannot read the archive: %s", pmErrStr(rc));
	if (rc < 0)
		return tally_fail(err, -ECONNRESET, "lost pmcd on %s: %s", client->hostname, pmErrStr(rc));
	if (!result)
		return 0;
	rc = take_result(result, metrics, n);
	pmFreeResult(result);
	return rc < 0 ? tally_no_memory(err) : 0;
}

const struct cli_value *cli_metric_value(const struct cli_metric *metric, int instance)
{
	struct cli_value key = { .instance = instance };

	if (metric->values.n == 0)
		return NULL;
	return bsearch(&key, metric->values.items, metric->values.n, sizeof(key), by_instance);
}

const struct cli_value *cli_metric_named(const struct cli_metric *metric, const char *instance_name)
{
	for (size_t i = 0; i < metric->values.n; i++) {
		if (strcmp(metric->values.items[i].name, instance_name) == 0)
			return &metric->values.items[i];
	}
	return NULL;
}

double cli_metric_number(const struct cli_metric *metric)
{
	return metric->values.n > 0 ? metric->values.items[0].number : NAN;
}

const char *cli_metric_text(const struct cli_metric *metric)
{
	return metric->values.n > 0 ? metric->values.items[0].text : NULL;
}

/* PCP builds a value block only in private functions, so the request is a fetched result with a new value. */
static int store_into(pmResult *result, int type, const char *text)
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

	pmValueBlock *fetched = set->vlist[0].value.pval, *block = calloc(1, sizeof(*block) + size);

	if (!block)
		return -ENOMEM;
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

struct name_walk {
	cli_names *names;
	int rc;
};

static void add_name(const char *name, void *data)
{
	struct name_walk *walk = data;
	char *copy = strdup(name);

	if (!copy || tally_list_push(walk->names, copy) < 0) {
		free(copy);
		walk->rc = -ENOMEM;
	}
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int cli_client_names(struct cli_client *client, const char *root, cli_names *out)
{
	struct name_walk walk = { .names = out };
	size_t first = out->n;

	pmUseContext(client->context);
	if (means_pmcd_is_gone(pmTraversePMNS_r(root, add_name, &walk)))
		return -ECONNRESET;
	if (out->n > first)
		qsort(out->items + first, out->n - first, sizeof(*out->items), by_text);
	return walk.rc;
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

	if (n <= 0)
		return NULL;

	struct json_object *all = json_object_new_object();

	for (int i = 0; i < n && all; i++) {
		char key[16], *text = sets[i].json ? strndup(sets[i].json, sets[i].jsonlen) : NULL;

		snprintf(key, sizeof(key), "%u", sets[i].inst);
		if (text)
			json_object_object_add(all, key, json_tokener_parse(text));
		free(text);
	}
	pmFreeLabelSets(sets, n);
	return all;
}
