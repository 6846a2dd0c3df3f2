/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/node_events.h"

#include <math.h>
#include <string.h>

static const struct tally_node_event *find(const struct tally_node_events *events, const char *leaf)
{
	for (size_t i = 0; i < events->all.n; i++)
		if (strcmp(events->all.items[i].leaf, leaf) == 0)
			return &events->all.items[i];
	return NULL;
}

static bool has_counter(const tally_config_events *list, const struct tally_part *part)
{
	for (size_t i = 0; i < list->n; i++)
		for (size_t p = 0; list->items[i].event && p < list->items[i].event->parts.n; p++)
			if (tally_same_counter(&list->items[i].event->parts.items[p], part))
				return true;
	return false;
}

/* Whether it takes a hardware counter that the node's own events do not. */
static bool is_extra(const struct tally_config *config, const struct tally_event *event)
{
	for (const struct tally_part *part = event->parts.items; part < tally_list_end(&event->parts); part++)
		if (tally_kind_is_scarce(part->kind) && !has_counter(&config->counters, part) &&
		    !has_counter(&config->portable, part))
			return true;
	return false;
}

static MUST_CHECK int check_event(const struct tally_config *config, const struct tally_config_event *line,
				  struct tally_err *err)
{
	for (const struct tally_part *part = line->event->parts.items;
	     part < tally_list_end(&line->event->parts); part++)
		if (part->kind == TALLY_KIND_BREAKPOINT || part->kind == TALLY_KIND_UNCORE ||
		    part->encoding.source != TALLY_SOURCE_PERF || part->gauge)
			return tally_fail(err, -EOPNOTSUPP, "BPF cannot read %s at a context switch",
					  line->typed);
	if (config->settings.yield == TALLY_YIELD_CONFIGURED && is_extra(config, line->event))
		return tally_fail(err, -EOPNOTSUPP,
				  "'yield configured' pins %s only while a job runs, which BPF cannot do",
				  line->typed);
	return 0;
}

/* Its counter would be in use all the time, where a cgroup's own is only while that runs. */
static MUST_CHECK int check_room(const struct tally_config *config, const struct tally_node_event *added,
				 struct tally_err *err)
{
	struct tally_verdict verdict;

	tally_watch_verdict(added->watch, TALLY_ALL_PARTS, &verdict);
	if (verdict.state == TALLY_MULTIPLEXED && config->settings.job_accounting == TALLY_ACCOUNT_AUTO &&
	    is_extra(config, tally_watch_event(added->watch)))
		return tally_fail(err, -ENOSPC,
				  "%s does not fit the PMU beside the other events, which it would multiplex "
				  "even while no job runs",
				  added->leaf);
	return 0;
}

int tally_node_events_open(const struct tally_cgroup_setting *setting, const struct tally_node_events *before,
			   struct tally_node_events *out, struct tally_err *err)
{
	const struct tally_config *config = setting->config;
	struct tally_request request = { 0 };
	size_t most = 0;

	for (size_t s = 0; s < config->cgroups.n; s++) {
		const tally_config_events *lines = &config->cgroups.items[s].events;

		for (size_t i = 0; i < lines->n; i++, most++)
			if (lines->items[i].event && check_event(config, &lines->items[i], err) < 0)
				return err->code;
	}
	if (tally_list_reserve(&out->all, most + 1) < 0 || tally_list_reserve(&out->watches, most + 1) < 0)
		return tally_no_memory(err);
	for (size_t s = 0; s < config->cgroups.n; s++) {
		const tally_config_events *lines = &config->cgroups.items[s].events;

		for (const struct tally_config_event *line = lines->items; line < tally_list_end(lines);
		     line++) {
			struct tally_node_event *event = &out->all.items[out->all.n];

			if (!line->event || find(out, line->leaf))
				continue;
			*event = (struct tally_node_event){ .leaf = strdup(line->leaf),
							    .status.state = TALLY_STARTING };
			request.out_of_memory |= !event->leaf;
			out->all.n += event->leaf != NULL;
			tally_request_add(&request, line->event, &event->watch);
		}
	}
	if (tally_request_open(&request, tally_engine_system(setting->engine),
			       tally_policy_for(&config->settings, TALLY_FOR_LEDGER), err) < 0)
		return err->code;
	for (size_t i = 0; i < out->all.n; i++) {
		out->watches.items[out->watches.n++] = out->all.items[i].watch;
		if (!find(before, out->all.items[i].leaf) && check_room(config, &out->all.items[i], err) < 0)
			return err->code;
	}
	if (tally_ledger_columns_for(out->watches.items, out->watches.n) > TALLY_MAX_COLUMNS)
		return tally_fail(
			err, -EOPNOTSUPP,
			"the events need more than the %d counters that BPF reads at a context switch",
			TALLY_MAX_COLUMNS);
	return 0;
}

void tally_node_events_close(struct tally_node_events *events)
{
	for (size_t i = 0; i < events->all.n; i++) {
		tally_watch_close(events->all.items[i].watch);
		free(events->all.items[i].leaf);
		free((char *)events->all.items[i].status.reason);
	}
	free(events->all.items);
	free(events->watches.items);
	*events = (struct tally_node_events){ 0 };
}

/* True if its state or reason is new. Only then does it allocate. */
static bool set_status(struct tally_status *kept, struct tally_status now)
{
	const char *old = kept->reason;
	bool same_reason = old && strcmp(old, now.reason) == 0,
	     is_new = !same_reason || kept->state != now.state;

	now.reason = same_reason ? old : strdup(now.reason);
	if (!same_reason)
		free((char *)old);
	*kept = now;
	return is_new;
}

bool tally_node_events_note_states(struct tally_node_events *events)
{
	bool changed = false;

	for (size_t i = 0; i < events->all.n; i++) {
		struct tally_status status;

		tally_watch_status(events->all.items[i].watch, &status);
		changed |= set_status(&events->all.items[i].status, status);
	}
	return changed;
}

static struct tally_status status_of(const struct tally_status *node, struct tally_credit credit, bool final)
{
	struct tally_status status = {
		.state = TALLY_EXACT, .reason = "", .duty = credit.duty, .gaps = credit.interrupted
	};
	const char *why = node->reason ? node->reason : "out of memory";

	if (node->state == TALLY_REFUSED ||
	    (node->state > TALLY_MULTIPLEXED && !(final && credit.has_value))) {
		status.state = node->state;
		status.reason = why;
	} else if (!credit.has_value) {
		status.state = final ? TALLY_LOST : TALLY_STARTING;
		status.reason = "its counter was never on the PMU while the job ran";
	} else if (credit.duty < TALLY_EXACT_DUTY) {
		status.state = TALLY_MULTIPLEXED;
		status.reason = node->state == TALLY_MULTIPLEXED
					? why
					: "an estimate: it was multiplexed while the job ran";
	}
	if (status.state > TALLY_MULTIPLEXED)
		status.duty = NAN;
	return status;
}

void tally_node_events_credit(const struct tally_node_events *events, const struct tally_ledger *ledger,
			      const struct tally_account *account, struct tally_cgroup *cgroup, bool final)
{
	for (size_t i = 0; i < cgroup->job.counts.n; i++) {
		struct tally_job_count *count = &cgroup->job.counts.items[i];
		const struct tally_node_event *event = find(events, count->leaf);

		if (!event) /* the config has refused it */
			continue;

		struct tally_credit credit = tally_account_credit(account, ledger, event->watch, final);
		struct tally_status status = status_of(&event->status, credit, final);

		count->has_value = status.state <= TALLY_MULTIPLEXED;
		count->value = TALLY_MAX(count->value, credit.count); /* a difference of estimates can dip */
		status.since_ns = count->has_value
					  ? TALLY_MAX(cgroup->job.since_ns,
						      credit.interrupted ? event->status.since_ns : 0)
					  : 0;
		set_status(&count->status, status);
		if (credit.late)
			tally_job_note(&count->missed, "it was added after the job had begun to run");
	}
	cgroup->has_cpu_time = true;
	cgroup->cpu_time_ns = account->time_ns;
	tally_cgroup_set_user(cgroup, account->uid);
}
