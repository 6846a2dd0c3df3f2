/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mapfile.csv, which says which event files are for which CPU. */
#include "base/text.h"
#include "event/vendor.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#define MAX_PATTERN_BYTES 200

struct row {
	const char *cpus, *path, *type, *role;
	bool fits;
};

bool tally_vendor_matches(const char *pattern, const char *text)
{
	size_t plain = strcspn(pattern, "^$.[]()|*+?{}\\");
	regmatch_t match;
	regex_t compiled;

	/* Compiling a whole map's patterns takes milliseconds, and most differ in their plain start. */
	if (!pattern[plain])
		return strcasecmp(pattern, text) == 0;
	if (strchr("[(.", pattern[plain]) && (!strchr(pattern, '|') || pattern[plain] == '(') &&
	    !strchr(pattern + strcspn(pattern, ")"), '|') && strncasecmp(pattern, text, plain) != 0)
		return false;
	if (strlen(pattern) > MAX_PATTERN_BYTES || regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
		return false;

	bool matches = regexec(&compiled, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];

	regfree(&compiled);
	return matches;
}

/* A pattern may leave out an x86 stepping, or the 0x before a POWER version. */
static bool fits_cpu(const char *cpus, const char *cpu_id)
{
	char shorter[TALLY_CPU_ID_SIZE];

	snprintf(shorter, sizeof(shorter), "%s", tally_starts_with(cpu_id, "0x") ? cpu_id + 2 : cpu_id);
	if (strrchr(shorter, '-'))
		*strrchr(shorter, '-') = '\0';
	return tally_vendor_matches(cpus, shorter) || tally_vendor_matches(cpus, cpu_id);
}

/* A spreadsheet may have quoted the cell, and may separate cells by semicolons or tabs. */
static const char *next_cell(char **line)
{
	char *start = *line + strspn(*line, " "), *from = start, *to = start;
	bool quoted = false;

	for (; *from && (quoted || !strchr(",;\t", *from)); from++) {
		if (*from == '"')
			quoted = !quoted;
		else
			*to++ = *from;
	}
	*line = *from ? from + 1 : from;
	*to = '\0';
	return tally_trim(start);
}

static const char *pmu_of_role(const char *role)
{
	if (strcasecmp(role, "Core") == 0)
		return "cpu_core";
	return strcasecmp(role, "Atom") == 0 ? "cpu_atom" : *role ? "cpu_lowpower" : "cpu";
}

/* As in perf the first pattern that fits wins: Zen 4's also fits Zen 3. Intel has several kinds of row. */
static bool is_overruled(const struct row *rows, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (rows[i].fits && strcmp(rows[i].cpus, rows[index].cpus) != 0 &&
		    strcmp(rows[i].type, rows[index].type) == 0 &&
		    strcmp(rows[i].role, rows[index].role) == 0)
			return true;
	return false;
}

static void visit_rows(struct row *rows, size_t n, const char *cpu_id, const char *core_pmu,
		       tally_map_fn *visit, void *data)
{
	for (size_t i = 0; i < n; i++) {
		/* core, hybridcore, uncore or offcore; not metrics or bit fields */
		rows[i].fits = strstr(rows[i].type, "core") && fits_cpu(rows[i].cpus, cpu_id) &&
			       !is_overruled(rows, i);
		if (rows[i].fits)
			visit(data, rows[i].path, core_pmu ?: pmu_of_role(rows[i].role));
	}
}

int tally_map_each(const struct tally_machine *machine, const char *origin, char *text, tally_map_fn *visit,
		   void *data, struct tally_err *err)
{
	TALLY_LIST(struct row) rows = { 0 };
	bool big_little = false;

	for (char *line; (line = tally_next_line(&text));) {
		const char *cells[7];

		for (size_t i = 0; i < TALLY_COUNT_OF(cells); i++)
			cells[i] = next_cell(&line);
		if (*cells[0] && *cells[0] != '#' && *cells[2] &&
		    tally_list_push(&rows, (struct row){ cells[0], cells[2], cells[3], cells[6], false }) <
			    0) {
			free(rows.items);
			return tally_no_memory(err);
		}
	}
	if (rows.n == 0)
		return tally_fail(err, -EINVAL, "%s: no line has the form CPU,VERSION,FILE,TYPE", origin);
	tally_for_each_pmu (pmu, machine) {
		if (!pmu->hybrid || tally_machine_cpu_model(machine).vendor != TALLY_VENDOR_ARM)
			continue;
		big_little = true;
		visit_rows(rows.items, rows.n, pmu->cpu_id, pmu->name, visit, data);
	}
	if (!big_little)
		visit_rows(rows.items, rows.n, tally_machine_cpu_id(machine), NULL, visit, data);
	free(rows.items);
	return 0;
}
