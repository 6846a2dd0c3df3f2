/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * tally.job.by_id: the jobs whose path does not show their ID, with the ID in the instance's name. pmlogger
 * keeps names in an archive's metadata, so a job's nodes can be found without reading their samples.
 */
#include "agent/jobs/identity.h"

#include <stdio.h>
#include <string.h>

/* NULL unless it is such a job, and this client sees it. */
static const struct tally_cgroup *hidden_at(const struct job_view *view, size_t index,
					    const struct agent_client *client)
{
	const struct tally_cgroup *cgroup = tally_cgroups_at(job_view_cgroups(view), index);

	return view->at(view->data, index, client) && !strstr(cgroup->job.name, cgroup->labels.job_id)
		       ? cgroup
		       : NULL;
}

/* An ID can be there twice, as after a requeue, and PCP needs names to differ before their first space. */
static void list(void *data, const struct agent_client *client, struct agent_instances *out)
{
	const struct job_view *view = data;

	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_cgroup *cgroup = hidden_at(view, i, client);
		char name[16 + sizeof(cgroup->labels.job_id)];

		if (!cgroup)
			continue;
		snprintf(name, sizeof(name), "%d %s", cgroup->job.id, cgroup->labels.job_id);
		agent_add_instance(out, cgroup->job.id, name);
	}
}

static int fetch_paths(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct job_view *view = metric->data;

	for (size_t i = 0; i < view->size(view->data); i++) {
		const struct tally_cgroup *cgroup = hidden_at(view, i, fetch->client);

		if (cgroup)
			agent_put_string(fetch, cgroup->job.id, cgroup->job.name);
	}
	return 0;
}

int job_by_id_add(struct job_view *view, bool restricted, struct tally_err *err)
{
	static const struct agent_indom_ops indom_ops = {
		.list = list,
		.help = "The jobs whose cgroup's path does not show their ID, by instance number and ID",
	};
	static const struct agent_metric_ops ops = { .fetch = fetch_paths };
	struct agent_metric metric = {
		.name = "tally.job.by_id",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "The cgroup of each job whose path does not show its ID",
		.long_help = "The cgroup of each job whose path does not show its ID. If this is logged,\n"
			     "pmtally report finds such a job without reading every node's archives.",
		.restricted = restricted,
		.ops = &ops,
		.data = view,
	};

	if (agent_indom_add(view->agent, metric.name, &indom_ops, view, &metric.indom, err) < 0)
		return err->code;
	return agent_metric_add(view->agent, &metric, NULL, err);
}
