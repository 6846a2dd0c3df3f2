/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A machine is built from the text of a machine file; a live one is first captured as such a text. */
#include "base/text.h"
#include "machine/internal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)32 << 20)

static int by_path_then_line(const void *left, const void *right)
{
	const struct tally_line *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* A later line for the same path wins, so that a file can be amended by appending to it. */
static void sort_lines(struct tally_machine *machine)
{
	struct tally_line *lines = machine->lines.items;
	size_t kept = 0;

	if (machine->lines.n == 0)
		return;
	qsort(lines, machine->lines.n, sizeof(*lines), by_path_then_line);
	for (size_t i = 0; i < machine->lines.n; i++)
		if (i + 1 == machine->lines.n || strcmp(lines[i].path, lines[i + 1].path) != 0)
			lines[kept++] = lines[i];
	machine->lines.n = kept;
}

static const char *below_sysfs(const char *path)
{
	if (tally_starts_with(path, "/sys/"))
		return path + strlen("/sys/");
	return tally_starts_with(path, "./") ? path + strlen("./") : path;
}

static MUST_CHECK int split_lines(struct tally_machine *machine, struct tally_err *err)
{
	char *rest = machine->text, *line;

	for (unsigned number = 1; (line = tally_next_line(&rest)); number++) {
		*strchrnul(line, '#') = '\0';
		line = tally_trim(line);
		if (!*line)
			continue;

		char *colon = strchr(line, ':');

		if (!colon || colon == line)
			return tally_fail(err, -EINVAL,
					  "%s:%u: expected PATH:CONTENT, as 'pmtally snapshot' writes, but "
					  "found '%.60s'",
					  machine->origin, number, line);
		*colon = '\0';

		struct tally_line entry = { below_sysfs(tally_trim(line)), tally_trim(colon + 1), number };

		if (tally_list_push(&machine->lines, entry) < 0)
			return tally_no_memory(err);
	}
	sort_lines(machine);
	return 0;
}

static MUST_CHECK int check_format(const struct tally_machine *machine, struct tally_err *err)
{
	struct tally_dir files = tally_machine_files(machine);
	const struct tally_line *version = tally_dir_line(files, "pmtally/format");

	if (version && strcmp(version->content, "1") != 0)
		return tally_fail(err, -EINVAL,
				  "%s:%u: this pmtally reads machine files of format 1, not '%.20s'",
				  machine->origin, version->number, version->content);
	if (tally_dir_below(files, CPU_FOLDER).n == 0 && tally_dir_below(files, PMU_FOLDER).n == 0)
		return tally_fail(err, -EINVAL, "%s describes no CPU and no PMU: %s", machine->origin,
				  machine->live ? "is sysfs mounted?"
						: "nothing is below " CPU_FOLDER " or " PMU_FOLDER
						  "; make a machine file with 'pmtally snapshot'");
	return 0;
}

static MUST_CHECK int parse(struct tally_machine *machine, struct tally_err *err)
{
	int rc;

	if (!machine->text || !machine->origin)
		return tally_no_memory(err);
	if ((rc = split_lines(machine, err)) < 0 || (rc = check_format(machine, err)) < 0 ||
	    (rc = tally_machine_find_cpus(machine, err)) < 0)
		return rc;
	tally_machine_identify(machine);
	return tally_machine_find_pmus(machine, err);
}

/* Takes text, which is NULL if memory ran out. */
static MUST_CHECK int build(const char *origin, char *text, bool live, struct tally_machine **out,
			    struct tally_err *err)
{
	struct tally_machine *machine = malloc(sizeof(*machine));

	if (!machine) {
		free(text);
		return tally_no_memory(err);
	}
	*machine = (struct tally_machine){ .origin = strdup(origin), .text = text, .live = live };

	int rc = parse(machine, err);

	if (rc < 0)
		tally_machine_free(machine);
	else
		*out = machine;
	return rc;
}

int tally_machine_read(const char *sysfs_root, struct tally_machine **out, struct tally_err *err)
{
	AUTO_BUF struct tally_buf text = { 0 };
	int rc = tally_sysfs_capture(sysfs_root, &text, err);

	return rc < 0 ? rc : build(sysfs_root, tally_buf_take(&text), true, out, err);
}

int tally_machine_load(const char *path, struct tally_machine **out, struct tally_err *err)
{
	char *text;
	int rc = tally_text_load(path, MAX_FILE_BYTES, &text, err);

	return rc < 0 ? rc : build(path, text, false, out, err);
}

int tally_machine_parse(const char *origin, const char *text, struct tally_machine **out,
			struct tally_err *err)
{
	return build(origin, strdup(text), false, out, err);
}

void tally_machine_free(struct tally_machine *machine)
{
	if (!machine)
		return;
	free(machine->pmus.items);
	free(machine->topology);
	free(machine->lines.items);
	free(machine->text);
	free(machine->origin);
	free(machine);
}

bool tally_machine_is_live(const struct tally_machine *machine)
{
	return machine->live;
}

const char *tally_machine_origin(const struct tally_machine *machine)
{
	return machine->origin;
}

struct tally_dir tally_machine_files(const struct tally_machine *machine)
{
	return (struct tally_dir){ machine->lines.items, machine->lines.n, 0 };
}

void tally_machine_format(const struct tally_machine *machine, struct tally_buf *out)
{
	for (size_t i = 0; i < machine->lines.n; i++)
		tally_buf_printf(out, "%s:%s\n", machine->lines.items[i].path,
				 machine->lines.items[i].content);
}

static MUST_CHECK int fail_at(const struct tally_machine *machine, const struct tally_line *line,
			      const struct tally_err *error, struct tally_err *err)
{
	if (machine->live)
		return tally_fail(err, error->code, "%s/%s: %s", machine->origin, line->path, error->text);
	return tally_fail(err, error->code, "%s:%u: %s", machine->origin, line->number, error->text);
}

int tally_machine_cpu_list(const struct tally_machine *machine, struct tally_dir dir, const char *path,
			   struct tally_cpuset *out, struct tally_err *err)
{
	const struct tally_line *line = tally_dir_line(dir, path);
	struct tally_err error;

	/* Some kernels print an unset nohz_full mask as "(null)". */
	if (!line || strcmp(line->content, "(null)") == 0)
		return 0;
	/* HiSilicon's PMUs list -1 while all of their CPUs are offline. */
	return tally_cpuset_parse(strcmp(line->content, "-1") == 0 ? "" : line->content, out, &error) < 0
		       ? fail_at(machine, line, &error, err)
		       : 1;
}

int tally_machine_number(const struct tally_machine *machine, struct tally_dir dir, const char *path,
			 int *out, struct tally_err *err)
{
	const struct tally_line *line = tally_dir_line(dir, path);
	struct tally_err error;
	uint64_t number;

	if (!line || strcmp(line->content, "-1") == 0)
		return 0;
	if (tally_parse_u64(line->content, &number) < 0 || number > INT_MAX) {
		tally_err_set(&error, -EINVAL, "'%.60s' is not a number from 0 to %d", line->content,
			      INT_MAX);
		return fail_at(machine, line, &error, err);
	}
	*out = (int)number;
	return 1;
}
