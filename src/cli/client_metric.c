/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/client_metric.h"

#include <math.h>

/* The names of one instance domain, kept for the length of a fetch. */
struct domain {
	pmInDom indom;
	int n, next, *instances;
	char **names;
};

static void keep_first(struct cli_metric *metric, size_t n)
{
	while (metric->values.n > n) {
		metric->values.n--;
		free(metric->values.items[metric->values.n].name);
		free(metric->values.items[metric->values.n].text);
	}
}

void cli_metric_clear(struct cli_metric *metric)
{
	keep_first(metric, 0);
}

void cli_metrics_free(struct cli_metric *metrics, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		cli_metric_clear(&metrics[i]);
		free(metrics[i].values.items);
		metrics[i] = (struct cli_metric){ .name = metrics[i].name };
	}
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

/* Values mostly come in the domain's order, so the search starts after the last one found. */
static const char *domain_name(struct domain *domain, int instance)
{
	for (int left = domain->n; left > 0; left--) {
		int at = domain->next < domain->n ? domain->next : 0;

		domain->next = at + 1;
		if (domain->instances[at] == instance)
			return domain->names[at];
	}
	return "";
}

/* Names and texts seldom change from one fetch to the next. */
static MUST_CHECK int keep_text(char **kept, const char *text)
{
	if (*kept && strcmp(*kept, text) == 0)
		return 0;
	free(*kept);
	*kept = strdup(text);
	return *kept ? 0 : -ENOMEM;
}

static MUST_CHECK int convert(const pmValueSet *set, const pmValue *value, int type, struct cli_value *out)
{
	pmAtomValue atom;
	int rc = pmExtractValue(set->valfmt, value, type, &atom, PM_TYPE_DOUBLE);

	if (rc < 0)
		return rc;
	out->number = atom.d;
	if (type <= PM_TYPE_U32 && atom.d >= 0)
		out->bits = (uint64_t)atom.d;
	else if (type <= PM_TYPE_U64 && pmExtractValue(set->valfmt, value, type, &atom, PM_TYPE_U64) >= 0)
		out->bits = atom.ull;
	return 0;
}

static MUST_CHECK int extract(const pmValueSet *set, const pmValue *value, int type, struct cli_value *out)
{
	out->bits = 0;
	out->number = NAN;
	if (set->valfmt == PM_VAL_INSITU)
		return type == PM_TYPE_STRING ? PM_ERR_CONV : convert(set, value, type, out);

	const char *block = (const char *)value->value.pval;
	size_t size = value->value.pval->vlen;

	/* Nearly all values are of these types, and pmExtractValue() would take most of the time. */
	if (type == PM_TYPE_U64 && size == PM_VAL_HDR_SIZE + sizeof(out->bits)) {
		memcpy(&out->bits, block + PM_VAL_HDR_SIZE, sizeof(out->bits));
		out->number = (double)out->bits;
		return 0;
	}
	if (type == PM_TYPE_DOUBLE && size == PM_VAL_HDR_SIZE + sizeof(out->number)) {
		memcpy(&out->number, block + PM_VAL_HDR_SIZE, sizeof(out->number));
		return 0;
	}
	if (type != PM_TYPE_STRING)
		return convert(set, value, type, out);
	return size > PM_VAL_HDR_SIZE && block[size - 1] == '\0'
		       ? keep_text(&out->text, block + PM_VAL_HDR_SIZE)
		       : PM_ERR_CONV;
}

static int by_instance(const void *a, const void *b)
{
	int left = ((const struct cli_value *)a)->instance, right = ((const struct cli_value *)b)->instance;

	return (left > right) - (left < right);
}

/* Leaves the names as they were, and sets *has_changed unless the instances are the same too. */
static MUST_CHECK int take_values(struct cli_metric *metric, const pmValueSet *set, bool *has_changed)
{
	size_t n = (size_t)TALLY_MAX(set->numval, 0);
	bool is_same = n == metric->values.n;
	int code = TALLY_MIN(set->numval, 0), type = metric->desc.type;

	keep_first(metric, n);
	if (metric->values.room < n && tally_list_reserve(&metric->values, n) < 0)
		return -ENOMEM;
	while (metric->values.n < n)
		metric->values.items[metric->values.n++] = (struct cli_value){ 0 };

	struct cli_value *values = metric->values.items;
	const pmValue *sent = set->vlist;

	for (size_t i = 0; i < n; i++) {
		is_same &= values[i].instance == sent[i].inst;
		values[i].instance = sent[i].inst;
		code = extract(set, &sent[i], type, &values[i]);
		if (code < 0) {
			keep_first(metric, i);
			break;
		}
	}
	metric->code = code;
	if (!is_same && metric->values.n > 1)
		qsort(metric->values.items, metric->values.n, sizeof(*metric->values.items), by_instance);
	*has_changed |= !is_same;
	return metric->code == -ENOMEM && n > 0 ? -ENOMEM : 0;
}

static MUST_CHECK int name_values(struct cli_metric *metric, struct domain *domain)
{
	bool has_names = metric->desc.indom != PM_INDOM_NULL;

	metric->n_namings++;
	if (has_names && metric->values.n > 0)
		domain_load(domain, metric->desc.indom);
	for (size_t i = 0; i < metric->values.n; i++) {
		struct cli_value *value = &metric->values.items[i];

		if (domain->n == -ENOMEM ||
		    keep_text(&value->name, has_names ? domain_name(domain, value->instance) : "") < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The search starts where the metric was in the last result. */
static const pmValueSet *find_set(const pmResult *result, struct cli_metric *metric)
{
	for (int left = result->numpmid, at = metric->position; left > 0; left--, at++) {
		at = at < result->numpmid ? at : 0;
		if (result->vset[at]->pmid == metric->desc.pmid) {
			metric->position = at;
			return result->vset[at];
		}
	}
	return NULL;
}

int cli_metrics_take(struct cli_metric *metrics, size_t n, const pmResult *result, bool must_name)
{
	struct domain domain = { .indom = PM_INDOM_NULL };
	double time = cli_pcp_seconds(&result->timestamp);
	int rc = 0;

	for (size_t i = 0; i < n && rc == 0; i++) {
		const pmValueSet *set = metrics[i].known ? find_set(result, &metrics[i]) : NULL;

		/* A record with no metrics marks a gap in an archive. */
		if (!set && result->numpmid > 0)
			continue;
		metrics[i].time = time;
		if (set && !metrics[i].ignored)
			rc = take_values(&metrics[i], set, &must_name);
		else
			cli_metric_clear(&metrics[i]);
	}
	for (size_t i = 0; i < n && rc == 0 && must_name; i++)
		if (metrics[i].time == time)
			rc = name_values(&metrics[i], &domain);
	domain_load(&domain, PM_INDOM_NULL);
	return rc;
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
