/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A name becomes an event: presets and portable metrics as weighted sums of native ones. */
#include "catalog/internal.h"

#include "base/suggest.h"
#include "catalog/presets.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_NESTING 3

/* One preset or portable metric that is being resolved. */
struct request {
	struct tally_catalog *catalog;
	const struct tally_named *named;
	const char *modifiers; /* "", or from the colon on */
	unsigned depth;
	struct tally_err *err; /* never NULL */
	bool quiet;	       /* nobody reads err, so no time should go into suggestions */
};

static MUST_CHECK int resolve_named(const struct request *request, const char *typed,
				    struct tally_event **out);

static const struct tally_named *find_named(const struct tally_catalog *catalog, const char *name)
{
	const struct tally_named *preset = tally_preset_find(name);

	return preset ? preset : tally_catalog_find_portable(catalog, name);
}

static MUST_CHECK int resolve_term(const struct request *request, const struct tally_term *term,
				   struct tally_event **out)
{
	struct request inner = *request;
	char spelling[2 * TALLY_MAX_EVENT_NAME];

	inner.named = find_named(request->catalog, term->event);
	if (inner.named && inner.named != request->named && ++inner.depth > MOST_NESTING)
		return tally_fail(request->err, -ELOOP,
				  "its definition is circular, or nested more than %d deep", MOST_NESTING);
	if (inner.named && inner.named != request->named)
		return resolve_named(&inner, term->event, out);
	snprintf(spelling, sizeof(spelling), "%s%s", term->event, request->modifiers);
	return tally_catalog_resolve_native(request->catalog, spelling, out,
					    request->quiet ? NULL : request->err);
}

/* What one count of a term is worth. Sysfs's other scales are rounded at times, so recipes state their own.
 */
static MUST_CHECK int find_worth(const struct request *request, const struct tally_event *term, double *out)
{
	static const struct {
		const char *unit;
		double microjoules;
	} units[] = { { "Joules", 1e6 }, { "J", 1e6 }, { "mJ", 1e3 }, { "uJ", 1 }, { "microjoule", 1 } };

	*out = 1;
	if (strcmp(request->named->unit, "microjoule") != 0)
		return 0;
	for (size_t i = 0; i < TALLY_COUNT_OF(units); i++) {
		if (strcmp(term->unit, units[i].unit) == 0) {
			*out = term->scale * units[i].microjoules;
			return 0;
		}
	}
	return tally_fail(request->err, -ENODEV, "%s has no unit of energy", term->name);
}

static MUST_CHECK int add_parts(const struct request *request, const struct tally_term *term,
				const struct tally_event *parts, double factor, struct tally_event *sum)
{
	for (size_t i = 0; i < parts->parts.n; i++) {
		struct tally_part part = parts->parts.items[i];

		if (term->label && part.weight != 0)
			part.name = (char *)term->label;
		part.weight *= factor;
		if (term->fixed_counter && !part.fixed_counter)
			part.fixed_counter = (uint32_t)part.code + 1;
		if (tally_event_add_part(sum, &part) < 0)
			return tally_no_memory(request->err);
	}
	sum->energy |= parts->energy;
	return 0;
}

static MUST_CHECK int check_cpus(const struct request *request, const struct tally_event *term,
				 const struct tally_event *sum)
{
	struct tally_cpuset of_term, of_sum;

	tally_event_cpus(term, &of_term);
	tally_event_cpus(sum, &of_sum);
	if (sum->parts.n == 0 || tally_cpuset_equal(&of_term, &of_sum))
		return 0;
	return tally_fail(request->err, -ENODEV, "%s does not count on the same CPUs as the rest of the sum",
			  term->name);
}

/* Such a term is for one kind of core, and the other kinds have terms of their own. */
static bool is_for_one_kind(const struct tally_term *term)
{
	return fnmatch("cpu_*/*", term->event, FNM_CASEFOLD) == 0;
}

/* Whether the machine lacks that kind of core, or :cpu=N picks another. */
static bool is_for_other_cores(const struct request *request, const struct tally_term *term)
{
	const char *cpu = strcasestr(request->modifiers, ":cpu=");
	const struct tally_machine *machine = request->catalog->machine;
	char name[sizeof(((struct tally_pmu *)NULL)->name)];

	if (!is_for_one_kind(term))
		return false;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(term->event, "/"), term->event);

	const struct tally_pmu *pmu = tally_machine_find_pmu(machine, name);
	unsigned long number = cpu ? strtoul(cpu + strlen(":cpu="), NULL, 10) : 0;

	if (!pmu || tally_cpuset_next(&pmu->cpus, -1) < 0)
		return true;
	return cpu && tally_machine_check_cpu(machine, number, NULL) == 0 &&
	       !tally_cpuset_has(&pmu->cpus, (int)number);
}

static MUST_CHECK int add_term(const struct request *request, const struct tally_term *term,
			       struct tally_event *sum)
{
	AUTO_EVENT struct tally_event *event = NULL;
	double worth;
	int rc = resolve_term(request, term, &event);

	if (rc < 0)
		return rc;
	if (find_worth(request, event, &worth) < 0 ||
	    (!is_for_one_kind(term) && check_cpus(request, event, sum) < 0))
		return -ENODEV;
	return add_parts(request, term, event, term->weight * worth, sum);
}

/* A total over one kind of core would pass for the whole machine's. */
static MUST_CHECK int check_every_core(const struct request *request, const struct tally_event *event)
{
	struct tally_cpuset cpus;

	if (!event->parts.items[0].hybrid || strcasestr(request->modifiers, ":cpu="))
		return 0;
	tally_event_cpus(event, &cpus);
	tally_for_each_pmu (pmu, request->catalog->machine) {
		int first = tally_cpuset_next(&pmu->cpus, -1);

		if (pmu->class == TALLY_PMU_CORE && first >= 0 && !tally_cpuset_has(&cpus, first))
			return tally_fail(
				request->err, -ENODEV,
				"the cores of %s lack its events; count native events on the others",
				pmu->name);
	}
	return 0;
}

static MUST_CHECK int describe(const struct request *request, const struct tally_definition *definition,
			       struct tally_event *event)
{
	struct tally_buf text = { 0 };

	tally_buf_printf(&text, "%s (", request->named->description);
	for (size_t i = 0; i < definition->terms.n; i++) {
		const struct tally_term *term = &definition->terms.items[i];
		double size = term->weight < 0 ? -term->weight : term->weight;

		tally_buf_printf(&text, "%s", term->weight < 0 ? " - " : i > 0 ? " + " : "");
		if (size != 1)
			tally_buf_printf(&text, "%g * ", size);
		tally_buf_printf(&text, "%s", term->label ? term->label : term->event);
	}
	tally_buf_printf(&text, ")%s%s", definition->note ? ". " : "",
			 definition->note ? definition->note : "");
	if (strcmp(request->named->unit, "count") != 0)
		snprintf(event->unit, sizeof(event->unit), "%s", request->named->unit);
	event->description = tally_buf_take(&text);
	return event->description ? 0 : tally_no_memory(request->err);
}

static MUST_CHECK int build(const struct request *request, const struct tally_definition *definition,
			    const char *typed, struct tally_event **out)
{
	if (definition->refusal)
		return tally_fail(request->err, -ENODEV, "%s", definition->refusal);

	AUTO_EVENT struct tally_event *event = tally_event_new(typed);

	if (!event || describe(request, definition, event) < 0)
		return tally_no_memory(request->err);
	for (size_t i = 0; i < definition->terms.n; i++) {
		const struct tally_term *term = &definition->terms.items[i];
		int rc = is_for_other_cores(request, term) ? 0 : add_term(request, term, event);

		if (rc < 0)
			return rc;
	}
	if (event->parts.n == 0)
		return tally_fail(request->err, -ENODEV, "its events are for another kind of core");
	if (check_every_core(request, event) < 0)
		return -ENODEV;
	*out = tally_event_ref(event);
	return 0;
}

static MUST_CHECK int build_from_recipe(const struct request *request, const struct tally_recipe *recipe,
					const char *typed, struct tally_event **out)
{
	struct tally_err first = { 0 };

	for (size_t i = 0; i < recipe->definitions.n; i++) {
		const struct tally_definition *definition = &recipe->definitions.items[i];

		if (strcasecmp(definition->name, request->named->name) != 0)
			continue;

		int rc = build(request, definition, typed, out);

		if (rc == 0 || rc == -ENOMEM || definition->refusal)
			return rc;
		if (first.code == 0)
			tally_err_set(&first, rc, "%s", request->err->text);
	}
	*request->err = first;
	return first.code;
}

static MUST_CHECK int build_from_generic(const struct request *request, const char *generic,
					 const char *typed, struct tally_event **out)
{
	struct tally_term term = { .event = generic, .weight = 1 };
	struct tally_definition definition = { .terms = { .items = &term, .n = 1 } };

	return build(request, &definition, typed, out);
}

static MUST_CHECK int explain_undefined(const struct request *request, bool preset)
{
	if (!tally_machine_has_core_pmu(request->catalog->machine))
		return tally_fail(request->err, -ENODEV,
				  "this machine has no hardware PMU; in a virtual machine, turn on the "
				  "hypervisor's virtual PMU");
	if (preset && request->catalog->papi_state == PAPI_NOT_INSTALLED)
		return tally_fail(
			request->err, -ENODEV,
			"no recipe defines it, and PAPI's papi_events.csv was not found; install PAPI");
	return tally_fail(request->err, -ENODEV,
			  "%s defines it for this CPU; one can be added in recipes/ of the data directory",
			  preset ? "neither PAPI nor a recipe" : "no recipe");
}

/* PAPI first, then the recipes, then the kernel's generic event. */
static MUST_CHECK int resolve_preset(const struct request *request, const char *typed,
				     struct tally_event **out)
{
	struct tally_catalog *catalog = request->catalog;
	const char *name = request->named->name, *generic = tally_preset_generic(request->named);

	if (tally_preset_is_software(request->named))
		return build_from_generic(request, generic, typed, out);
	if (!tally_machine_has_core_pmu(catalog->machine))
		return explain_undefined(request, true);
	if (tally_catalog_read_papi(catalog) < 0)
		return tally_no_memory(request->err);

	const struct tally_definition *by_papi = tally_papi_table_find(&catalog->papi, name);
	const struct tally_recipe *recipe = tally_cookbook_find(&catalog->cookbook, name);
	int rc = by_papi ? build(request, by_papi, typed, out) : explain_undefined(request, true);

	if (by_papi && by_papi->refusal)
		return rc;
	if (rc < 0 && rc != -ENOMEM && recipe)
		rc = build_from_recipe(request, recipe, typed, out);
	if (rc < 0 && rc != -ENOMEM && generic)
		rc = build_from_generic(request, generic, typed, out);
	return rc;
}

static MUST_CHECK int resolve_named(const struct request *request, const char *typed,
				    struct tally_event **out)
{
	if (!strchr(request->named->name, '.'))
		return resolve_preset(request, typed, out);

	const struct tally_recipe *recipe =
		tally_cookbook_find(&request->catalog->cookbook, request->named->name);

	return recipe ? build_from_recipe(request, recipe, typed, out) : explain_undefined(request, false);
}

/* Puts a preset or portable metric that is spelt almost so in place of the native names. */
static void suggest_named(const struct tally_catalog *catalog, const char *name, struct tally_err *err)
{
	const char *bare = tally_preset_bare(tally_portable_bare(name));
	struct tally_suggest suggest = { .wrong = bare };
	const struct tally_named *named;

	for (size_t i = 0; (named = tally_preset(i)); i++)
		tally_suggest_offer(&suggest, named->name);
	for (size_t i = 0; (named = tally_catalog_portable(catalog, i)); i++)
		tally_suggest_offer(&suggest, named->name);
	if (suggest.n == 0 ||
	    (bare == name && suggest.best[0].distance > 1 && strstr(err->text, "did you mean")))
		return;
	tally_err_set(err, -ENOENT, "unknown event '%s'", name);
	tally_suggest_append(&suggest, err);
}

int tally_catalog_resolve(struct tally_catalog *catalog, const char *name, struct tally_event **out,
			  struct tally_err *err)
{
	struct tally_err unwanted = { 0 };
	struct request request = { catalog, .modifiers = strchrnul(name, ':'), .err = err ? err : &unwanted,
				   .quiet = !err };
	char base[TALLY_MAX_EVENT_NAME];

	snprintf(base, sizeof(base), "%.*s", (int)(request.modifiers - name), name);
	if (strlen(name) <= TALLY_MAX_EVENT_NAME)
		request.named = find_named(catalog, base);

	int rc = request.named ? resolve_named(&request, name, out)
			       : tally_catalog_resolve_native(catalog, name, out, err);

	if (!request.named && rc == -ENOENT && err)
		suggest_named(catalog, name, err);
	if (!request.named || rc == 0 || rc == -ENOMEM)
		return rc;
	/* The name is right, so an unknown event in its definition means that this machine lacks it. */
	request.err->code = rc == -EINVAL && *request.modifiers ? rc : -ENODEV;
	return request.err->code;
}
