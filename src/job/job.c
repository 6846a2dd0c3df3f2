/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/job.h"

#include "base/map.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JOBS_AHEAD 16 /* each job's counts are a cache miss */

/* Stands for a note that could not be kept, so that the job does not pass for complete. */
static char no_memory[] = "out of memory";

void tally_job_unnote(char **text)
{
	if (*text != no_memory)
		free(*text);
	*text = NULL;
}

void tally_job_count_refuse(struct tally_job_count *count, const char *refusal)
{
	count->status = (struct tally_status){ .state = TALLY_REFUSED,
					       .reason = refusal ? strdup(refusal) : NULL,
					       .duty = NAN };
}

int tally_job_add(struct tally_job *job, const char *leaf, struct tally_watch *watch, const char *refusal)
{
	struct tally_job_count count = { .leaf = strdup(leaf),
					 .leaf_hash = tally_hash(leaf, strlen(leaf)),
					 .watch = watch,
					 .starting = watch != NULL };

	if (!count.leaf || tally_list_reserve(&job->counts, job->counts.n + 1) < 0) {
		free(count.leaf);
		return -ENOMEM;
	}
	if (!watch)
		tally_job_count_refuse(&count, refusal);
	job->counts.items[job->counts.n++] = count;
	return 0;
}

void tally_job_remove(struct tally_job *job, size_t index)
{
	struct tally_job_count *count = &job->counts.items[index];

	tally_watch_close(count->watch);
	free(count->leaf);
	tally_job_unnote(&count->missed);
	free((char *)count->status.reason);
	tally_list_remove(&job->counts, index);
}

static bool carry_over(struct tally_job_count *count, const tally_job_events *events)
{
	if (!count->watch)
		return false; /* it gets another try */

	const struct tally_event *old = tally_watch_event(count->watch);

	for (size_t i = 0; i < events->n; i++) {
		struct tally_event *event = events->items[i].event;

		if (event && strcmp(events->items[i].leaf, count->leaf) == 0)
			return event == old || tally_watch_rebind(count->watch, event) == 0;
	}
	return false;
}

void tally_job_keep_only(struct tally_job *job, const tally_job_events *events)
{
	for (size_t i = job->counts.n; i-- > 0;)
		if (!carry_over(&job->counts.items[i], events))
			tally_job_remove(job, i);
}

static inline MUST_CHECK int count_value(const struct tally_job_count *count, uint64_t *out)
{
	struct tally_sample total;

	if (!count->watch) {
		*out = count->value;
		return count->has_value ? 0 : -ENODATA;
	}
	if (count->starting || tally_watch_total(count->watch, &total) < 0)
		return -ENODATA;
	*out = total.count;
	return 0;
}

void tally_job_count_freeze(struct tally_job_count *count)
{
	if (!count->watch)
		return;
	count->has_value = count_value(count, &count->value) == 0;
	if (count->starting) {
		tally_job_count_refuse(count, "the job ended before its counters were open");
	} else {
		tally_watch_status(count->watch, &count->status);
		count->status.reason = strdup(count->status.reason);
	}
	tally_watch_close(count->watch);
	count->watch = NULL;
	count->starting = false;
}

bool tally_job_is_starting(const struct tally_job *job)
{
	for (size_t i = 0; i < job->counts.n; i++)
		if (job->counts.items[i].starting)
			return true;
	return false;
}

void tally_job_clear(struct tally_job *job)
{
	while (job->counts.n > 0)
		tally_job_remove(job, job->counts.n - 1);
	free(job->counts.items);
	free(job->name);
	tally_job_unnote(&job->refusal);
	tally_job_unnote(&job->missed);
	*job = (struct tally_job){ 0 };
}

void tally_job_note(char **text, const char *format, ...)
{
	va_list args;

	if (*text)
		return;
	va_start(args, format);
	if (vasprintf(text, format, args) < 0)
		*text = no_memory;
	va_end(args);
}

struct tally_job_count *tally_job_find(const struct tally_job *job, const char *leaf)
{
	for (size_t i = 0; i < job->counts.n; i++)
		if (strcmp(job->counts.items[i].leaf, leaf) == 0)
			return &job->counts.items[i];
	return NULL;
}

void tally_job_want(const struct tally_job *job, const char *leaf, uint64_t max_age_ns)
{
	for (size_t i = 0; i < job->counts.n; i++) {
		const struct tally_job_count *count = &job->counts.items[i];

		if (count->watch && (!leaf || strcmp(count->leaf, leaf) == 0))
			tally_watch_want(count->watch, max_age_ns);
	}
}

size_t tally_jobs_values(const struct tally_job *jobs, size_t n, const char *leaf, struct tally_sample *out)
{
	uint64_t leaf_hash = tally_hash(leaf, strlen(leaf));
	struct tally_sample *next = out;
	size_t at = 0; /* where the last job had the count */

	for (const struct tally_job *job = jobs; n > 0; job++, n--) {
		if (__builtin_expect(at >= job->counts.n || job->counts.items[at].leaf_hash != leaf_hash,
				     false)) {
			const struct tally_job_count *found = tally_job_find(job, leaf);

			if (!found)
				continue;
			at = (size_t)(found - job->counts.items);
		}
		if (n > JOBS_AHEAD && at < job[JOBS_AHEAD].counts.n)
			__builtin_prefetch(&job[JOBS_AHEAD].counts.items[at]);
		if (count_value(&job->counts.items[at], &next->count) == 0)
			next++->cpu = job->id;
	}
	return (size_t)(next - out);
}

void tally_job_count_status(const struct tally_job_count *count, struct tally_status *out)
{
	if (count->watch)
		tally_watch_status(count->watch, out);
	else
		*out = count->status;
	if (count->starting && out->state < TALLY_STARTING) {
		out->state = TALLY_STARTING;
		out->reason = "its counters are being opened";
	}
	if (!out->reason)
		out->reason = out->state == TALLY_EXACT ? "" : "out of memory";
}

static void add_reason(struct tally_buf *out, size_t start, const char *leaf, const char *text)
{
	if (out && text && *text)
		tally_buf_printf(out, "%s%s%s%s", out->length > start ? "; " : "", leaf ? leaf : "",
				 leaf ? ": " : "", text);
}

struct tally_job_summary tally_job_summarize(const struct tally_job *job, struct tally_buf *reason)
{
	struct tally_job_summary summary = { .complete = !job->missed && job->counts.n > 0, .duty = NAN };
	enum tally_state worst = job->refusal ? TALLY_REFUSED : job->counts.n ? TALLY_EXACT : TALLY_STARTING;
	size_t start = reason ? reason->length : 0;

	add_reason(reason, start, NULL, job->refusal ? job->refusal : job->missed);
	if (job->counts.n == 0 && !job->refusal)
		add_reason(reason, start, NULL, "no event is being counted for it");
	for (size_t i = 0; i < job->counts.n; i++) {
		const struct tally_job_count *count = &job->counts.items[i];
		struct tally_status status;

		tally_job_count_status(count, &status);
		worst = TALLY_MAX(worst, status.state);
		summary.duty = fmin(summary.duty, status.duty);
		if (status.state > TALLY_MULTIPLEXED || status.gaps > 0 || count->missed)
			summary.complete = false;
		add_reason(reason, start, count->leaf, status.reason);
		add_reason(reason, start, count->leaf, count->missed);
		if (status.gaps > 0 && status.state <= TALLY_MULTIPLEXED)
			add_reason(reason, start, count->leaf, "counting was interrupted");
	}
	summary.state = job->ended_ns ? "ended" : tally_state_name(worst);
	return summary;
}
