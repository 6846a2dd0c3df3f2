/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/pfm.h"
#include "event/resolver.h"

#include <ctype.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DISABLED "LIBPFM_DISABLED_PMUS"
#define INACTIVE "LIBPFM_ENCODE_INACTIVE"
/* The library may be newer than the header that gave PFM_PMU_MAX. */
#define MAX_TABLE_ID 2048

static bool set_variable(const char *name, const char *value)
{
	return (value ? setenv(name, value, 1) : unsetenv(name)) == 0;
}

/*
 * libpfm4 takes its settings from the environment, once for the process. Its perf:: table is disabled because
 * setting it up reads every tracepoint in debugfs; generic.c and tracepoint.c answer to those names.
 */
static int start_library(void)
{
	/* The C library never frees a variable's old value. */
	const char *disabled = getenv(DISABLED), *inactive = getenv(INACTIVE);
	pfm_pmu_info_t any = { .size = sizeof(any) };
	char more[4096];

	/* By a reload there may be other threads, and then the environment must not change. */
	if (pfm_get_pmu_info(PFM_PMU_NONE, &any) != PFM_ERR_NOINIT)
		return PFM_SUCCESS;
	snprintf(more, sizeof(more), "perf,%s", disabled ?: "");

	int rc = set_variable(DISABLED, more) && set_variable(INACTIVE, "1") ? pfm_initialize()
									     : PFM_ERR_NOMEM;

	return set_variable(DISABLED, disabled) && set_variable(INACTIVE, inactive) ? rc : PFM_ERR_NOMEM;
}

static bool next_info(int *id, pfm_pmu_info_t *info)
{
	while (*id < MAX_TABLE_ID) {
		*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
		if (pfm_get_pmu_info((pfm_pmu_t)(*id)++, info) == PFM_SUCCESS &&
		    info->type != PFM_PMU_TYPE_OS_GENERIC)
			return true;
	}
	return false;
}

static struct tally_pfm_table table_of(const struct tally_pfm *pfm, const pfm_pmu_info_t *info)
{
	bool core = info->type == PFM_PMU_TYPE_CORE;

	return (struct tally_pfm_table){ .name = info->name,
					 .first_event = info->first_event,
					 .counters = (unsigned)TALLY_MAX(info->num_cntrs, 0),
					 .core = core,
					 .pmu = tally_pfm_kernel_pmu(pfm->machine, info->name, core) };
}

bool tally_pfm_next_known(const struct tally_pfm *pfm, const char *pattern, int *id,
			  struct tally_pfm_table *out)
{
	pfm_pmu_info_t info;

	/* The machine's own tables are at hand, where asking libpfm4 for each of its hundreds is slow. */
	for (size_t i = 0; pattern && *id == 0 && i < pfm->tables.n; i++) {
		if (pfm->tables.items[i].first_event >= 0 &&
		    strcasecmp(pfm->tables.items[i].name, pattern) == 0) {
			*out = pfm->tables.items[i];
			*id = MAX_TABLE_ID;
			return true;
		}
	}
	while (next_info(id, &info)) {
		if (!pattern || tally_pfm_name_matches(pattern, info.name)) {
			*out = table_of(pfm, &info);
			if (pattern && !strchr(pattern, '*')) /* no other has this name */
				*id = MAX_TABLE_ID;
			return true;
		}
	}
	return false;
}

bool tally_pfm_name_matches(const char *pattern, const char *table)
{
	size_t stem = strcspn(pattern, "*");

	if (strcmp(pattern + stem, "*") != 0)
		return strcasecmp(pattern, table) == 0;
	return strncasecmp(pattern, table, stem) == 0 && !table[stem + strspn(table + stem, "0123456789")];
}

const char *tally_pfm_all_boxes(const struct tally_pfm *pfm, const char *pmu, char *out, size_t size)
{
	const char *name = "";

	for (size_t i = pfm->tables.n; i-- > 0;)
		if (pfm->tables.items[i].pmu && strcmp(pfm->tables.items[i].pmu->name, pmu) == 0)
			name = pfm->tables.items[i].name;

	size_t stem = strlen(name);

	while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
		stem--;
	snprintf(out, size, "%.*s*", (int)stem, name);
	return out;
}

bool tally_pfm_has(const struct tally_pfm *pfm, const char *name)
{
	for (size_t i = 0; i < pfm->tables.n; i++)
		if (strcasecmp(pfm->tables.items[i].name, name) == 0)
			return true;
	return false;
}

/* libpfm4 searches a model's own core table first, and the architectural one last. */
static int rank(const struct tally_pfm_table *table)
{
	return strcmp(table->name, "ix86arch") == 0 ? 2 : !table->core;
}

static MUST_CHECK int add_table(struct tally_pfm *pfm, struct tally_pfm_table table)
{
	if (tally_pfm_has(pfm, table.name))
		return 0;
	if (tally_list_push(&pfm->tables, table) < 0)
		return -ENOMEM;

	struct tally_pfm_table *at = &pfm->tables.items[pfm->tables.n - 1];

	for (; at > pfm->tables.items && rank(at - 1) > rank(&table); at--)
		*at = at[-1];
	*at = table;
	pfm->last_unknown[0] = '\0';
	return 0;
}

/* name must outlive pfm. A table of another architecture is not in this build, but sections still match it.
 */
static MUST_CHECK int add_named(struct tally_pfm *pfm, const char *name)
{
	struct tally_pfm_table table = { .name = name, .first_event = -1 };
	int id = 0;

	if (strcmp(name, "perf") == 0 || strcmp(name, "perf_raw") == 0)
		return 0;
	tally_pfm_next_known(pfm, name, &id, &table);
	return add_table(pfm, table);
}

/* The tables that come with a core table, or with NULL those that libpfm4 finds on this machine. */
static MUST_CHECK int add_model(struct tally_pfm *pfm, const char *core)
{
	pfm_pmu_info_t info;

	if (core && add_named(pfm, core) < 0)
		return -ENOMEM;
	for (int id = 0; next_info(&id, &info);)
		if ((core ? tally_pfm_comes_with(core, info.name) : info.is_present) &&
		    add_table(pfm, table_of(pfm, &info)) < 0)
			return -ENOMEM;
	return 0;
}

static MUST_CHECK int add_recorded(struct tally_pfm *pfm, const char *names)
{
	char *rest = pfm->recorded = strdup(names);

	for (const char *name; (name = tally_next_event_name(&rest));)
		if (add_named(pfm, name) < 0)
			return -ENOMEM;
	return pfm->recorded ? 0 : -ENOMEM;
}

static MUST_CHECK int find_tables(struct tally_pfm *pfm)
{
	const char *recorded = tally_dir_content(tally_machine_files(pfm->machine), "pmtally/libpfm4");
	const char *cpu_id = tally_machine_cpu_id(pfm->machine);
	struct tally_cpu_model cpu = tally_machine_cpu_model(pfm->machine);
	const char *core = tally_pfm_core_table(cpu, cpu_id);

	if (tally_machine_is_live(pfm->machine))
		return add_model(pfm, NULL);
	if (recorded)
		return add_recorded(pfm, recorded);
	if (core)
		return add_model(pfm, core);
	pfm->model_unknown = !*cpu_id;
	pfm->any_table |= pfm->model_unknown;
	return *cpu_id && cpu.vendor == TALLY_VENDOR_INTEL ? add_named(pfm, "ix86arch") : 0;
}

int tally_pfm_new(struct tally_ctx *ctx, const struct tally_machine *machine, struct tally_pfm **out)
{
	struct tally_pfm *pfm = calloc(1, sizeof(*pfm));

	if (!pfm)
		return -ENOMEM;
	*pfm = (struct tally_pfm){ .ctx = ctx, .machine = machine, .any_table = getenv(INACTIVE) != NULL };

	int rc = start_library();

	/* With none of its own tables present, libpfm4 still serves them by name. */
	if (rc != PFM_SUCCESS && rc != PFM_ERR_NOTSUPP)
		tally_log(ctx, TALLY_LOG_WARNING,
			  "libpfm4 cannot start (%s), so only the kernel's names work", pfm_strerror(rc));
	if (rc == PFM_ERR_NOMEM || find_tables(pfm) < 0) {
		tally_pfm_free(pfm);
		return -ENOMEM;
	}
	*out = pfm;
	return 0;
}

void tally_pfm_free(struct tally_pfm *pfm)
{
	if (!pfm)
		return;
	free(pfm->tables.items);
	free(pfm->recorded);
	free(pfm);
}

bool tally_pfm_is_plausible(const struct tally_pfm *pfm, const char *table)
{
	enum tally_vendor vendor = tally_machine_cpu_model(pfm->machine).vendor;

	return vendor == TALLY_VENDOR_UNKNOWN || vendor == tally_pfm_vendor(table);
}

unsigned tally_pfm_counters(const struct tally_pfm *pfm, const struct tally_pmu *pmu)
{
	for (size_t i = 0; i < pfm->tables.n; i++)
		if (pfm->tables.items[i].pmu == pmu && strcmp(pfm->tables.items[i].name, "ix86arch") != 0)
			return pfm->tables.items[i].counters;
	return 0;
}

const char *tally_natives_pfm_pmu(const struct tally_natives *natives, size_t index)
{
	size_t n = natives->pfm->tables.n;

	if (index < n)
		return natives->pfm->tables.items[index].name;
	return index == n ? "perf" : index == n + 1 ? "perf_raw" : NULL;
}

/* The core table that `table` is or comes with, or NULL. */
static const char *model_of(const struct tally_pfm_table *table)
{
	pfm_pmu_info_t info;

	if (strcmp(table->name, "ix86arch") == 0 || strstr(table->name, "rapl"))
		return NULL;
	for (int id = 0; next_info(&id, &info);)
		if (info.type == PFM_PMU_TYPE_CORE && tally_pfm_comes_with(info.name, table->name))
			return info.name;
	return NULL;
}

static MUST_CHECK int assume(struct tally_pfm *pfm, const char *name)
{
	struct tally_pfm_table table;
	int id = 0;

	if (!tally_pfm_next_known(pfm, name, &id, &table) || !table.pmu ||
	    !tally_pfm_is_plausible(pfm, table.name))
		return 0;

	const char *core = model_of(&table);

	if (!core)
		return add_table(pfm, table);
	if (!tally_pfm_fits_uncore(pfm->machine, core))
		return 0;
	pfm->model_unknown = false;
	tally_log(pfm->ctx, TALLY_LOG_WARNING,
		  "%s does not say which CPU it has; taking it to be libpfm4's %s",
		  tally_machine_origin(pfm->machine), core);
	return add_model(pfm, core);
}

int tally_natives_match_pfm_pmu(struct tally_natives *natives, const char *name)
{
	if (strcasecmp(name, "perf") == 0 || strcasecmp(name, "perf_raw") == 0)
		return true;
	if (natives->pfm->model_unknown && assume(natives->pfm, name) < 0)
		return -ENOMEM;
	return tally_pfm_has(natives->pfm, name);
}
