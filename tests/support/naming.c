/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/naming.h"

#include "base/text.h"
#include "event/pfm.h"
#include "event/resolver.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int naming_setup(void **state)
{
	struct naming *naming = calloc(1, sizeof(*naming));

	if (!naming)
		return -1;
	*state = naming;
	naming->model = model_new(32);
	snprintf(naming->folder, sizeof(naming->folder), "/tmp/pmtally-naming-XXXXXX");
	return mkdtemp(naming->folder) ? 0 : -1;
}

static void forget(struct naming *naming)
{
	tally_event_unref(naming->event);
	tally_natives_free(naming->natives);
	tally_machine_free(naming->machine);
	naming->event = NULL;
	naming->natives = NULL;
	naming->machine = NULL;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int naming_teardown(void **state)
{
	struct naming *naming = *state;
	int rc = nftw(naming->folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);

	forget(naming);
	tally_buf_free(&naming->text);
	model_free(naming->model);
	free(naming);
	return rc;
}

void naming_write(const struct naming *naming, const char *path, const char *content)
{
	char full[PATH_MAX];

	snprintf(full, sizeof(full), "%s/%s", naming->folder, path);
	for (char *slash = full; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full, 0755);
		*slash = '/';
	}

	FILE *file = fopen(full, "we");

	assert_non_null(file);
	fprintf(file, "%s\n", content);
	assert_int_equal(fclose(file), 0);
}

static void load_text(struct naming *naming, const char *path, const char *more)
{
	char *text = NULL;

	forget(naming);
	if (path && tally_text_load(path, 1 << 20, &text, &naming->err) < 0)
		fail_msg("%s", naming->err.text);
	tally_buf_clear(&naming->text);
	tally_buf_printf(&naming->text, "%s\n%s", text ? text : "", more);
	free(text);
}

static void load_model(struct naming *naming, const char *name, const char *more)
{
	const char *source = getenv("PMTALLY_SOURCE");
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/tests/machines/%s.txt", source ? source : ".", name ? name : "");
	load_text(naming, name ? path : NULL, more);
}

static void name_events(struct naming *naming, int machine_rc)
{
	if (machine_rc < 0 || tally_natives_new(model_ctx(naming->model), naming->machine, naming->folder,
						&naming->natives, &naming->err) < 0)
		fail_msg("%s", naming->err.text);
}

void naming_plan(struct naming *naming, const char *name, const char *more)
{
	load_model(naming, name, more);
	name_events(naming,
		    tally_machine_parse("node.txt", naming->text.text, &naming->machine, &naming->err));
}

void naming_shared(struct naming *naming, const char *name, const char *more)
{
	char relative[128];

	snprintf(relative, sizeof(relative), "machines/%s.txt", name);
	load_text(naming, shared_data_or_skip(relative), more);
	name_events(naming,
		    tally_machine_parse("node.txt", naming->text.text, &naming->machine, &naming->err));
}

void naming_live(struct naming *naming, const char *name, const char *more)
{
	char path[PATH_MAX];

	load_model(naming, name, more);
	for (char *rest = naming->text.text, *content; (content = tally_next_line(&rest));) {
		snprintf(path, sizeof(path), "sys/%s", strsep(&content, ":"));
		if (content && !strchr(path, '#'))
			naming_write(naming, path, content);
	}
	snprintf(path, sizeof(path), "%s/sys", naming->folder);
	name_events(naming, tally_machine_read(path, &naming->machine, &naming->err));
}

void naming_need_pfm(const struct naming *naming, const char *table)
{
	struct tally_pfm_table found;
	int id = 0;

	if (!tally_pfm_next_known(naming->natives->pfm, table, &id, &found)) {
		print_message("skipped: this libpfm4 has no table %s\n", table);
		skip();
	}
}

static int resolve(struct naming *naming, const char *name)
{
	tally_event_unref(naming->event);
	naming->event = NULL;
	naming->err = (struct tally_err){ 0 };
	return tally_natives_resolve(naming->natives, name, &naming->event, &naming->err);
}

const struct tally_event *naming_event(struct naming *naming, const char *name)
{
	if (resolve(naming, name) < 0)
		fail_msg("%s: %s", name, naming->err.text);
	return naming->event;
}

const struct tally_part *naming_part(struct naming *naming, const char *name)
{
	const struct tally_event *event = naming_event(naming, name);

	assert_int_equal(event->parts.n, 1);
	return &event->parts.items[0];
}

const char *naming_parts(struct naming *naming, const char *name)
{
	const struct tally_event *event = naming_event(naming, name);

	tally_buf_clear(&naming->text);
	for (size_t i = 0; i < event->parts.n; i++) {
		const struct tally_part *part = &event->parts.items[i];
		uint64_t configs[] = { part->encoding.config, part->encoding.config1, part->encoding.config2,
				       part->encoding.config3 };
		size_t n = TALLY_COUNT_OF(configs);

		while (n > 1 && configs[n - 1] == 0)
			n--;
		tally_buf_printf(&naming->text, "%s%s ", i ? "; " : "", part->pmu);
		if (part->encoding.type < TALLY_TYPE_UNKNOWN)
			tally_buf_printf(&naming->text, "%" PRIu32, part->encoding.type);
		for (size_t c = 0; c < n; c++)
			tally_buf_printf(&naming->text, ":%" PRIx64, configs[c]);
		tally_buf_printf(&naming->text, " ");
		tally_cpuset_format(&part->cpus, &naming->text);
	}
	return tally_buf_text(&naming->text);
}

const char *naming_refusal(struct naming *naming, const char *name, int code)
{
	int rc = resolve(naming, name);

	if (rc != code || naming->err.code != code)
		fail_msg("%s gave %d, not %d: %s", name, rc, code, naming->err.text);
	return naming->err.text;
}
