/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/config.h"

#include "base/text.h"
#include "config/apply.h"

#include <stdlib.h>
#include <string.h>

static MUST_CHECK int start(struct tally_catalog *catalog, struct tally_apply *apply, struct tally_err *err)
{
	struct tally_config *config = calloc(1, sizeof(*config));

	if (!config)
		return tally_no_memory(err);
	config->settings = tally_default_settings;
	*apply = (struct tally_apply){ .report.config = config, .config = config, .catalog = catalog };
	return 0;
}

static MUST_CHECK int finish(struct tally_apply *apply, struct tally_config **out, struct tally_err *err)
{
	if (tally_report_finish(&apply->report) < 0) {
		tally_config_free(apply->config);
		return tally_no_memory(err);
	}
	*out = apply->config;
	return 0;
}

static void apply_syntax(struct tally_apply *apply)
{
	if (apply->syntax->excludes_isolated)
		tally_cpuset_unite(&apply->config->settings.excluded_cpus,
				   tally_machine_isolated(tally_catalog_machine(apply->catalog)));
	tally_apply_counters(apply);
	tally_apply_portable(apply);
	tally_apply_derived(apply);
	tally_apply_cgroups(apply);
}

int tally_config_parse(struct tally_catalog *catalog, const char *origin, const char *text,
		       struct tally_config **out, struct tally_err *err)
{
	struct tally_apply apply;
	struct tally_syntax syntax;
	int rc = start(catalog, &apply, err);

	if (rc < 0)
		return rc;
	apply.config->origin = tally_report_allocated(&apply.report, strdup(origin));
	apply.config->text = tally_report_allocated(&apply.report, strdup(text));
	tally_syntax_parse(&apply.report, text, &syntax);
	apply.syntax = &syntax;
	if (!apply.report.out_of_memory)
		apply_syntax(&apply);
	tally_syntax_free(&syntax);
	return finish(&apply, out, err);
}

int tally_config_load(struct tally_catalog *catalog, const char *path, struct tally_config **out,
		      struct tally_err *err)
{
	AUTO_FREE char *text = NULL;
	int rc = tally_text_load(path, TALLY_MAX_CONFIG_BYTES, &text, err);

	return rc < 0 ? rc : tally_config_parse(catalog, path, text, out, err);
}

int tally_config_default(struct tally_catalog *catalog, struct tally_config **out, struct tally_err *err)
{
	struct tally_apply apply;
	int rc = start(catalog, &apply, err);

	if (rc < 0)
		return rc;
	tally_apply_default_set(&apply, (struct tally_position){ 0 });
	return finish(&apply, out, err);
}

static void free_principals(tally_principals *list)
{
	for (size_t i = 0; i < list->n; i++)
		free(list->items[i].name);
	free(list->items);
}

void tally_config_free(struct tally_config *config)
{
	if (!config)
		return;
	free_principals(&config->access.read);
	free_principals(&config->access.control);
	free_principals(&config->access.release);
	tally_config_events_free(&config->counters);
	tally_config_events_free(&config->portable);
	for (size_t i = 0; i < config->derived.n; i++) {
		free(config->derived.items[i].leaf);
		free(config->derived.items[i].terms.items);
		free(config->derived.items[i].refusal);
	}
	for (size_t i = 0; i < config->cgroups.n; i++) {
		free(config->cgroups.items[i].pattern);
		tally_config_events_free(&config->cgroups.items[i].events);
	}
	for (size_t i = 0; i < config->diagnostics.n; i++)
		free(config->diagnostics.items[i].text);
	free(config->derived.items);
	free(config->cgroups.items);
	tally_layouts_free(&config->layouts);
	free(config->diagnostics.items);
	free(config->origin);
	free(config->text);
	free(config);
}
