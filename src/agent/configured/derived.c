/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * perfevent.derived.*: sums of configured events. Round-robin puts the terms on different CPUs, so
 * they are added by position, first CPU to first CPU, and an instance is named after the first term's.
 */
#include "agent/configured/configured.h"

#include <math.h>
#include <stdlib.h>

struct term {
	struct counted *counted;
	double scale;
	TALLY_LIST(int) cpus;
};

/* What keeps one instance from stepping when the terms change or move. */
struct instance {
	struct tally_level level;
	bool known;
	uint64_t signature; /* of the terms that the offset is for; 0 for none */
};

struct sum {
	size_t n_terms;
	double value;
};

struct derived {
	struct configured *owner;
	char *leaf;
	const struct tally_config_derived *entry; /* NULL while it is not in the config */
	const struct agent_metric *value;
	TALLY_LIST(struct term) terms;	       /* empty while it cannot be counted */
	TALLY_LIST(struct sum) sums;	       /* scratch, by position */
	TALLY_LIST(struct instance) instances; /* by CPU */
	struct numbering numbering;
	struct tally_buf reason;
};

static void drop_terms(struct derived *derived)
{
	for (size_t i = 0; i < derived->terms.n; i++)
		free(derived->terms.items[i].cpus.items);
	derived->terms.n = derived->sums.n = 0;
}

void derived_free(struct derived *derived)
{
	drop_terms(derived);
	tally_buf_free(&derived->reason);
	numbering_free(&derived->numbering);
	free(derived->terms.items);
	free(derived->sums.items);
	free(derived->instances.items);
	free(derived->leaf);
	free(derived);
}

static int cpu_at(const struct derived *derived, size_t position)
{
	return derived->terms.items[0].cpus.items[position];
}

/* With no fetch, it adds up the last that is known of each term. */
static void add_up(struct derived *derived, struct agent_fetch *fetch)
{
	struct tally_sample *scratch = derived->owner->agent->samples.items;

	for (size_t at = 0; at < derived->sums.n; at++)
		derived->sums.items[at] = (struct sum){ 0 };
	for (size_t t = 0; t < derived->terms.n; t++) {
		const struct term *term = &derived->terms.items[t];
		const struct tally_sample *samples = scratch;
		size_t n = fetch ? counted_samples(term->counted, fetch, &samples)
				 : tally_watch_last_samples(term->counted->watch, scratch);

		for (size_t at = 0, i = 0; at < TALLY_MIN(term->cpus.n, derived->sums.n); at++) {
			while (i < n && samples[i].cpu < term->cpus.items[at])
				i++;
			if (i < n && samples[i].cpu == term->cpus.items[at]) {
				derived->sums.items[at].value += samples[i].value * term->scale;
				derived->sums.items[at].n_terms++;
			}
		}
	}
}

static int want(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct derived *derived = metric->data;

	for (size_t t = 0; t < derived->terms.n; t++)
		counted_want(derived->terms.items[t].counted, fetch);
	return 0;
}

static int fetch_sums(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct derived *derived = metric->data;

	add_up(derived, fetch);
	for (size_t at = 0; at < derived->sums.n; at++) {
		int cpu = cpu_at(derived, at);

		if (derived->sums.items[at].n_terms == derived->terms.n)
			numbering_put(&derived->numbering, fetch, cpu,
				      derived->sums.items[at].value +
					      derived->instances.items[cpu].level.offset.real);
	}
	return 0;
}

static struct tally_cpuset cpus_of(const struct derived *derived)
{
	struct tally_cpuset cpus = { 0 };

	for (size_t at = 0; at < derived->sums.n; at++)
		tally_cpuset_add(&cpus, cpu_at(derived, at));
	return cpus;
}

static void list_cpus(void *data, const struct agent_client *client, struct agent_instances *out)
{
	const struct derived *derived = data;

	numbering_list(&derived->numbering, derived->owner->agent, cpus_of(derived), out);
}

static void label_cpu(void *data, int instance, struct tally_buf *labels)
{
	const struct derived *derived = data;

	numbering_label(&derived->numbering, derived->owner->agent, instance, labels);
}

void derived_remember(struct configured *configured)
{
	for (size_t i = 0; i < configured->derived.n; i++)
		for (size_t t = 0; t < configured->derived.items[i]->terms.n; t++)
			tally_watch_want(configured->derived.items[i]->terms.items[t].counted->watch, 0);
	tally_engine_read(agent_engine(configured->agent));
	for (size_t i = 0; i < configured->derived.n; i++) {
		struct derived *derived = configured->derived.items[i];

		add_up(derived, NULL);
		for (size_t at = 0; at < derived->sums.n; at++) {
			struct instance *instance = &derived->instances.items[cpu_at(derived, at)];

			instance->known = true;
			instance->level.last.real =
				derived->sums.items[at].value + instance->level.offset.real;
		}
		drop_terms(derived);
		derived->entry = NULL;
	}
}

static MUST_CHECK int add_term(struct derived *derived, struct counted *counted, double scale)
{
	struct term term = { .counted = counted, .scale = scale };
	struct tally_cpuset cpus;
	int rc = 0;

	tally_event_cpus(tally_watch_event(counted->watch), &cpus);
	tally_for_each_cpu (cpu, &cpus)
		rc = rc < 0 ? rc : tally_list_push(&term.cpus, cpu);
	if (rc < 0 || tally_list_push(&derived->terms, term) < 0) {
		free(term.cpus.items);
		return -ENOMEM;
	}
	return 0;
}

static struct counted *counted_for(const struct derived *derived, size_t term)
{
	size_t index = derived->entry->terms.items[term].counter;

	return index < derived->owner->live.n ? derived->owner->live.items[index] : NULL;
}

static MUST_CHECK int take_terms(struct derived *derived)
{
	for (size_t t = 0; t < derived->entry->terms.n; t++) {
		struct counted *counted = counted_for(derived, t);

		if (!counted || !counted->watch)
			return -ENODATA;
		if (add_term(derived, counted, derived->entry->terms.items[t].scale) < 0)
			return -ENOMEM;
	}

	size_t n = derived->terms.n > 0 ? derived->terms.items[0].cpus.n : 0;

	if (n == 0)
		return -ENODATA;
	if (tally_list_reserve(&derived->sums, n) < 0)
		return -ENOMEM;
	while (derived->instances.n <= (size_t)cpu_at(derived, n - 1))
		if (tally_list_push(&derived->instances, (struct instance){ 0 }) < 0)
			return -ENOMEM;
	derived->sums.n = n;
	return 0;
}

/* Terms that are all on the same CPUs carry on by themselves, however those change. */
static uint64_t signature_of(const struct derived *derived)
{
	const struct term *first = &derived->terms.items[0];
	uint64_t first_cpus = tally_hash(first->cpus.items, first->cpus.n * sizeof(int)), parts[5] = { 0 };

	for (const struct term *term = first; term < first + derived->terms.n; term++) {
		uint64_t own_cpus = tally_hash(term->cpus.items, term->cpus.n * sizeof(int));

		parts[0] = tally_hash(parts, sizeof(parts));
		parts[1] = (uintptr_t)term->counted;
		parts[2] = tally_hash(&term->scale, sizeof(term->scale));
		parts[3] = own_cpus == first_cpus ? 0 : own_cpus;
		parts[4] = own_cpus == first_cpus ? 0 : first_cpus;
	}
	return tally_hash(parts, sizeof(parts));
}

static void carry_on(struct derived *derived)
{
	if (derived->terms.n == 0) { /* when they come back, they may start again from 0 */
		for (size_t cpu = 0; cpu < derived->instances.n; cpu++)
			derived->instances.items[cpu].signature = 0;
		return;
	}

	uint64_t signature = signature_of(derived);

	add_up(derived, NULL);
	for (size_t at = 0; at < derived->sums.n; at++) {
		struct instance *instance = &derived->instances.items[cpu_at(derived, at)];

		if (instance->known && instance->signature != signature)
			tally_level_anchor(&instance->level,
					   (union tally_amount){ .real = derived->sums.items[at].value },
					   false);
		instance->signature = signature;
	}
}

static MUST_CHECK int serve(struct derived *derived, struct tally_err *err)
{
	static const struct agent_indom_ops instances = { list_cpus, label_cpu, PERFEVENT_INDOM_HELP,
							  AGENT_CPU_INDOM_LABELS };
	static const struct agent_metric_ops ops = { .want = want, .fetch = fetch_sums };
	AUTO_BUF struct tally_buf base = { 0 }, formula = { 0 };

	tally_buf_printf(&base, "perfevent.derived.%s", derived->leaf);
	for (size_t t = 0; t < derived->entry->terms.n && counted_for(derived, t); t++)
		tally_buf_printf(&formula, "%s%.10g * %s", t > 0 ? "\n+ " : "",
				 derived->entry->terms.items[t].scale, counted_for(derived, t)->entry->typed);

	struct agent_metric metric = { .type = PM_TYPE_DOUBLE,
				       .help = "Sum of configured events, each times its scale",
				       .long_help = formula.text,
				       .ops = &ops,
				       .data = derived };

	if (base.failed || formula.failed)
		return tally_no_memory(err);
	return perfevent_add_value(derived->owner->agent, base.text, &instances, &metric, &derived->value,
				   err);
}

static struct derived *find_or_add(struct configured *configured, const char *leaf)
{
	for (size_t i = 0; i < configured->derived.n; i++)
		if (strcmp(configured->derived.items[i]->leaf, leaf) == 0)
			return configured->derived.items[i];

	struct derived *derived = calloc(1, sizeof(*derived));

	if (!derived)
		return NULL;
	derived->owner = configured;
	derived->leaf = strdup(leaf);
	if (!derived->leaf || tally_list_push(&configured->derived, derived) < 0) {
		derived_free(derived);
		return NULL;
	}
	return derived;
}

static MUST_CHECK int adopt(struct configured *configured, const struct tally_config_derived *entry,
			    struct tally_err *err)
{
	struct derived *derived = find_or_add(configured, entry->leaf);

	if (!derived)
		return tally_no_memory(err);
	derived->entry = entry;

	int rc = serve(derived, err);

	if (rc < 0)
		return rc;
	rc = take_terms(derived);
	if (rc < 0)
		drop_terms(derived); /* its terms say what is wrong */
	if (numbering_follow(&derived->numbering, configured->agent, cpus_of(derived)) < 0 || rc == -ENOMEM)
		return tally_no_memory(err);
	return 0;
}

void derived_configure(struct configured *configured)
{
	const struct tally_config *config = agent_config(configured->agent);
	struct tally_err err;

	for (size_t i = 0; i < config->derived.n; i++)
		if (adopt(configured, &config->derived.items[i], &err) < 0)
			agent_report(configured->agent, TALLY_LOG_WARNING, "[%s:derived] is not served: %s",
				     config->derived.items[i].leaf, err.text);
	for (size_t i = 0; i < configured->derived.n; i++) {
		if (!configured->derived.items[i]->entry)
			agent_metric_retire(configured->agent, configured->derived.items[i]->value);
		carry_on(configured->derived.items[i]);
	}
}

size_t derived_count(const struct configured *configured)
{
	size_t n = 0;

	for (size_t i = 0; i < configured->derived.n; i++)
		n += configured->derived.items[i]->terms.n > 0;
	return n;
}

/* The worst of its terms speaks for it. */
static void status_of(struct derived *derived, struct tally_status *out)
{
	*out = (struct tally_status){ .state = TALLY_EXACT, .duty = 1, .reason = "" };
	if (derived->entry->refusal)
		*out = (struct tally_status){ .state = TALLY_REFUSED, .reason = derived->entry->refusal };
	for (size_t t = 0; t < derived->entry->terms.n && counted_for(derived, t); t++) {
		const struct counted *counted = counted_for(derived, t);
		struct tally_status status;

		counted_status(counted, &status);
		out->duty = fmin(out->duty, status.duty);
		out->since_ns = TALLY_MAX(out->since_ns, status.since_ns);
		out->gaps = TALLY_MAX(out->gaps, status.gaps);
		if (status.state > out->state) {
			tally_buf_clear(&derived->reason);
			tally_buf_printf(&derived->reason, "%s: %s", counted->entry->typed, status.reason);
			out->state = status.state;
			out->reason = tally_buf_text(&derived->reason);
		}
	}
	if (out->state > TALLY_MULTIPLEXED) {
		out->duty = NAN;
		out->since_ns = 0;
	}
}

void derived_explain(struct configured *configured, struct agent_fetch *fetch)
{
	for (size_t i = 0; i < configured->derived.n; i++) {
		struct derived *derived = configured->derived.items[i];
		struct agent_explanation row = { .metric = derived->value, .holders = "config" };

		if (derived->entry && derived->value) {
			status_of(derived, &row.status);
			agent_explain(fetch, &row);
		}
	}
}
