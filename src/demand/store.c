/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/store.h"

#include "base/text.h"
#include "demand/internal.h"
#include "kernel/kernel.h"

#include <stdlib.h>

#define MAX_FAILURES 1024 /* users whose last failure is remembered */

struct request {
	uid_t uid;
	gid_t gid;
	enum verb verb;
};

static void commit(struct tally_demand *demand, const struct request *request, struct point *now)
{
	struct hold *hold = hold_find(demand, request->uid);
	bool begins = !hold_is_live(hold);

	if (begins || request->verb == VERB_RESET) {
		hold_set_zero(hold, now);
		hold->earlier_gaps = 0;
		hold->untold = hold->told = RUPTURE_NONE;
	}
	if (begins)
		hold->began_ns = tally_now_ns(demand->ondemand->ctx);
	if (request->verb == VERB_ENABLE) {
		hold->stored = true;
		hold->gid = request->gid;
	} else if (!hold->stored) {
		hold_linger(demand->ondemand, hold);
	}
}

static MUST_CHECK int prepare_holds(struct tally_ondemand *ondemand, const struct request *request,
				    const demand_list *demands, struct point **marks, struct tally_err *err)
{
	demands_read(ondemand, demands);
	for (size_t i = 0; i < demands->n; i++) {
		struct tally_demand *demand = demands->items[i];
		struct hold *hold;

		if (!demand->event)
			return tally_fail(err, -ENODEV, "%s: %s", demand->name, demand_unavailable(demand));

		int rc = hold_get(demand, request->uid, &hold, err);

		if (rc < 0)
			return rc;
		if (demand_mark(demand, &marks[i]) < 0)
			return tally_no_memory(err);
	}
	return demands_open(ondemand, demands,
			    request->verb == VERB_ENABLE ? TALLY_FOR_ENABLE : TALLY_FOR_RESET, err);
}

/* Makes the user hold the demands. All that can fail comes first. */
static MUST_CHECK int take_holds(struct tally_ondemand *ondemand, const struct request *request,
				 const demand_list *demands, struct tally_err *err)
{
	AUTO_FREE struct point **marks = tally_array_new(demands->n, sizeof(*marks));

	if (!marks)
		return tally_no_memory(err);

	int rc = prepare_holds(ondemand, request, demands, marks, err);

	for (size_t i = 0; i < demands->n; i++) {
		if (rc >= 0)
			commit(demands->items[i], request, marks[i]);
		point_unref(marks[i]);
		demand_tidy(demands->items[i]);
	}
	return rc;
}

/* In a reset, globs reach only what the user holds. */
static void narrow_reset(uid_t uid, struct selection *selection)
{
	for (size_t i = selection->all.n; i-- > 0;) {
		const struct tally_demand *demand = selection->all.items[i];

		if (!hold_find_live(demand, uid) && !demand_list_has(&selection->named, demand))
			tally_list_remove(&selection->all, i);
	}
}

static MUST_CHECK int check_reset(const struct tally_ondemand *ondemand, uid_t uid,
				  const demand_list *demands, struct tally_err *err)
{
	for (size_t i = 0; ondemand->settings.auto_enable_s == 0 && i < demands->n; i++)
		if (!hold_find_live(demands->items[i], uid))
			return tally_fail(err, -ENODATA, "%s is not enabled for you; enable it first",
					  demands->items[i]->name);
	return 0;
}

static void drop_stored(struct tally_demand *demand, struct hold *hold)
{
	if (!hold || !hold->stored)
		return;
	hold->stored = false;
	if (!hold_is_live(hold))
		hold->untold = hold->told = RUPTURE_NONE;
	demand->ondemand->generation++;
}

static MUST_CHECK int apply(struct tally_ondemand *ondemand, const struct request *request,
			    struct selection *selection, struct tally_err *err)
{
	enum verb verb = request->verb;
	uid_t uid = request->uid;

	if (verb == VERB_DISABLE) {
		for (size_t i = 0; i < selection->all.n; i++)
			drop_stored(selection->all.items[i], hold_find(selection->all.items[i], uid));
		demands_tidy(ondemand);
		return 0;
	}
	if (verb == VERB_RESET)
		narrow_reset(uid, selection);

	int rc = verb == VERB_RESET ? check_reset(ondemand, uid, &selection->all, err) : 0;

	return rc < 0 ? rc : take_holds(ondemand, request, &selection->all, err);
}

static MUST_CHECK int store(struct tally_ondemand *ondemand, struct request request, const char *list,
			    struct tally_err *err)
{
	size_t known = ondemand->demands.n;
	struct selection selection;
	int rc = selection_parse(ondemand, request.uid, list, request.verb, &selection, err);

	if (rc == 0)
		rc = apply(ondemand, &request, &selection, err);
	selection_free(&selection);
	if (rc < 0) {
		demands_truncate(ondemand, known);
		return rc;
	}
	if (request.verb == VERB_ENABLE || ondemand->demands.n > known)
		ondemand->generation++;
	ondemand_save(ondemand);
	tally_engine_catch_up(ondemand->engine);
	return 0;
}

int tally_ondemand_enable(struct tally_ondemand *ondemand, uid_t uid, gid_t gid, const char *list,
			  struct tally_err *err)
{
	return store(ondemand, (struct request){ uid, gid, VERB_ENABLE }, list, err);
}

int tally_ondemand_disable(struct tally_ondemand *ondemand, uid_t uid, const char *list,
			   struct tally_err *err)
{
	return store(ondemand, (struct request){ .uid = uid, .verb = VERB_DISABLE }, list, err);
}

int tally_ondemand_reset(struct tally_ondemand *ondemand, uid_t uid, const char *list, struct tally_err *err)
{
	return store(ondemand, (struct request){ .uid = uid, .verb = VERB_RESET }, list, err);
}

void tally_ondemand_revoke(struct tally_ondemand *ondemand,
			   bool (*may_store)(void *data, uid_t uid, gid_t gid), void *data)
{
	uint64_t before = ondemand->generation;

	for (size_t d = 0; d < ondemand->demands.n; d++) {
		struct tally_demand *demand = ondemand->demands.items[d];

		for (size_t i = 0; i < demand->holds.n; i++) {
			struct hold *hold = &demand->holds.items[i];

			if (!hold->stored || may_store(data, hold->uid, hold->gid))
				continue;
			tally_log(ondemand->ctx, TALLY_LOG_INFO,
				  "uid %lu no longer has permission to store, so %s is disabled for it",
				  (unsigned long)hold->uid, demand->name);
			hold->stored = false;
			ondemand->generation++;
			/* The user did not ask for this, so it ends as a fetch's hold does. */
			hold_linger(ondemand, hold);
		}
	}
	if (ondemand->generation != before) {
		holds_expire(ondemand);
		ondemand_save(ondemand);
	}
}

static size_t find_failure(const struct tally_ondemand *ondemand, uid_t uid)
{
	size_t i = 0;

	while (i < ondemand->failures.n && ondemand->failures.items[i].uid != uid)
		i++;
	return i;
}

void tally_ondemand_note_store(struct tally_ondemand *ondemand, uid_t uid, const char *control,
			       const struct tally_err *failure)
{
	size_t old = find_failure(ondemand, uid);
	struct tally_buf text = { 0 };

	if (old == MAX_FAILURES && failure)
		old = 0;
	if (old < ondemand->failures.n) {
		free(ondemand->failures.items[old].text);
		tally_list_remove(&ondemand->failures, old);
	}
	if (!failure)
		return;
	tally_buf_printf(&text, "%s: %s", control, failure->text);

	struct store_failure note = { .uid = uid, .text = tally_buf_take(&text) };

	if (note.text && tally_list_push(&ondemand->failures, note) == 0) {
		tally_make_printable(note.text);
		return;
	}
	free(note.text);
	tally_log(ondemand->ctx, TALLY_LOG_ERROR, "out of memory for papi.control.status: %s", failure->text);
}

const char *tally_ondemand_last_failure(const struct tally_ondemand *ondemand, uid_t uid)
{
	size_t i = find_failure(ondemand, uid);

	return i < ondemand->failures.n ? ondemand->failures.items[i].text : NULL;
}
