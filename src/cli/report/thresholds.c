/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/thresholds.h"

#include "base/array.h"
#include "base/suggest.h"
#include "base/text.h"
#include "build-config.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define HEADER "pmtally-thresholds"
#define MAX_BYTES ((size_t)64 * 1024)

static const struct {
	const char *name;
	bool is_fraction;
} keys[REPORT_N_THRESHOLDS] = {
	[REPORT_SHORTEST_RUN] = { "shortest_run", false },
	[REPORT_IDLE_CPU_USE] = { "idle.cpu_use", true },
	[REPORT_BEHIND_MEDIAN] = { "behind.of_median", true },
	[REPORT_MEMORY_BACKEND_BOUND] = { "memory.backend_bound", true },
	[REPORT_MEMORY_IPC] = { "memory.ipc", false },
	[REPORT_MEMORY_BYTES_PER_CYCLE] = { "memory.bytes_per_cycle", false },
	[REPORT_MEMORY_MPKI] = { "memory.cache_mpki", false },
	[REPORT_VECTOR_LEAST] = { "vector.least_flops_per_instruction", false },
	[REPORT_VECTOR_SCALAR] = { "vector.flops_per_instruction", false },
	[REPORT_FRONTEND_BOUND] = { "frontend.bound", true },
	[REPORT_BAD_SPECULATION] = { "speculation.bad", true },
	[REPORT_PEAK_FLOPS] = { "peak.flop_rate", false },
	[REPORT_PEAK_BANDWIDTH] = { "peak.bandwidth", false },
};

static MUST_CHECK int set(struct report_thresholds *thresholds, const char *name, const char *text,
			  struct tally_err *err)
{
	struct tally_suggest suggest = { .wrong = name };

	for (size_t i = 0; i < REPORT_N_THRESHOLDS; i++) {
		double *value = &thresholds->values[i];

		tally_suggest_offer(&suggest, keys[i].name);
		if (strcmp(keys[i].name, name) != 0)
			continue;
		*value = NAN;
		if (strcmp(text, "off") == 0 || (tally_parse_double(text, value) == 0 && *value >= 0 &&
						 (*value <= 1 || !keys[i].is_fraction)))
			return 0;
		return tally_fail(err, -EINVAL, "%s takes %s, such as 0.5, or 'off'; not '%.80s'", name,
				  keys[i].is_fraction ? "a number from 0 to 1" : "a number from 0 up", text);
	}
	tally_err_set(err, -EINVAL, "unknown threshold '%.80s'", name);
	tally_suggest_append(&suggest, err);
	return -EINVAL;
}

int report_thresholds_parse(const char *origin, char *text, struct report_thresholds *thresholds,
			    struct tally_err *err)
{
	struct report_thresholds changed = *thresholds;
	unsigned number = 0, n_read = 0;
	struct tally_err why;

	for (char *line; (line = tally_next_line(&text));) {
		number++;
		line = tally_trim(strsep(&line, "#"));
		if (!*line)
			continue;

		const char *name = strsep(&line, " \t"), *value = line ? tally_trim(line) : "";

		if (n_read++ == 0 && (strcmp(name, HEADER) != 0 || strcmp(value, "1") != 0))
			return tally_fail(err, -EINVAL,
					  "%s:%u: expected '" HEADER " 1', the only version known", origin,
					  number);
		if (n_read > 1 && set(&changed, name, value, &why) < 0)
			return tally_fail(err, -EINVAL, "%s:%u: %s", origin, number, why.text);
	}
	if (n_read == 0)
		return tally_fail(err, -EINVAL, "%s is empty", origin);
	*thresholds = changed;
	return 0;
}

static bool load_from(const struct tally_ctx *ctx, const char *folder, size_t length,
		      struct report_thresholds *thresholds)
{
	AUTO_FREE char *text = NULL;
	char path[PATH_MAX];
	struct tally_err err;

	snprintf(path, sizeof(path), "%.*s/thresholds.conf", (int)length, folder);

	int rc = length > 0 ? tally_text_load(path, MAX_BYTES, &text, &err) : -ENOENT;

	if (rc == 0)
		rc = report_thresholds_parse(path, text, thresholds, &err);
	if (rc < 0 && rc != -ENOENT)
		tally_log(ctx, TALLY_LOG_WARNING, "%s; this file is ignored", err.text);
	return rc == 0;
}

void report_thresholds_load(const struct tally_ctx *ctx, const char *data_path, struct report_thresholds *out)
{
	for (size_t i = 0; i < REPORT_N_THRESHOLDS; i++)
		out->values[i] = NAN;

	bool has_any = !strstr(data_path, TALLY_DATA_DIR) &&
		       load_from(ctx, TALLY_DATA_DIR, strlen(TALLY_DATA_DIR), out);

	for (const char *end = data_path + strlen(data_path); end > data_path;) {
		const char *colon = memrchr(data_path, ':', (size_t)(end - data_path));
		const char *folder = colon ? colon + 1 : data_path;

		has_any |= load_from(ctx, folder, (size_t)(end - folder), out);
		end = colon ? colon : data_path;
	}
	if (!has_any)
		tally_log(ctx, TALLY_LOG_WARNING,
			  "no findings are shown; reinstall " TALLY_DATA_DIR "/thresholds.conf");
}
