/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/job.h"

#include <math.h>
#include <pwd.h>

/* Between the starts of one job on two nodes, for a job too short for its runs to overlap. */
#define SKEW_S 30
/* Between two steps of a job on one node, where only steps are counted. */
#define LONGEST_PAUSE_S 900
#define MOST_NAMED 3

static const char *key_of(const struct report_run *run)
{
	return run->id[0] ? run->id : run->cgroup;
}

static int by_key_and_start(const void *a, const void *b)
{
	const struct report_run *left = a, *right = b;

	if (key_of(left) != key_of(right))
		return strverscmp(key_of(left), key_of(right));
	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return strcmp(left->node, right->node);
}

static int by_node_and_start(const void *a, const void *b)
{
	const struct report_run *left = a, *right = b;

	return left->node != right->node ? strverscmp(left->node, right->node) : by_key_and_start(a, b);
}

static bool differ(const char *a, const char *b)
{
	return a[0] && b[0] && a != b;
}

/* A requeued job, and one that is given an old ID, are jobs of their own. */
static bool belongs(const struct report_run *runs, size_t n, const struct report_run *run)
{
	bool is_in_time = run->start - runs[0].start < SKEW_S;

	for (const struct report_run *other = runs; other < runs + n; other++) {
		bool is_beside = other->node == run->node;

		if (differ(other->user, run->user) || differ(other->scheduler, run->scheduler) ||
		    fabs(other->uid - run->uid) > 0 || (is_beside && other->cgroup == run->cgroup))
			return false;
		is_in_time |=
			run->start <= other->end || (is_beside && run->start - other->end < LONGEST_PAUSE_S);
	}
	return is_in_time;
}

/* Moves the runs of runs[0]'s job to the front, and keeps the order of the rest. Returns how many. */
static size_t gather(struct report_run *runs, size_t n)
{
	size_t n_found = 1;
	double end = runs[0].end;

	for (size_t i = 1; i < n && key_of(&runs[i]) == key_of(runs) && runs[i].start < end + LONGEST_PAUSE_S;
	     i++) {
		struct report_run run = runs[i];

		if (!belongs(runs, n_found, &run))
			continue;
		memmove(&runs[n_found + 1], &runs[n_found], (i - n_found) * sizeof(run));
		runs[n_found++] = run;
		end = fmax(end, run.end);
	}
	qsort(runs, n_found, sizeof(*runs), by_node_and_start);
	return n_found;
}

/* Of several counts of one thing, the widest; on a hybrid CPU with none for all cores, one of each kind. */
static void choose_counts(struct report_run *run)
{
	for (struct report_count *count = run->counts.items; count < cli_end_of(run->counts); count++) {
		count->stands_for_input = count->input;
		for (const struct report_count *rival = run->counts.items; rival < cli_end_of(run->counts);
		     rival++) {
			if (rival->input != count->input || rival == count)
				continue;
			if (rival->one_core_kind != count->one_core_kind)
				count->stands_for_input &= rival->one_core_kind;
			else if (count->one_core_kind)
				count->stands_for_input &=
					rival->coverage != count->coverage || count < rival;
			else
				count->stands_for_input &= count->n_cpus > rival->n_cpus ||
							   (count->n_cpus == rival->n_cpus && count < rival);
		}
	}
}

static struct report_job job_of(const struct report_run *runs, size_t n)
{
	struct report_job job = { runs, n, 0, key_of(runs), "", "", NAN, runs->start, runs->end, true, 0 };

	for (const struct report_run *run = runs; run < runs + n; run++) {
		job.n_nodes += run == runs || run[-1].node != run->node;
		job.scheduler = run->scheduler[0] ? run->scheduler : job.scheduler;
		job.user = run->user[0] ? run->user : job.user;
		job.uid = isnan(run->uid) ? job.uid : run->uid;
		job.start = fmin(job.start, run->start);
		job.end = fmax(job.end, run->end);
		job.has_ended &= run->ended;
		job.flaws |= run->flaws;
	}
	return job;
}

/* The nodes of a cluster share their uids, so this machine's name for one will do. */
static const char *name_of_uid(struct report_query *query, struct tally_map *known, double number)
{
	if (!(number >= 0 && number < UINT32_MAX))
		return "";

	uid_t uid = (uid_t)number;
	const char *name = tally_map_get(known, &uid, sizeof(uid));

	if (name)
		return name;

	const struct passwd *entry = getpwuid(uid);

	name = report_text(&query->texts, entry ? entry->pw_name : "");
	cli_need_memory(tally_map_put(known, &uid, sizeof(uid), (void *)name) == 0);
	return name;
}

/* A node whose archive stops early has missed an end that the others have seen. */
static void note_missed_ends(struct report_run *runs, size_t n)
{
	struct report_job job = job_of(runs, n);

	for (size_t i = 0; i < n; i++)
		if (!runs[i].ended && runs[i].end < job.end - LONGEST_PAUSE_S)
			runs[i].flaws |= REPORT_END_UNSEEN;
}

void report_join(struct report_query *query, report_jobs *out)
{
	struct report_run *runs = query->runs.items;
	struct tally_map users = { 0 };

	if (query->runs.n > 0)
		qsort(runs, query->runs.n, sizeof(*runs), by_key_and_start);
	for (size_t first = 0, n; first < query->runs.n; first += n) {
		bool is_on_nodes = query->nodes.n == 0;

		n = query->whole_nodes ? query->runs.n : gather(runs + first, query->runs.n - first);
		if (query->whole_nodes)
			qsort(runs, n, sizeof(*runs), by_node_and_start);
		note_missed_ends(runs + first, n);
		for (size_t i = first; i < first + n; i++) {
			choose_counts(&runs[i]);
			is_on_nodes = is_on_nodes || report_query_names(query, runs[i].node);
		}

		struct report_job job = job_of(runs + first, n);

		job.user = job.user[0] ? job.user : name_of_uid(query, &users, job.uid);
		if (is_on_nodes && job.end >= query->from)
			cli_need_memory(tally_list_push(out, job) == 0);
	}
	tally_map_free(&users);
}

bool report_next_node(const struct report_job *job, struct report_job *node)
{
	const struct report_run *first = node->runs ? node->runs + node->n_runs : job->runs, *end = first;

	while (end < job->runs + job->n_runs && end->node == first->node)
		end++;
	if (end > first)
		*node = job_of(first, (size_t)(end - first));
	return end > first;
}

void report_name_nodes(const struct report_job *job, unsigned flaws, struct tally_buf *out)
{
	size_t n = 0;

	for (struct report_job node = { 0 }; report_next_node(job, &node);)
		if ((!flaws || node.flaws & flaws) && n++ < MOST_NAMED)
			tally_buf_printf(out, "%s%s", n > 1 ? ", " : "", node.runs->node);
	if (n > MOST_NAMED)
		tally_buf_printf(out, " and %zu more", n - MOST_NAMED);
}

void report_explain(const struct report_job *job, unsigned flaws, const char *separator,
		    struct tally_buf *out)
{
	static const struct {
		unsigned flaw;
		const char *text;
	} sentences[] = {
		{ REPORT_SAID_INCOMPLETE, "the agent marked the counts as incomplete" },
		{ REPORT_RESTARTED, "the agent restarted, so some counts were lost" },
		{ REPORT_RELEASED, "the counters were released to another program for a time" },
		{ REPORT_UNCOUNTED, "there is a gap in counting" },
		{ REPORT_NOT_LOGGED, "there is a gap in the archive" },
		{ REPORT_END_UNSEEN, "the job's end is not in the archives" },
		{ REPORT_CUT_OFF, "the job ran on after the end of the time span" },
		{ REPORT_MULTIPLEXED, "events were multiplexed, so their counts are estimates" },
		{ REPORT_START_GUESSED,
		  "tally.job.since was not logged, so the start is taken from the samples" },
		{ REPORT_UNVOUCHED, "tally.job.complete was not logged, so the counts may be incomplete" },
	};
	const char *before = "", *told = NULL;

	if (job->flaws & flaws & REPORT_LACKS_NODES) {
		tally_buf_printf(out, "The totals lack some of the nodes.");
		before = separator;
	}
	for (size_t i = 0; i < TALLY_COUNT_OF(sentences); i++) {
		unsigned flaw = sentences[i].flaw;

		if (!(job->flaws & flaws & flaw))
			continue;
		tally_buf_printf(out, "%sOn ", before);
		report_name_nodes(job, flaw, out);
		tally_buf_printf(out, ", %s", sentences[i].text);
		for (size_t j = 0;
		     j < job->n_runs && !told && flaw & (REPORT_SAID_INCOMPLETE | REPORT_MULTIPLEXED); j++)
			if (job->runs[j].flaws & flaw && job->runs[j].reason[0])
				tally_buf_printf(out, " (%s)", told = job->runs[j].reason);
		tally_buf_printf(out, ".");
		before = separator;
	}
}
