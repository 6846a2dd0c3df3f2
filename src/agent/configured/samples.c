/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A configured event's values, as one client may see them.
 *
 * Fine-grained energy readings leak secrets (CVE-2020-8694). Clients without access get a copy that is
 * renewed at most once a second. All energy events are copied at the same moment: otherwise two names for one
 * counter would give two readings a second.
 */
#include "agent/configured/configured.h"
#include "kernel/kernel.h"

#define COARSE_NS TALLY_SECOND

static bool is_coarse(const struct counted *counted, const struct agent_fetch *fetch)
{
	return counted->energy && !fetch->client->may_read;
}

static __attribute__((cold)) void want_coarse(struct configured *configured, struct agent_fetch *fetch)
{
	if (configured->coarse_serial == fetch->serial ||
	    tally_now_ns(agent_ctx(fetch->agent)) < configured->coarse_until_ns)
		return;
	configured->coarse_serial = fetch->serial;
	for (size_t i = 0; i < configured->live.n; i++)
		if (configured->live.items[i]->energy && configured->live.items[i]->watch)
			agent_want(fetch, configured->live.items[i]->watch);
}

void counted_want(struct counted *counted, struct agent_fetch *fetch)
{
	if (is_coarse(counted, fetch))
		want_coarse(counted->owner, fetch);
	else if (counted->watch)
		agent_want(fetch, counted->watch);
}

static size_t take_samples(struct counted *counted, struct tally_sample *out)
{
	const struct configured *configured = counted->owner;
	size_t n = 0;

	if (!counted->watch)
		return 0;
	if (!counted->by_package)
		return tally_watch_samples(counted->watch, out);
	for (size_t i = 0; i < configured->packages.n; i++) {
		const struct package *package = &configured->packages.items[i];

		if (package->online && tally_watch_total_on(counted->watch, &package->cpus, &out[n]) == 0)
			out[n++].cpu = package->number;
	}
	return n;
}

static __attribute__((cold)) void renew_coarse(struct configured *configured, struct agent_fetch *fetch)
{
	configured->coarse_serial = 0;
	configured->coarse_until_ns = tally_now_ns(agent_ctx(fetch->agent)) + COARSE_NS;
	for (size_t i = 0; i < configured->live.n; i++) {
		struct counted *counted = configured->live.items[i];
		size_t n = counted->energy ? take_samples(counted, fetch->samples) : 0;

		counted->coarse.n = n > 0 && tally_list_reserve(&counted->coarse, n) == 0 ? n : 0;
		counted->has_coarse_total =
			n > 0 && tally_watch_total(counted->watch, &counted->coarse_total) == 0;
		if (counted->coarse.n > 0)
			memcpy(counted->coarse.items, fetch->samples, n * sizeof(*fetch->samples));
	}
}

size_t counted_samples(struct counted *counted, struct agent_fetch *fetch, const struct tally_sample **out)
{
	if (!is_coarse(counted, fetch)) {
		*out = fetch->samples;
		return take_samples(counted, fetch->samples);
	}
	if (counted->owner->coarse_serial == fetch->serial)
		renew_coarse(counted->owner, fetch);
	*out = counted->coarse.items;
	return counted->coarse.n;
}

static struct tally_watch *plain_watch(const struct agent_metric *metric)
{
	const struct counted *counted = metric->data;

	return counted->by_package || counted->energy || counted->numbering.moves ? NULL : counted->watch;
}

static int want_metric(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	counted_want(metric->data, fetch);
	return 0;
}

static int fetch_metric(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct counted *counted = metric->data;
	const struct tally_sample *samples;
	size_t n = counted_samples(counted, fetch, &samples);

	numbering_put_counts(&counted->numbering, fetch, samples, n);
	return 0;
}

static int fetch_total(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct counted *counted = metric->data;
	const struct tally_sample *unused;
	struct tally_sample total;

	if (is_coarse(counted, fetch)) {
		counted_samples(counted, fetch, &unused);
		if (counted->has_coarse_total)
			agent_put_integer(fetch, (int)PM_IN_NULL, counted->coarse_total.count);
	} else if (counted->watch && tally_watch_total(counted->watch, &total) == 0) {
		agent_put_integer(fetch, (int)PM_IN_NULL, total.count);
	}
	return 0;
}

const struct agent_metric_ops counted_total_ops = { .want = want_metric, .fetch = fetch_total };
const struct agent_metric_ops counted_metric_ops = { .want = want_metric,
						     .fetch = fetch_metric,
						     .plain = plain_watch };
