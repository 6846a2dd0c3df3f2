/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "config/config.h"
#include "demand/internal.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* They bound the time that one store takes. */
#define MAX_LIST_NAMES TALLY_MAX_EVENTS
#define MAX_LIST_GLOBS 64

bool demand_list_has(const demand_list *list, const struct tally_demand *demand)
{
	for (size_t i = 0; i < list->n; i++)
		if (list->items[i] == demand)
			return true;
	return false;
}

int demand_list_add(demand_list *list, struct tally_demand *demand)
{
	return demand_list_has(list, demand) ? 0 : tally_list_push(list, demand);
}

static struct tally_demand *find_known(const struct tally_ondemand *ondemand, const char *name)
{
	const struct tally_named *preset = tally_preset_find(name);

	for (size_t i = 0; i < ondemand->demands.n; i++)
		if (strcmp(ondemand->demands.items[i]->name, preset ? preset->name : name) == 0)
			return ondemand->demands.items[i];
	return NULL;
}

/* Case mostly means nothing, but :h and :H differ. With no event, any spelling will do. */
static struct tally_demand *find_in_other_case(const struct tally_ondemand *ondemand, const char *name,
					       const struct tally_event *event)
{
	for (size_t i = ondemand->n_presets; i < ondemand->demands.n; i++) {
		struct tally_demand *demand = ondemand->demands.items[i];

		if (strcasecmp(demand->name, name) == 0 &&
		    (!event || (demand->event && tally_event_same(demand->event, event))))
			return demand;
	}
	return NULL;
}

static struct tally_demand *find_leaf(const struct tally_ondemand *ondemand, const char *leaf)
{
	for (size_t i = ondemand->n_presets; i < ondemand->demands.n; i++)
		if (strcmp(ondemand->demands.items[i]->leaf, leaf) == 0)
			return ondemand->demands.items[i];
	return NULL;
}

static bool is_below(const char *name, const char *branch)
{
	return tally_starts_with(name, branch) && name[strlen(branch)] == '.';
}

static MUST_CHECK int check_room(const struct tally_ondemand *ondemand, uid_t uid, const char *name,
				 struct tally_err *err)
{
	size_t n_all = ondemand->demands.n - ondemand->n_presets, n_own = 0;

	for (size_t i = ondemand->n_presets; i < ondemand->demands.n; i++)
		n_own += ondemand->demands.items[i]->creator == uid;
	if (uid != 0 && n_own >= TALLY_MAX_USER_NATIVES)
		return tally_fail(err, -EDQUOT,
				  "%s: you have reached the limit of %d native events for one user", name,
				  TALLY_MAX_USER_NATIVES);
	if (n_all >= TALLY_MAX_NATIVES ||
	    (uid != 0 && n_all >= TALLY_CROWDED_NATIVES && n_own >= TALLY_ASSURED_NATIVES))
		return tally_fail(err, -EDQUOT, "%s: papi.native is full, with %zu events", name, n_all);
	return 0;
}

static MUST_CHECK int check_new(struct tally_ondemand *ondemand, uid_t uid, const struct tally_event *event,
				const char *leaf, struct tally_err *err)
{

	for (size_t i = 0; i < event->parts.n; i++)
		if (event->parts.items[i].gauge)
			return tally_fail(err, -EOPNOTSUPP,
					  "%s is an instantaneous value, not a counter; put it in "
					  "perfevent.conf instead",
					  event->name);
	if (check_room(ondemand, uid, event->name, err) < 0)
		return -EDQUOT;
	for (size_t i = ondemand->n_presets; i < ondemand->demands.n; i++) {
		const struct tally_demand *other = ondemand->demands.items[i];

		if (strcmp(other->leaf, leaf) == 0 || is_below(other->leaf, leaf) ||
		    is_below(leaf, other->leaf))
			return tally_fail(err, -EEXIST,
					  "%s: its name papi.native.%s conflicts with that of %s",
					  event->name, leaf, other->name);
	}
	return ondemand->host.check_leaf ? ondemand->host.check_leaf(ondemand->host.data, leaf, uid, err) : 0;
}

/* Names go into the state file, logs and other users' terminals. */
static MUST_CHECK int check_name(const char *name, struct tally_err *err)
{
	if (strlen(name) >= TALLY_MAX_EVENT_NAME)
		return tally_fail(err, -ENAMETOOLONG, "an event's name is longer than the limit of %d bytes",
				  TALLY_MAX_EVENT_NAME - 1);
	for (const char *at = name; *at; at++)
		if (*at < ' ' || *at > '~')
			return tally_fail(err, -EINVAL, "%s: an event's name is plain ASCII", name);
	return 0;
}

static MUST_CHECK int add_native(struct tally_ondemand *ondemand, uid_t uid, const char *name,
				 const char *leaf, struct tally_event *event, struct tally_demand **out,
				 struct tally_err *err)
{
	int rc = check_new(ondemand, uid, event, leaf, err);

	if (rc < 0)
		return rc;
	if (demand_add(ondemand, name, leaf, tally_event_ref(event), out) < 0)
		return tally_no_memory(err);
	(*out)->creator = uid;
	return 0;
}

int demand_by_name(struct tally_ondemand *ondemand, uid_t uid, const char *name, bool create,
		   struct tally_demand **out, struct tally_err *err)
{
	struct tally_event *event;

	*out = find_known(ondemand, name);
	if (*out)
		return 0;

	int rc = check_name(name, err);

	if (rc < 0)
		return rc;
	rc = ondemand->host.resolve(ondemand->host.data, name, &event, err);
	*out = find_in_other_case(ondemand, name, rc < 0 ? NULL : event);
	if (rc < 0)
		return *out ? 0 : tally_fail(err, rc, "%s: %s", name, err ? err->text : "");

	char *leaf = tally_metric_leaf(name);
	struct tally_demand *namesake = leaf ? find_leaf(ondemand, leaf) : NULL;

	if (!leaf)
		rc = tally_no_memory(err);
	else if (namesake && namesake->event && tally_event_same(namesake->event, event))
		*out = namesake;
	else if (create && !*out)
		rc = add_native(ondemand, uid, name, leaf, event, out, err);
	tally_event_unref(event);
	free(leaf);
	return rc;
}

/* A star in uncore_imc_N's place, or in a tracepoint's, is part of a native event's name. */
static bool is_glob(const char *name)
{
	return strcasecmp(name, "all") == 0 || (strpbrk(name, "*?[") && !strpbrk(name, "/:"));
}

static MUST_CHECK int add_matches(struct tally_ondemand *ondemand, const char *glob, bool to_enable,
				  demand_list *out, struct tally_err *err)
{
	const char *pattern = strcasecmp(glob, "all") == 0 ? "*" : glob;
	const struct tally_demand *uncountable = NULL;
	bool matched = false;

	if (strncasecmp(pattern, "PAPI_", strlen("PAPI_")) == 0)
		pattern += strlen("PAPI_");
	/* What others have once enabled is no part of `all`. */
	for (size_t i = 0; i < (to_enable ? ondemand->n_presets : ondemand->demands.n); i++) {
		struct tally_demand *demand = ondemand->demands.items[i];

		if (fnmatch(pattern, demand->name, FNM_CASEFOLD) != 0)
			continue;
		if (to_enable && !demand->event) {
			uncountable = uncountable ? uncountable : demand;
			continue;
		}
		if (demand_list_add(out, demand) < 0)
			return tally_no_memory(err);
		matched = true;
	}
	if (!matched && uncountable)
		return tally_fail(err, -ENODEV, "%s matches nothing that this machine can count; %s: %s",
				  glob, uncountable->name, demand_unavailable(uncountable));
	return matched ? 0
		       : tally_fail(err, -ENOENT, "%s matches no event; `pminfo papi.system` lists them",
				    glob);
}

static MUST_CHECK int add_name(struct tally_ondemand *ondemand, uid_t uid, const char *name, bool create,
			       struct selection *out, struct tally_err *err)
{
	struct tally_demand *demand;
	int rc = demand_by_name(ondemand, uid, name, create, &demand, err);

	if (rc < 0 || !demand)
		return rc;
	return demand_list_add(&out->all, demand) < 0 || demand_list_add(&out->named, demand) < 0
		       ? tally_no_memory(err)
		       : 0;
}

int selection_parse(struct tally_ondemand *ondemand, uid_t uid, const char *list, enum verb verb,
		    struct selection *out, struct tally_err *err)
{
	AUTO_FREE char *text = NULL;
	size_t n = 0, n_globs = 0;
	int rc = tally_text_clean("the list", list, strlen(list), &text, err);

	*out = (struct selection){ 0 };
	if (rc < 0)
		return rc;
	for (char *rest = text, *name; (name = tally_next_event_name(&rest));) {
		n_globs += is_glob(name);
		if (++n > MAX_LIST_NAMES || n_globs > MAX_LIST_GLOBS)
			return tally_fail(err, -E2BIG,
					  "the list is longer than the limit of %d names or %d globs",
					  MAX_LIST_NAMES, MAX_LIST_GLOBS);
		rc = is_glob(name) ? add_matches(ondemand, name, verb == VERB_ENABLE, &out->all, err)
				   : add_name(ondemand, uid, name, verb != VERB_DISABLE, out, err);
		if (rc < 0)
			return rc;
	}
	return n > 0 ? 0 : tally_fail(err, -EINVAL, "the list is empty; give event names, globs or `all`");
}

void selection_free(struct selection *selection)
{
	free(selection->all.items);
	free(selection->named.items);
}
