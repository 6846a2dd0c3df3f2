/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/request.h"

#include "cli/cli.h"
#include "count/request.h"

static void add(struct stat_request *request, struct tally_event *event, struct stat_event *entry)
{
	cli_need_memory(event && tally_list_push(&request->events, event) == 0 &&
			tally_list_push(&request->entries, entry) == 0);
}

static bool can_be_multiplexed(const struct tally_part *part)
{
	return (part->kind == TALLY_KIND_CORE || part->kind == TALLY_KIND_UNCORE) &&
	       !(part->encoding.flags & TALLY_PINNED);
}

/* The planner keeps the parts of one event in one group where they fit. This event has no other use. */
static void add_binder(struct stat_request *request, const struct stat_set *set, unsigned pass)
{
	struct tally_event *binder = cli_allocated(tally_event_new("the inputs of a ratio"));
	size_t n_bound = 0;

	for (size_t i = 0; i < set->members.n; i++) {
		const struct stat_event *member = set->members.items[i];

		if (member->event && member->pass == pass && can_be_multiplexed(member->event->parts.items)) {
			cli_need_memory(tally_event_add(binder, member->event, 0) == 0);
			n_bound++;
		}
	}
	if (n_bound > 1)
		add(request, binder, NULL);
	else
		tally_event_unref(binder);
}

static bool has_member(const struct stat_set *set, const struct stat_event *entry)
{
	for (size_t i = 0; i < set->members.n; i++)
		if (set->members.items[i] == entry)
			return true;
	return false;
}

/* The entry's event, with those that share braces with it. */
static struct tally_event *as_requested(const struct stat_session *session, const struct stat_event *entry)
{
	TALLY_LIST(struct tally_event *) group = { 0 };

	for (const struct stat_set *set = session->sets.items; set < tally_list_end(&session->sets); set++)
		for (size_t i = 0; set->is_required && i < set->members.n && has_member(set, entry); i++)
			cli_need_memory(!set->members.items[i]->event ||
					tally_list_push(&group, set->members.items[i]->event) == 0);

	struct tally_event *event = group.n ? tally_event_in_group(entry->event, group.items, group.n)
					    : tally_event_ref(entry->event);

	free(group.items);
	return event;
}

struct stat_request stat_request_for(const struct stat_session *session, unsigned pass, bool multiplex)
{
	struct tally_settings settings = tally_default_settings;

	settings.multiplex = multiplex;

	struct stat_request request = { .policy = tally_policy_for(&settings, TALLY_FOR_STAT) };

	for (size_t i = 0; i < session->sets.n && multiplex; i++)
		if (!session->sets.items[i].is_required)
			add_binder(&request, &session->sets.items[i], pass);
	for (size_t i = 0; i < session->events.n; i++) {
		struct stat_event *entry = session->events.items[i];

		if (entry->event && entry->pass == pass)
			add(&request, as_requested(session, entry), entry);
	}
	return request;
}

void stat_request_free(struct stat_request *request)
{
	for (size_t i = 0; i < request->events.n; i++)
		tally_event_unref(request->events.items[i]);
	free(request->events.items);
	free(request->entries.items);
}
