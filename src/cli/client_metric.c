/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/client_metric.h"

#include <math.h>

/* The names of one instance domain, kept for the length of a fetch. */
struct domain {
	pmInDom indom;
	int n, *instances;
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

/* Names and texts seldom change from one fetch to the next. */
static MUST_CHECK int keep_text(char **kept, const char *text, size_t most)
{
	size_t length = strnlen(text, most);

	if (*kept && strncmp(*kept, text, length) == 0 && (*kept)[length] == '\0')
		return 0;
	free(*kept);
	*kept = strndup(text, length);
	return *kept ? 0 : -ENOMEM;
}

static MUST_CHECK int extract(const pmValueSet *set, int index, int type, struct cli_value *out)
{
	const pmValue *value = &set->vlist[index];
	pmAtomValue atom;

	*out = (struct cli_value){ value->inst, out->name, NAN, 0, out->text };
	if (type == PM_TYPE_STRING) {
		if (set->valfmt == PM_VAL_INSITU || value->value.pval->vlen < PM_VAL_HDR_SIZE)
			return PM_ERR_CONV;
		return keep_text(&out->text, value->value.pval->vbuf,
				 (size_t)(value->value.pval->vlen - PM_VAL_HDR_SIZE));
	}

	bool is_unsigned = type == PM_TYPE_U32 || type == PM_TYPE_U64;
	int rc = pmExtractValue(set->valfmt, value, type, &atom, is_unsigned ? PM_TYPE_U64 : PM_TYPE_DOUBLE);

	if (rc < 0)
		return rc;
	out->number = is_unsigned ? (double)atom.ull : atom.d;
	if (is_unsigned ||
	    (type <= PM_TYPE_U64 && pmExtractValue(set->valfmt, value, type, &atom, PM_TYPE_U64) >= 0))
		out->bits = atom.ull;
	return 0;
}

static int by_instance(const void *a, const void *b)
{
	int left = ((const struct cli_value *)a)->instance, right = ((const struct cli_value *)b)->instance;

	return (left > right) - (left < right);
}

static MUST_CHECK int take_values(struct cli_metric *metric, const pmValueSet *set, struct domain *domain)
{
	size_t n = (size_t)TALLY_MAX(set->numval, 0);
	bool is_sorted = true;

	metric->code = TALLY_MIN(set->numval, 0);
	keep_first(metric, n);
	if (n == 0)
		return 0;
	if (metric->values.room < n && tally_list_reserve(&metric->values, n) < 0)
		return -ENOMEM;
	if (metric->desc.indom != PM_INDOM_NULL)
		domain_load(domain, metric->desc.indom);
	if (domain->n == -ENOMEM)
		return -ENOMEM;
	for (int i = 0; i < set->numval; i++) {
		struct cli_value *value = &metric->values.items[i];
		bool has_name = metric->desc.indom != PM_INDOM_NULL;

		if ((size_t)i == metric->values.n)
			metric->values.items[metric->values.n++] = (struct cli_value){ 0 };
		metric->code = TALLY_MIN(extract(set, i, metric->desc.type, value), 0);
		if (metric->code < 0) {
			keep_first(metric, (size_t)i);
			break;
		}
		if (keep_text(&value->name, has_name ? domain_name(domain, value->instance, i) : "",
			      SIZE_MAX / 2) < 0)
			return -ENOMEM;
		is_sorted &= i == 0 || value[-1].instance < value->instance;
	}
	if (!is_sorted)
		qsort(metric->values.items, metric->values.n, sizeof(*metric->values.items), by_instance);
	return 0;
}

/* The search starts at *next, since a result mostly has the metrics' order. */
static const pmValueSet *find_set(const pmResult *result, pmID id, int *next)
{
	for (int left = result->numpmid, at = *next; left > 0; left--, at++) {
		at = at < result->numpmid ? at : 0;
		if (result->vset[at]->pmid == id) {
			*next = at + 1;
			return result->vset[at];
		}
	}
	return NULL;
}

int cli_metrics_take(struct cli_metric *metrics, size_t n, const pmResult *result)
{
	struct domain domain = { .indom = PM_INDOM_NULL };
	double time = cli_pcp_seconds(&result->timestamp);
	int rc = 0, next = 0;

	for (size_t i = 0; i < n && rc == 0; i++) {
		const pmValueSet *set = metrics[i].known && !metrics[i].ignored
						? find_set(result, metrics[i].desc.pmid, &next)
						: NULL;

		/* A record with no metrics marks a gap in an archive. */
		if (!set && result->numpmid > 0)
			continue;
		metrics[i].time = time;
		if (set)
			rc = take_values(&metrics[i], set, &domain);
		else
			cli_metric_clear(&metrics[i]);
	}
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
