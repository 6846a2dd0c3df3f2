/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "catalog/internal.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PAPI_BYTES (8 << 20)
#define PORTABLE_PREFIX "tally."
#define REFERENCE_CYCLES "UNHALTED_REFERENCE_CYCLES"

int tally_catalog_new(struct tally_ctx *ctx, const struct tally_machine *machine, const char *data_path,
		      struct tally_catalog **out, struct tally_err *err)
{
	struct tally_catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog)
		return tally_no_memory(err);
	catalog->ctx = ctx;
	catalog->machine = machine;
	if (!data_path)
		data_path = tally_default_data_path();

	if (tally_natives_new(ctx, machine, data_path, &catalog->natives, err) < 0 ||
	    tally_cookbook_load(&catalog->cookbook, ctx, machine, catalog->natives, data_path) < 0) {
		tally_catalog_free(catalog);
		return tally_no_memory(err);
	}
	*out = catalog;
	return 0;
}

void tally_catalog_free(struct tally_catalog *catalog)
{
	if (!catalog)
		return;
	tally_papi_table_free(&catalog->papi);
	tally_cookbook_free(&catalog->cookbook);
	tally_natives_free(catalog->natives);
	free(catalog);
}

const struct tally_machine *tally_catalog_machine(const struct tally_catalog *catalog)
{
	return catalog->machine;
}

struct tally_natives *tally_catalog_natives(struct tally_catalog *catalog)
{
	return catalog->natives;
}

static MUST_CHECK int find_cpu_in_papi(struct tally_catalog *catalog, const char *text)
{
	const char *pmu;

	for (size_t i = 0;
	     catalog->papi.definitions.n == 0 && (pmu = tally_natives_pfm_pmu(catalog->natives, i)); i++) {
		/* Every Intel CPU has this one beside its own, and the recipes know more. */
		if (strcmp(pmu, "ix86arch") == 0)
			continue;
		tally_papi_table_free(&catalog->papi);
		if (tally_papi_table_parse(text, pmu, &catalog->papi) < 0)
			return -ENOMEM;
	}
	return 0;
}

int tally_catalog_read_papi(struct tally_catalog *catalog)
{
	if (catalog->papi_state != PAPI_UNREAD)
		return 0;

	AUTO_FREE char *text = NULL;
	struct tally_err err;
	char path[PATH_MAX];
	int found = tally_papi_table_path(path);
	int rc = found < 0 ? found : tally_text_load(path, MOST_PAPI_BYTES, &text, &err);

	if (rc == -ENOMEM || (text && find_cpu_in_papi(catalog, text) < 0))
		return -ENOMEM;
	if (rc < 0 && found == 0)
		tally_log(catalog->ctx, TALLY_LOG_WARNING, "%s; PAPI's presets are skipped", err.text);
	catalog->papi_state = text ? PAPI_READ : PAPI_NOT_INSTALLED;
	return 0;
}

const struct tally_named *tally_catalog_portable(const struct tally_catalog *catalog, size_t index)
{
	return index < catalog->cookbook.metrics.n ? &catalog->cookbook.metrics.items[index] : NULL;
}

const struct tally_table_metric *tally_catalog_metric(struct tally_catalog *catalog, size_t index)
{
	return tally_natives_metric(catalog->natives, index);
}

const char *tally_portable_bare(const char *name)
{
	return strncasecmp(name, PORTABLE_PREFIX, strlen(PORTABLE_PREFIX)) == 0
		       ? name + strlen(PORTABLE_PREFIX)
		       : name;
}

const struct tally_named *tally_catalog_find_portable(const struct tally_catalog *catalog, const char *name)
{
	return tally_cookbook_metric(&catalog->cookbook, tally_portable_bare(name));
}

bool tally_catalog_has_section(const struct tally_catalog *catalog, const char *name)
{
	return tally_cookbook_has_section(&catalog->cookbook, name);
}

const struct tally_suggestion *tally_catalog_suggestion(const struct tally_catalog *catalog, size_t index)
{
	return index < catalog->cookbook.suggestions.n ? catalog->cookbook.suggestions.items[index] : NULL;
}

/*
 * Intel's reference cycles run on one fixed counter, and a system-wide event there would shut out every
 * user's. MPERF counts the same and needs no counter, but takes no modifier such as :u.
 */
static MUST_CHECK int prefer_mperf(struct tally_catalog *catalog, struct tally_event *event)
{
	const char *modifiers = strchrnul(event->name, ':');
	char name[TALLY_MAX_EVENT_NAME + 16];
	AUTO_EVENT struct tally_event *mperf = NULL;

	if (modifiers != event->name + strlen(REFERENCE_CYCLES) ||
	    strncasecmp(event->name, REFERENCE_CYCLES, strlen(REFERENCE_CYCLES)) != 0)
		return 0;
	snprintf(name, sizeof(name), "msr/mperf/%s", modifiers);

	int rc = tally_natives_resolve(catalog->natives, name, &mperf, NULL);

	if (rc < 0)
		return rc == -ENOMEM ? rc : 0;

	__auto_type on_core = event->parts;

	event->parts = mperf->parts;
	mperf->parts = on_core;

	return 0;
}

int tally_catalog_resolve_native(struct tally_catalog *catalog, const char *name, struct tally_event **out,
				 struct tally_err *err)
{
	AUTO_EVENT struct tally_event *event = NULL;
	int rc = tally_natives_resolve(catalog->natives, name, &event, err);

	if (rc < 0)
		return rc;
	if (prefer_mperf(catalog, event) < 0)
		return tally_no_memory(err);
	for (struct tally_part *part = event->parts.items; part < tally_list_end(&event->parts); part++) {
		const struct tally_pmu *pmu = tally_machine_find_pmu(catalog->machine, part->pmu);

		if (part->kind == TALLY_KIND_CORE || part->kind == TALLY_KIND_UNCORE)
			tally_cookbook_constrain(&catalog->cookbook,
						 tally_natives_measured_counters(catalog->natives, pmu),
						 part);
	}
	if (!tally_machine_is_live(catalog->machine) && tally_natives_constrain(catalog->natives, event) < 0)
		return tally_no_memory(err);
	*out = tally_event_ref(event);
	return 0;
}
