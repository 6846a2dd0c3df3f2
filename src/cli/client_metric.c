/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/client_metric.h"

#include <math.h>

/* The names of one instance domain, kept for the length of a fetch. */
struct domain {
	pmInDom indom;
	int n, *instances;
	char **names;
};

void cli_metric_clear(struct cli_metric *metric)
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

static MUST_CHECK int extract(const pmValueSet *set, int index, int type, struct cli_value *out)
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

static MUST_CHECK int take_values(struct cli_metric *metric, const pmValueSet *set, struct domain *domain)
{
	metric->code = TALLY_MIN(set->numval, 0);
	if (set->numval <= 0)
		return 0;
	if (tally_list_reserve(&metric->values, (size_t)set->numval) < 0)
		return -ENOMEM;
	domain_load(domain, metric->desc.indom);
	if (domain->n == -ENOMEM)
		return -ENOMEM;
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

int cli_metrics_take(struct cli_metric *metrics, size_t n, const pmResult *result)
{
	struct domain domain = { .indom = PM_INDOM_NULL };
	int rc = 0;

	for (size_t i = 0; i < n && rc == 0; i++) {
		const pmValueSet *set = NULL;

		for (int j = 0; j < result->numpmid && metrics[i].known && !set; j++) {
			if (result->vset[j]->pmid == metrics[i].desc.pmid)
				set = result->vset[j];
		}
		/* A record with no metrics marks a gap in an archive. */
		if (!set && result->numpmid > 0)
			continue;
		cli_metric_clear(&metrics[i]);
		metrics[i].time = cli_pcp_seconds(&result->timestamp);
		if (set)
			rc = take_values(&metrics[i], set, &domain);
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
