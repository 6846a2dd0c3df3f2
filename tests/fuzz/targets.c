/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fuzz/targets.h"

#include "agent/adopt.h"
#include "agent/papi/quota.h"
#include "agent/registry.h"
#include "base/map.h"
#include "base/text.h"
#include "catalog/papi_table.h"
#include "catalog/recipe.h"
#include "cli/report/nodelist.h"
#include "cli/report/thresholds.h"
#include "cli/stat/saved.h"
#include "cli/stat/syntax.h"
#include "config/syntax.h"
#include "count/engine.h"
#include "demand/saved.h"
#include "event/list.h"
#include "event/vendor.h"
#include "formula/bind.h"
#include "job/attached_file.h"
#include "job/identity.h"
#include "job/match.h"
#include "kernel/kernel.h"

#include <json.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define require(condition)                                                                                   \
	do {                                                                                                 \
		if (!(condition)) {                                                                          \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);              \
			abort();                                                                             \
		}                                                                                            \
	} while (0)

static struct tally_ctx ctx;
static struct node {
	const char *file;
	struct tally_machine *machine;
	struct tally_catalog *catalog;
} nodes[] = { { .file = "sandy-bridge-ep" }, { .file = "alder-lake" }, { .file = "power9-smt8" } };

static void start(void)
{
	char path[PATH_MAX];

	if (ctx.kernel)
		return;
	require(getenv("PMTALLY_SOURCE") && (ctx.kernel = tally_kernel_new_linux()));
	for (size_t i = 0; i < TALLY_COUNT_OF(nodes); i++) {
		snprintf(path, sizeof(path), "%s/tests/machines/%s.txt", getenv("PMTALLY_SOURCE"),
			 nodes[i].file);
		require(tally_machine_load(path, &nodes[i].machine, NULL) == 0);
		require(tally_catalog_new(&ctx, nodes[i].machine, NULL, &nodes[i].catalog, NULL) == 0);
	}
}

void fuzz_finish(void)
{
	for (size_t i = 0; ctx.kernel && i < TALLY_COUNT_OF(nodes); i++) {
		tally_catalog_free(nodes[i].catalog);
		tally_machine_free(nodes[i].machine);
	}
	if (ctx.kernel)
		tally_kernel_free_linux(ctx.kernel);
	ctx.kernel = NULL;
}

/* Passes the bytes on as the loaders of text files would. */
static void as_text(const uint8_t *bytes, size_t length, void (*use)(char *text))
{
	char *text;

	start();
	if (tally_text_clean("input", bytes, length, &text, NULL) < 0)
		return;
	use(text);
	free(text);
}

static void check_event(const struct tally_machine *machine, const struct tally_event *event)
{
	require(event->parts.n > 0 && isfinite(event->scale));
	for (size_t i = 0; i < event->parts.n; i++) {
		struct tally_cpuset offline = event->parts.items[i].cpus;

		require(tally_cpuset_count(&offline) > 0 && isfinite(event->parts.items[i].weight));
		tally_cpuset_subtract(&offline, tally_machine_online(machine));
		require(tally_cpuset_count(&offline) == 0);
	}
}

static void check_and_plan(const struct tally_machine *machine, const struct tally_config *config,
			   const tally_config_events *list)
{
	struct tally_engine_settings settings = { .cpus = *tally_machine_online(machine), .plan_only = true };
	struct tally_policy policy = { .no_multiplex = !config->settings.multiplex };
	struct tally_engine *engine;

	require(tally_engine_new(&ctx, &settings, &engine) == 0);
	for (size_t i = 0; i < list->n; i++) {
		struct tally_config_event *item = &list->items[i];
		struct tally_watch *watch;
		struct tally_cpuset cpus;

		require(!item->event != !item->refusal && *item->leaf && !strstr(item->leaf, ".."));
		if (!item->event)
			continue;
		check_event(machine, item->event);
		tally_event_cpus(item->event, &cpus);
		tally_cpuset_intersect(&cpus, &config->settings.excluded_cpus);
		require(tally_cpuset_count(&cpus) == 0);
		require(tally_watch_open(tally_engine_system(engine), &item->event, 1, &policy, &watch,
					 NULL) == 0);
	}
	tally_engine_free(engine);
}

static void apply_config(struct tally_catalog *catalog, const char *text)
{
	const struct tally_machine *machine = tally_catalog_machine(catalog);
	struct tally_config *config;

	require(tally_config_parse(catalog, "input", text, &config, NULL) == 0);
	check_and_plan(machine, config, &config->counters);
	check_and_plan(machine, config, &config->portable);
	for (size_t i = 0; i < config->cgroups.n; i++)
		check_and_plan(machine, config, &config->cgroups.items[i].events);
	for (size_t i = 0; i < config->derived.n; i++) {
		const struct tally_config_derived *derived = &config->derived.items[i];

		require((derived->terms.n == 0) == (derived->refusal != NULL));
		for (size_t j = 0; j < derived->terms.n; j++)
			require(config->counters.items[derived->terms.items[j].counter].event);
	}
	for (size_t i = 0; i < config->diagnostics.n; i++)
		require(!strpbrk(config->diagnostics.items[i].text, "\n\033"));
	tally_config_free(config);
}

/* With no look-ups, this gets through far more inputs than config_text(). */
static void syntax_text(char *text)
{
	struct tally_report report = { .config = calloc(1, sizeof(*report.config)) };
	struct tally_syntax syntax;

	require(report.config);
	tally_syntax_parse(&report, text, &syntax);
	require(tally_report_finish(&report) == 0);
	for (size_t i = 0; i < report.config->diagnostics.n; i++)
		require(report.config->diagnostics.items[i].line > 0 &&
			report.config->diagnostics.items[i].column > 0);
	tally_syntax_free(&syntax);
	tally_config_free(report.config);
}

static void config_text(char *text)
{
	apply_config(nodes[strlen(text) % TALLY_COUNT_OF(nodes)].catalog, text);
}

static void event_text(char *text)
{
	const struct node *node = &nodes[strlen(text) % TALLY_COUNT_OF(nodes)];
	tally_event_list list = { 0 };

	tally_ignore(
		tally_event_list_parse(text, &list, NULL)); /* what it took before an error is tried too */
	for (size_t i = 0; i < list.n; i++) {
		const char *name = list.items[i].name;
		bool explained = tally_hash(name, strlen(name)) % 16 == 0; /* suggestions are slow */
		struct tally_err err = { 0 };
		struct tally_event *event;
		int rc = tally_catalog_resolve(node->catalog, name, &event, explained ? &err : NULL);

		require(rc == 0 || !explained || err.text[0]);
		if (rc == 0) {
			check_event(node->machine, event);
			tally_event_unref(event);
		}
	}
	tally_event_list_free(&list);
}

static void snapshot_text(char *text)
{
	struct tally_machine *machine;
	struct tally_catalog *catalog;

	if (tally_machine_parse("input", text, &machine, NULL) < 0)
		return;
	require(tally_catalog_new(&ctx, machine, NULL, &catalog, NULL) == 0);
	apply_config(
		catalog,
		"[perf]\ncycles node_rr\ncpu/event=1,umask=2/ cpu_rr\n[portable]\nenergy.p*\nmemory.r*\n");
	tally_catalog_free(catalog);
	tally_machine_free(machine);
}

static void check_definitions(const tally_definitions *list)
{
	for (size_t i = 0; i < list->n; i++) {
		const struct tally_definition *definition = &list->items[i];

		require((definition->terms.n == 0) == (definition->refusal != NULL));
		for (size_t j = 0; j < definition->terms.n; j++)
			require(*definition->terms.items[j].event &&
				isfinite(definition->terms.items[j].weight));
	}
}

static void recipe_text(char *text)
{
	struct tally_recipe recipe;

	if (tally_recipe_parse("input", text, TALLY_IF_NO_SMT, &recipe, NULL) < 0)
		return;
	check_definitions(&recipe.definitions);
	tally_recipe_free(&recipe);
}

static struct tally_quantity name_length(const void *data, const struct tally_node *node)
{
	return (struct tally_quantity){ (double)strlen(node->name), false };
}

static void expr_text(char *text)
{
	struct tally_expr expr;
	struct tally_err err = { 0 };

	if (tally_expr_parse(text, &expr, &err) == 0) {
		struct tally_quantity result = tally_expr_value(&expr, name_length, NULL);

		require(!isinf(result.value) && !result.estimated && expr.nodes.n <= TALLY_MAX_EXPR_NODES);
	} else {
		require(err.code < 0 && err.text[0]);
	}
	tally_expr_free(&expr);
}

static struct tally_quantity one_each(const void *data, const void *source, const struct tally_cpuset *cpus)
{
	require(tally_cpuset_count(cpus) == 1);
	return (struct tally_quantity){ 1, false };
}

/* Given all its inputs, every ratio of a good file binds and can be worked out. */
static void ratios_text(char *text)
{
	struct tally_ratios ratios;
	tally_operands offered = { 0 };

	if (tally_ratios_parse("input", strdup(text), &ratios, NULL) < 0)
		return;
	for (size_t i = 0; i < ratios.inputs.n; i++)
		require(tally_list_push(&offered, (struct tally_operand){ ratios.inputs.items[i], .factor = 1,
									  .cpus = { { 1 } } }) == 0);
	for (size_t i = 0; i < ratios.ratios.n; i++) {
		struct tally_counts counts = { .sum = one_each, .elapsed_s = 1 };
		struct tally_binding binding;

		require(tally_ratio_bind(&ratios, ratios.ratios.items[i], &offered, &binding) == 0);
		require(!isinf(tally_binding_value(&binding, &counts, &binding.cpus).value));
		free(binding.operands.items);
	}
	free(offered.items);
	tally_ratios_free(&ratios);
}

static void papi_text(char *text)
{
	struct tally_papi_table table;

	require(tally_papi_table_parse(text, "skx", &table) == 0);
	check_definitions(&table.definitions);
	tally_papi_table_free(&table);
}

static int check_table_line(void *text, const char *name, size_t name_length, const char *entry,
			    size_t length)
{
	require(name > (char *)text && name[name_length] == '\t' && entry[length] == '\n');
	return 0;
}

static void check_map_row(void *data, const char *path, const char *core_pmu)
{
	require(*path && *core_pmu);
}

/* As an entry of an event file, a table and a map. */
static void vendor_text(char *text)
{
	struct tally_vendor_events *vendor = calloc(1, sizeof(*vendor));
	struct json_object *entry = json_tokener_parse(text);

	require(vendor);
	if (entry)
		tally_ignore(tally_vendor_add(vendor, nodes[0].machine, entry, "cpu")
				     ?: tally_vendor_add_metric(vendor, nodes[0].machine, entry));
	tally_ignore(tally_table_search_bytes(text, strlen(text), "b.c", check_table_line, text));
	tally_ignore(tally_table_search_bytes(text, strlen(text), NULL, check_table_line, text));
	if (!strchr(text,
		    '{')) /* glibc takes minutes to compile nested repeats, and only root writes a map */
		tally_ignore(tally_map_each(nodes[0].machine, "input", text, check_map_row, NULL, NULL));
	json_object_put(entry);
	tally_vendor_free(vendor);
}

/* No fuzzer finds a line's checksum, so a line that ends in "+" is given it. */
static const char *state_file(const uint8_t *bytes, size_t length)
{
	static char path[32];
	static int fd;

	if (!fd)
		fd = memfd_create("state", MFD_CLOEXEC);
	require(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	for (size_t start = 0, end; start < length; start = end) {
		const uint8_t *newline = memchr(bytes + start, '\n', length - start);

		end = newline ? (size_t)(newline - bytes) + 1 : length;

		bool summed = newline && end - start > 1 && newline[-1] == '+';
		size_t kept = end - start - (summed ? 2 : 0);

		require(write(fd, bytes + start, kept) == (ssize_t)kept);
		if (summed)
			dprintf(fd, " %u\n", (unsigned)(tally_hash(bytes + start, kept) & 0xffff));
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static void fuzz_state(const uint8_t *bytes, size_t length)
{
	struct tally_saved saved;
	struct tally_err err = { 0 };

	require(tally_saved_load(state_file(bytes, length), "abc", &saved, &err) == 0 || err.text[0]);
	for (size_t i = 0; i < saved.holds.n; i++)
		require(saved.holds.items[i].event[0] && !strchr(saved.holds.items[i].event, '\n'));
	tally_saved_free(&saved);
}

static void fuzz_attached(const uint8_t *bytes, size_t length)
{
	tally_attachment_list saved;
	struct tally_err err = { 0 };

	require(tally_attachments_load(state_file(bytes, length), "boot", &saved, &err) == 0 || err.text[0]);
	for (size_t i = 0; i < saved.n; i++)
		require(saved.items[i].pid > 0);
	free(saved.items);
}

static void fuzz_layout(const uint8_t *bytes, size_t length)
{
	struct agent_registry *registry;
	struct tally_err err = { 0 };

	start();
	require(agent_registry_open(&ctx, NULL, &registry) == 0);
	require(agent_layout_load(state_file(bytes, length), registry, &err) == 0 || err.text[0]);
	for (size_t i = 0; i < agent_registry_size(registry); i++)
		require(strncmp(agent_registry_at(registry, i)->name, "perfevent", strlen("perfevent")) == 0);
	agent_registry_free(registry);
}

static void fuzz_quota(const uint8_t *bytes, size_t length)
{
	papi_quota quota = { 0 };
	struct tally_err err = { 0 };

	require(papi_quota_load(&quota, state_file(bytes, length), &err) == 0 || err.text[0]);

	uint32_t before = papi_quota_used(&quota, 1001);

	require(papi_quota_charge(&quota, 1001) == 0 && papi_quota_used(&quota, 1001) == before + 1);
	free(quota.items);
}

static void fuzz_registry(const uint8_t *bytes, size_t length)
{
	struct agent_registry *registry;

	start();
	require(agent_registry_open(&ctx, state_file(bytes, length), &registry) == 0);
	for (size_t i = 0; i < agent_registry_size(registry); i++) {
		const struct agent_record *record = agent_registry_at(registry, i);

		require(agent_registry_by_id(registry, record->kind, record->id) == record);
		require(agent_registry_by_name(registry, record->kind, record->name) == record);
	}
	agent_registry_free(registry);
}

/* As a file of layouts, and as all else that tells of a job. */
static void schedulers_text(char *text)
{
	tally_layouts layouts = { 0 };
	struct tally_labels labels = { 0 };
	struct tally_err err;
	char id[32];

	tally_slurmstepd_job(text, id, sizeof(id));
	tally_job_ad_job(text, id, sizeof(id));
	tally_cgroup_match(text, "/slurm/uid_1/job_2");
	tally_labels_parse(text, &labels);
	tally_ignore(tally_layouts_parse("fuzz", text, &layouts, &err));
	tally_labels_find_job(&labels, &layouts, "/slurm/uid_1/job_2/step_0");
	tally_layouts_free(&layouts);
}

static void thresholds_text(char *text)
{
	struct report_thresholds thresholds = { 0 };
	struct tally_err err;
	int rc = report_thresholds_parse("fuzz", text, &thresholds, &err);

	for (size_t i = 0; i < REPORT_N_THRESHOLDS; i++)
		require(rc == 0 ? !(thresholds.values[i] < 0) && !isinf(thresholds.values[i])
				: thresholds.values[i] == 0);
}

static void nodelist_text(char *text)
{
	report_nodelist names = { 0 };
	struct tally_err err;

	require(report_nodelist_parse(text, &names, &err) < 0 ||
		(names.n > 0 && names.n <= REPORT_MOST_NODES));
	for (size_t i = 0; i < names.n; i++)
		require(names.items[i][0] && !strpbrk(names.items[i], "[], "));
	report_nodelist_free(&names);
}

/* The same text as -e, as --output-pattern and as a line of --control. */
static void stat_syntax_text(char *text)
{
	AUTO_BUF struct tally_buf path = { 0 };
	struct tally_err err;
	enum stat_verb verb;
	const char *region;
	tally_event_list list = { 0 };

	if (tally_event_list_parse(text, &list, &err) == 0)
		for (size_t i = 0; i < list.n; i++)
			require(list.items[i].name[0]);
	tally_event_list_free(&list);

	if (stat_expand_pattern(text, &(struct stat_writer){ 1, 2, "host" }, &path, &err) == 0)
		require(strchr(text, '%') || strcmp(tally_buf_text(&path), text) == 0);
	if (stat_parse_control(text, &verb, &region, &err) == 0)
		require((verb >= STAT_BEGIN) == (region[0] != '\0') &&
			strlen(region) <= STAT_MAX_REGION_NAME);
}

static void stat_json_text(char *text)
{
	struct stat_saved *saved;
	struct tally_err err;

	if (stat_saved_parse("input", text, &saved, &err) < 0)
		return;
	require(saved->numbers.n > 0 && saved->numbers.items[0]->kind == STAT_OF_TIME);
	for (size_t i = 0; i < saved->numbers.n; i++)
		require(stat_saved_find(saved, saved->numbers.items[i]) == saved->numbers.items[i]);
	stat_saved_free(saved);
}

#define TEXT_TARGET(name)                                                                                    \
	static void fuzz_##name(const uint8_t *bytes, size_t length)                                         \
	{                                                                                                    \
		as_text(bytes, length, name##_text);                                                         \
	}

TEXT_TARGET(syntax)
TEXT_TARGET(config)
TEXT_TARGET(event)
TEXT_TARGET(snapshot)
TEXT_TARGET(recipe)
TEXT_TARGET(expr)
TEXT_TARGET(ratios)
TEXT_TARGET(papi)
TEXT_TARGET(vendor)
TEXT_TARGET(schedulers)
TEXT_TARGET(thresholds)
TEXT_TARGET(nodelist)
TEXT_TARGET(stat_syntax)
TEXT_TARGET(stat_json)

const struct fuzz_target *fuzz_target(size_t index)
{
	static const struct fuzz_target targets[] = {
		{ "syntax", fuzz_syntax },
		{ "config", fuzz_config },
		{ "event", fuzz_event },
		{ "snapshot", fuzz_snapshot },
		{ "recipe", fuzz_recipe },
		{ "papi", fuzz_papi },
		{ "vendor", fuzz_vendor },
		{ "state", fuzz_state },
		{ "registry", fuzz_registry },
		{ "layout", fuzz_layout },
		{ "quota", fuzz_quota },
		{ "attached", fuzz_attached },
		{ "expr", fuzz_expr },
		{ "ratios", fuzz_ratios },
		{ "thresholds", fuzz_thresholds },
		{ "nodelist", fuzz_nodelist },
		{ "stat_syntax", fuzz_stat_syntax },
		{ "stat_json", fuzz_stat_json },
		{ "schedulers", fuzz_schedulers },
	};

	return index < TALLY_COUNT_OF(targets) ? &targets[index] : NULL;
}
