/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job's own counts. They run from the job's start, so they outlast a gap in the archive. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/report/ledger.h"

#include <math.h>

/* A cgroup whose counting starts again after this long is another job's, as after a reboot. */
#define LONGEST_RESTART_S 900

static size_t path_length(const char *cgroup)
{
	const char *suffix = strstr(cgroup, "%old-");

	return suffix ? (size_t)(suffix - cgroup) : strlen(cgroup);
}

static bool has_fallen(const struct report_ledger *ledger, const struct cli_interval *interval,
		       const struct ledger_entry *entry, const struct cli_job *job)
{
	for (size_t i = 0; i < interval->counters.n; i++) {
		const struct cli_counter *counter = interval->counters.items[i];
		const struct report_count *count =
			counter->scope == CLI_PER_JOB ? report_run_find(&entry->run, ledger->names.items[i])
						      : NULL;

		if (count && cli_counter_total(counter, job->id) < count->last_total)
			return true;
	}
	return false;
}

static bool began_again(const struct report_ledger *ledger, const struct cli_interval *interval,
			const struct ledger_entry *entry, const struct cli_job *job)
{
	return isnan(job->since) ? has_fallen(ledger, interval, entry, job) : job->since > entry->last_seen;
}

/* An instance's number, and a cgroup's path, may both be used again. */
static bool is_same_run(const struct report_ledger *ledger, const struct cli_interval *interval,
			const struct ledger_entry *entry, const struct cli_job *job)
{
	const struct report_run *run = &entry->run;

	if (strcmp(run->cgroup, job->cgroup) != 0 &&
	    (path_length(job->cgroup) != strlen(run->cgroup) || !tally_starts_with(job->cgroup, run->cgroup)))
		return false;
	if (run->id[0] && job->job_id[0] && strcmp(run->id, job->job_id) != 0)
		return false;
	if (run->ended)
		return job->ended && !(job->since > run->end) && !(job->ended_at > entry->last_seen);
	return interval->time - entry->last_seen < LONGEST_RESTART_S ||
	       !began_again(ledger, interval, entry, job);
}

static struct ledger_entry *open_job(struct report_ledger *ledger, const struct cli_interval *interval,
				     const struct cli_job *job)
{
	/* Without tally.job.since, all that is known is that it was not there at the sample before. */
	double latest = fmin(interval->time, job->ended_at);
	double start = !isnan(job->since) ? job->since : ledger->time > 0 ? ledger->time : latest;
	struct ledger_entry *entry = ledger_open_entry(ledger, fmin(start, latest));
	AUTO_FREE char *path = cli_allocated(strndup(job->cgroup, path_length(job->cgroup)));

	entry->run.cgroup = report_text(ledger->texts, path);
	entry->run.flaws = isnan(job->since) ? REPORT_START_GUESSED : 0;
	cli_need_memory(tally_map_put_name(&ledger->by_path, path, entry) == 0);
	return entry;
}

static void link_to_outer(struct report_ledger *ledger, struct ledger_entry *entry)
{
	const char *path = entry->run.cgroup;
	struct ledger_entry *nearest = NULL;

	for (size_t i = 0; i < ledger->current.n; i++) {
		struct ledger_entry *other = ledger->current.items[i];
		const struct report_run *run = &other->run;

		if (tally_starts_with(path, run->cgroup) && path[strlen(run->cgroup)] == '/' &&
		    (!run->ended || run->end >= entry->run.start) &&
		    (!nearest || strlen(run->cgroup) > strlen(nearest->run.cgroup)))
			nearest = other;
	}
	entry->outer = nearest;
	if (nearest)
		nearest->has_inner = true;
}

static void keep_text(struct report_ledger *ledger, const char **kept, const char *text)
{
	if (text[0] && strcmp(*kept, text) != 0)
		*kept = report_text(ledger->texts, text);
}

static void note_facts(struct report_ledger *ledger, struct report_run *run, const struct cli_job *job)
{
	unsigned verdict = isnan(job->complete) ? REPORT_UNVOUCHED
			   : job->complete > 0	? 0
						: REPORT_SAID_INCOMPLETE;

	/* A reason that names a duty cycle changes with every sample. One of its wordings will do. */
	if (verdict != (run->flaws & (REPORT_UNVOUCHED | REPORT_SAID_INCOMPLETE)) || job->ended ||
	    !run->reason[0])
		run->reason = job->reason[0] || run->reason[0] ? report_text(ledger->texts, job->reason)
							       : run->reason;
	run->flaws &= ~(unsigned)(REPORT_UNVOUCHED | REPORT_SAID_INCOMPLETE);
	run->flaws |= verdict | (job->estimated ? REPORT_MULTIPLEXED : 0);
	keep_text(ledger, &run->id, job->job_id);
	keep_text(ledger, &run->scheduler, job->scheduler);
	keep_text(ledger, &run->user, job->user);
	keep_text(ledger, &run->cpu_list, job->cpu_list);
	run->uid = isnan(job->uid) ? run->uid : job->uid;
}

static void move_end(struct report_run *run, const struct cli_job *job, double time)
{
	double end = job->ended_at < time ? job->ended_at : time;

	end = TALLY_MAX(end, run->start);
	if (job->cpus > 0 && isnan(run->cpus))
		run->allocated_s = job->cpus * (run->end - run->start);
	run->cpus = job->cpus > 0 ? job->cpus : run->cpus;
	if (!isnan(run->cpus))
		run->allocated_s += run->cpus * (end - run->end);
	run->end = end;
	run->ended = job->ended;
}

static void restart(struct report_run *run, const struct cli_job *job)
{
	run->flaws |= REPORT_RESTARTED;
	for (size_t i = 0; i < run->counts.n; i++) {
		struct report_count *count = &run->counts.items[i];

		if (count->is_kernels)
			continue;
		count->last_total = 0;
		count->last_time = job->since;
	}
}

/* When the first value of a count began; NAN if that is not known. */
static double first_time(const struct report_ledger *ledger, const struct ledger_entry *entry,
			 const struct cli_job *job, const struct report_count *count, double total)
{
	const struct report_run *run = &entry->run;

	if (run->flaws & REPORT_START_GUESSED && ledger->time == 0)
		return NAN;
	if (job->complete == 1)
		return run->start;
	/* The kernel has kept a cgroup's CPU time for longer than the agent has known the cgroup. */
	if (count->is_kernels && total / 1e9 > run->allocated_s + 1 && run->cpus > 0)
		return NAN;
	return entry->last_seen == run->start ? run->start : (double)NAN;
}

static void add_count(struct report_ledger *ledger, struct ledger_entry *entry, const struct cli_job *job,
		      const char *name, const struct cli_counter *counter, bool traced)
{
	struct report_run *run = &entry->run;
	struct report_count *count = report_run_find(run, name);
	double total = cli_counter_total(counter, job->id), time = TALLY_MIN(counter->time, run->end);

	if (!isfinite(total)) {
		if (count) {
			count->last_time = NAN;
			run->flaws |= count->is_kernels ? 0 : REPORT_UNCOUNTED;
		}
		return;
	}
	if (!count) {
		count = report_run_count(run, name, counter);
		count->last_time = first_time(ledger, entry, job, count, total);
	}
	if (total < count->last_total) {
		run->flaws |= REPORT_RESTARTED;
		count->last_total = 0;
		count->last_time = NAN;
	}

	double amount = total - count->last_total;
	const struct tally_input *input = count->input;

	if (input && (input->is_time || (isnan(entry->activity) && strcmp(input->name, "cpu.cycles") == 0)))
		entry->activity = amount;
	report_count_add(count, TALLY_MIN(time, count->last_time), time, amount, traced);
	count->estimated |= counter->estimated || (job->estimated && !(input && input->software));
	count->last_total = total;
	count->last_time = time;
}

static void add_sample(struct report_ledger *ledger, const struct cli_interval *interval,
		       struct ledger_entry *entry, const struct cli_job *job, bool is_new)
{
	struct report_run *run = &entry->run;
	double unseen_s = interval->time - (is_new ? TALLY_MAX(run->start, ledger->time) : entry->last_seen);
	bool after_gap = ledger->time > 0 && report_ledger_is_gap(ledger, unseen_s);
	bool traced = ledger->traced && !after_gap && ledger->time > 0, is_final = job->ended;

	if (!is_new && !run->ended && began_again(ledger, interval, entry, job))
		restart(run, job);
	note_facts(ledger, run, job);
	move_end(run, job, interval->time);
	run->flaws |= after_gap ? REPORT_NOT_LOGGED : 0;
	for (size_t i = 0; i < interval->counters.n; i++) {
		const struct cli_counter *counter = interval->counters.items[i];

		if (counter->scope != CLI_PER_JOB)
			continue;
		if (counter->time > ledger->time)
			add_count(ledger, entry, job, ledger->names.items[i], counter, traced);
		is_final &= counter->time >= run->end;
	}
	if (interval->released && !job->ended && run->flaws & REPORT_SHORT_COUNTS)
		run->flaws |= REPORT_RELEASED;
	entry->settled = is_final;
}

/* An instance can get another number in the next archive, or when the agent restarts. */
static struct ledger_entry *find_by_path(struct report_ledger *ledger, const struct cli_interval *interval,
					 const struct cli_job *job)
{
	struct ledger_entry *entry = tally_map_get(&ledger->by_path, job->cgroup, path_length(job->cgroup));

	return entry && entry->last_seen < interval->time && is_same_run(ledger, interval, entry, job) ? entry
												       : NULL;
}

static void follow(struct report_ledger *ledger, const struct cli_interval *interval, size_t index,
		   struct ledger_entry *entry)
{
	const struct cli_job *job = &interval->jobs.items[index];
	bool is_new = !entry;

	if (is_new)
		entry = open_job(ledger, interval, job);
	if (is_new || entry->instance != job->id)
		cli_need_memory(tally_map_put(&ledger->by_instance, &job->id, sizeof(job->id), entry) == 0);
	entry->instance = job->id;
	entry->activity = NAN;
	if (!entry->settled)
		add_sample(ledger, interval, entry, job, is_new);
	entry->last_seen = interval->time;
	ledger->current.items[index] = entry;
}

void ledger_add_jobs(struct report_ledger *ledger, const struct cli_interval *interval)
{
	size_t first_new = ledger->entries.n, n_before = ledger->current.n;

	if (ledger->current.room < interval->jobs.n)
		cli_need_memory(tally_list_reserve(&ledger->current, interval->jobs.n) == 0);
	ledger->current.n = interval->jobs.n;
	for (size_t i = 0; i < interval->jobs.n; i++) {
		const struct cli_job *job = &interval->jobs.items[i];
		struct ledger_entry *entry =
			i < n_before && ledger->current.items[i]->instance == job->id
				? ledger->current.items[i]
				: tally_map_get(&ledger->by_instance, &job->id, sizeof(job->id));

		ledger->current.items[i] = NULL;
		if (entry && entry->instance == job->id && is_same_run(ledger, interval, entry, job))
			follow(ledger, interval, i, entry);
	}
	for (size_t i = 0; i < interval->jobs.n; i++)
		if (!ledger->current.items[i])
			follow(ledger, interval, i, find_by_path(ledger, interval, &interval->jobs.items[i]));
	for (size_t i = first_new; i < ledger->entries.n; i++)
		link_to_outer(ledger, ledger->entries.items[i]);
}
