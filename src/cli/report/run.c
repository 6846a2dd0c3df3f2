/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/run.h"

#include "cli/cli.h"

#define TEXTS_OF(run)                                                                                        \
	{                                                                                                    \
		&(run).node, &(run).cgroup, &(run).id, &(run).scheduler, &(run).user, &(run).cpu_list,       \
			&(run).reason                                                                        \
	}

struct report_count *report_run_find(const struct report_run *run, const char *name)
{
	for (size_t i = 0; i < run->counts.n; i++)
		if (run->counts.items[i].name == name)
			return &run->counts.items[i];
	return NULL;
}

struct report_count *report_run_count(struct report_run *run, const char *name,
				      const struct cli_counter *counter)
{
	struct report_count *found = report_run_find(run, name);

	if (found)
		return found;

	struct report_count count = { name, counter->input, .one_core_kind = counter->core_pmu[0] };

	count.is_kernels = strcmp(name, "cpu_time") == 0;
	if (count.one_core_kind)
		count.coverage = tally_hash(counter->core_pmu, strlen(counter->core_pmu));
	cli_need_memory(tally_list_push(&run->counts, count) == 0);
	return &run->counts.items[run->counts.n - 1];
}

void report_count_add(struct report_count *count, double from, double to, double amount, bool traced)
{
	count->value += amount;
	if (!(to >= from))
		return;
	count->timed += amount;
	count->seconds += to - from;
	if (traced)
		report_trace_add(&count->trace, from, to, amount);
}

void report_run_free(struct report_run *run)
{
	for (size_t i = 0; i < run->counts.n; i++)
		free(run->counts.items[i].trace.points.items);
	free(run->counts.items);
}

void report_pack_text(const char *text, struct tally_buf *out)
{
	tally_buf_add(out, text, strlen(text) + 1);
}

const char *report_unpack_text(const char **bytes, struct report_texts *texts)
{
	const char *text = *bytes;

	*bytes += strlen(text) + 1;
	return report_text(texts, text);
}

void report_unpack(const char **bytes, void *out, size_t size)
{
	memcpy(out, *bytes, size);
	*bytes += size;
}

void report_run_pack(const struct report_run *run, struct tally_buf *out)
{
	const char *const *texts[] = TEXTS_OF(*run);

	tally_buf_add(out, (const char *)run, sizeof(*run));
	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++)
		report_pack_text(*texts[i], out);
	for (size_t i = 0; i < run->counts.n; i++) {
		const struct report_count *count = &run->counts.items[i];

		tally_buf_add(out, (const char *)count, sizeof(*count));
		report_pack_text(count->name, out);
		if (count->trace.points.n > 0)
			tally_buf_add(out, (const char *)count->trace.points.items,
				      count->trace.points.n * sizeof(struct report_point));
	}
}

struct report_run report_run_unpack(const char **bytes, struct report_texts *texts)
{
	struct report_run run;
	const char **fields[] = TEXTS_OF(run);

	report_unpack(bytes, &run, sizeof(run));
	for (size_t i = 0; i < TALLY_COUNT_OF(fields); i++)
		*fields[i] = report_unpack_text(bytes, texts);
	run.counts.room = run.counts.n;
	run.counts.items =
		run.counts.n > 0 ? cli_allocated(calloc(run.counts.n, sizeof(*run.counts.items))) : NULL;
	for (size_t i = 0; i < run.counts.n; i++) {
		struct report_count *count = &run.counts.items[i];

		report_unpack(bytes, count, sizeof(*count));
		count->name = report_unpack_text(bytes, texts);

		size_t size = count->trace.points.n * sizeof(struct report_point);

		count->trace.points.room = count->trace.points.n;
		count->trace.points.items = size > 0 ? cli_allocated(malloc(size)) : NULL;
		if (size > 0)
			report_unpack(bytes, count->trace.points.items, size);
	}
	return run;
}
