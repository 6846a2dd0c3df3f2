/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/samples/jobs.h"

#include "cli/cli.h"
#include "cli/samples/series.h"
#include "job/labels.h"

#include <json-c/json.h>
#include <math.h>

/* Facts that are logged at another interval than the counts can name jobs that have gone. */
#define FRESH_S 0.1

void job_list_name_facts(struct cli_metric facts[JOBS_N_FACTS])
{
	static const char *const names[JOBS_N_FACTS] = {
		[JOBS_DUTY] = "tally.job.dutycycle",
		[JOBS_ENDED] = "tally.job.ended",
		[JOBS_COMPLETE] = "tally.job.complete",
		[JOBS_SINCE] = "tally.job.since",
		[JOBS_STATE] = "tally.job.state",
		[JOBS_REASON] = "tally.job.reason",
		[JOBS_ID] = "tally.job.id",
		[JOBS_SCHEDULER] = "tally.job.scheduler",
		[JOBS_USER] = "tally.job.user",
		[JOBS_UID] = "tally.job.uid",
		[JOBS_CPUS] = "tally.job.cpus",
		[JOBS_CPU_LIST] = "tally.job.cpu_list",
	};

	for (size_t i = 0; i < JOBS_N_FACTS; i++)
		facts[i].name = names[i];
}

static void set_text(char **field, const char *text)
{
	if (*field && strcmp(*field, text) == 0)
		return;
	free(*field);
	*field = cli_allocated(strdup(text));
}

static void free_job(struct cli_job *job)
{
	char *texts[] = { job->cgroup, job->job_id,   job->scheduler, job->title,
			  job->user,   job->cpu_list, job->reason };

	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++)
		free(texts[i]);
}

static struct cli_job new_job(const struct cli_value *value)
{
	struct cli_job job = { .id = value->instance, .uid = NAN, .cpus = NAN };
	char **texts[] = { &job.job_id, &job.scheduler, &job.title, &job.user, &job.cpu_list, &job.reason };

	for (size_t i = 0; i < TALLY_COUNT_OF(texts); i++)
		set_text(texts[i], "");
	set_text(&job.cgroup, value->name);
	return job;
}

void job_list_free(struct job_list *list)
{
	for (size_t i = 0; i < list->jobs.n; i++)
		free_job(&list->jobs.items[i]);
	free(list->jobs.items);
	free(list->status.items);
}

void job_list_begin(struct job_list *list)
{
	for (size_t i = 0; i < list->jobs.n; i++)
		list->status.items[i] = (struct job_status){ 0 };
	list->counted = NULL;
}

static void insert(struct job_list *list, size_t at, const struct cli_value *value)
{
	size_t after = list->jobs.n - at;

	cli_need_memory(tally_list_reserve(&list->jobs, list->jobs.n + 1) == 0 &&
			tally_list_reserve(&list->status, list->jobs.n + 1) == 0);
	memmove(&list->jobs.items[at + 1], &list->jobs.items[at], after * sizeof(*list->jobs.items));
	memmove(&list->status.items[at + 1], &list->status.items[at], after * sizeof(*list->status.items));
	list->jobs.items[at] = new_job(value);
	list->status.items[at] = (struct job_status){ true, true };
	list->status.n = ++list->jobs.n;
}

void job_list_add(struct job_list *list, const struct cli_metric *metric)
{
	size_t at = 0;

	if (metric->values.n == 0 || (list->counted && list->counted->desc.indom != metric->desc.indom))
		return;
	list->counted = metric;
	for (size_t i = 0; i < metric->values.n; i++) {
		const struct cli_value *value = &metric->values.items[i];

		while (at < list->jobs.n && list->jobs.items[at].id < value->instance)
			at++;
		if (at == list->jobs.n || list->jobs.items[at].id != value->instance)
			insert(list, at, value);
		if (!list->status.items[at].listed && strcmp(list->jobs.items[at].cgroup, value->name) != 0) {
			free_job(&list->jobs.items[at]);
			list->jobs.items[at] = new_job(value);
			list->status.items[at].is_new = true;
		}
		list->status.items[at].listed = true;
	}
}

/* An ended job's name gains a suffix when its path is used again. */
static void parse_path(const char *cgroup, struct tally_labels *out)
{
	const char *suffix = strstr(cgroup, "%old-");
	AUTO_FREE char *path =
		cli_allocated(strndup(cgroup, suffix ? (size_t)(suffix - cgroup) : strlen(cgroup)));

	tally_labels_parse(path, out);
}

void cli_job_id_in_path(const char *cgroup, char id[CLI_NAME_SIZE])
{
	struct tally_labels labels;

	parse_path(cgroup, &labels);
	snprintf(id, CLI_NAME_SIZE, "%s", labels.slurm_job);
}

static const char *label_or(struct json_object *labels, int instance, const char *name, const char *otherwise)
{
	struct json_object *label = series_label(labels, instance, name);

	return label ? json_object_get_string(label) : otherwise;
}

static void set_title(struct cli_job *job, const char *prefix, int most, const char *text)
{
	free(job->title);
	cli_need_memory(asprintf(&job->title, "%s%.*s", prefix, most, text) >= 0);
}

/* pmlogger records labels only for the jobs that run when it starts, so the path stands in for them. */
static void introduce(struct cli_job *job, struct json_object *labels)
{
	struct tally_labels path;

	parse_path(job->cgroup, &path);

	const char *slurm_job = label_or(labels, job->id, "slurm_job", path.slurm_job);
	const char *container = label_or(labels, job->id, "container_id", path.container_id);
	struct json_object *uid = series_label(labels, job->id, "uid");

	set_text(&job->job_id, label_or(labels, job->id, "job_id", slurm_job));
	set_text(&job->scheduler, label_or(labels, job->id, "scheduler", slurm_job[0] ? "slurm" : ""));
	set_text(&job->user, label_or(labels, job->id, "user", ""));
	job->uid = uid ? json_object_get_double(uid) : path.has_uid ? (double)path.uid : (double)NAN;
	if (job->job_id[0])
		set_title(job, "job ", INT_MAX, job->job_id);
	else if (container[0])
		set_title(job, "container ", 12, container);
	else
		set_title(job, "", INT_MAX, label_or(labels, job->id, "unit", path.unit));
}

/* Mostly a fact has a value for each job, at the job's own position. */
static const struct cli_value *fact_of(const struct job_list *list, size_t at, const struct cli_metric *fact)
{
	const struct cli_job *job = &list->jobs.items[at];

	if (fact->values.n == 0)
		return NULL;
	if (fact->desc.indom != list->counted->desc.indom)
		return cli_metric_named(fact, job->cgroup);
	if (at < fact->values.n && fact->values.items[at].instance == job->id)
		return &fact->values.items[at];
	return cli_metric_value(fact, job->id);
}

static double number_or(const struct cli_value *value, double otherwise)
{
	return value && isfinite(value->number) ? value->number : otherwise;
}

static void learn(char **field, const struct cli_value *value)
{
	if (value && value->text && value->text[0])
		set_text(field, value->text);
}

static void read_facts(struct job_list *list, size_t at, const struct cli_metric facts[JOBS_N_FACTS])
{
	struct cli_job *job = &list->jobs.items[at];
	const struct cli_value *values[JOBS_N_FACTS];

	for (size_t i = 0; i < JOBS_N_FACTS; i++)
		values[i] = fact_of(list, at, &facts[i]);

	const struct cli_value *state = values[JOBS_STATE], *reason = values[JOBS_REASON],
			       *id = values[JOBS_ID];

	job->estimated = number_or(values[JOBS_DUTY], 1) < CLI_FULL_DUTY ||
			 (state && state->text && strcmp(state->text, "shared") == 0);
	job->ended = values[JOBS_ENDED];
	job->ended_at = number_or(values[JOBS_ENDED], NAN);
	job->since = number_or(values[JOBS_SINCE], NAN);
	job->complete = number_or(values[JOBS_COMPLETE], NAN);
	job->uid = number_or(values[JOBS_UID], job->uid);
	job->cpus = number_or(values[JOBS_CPUS], job->cpus);
	set_text(&job->reason, reason && reason->text ? reason->text : "");
	if (id && id->text && id->text[0] && strcmp(id->text, job->job_id) != 0) {
		set_text(&job->job_id, id->text);
		set_title(job, "job ", INT_MAX, id->text);
	}
	learn(&job->scheduler, values[JOBS_SCHEDULER]);
	learn(&job->user, values[JOBS_USER]);
	learn(&job->cpu_list, values[JOBS_CPU_LIST]);
}

void job_list_finish(struct job_list *list, struct cli_client *client,
		     const struct cli_metric facts[JOBS_N_FACTS], double time)
{
	struct json_object *labels = NULL;
	bool asked = facts[JOBS_ID].known && facts[JOBS_USER].known;
	size_t kept = 0;

	/* A job whose counters are refused or released has these, and no counts. */
	for (size_t i = JOBS_COMPLETE; i <= JOBS_STATE; i++)
		if (fabs(facts[i].time - time) < FRESH_S)
			job_list_add(list, &facts[i]);
	for (size_t i = 0; i < list->jobs.n; i++) {
		if (!list->status.items[i].listed) {
			free_job(&list->jobs.items[i]);
			continue;
		}
		list->jobs.items[kept] = list->jobs.items[i];
		if (list->status.items[i].is_new) {
			labels = asked ? labels : cli_client_labels(client, list->counted);
			asked = true;
			introduce(&list->jobs.items[kept], labels);
		}
		read_facts(list, kept++, facts);
	}
	list->jobs.n = list->status.n = kept;
	json_object_put(labels);
}
