/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/jobs/identity.h"

#include "agent/internal.h"
#include "base/text.h"

enum fact {
	ID,
	SCHEDULER,
	USER,
	UID,
	CPUS,
	CPU_LIST,
	CPU_TIME,
};

/* A user who is not in the passwd file gets a name once the directory server has answered. */
static const char *user_of(const struct job_view *view, struct tally_labels *labels)
{
	if (labels->has_uid && !labels->user[0] &&
	    tally_access_user_name(view->agent->access, labels->uid, labels->user, sizeof(labels->user)))
		tally_make_printable(labels->user);
	return labels->user;
}

static void label_if_known(struct tally_buf *out, const char *name, const char *text)
{
	if (text[0])
		agent_label_text(out, name, text);
}

void job_identity_label(void *view, int instance, struct tally_buf *out)
{
	struct tally_cgroup *cgroup = tally_cgroups_find(job_view_cgroups(view), instance);
	struct tally_labels *labels = &cgroup->labels;

	agent_label_text(out, "cgroup", cgroup->job.name);
	label_if_known(out, "scheduler", labels->scheduler);
	label_if_known(out, "job_id", labels->job_id);
	label_if_known(out, "slurm_job", labels->slurm_job);
	label_if_known(out, "slurm_step", labels->slurm_step);
	label_if_known(out, "unit", labels->unit);
	label_if_known(out, "container_id", labels->container_id);
	label_if_known(out, "user", user_of(view, labels));
	if (labels->has_uid)
		agent_label_number(out, "uid", labels->uid);
}

void job_identity_name_users(const struct job_view *view)
{
	for (size_t i = 0; i < view->size(view->data); i++)
		user_of(view, &tally_cgroups_at(job_view_cgroups(view), i)->labels);
}

static void put_if_known(struct agent_fetch *fetch, int instance, const char *text)
{
	if (text && text[0])
		agent_put_string(fetch, instance, text);
}

static void put_fact(const struct job_view *view, struct tally_cgroup *cgroup, enum fact fact,
		     struct agent_fetch *fetch)
{
	struct tally_labels *labels = &cgroup->labels;
	int instance = cgroup->job.id;

	switch (fact) {
	case ID:
		put_if_known(fetch, instance, labels->job_id);
		break;
	case SCHEDULER:
		put_if_known(fetch, instance, labels->scheduler);
		break;
	case USER:
		put_if_known(fetch, instance, user_of(view, labels));
		break;
	case UID:
		if (labels->has_uid)
			agent_put_integer(fetch, instance, labels->uid);
		break;
	case CPUS:
		if (cgroup->cpu_list)
			agent_put_integer(fetch, instance, cgroup->n_cpus);
		break;
	case CPU_LIST:
		put_if_known(fetch, instance, cgroup->cpu_list);
		break;
	case CPU_TIME:
		tally_cgroup_read_cpu_time(cgroup);
		if (cgroup->has_cpu_time)
			agent_put_integer(fetch, instance, cgroup->cpu_time_ns);
		break;
	}
}

static int want_cpus(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	if (job_view_cgroups(metric->data))
		tally_cgroups_read_cpus(job_view_cgroups(metric->data));
	return 0;
}

static int want(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	if (metric->index == CPUS || metric->index == CPU_LIST)
		return want_cpus(metric, fetch);
	if (metric->index >= USER) /* accounting learns the owner too */
		job_view_want(metric->data, fetch, metric->index == CPU_TIME ? NULL : "");
	return 0;
}

static int fetch_fact(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct job_view *view = metric->data;

	for (size_t i = 0; i < view->size(view->data); i++)
		if (view->at(view->data, i, fetch->client))
			put_fact(view, tally_cgroups_at(job_view_cgroups(view), i), (enum fact)metric->index,
				 fetch);
	return 0;
}

/* The metric's index is the package. */
static int fetch_cpus_in(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct job_view *view = metric->data;
	const struct tally_cpuset *online = tally_machine_online(agent_machine(view->agent));

	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_cgroup *cgroup = tally_cgroups_at(job_view_cgroups(view), i);
		struct tally_cpuset cpus;
		unsigned n = 0;

		if (!view->at(view->data, i, fetch->client) || !cgroup->cpu_list ||
		    tally_cpuset_parse(cgroup->cpu_list, &cpus, NULL) < 0)
			continue;
		tally_for_each_cpu (cpu, &cpus)
			n += tally_cpuset_has(online, cpu) &&
			     agent_package_of(view->agent, cpu) == (int)metric->index;
		if (n > 0)
			agent_put_integer(fetch, cgroup->job.id, n);
	}
	return 0;
}

static MUST_CHECK int add_packages(struct job_view *view, bool restricted, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = want_cpus, .fetch = fetch_cpus_in };
	char name[48];
	struct agent_metric metric = {
		.name = name,
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_INSTANT,
		.help = "How many of the job's CPUs are in this package; no value if none",
		.indom = view->indom,
		.restricted = restricted,
		.ops = &ops,
		.data = view,
	};
	const struct tally_machine *machine = agent_machine(view->agent);
	struct tally_cpuset firsts = *tally_machine_online(machine);

	tally_machine_one_per_unit(machine, TALLY_SCOPE_PACKAGE, &firsts);
	tally_for_each_cpu (cpu, &firsts) {
		metric.index = (size_t)agent_package_of(view->agent, cpu);
		snprintf(name, sizeof(name), "tally.job.cpus_in.package%zu", metric.index);
		if (agent_metric_add(view->agent, &metric, NULL, err) < 0)
			return err->code;
	}
	return 0;
}

int job_identity_add_metrics(struct job_view *view, bool restricted, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .want = want, .fetch = fetch_fact };
	struct agent_metric metrics[] = {
		[ID] = { .name = "tally.job.id",
			 .type = PM_TYPE_STRING,
			 .help = "The scheduler's ID of the job" },
		[SCHEDULER] = { .name = "tally.job.scheduler",
				.type = PM_TYPE_STRING,
				.help = "The job's scheduler, such as slurm, pbs, lsf, htcondor, flux or "
					"kubernetes" },
		[USER] = { .name = "tally.job.user",
			   .type = PM_TYPE_STRING,
			   .help = "The name of the job's owner" },
		[UID] = { .name = "tally.job.uid",
			  .type = PM_TYPE_U32,
			  .help = "The uid of the job's owner" },
		[CPUS] = { .name = "tally.job.cpus",
			   .type = PM_TYPE_U32,
			   .help = "How many CPUs the job may use" },
		[CPU_LIST] = { .name = "tally.job.cpu_list",
			       .type = PM_TYPE_STRING,
			       .help = "The CPUs that the job may use, as in 0-3,8" },
		[CPU_TIME] = { .name = "tally.job.cpu_time",
			       .type = PM_TYPE_U64,
			       .units = { .dimTime = 1, .scaleTime = PM_TIME_NSEC },
			       .help = "CPU time that the job has used since its counting began" },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(metrics); i++) {
		metrics[i].semantics = i == CPU_TIME ? PM_SEM_COUNTER : PM_SEM_INSTANT;
		metrics[i].indom = view->indom;
		metrics[i].restricted = restricted;
		metrics[i].ops = &ops;
	}
	if (agent_metrics_add(view->agent, metrics, TALLY_COUNT_OF(metrics), view, err) < 0)
		return err->code;
	return add_packages(view, restricted, err);
}
