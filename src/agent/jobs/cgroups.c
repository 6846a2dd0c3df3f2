/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tally.cgroup.*, tally.job.* and tally.jobs.* */

#include "agent/jobs/identity.h"

#include "agent/internal.h"

#include <stddef.h>
#include <stdlib.h>

typedef TALLY_LIST(const struct agent_metric *) metric_list;

struct cgroup_tree {
	struct tally_cgroups *cgroups; /* first, for identity.h. NULL until a config names some */
	struct job_view view;
	bool is_accounted;
	uint64_t explained_for; /* a fetch's serial */
	metric_list counts;
	bool hidden;
	struct tally_err failure; /* why none can be watched */
};

static size_t count_cgroups(void *data)
{
	const struct cgroup_tree *tree = data;

	return tree->cgroups ? tally_cgroups_size(tree->cgroups) : 0;
}

static const struct tally_job *cgroup_at(void *data, size_t index, const struct agent_client *client)
{
	const struct cgroup_tree *tree = data;

	return tree->hidden && !client->may_read ? NULL : &tally_cgroups_at(tree->cgroups, index)->job;
}

static bool want_all(void *data, uint64_t max_age_ns)
{
	const struct cgroup_tree *tree = data;

	if (tree->is_accounted)
		tally_cgroups_want(tree->cgroups, max_age_ns);
	return tree->is_accounted;
}

static void after_read(void *state)
{
	const struct cgroup_tree *tree = state;

	if (tree->is_accounted)
		tally_cgroups_take_counts(tree->cgroups);
}

static const char *method_of(const struct cgroup_tree *tree, const char **reason)
{
	*reason = tree->failure.text;
	return tree->cgroups && !tree->failure.code ? tally_cgroups_method(tree->cgroups, reason) : "none";
}

static int fetch_method(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const char *reason, *method = method_of(metric->data, &reason);

	agent_put_string(fetch, (int)PM_IN_NULL, metric->index == 0 ? method : reason);
	return 0;
}

static int fetch_total(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct cgroup_tree *tree = metric->data;
	struct tally_cgroups_stats stats = { 0 };
	uint64_t value;

	if (tree->cgroups)
		stats = tally_cgroups_stats(tree->cgroups);
	else if (metric->index == offsetof(struct tally_cgroups_stats, descriptor_limit))
		return 0;
	memcpy(&value, (const char *)&stats + metric->index, sizeof(value));
	agent_put_integer(fetch, (int)PM_IN_NULL, value);
	return 0;
}

#define TOTAL(member, kind, text)                                                                            \
	{                                                                                                    \
		.name = "tally.jobs." #member, .semantics = (kind), .help = (text),                          \
		.index = offsetof(struct tally_cgroups_stats, member)                                        \
	}

static const struct agent_metric totals[] = {
	TOTAL(watched, PM_SEM_INSTANT, "Cgroups that are being counted"),
	TOTAL(refused, PM_SEM_COUNTER, "Cgroups that could not be counted when they appeared"),
	TOTAL(missed, PM_SEM_COUNTER, "Cgroups that were removed before they could be counted"),
	TOTAL(rescans, PM_SEM_COUNTER, "Rescans of the cgroups after the queue of their changes overflowed"),
	TOTAL(descriptors, PM_SEM_INSTANT, "File descriptors set aside for watched cgroups"),
	TOTAL(descriptor_limit, PM_SEM_INSTANT, "The most file descriptors that watched cgroups may have"),
};

static MUST_CHECK int add_fixed_metrics(struct cgroup_tree *tree, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .fetch = fetch_total };
	static const struct agent_metric_ops method_ops = { .fetch = fetch_method };
	static const struct agent_metric methods[] = {
		{ .name = "tally.jobs.accounting",
		  .type = PM_TYPE_STRING,
		  .semantics = PM_SEM_INSTANT,
		  .help = "How cgroups are counted: bpf, kernel (with counters of their own) or none",
		  .ops = &method_ops },
		{ .name = "tally.jobs.accounting_reason",
		  .type = PM_TYPE_STRING,
		  .semantics = PM_SEM_INSTANT,
		  .help = "Why cgroups are not counted with BPF",
		  .ops = &method_ops },
	};

	if (job_view_add_facts(&tree->view, "tally.job", tree->hidden, err) < 0 ||
	    job_identity_add_metrics(&tree->view, tree->hidden, err) < 0 ||
	    job_by_id_add(&tree->view, tree->hidden, err) < 0 ||
	    agent_metrics_add(tree->view.agent, methods, TALLY_COUNT_OF(methods), tree, err) < 0)
		return err->code;
	for (size_t i = 0; i < TALLY_COUNT_OF(totals); i++) {
		struct agent_metric metric = totals[i];

		metric.type = PM_TYPE_U64;
		metric.units = agent_units("count");
		metric.ops = &ops;
		metric.data = tree;
		if (agent_metric_add(tree->view.agent, &metric, NULL, err) < 0)
			return err->code;
	}
	return 0;
}

static void stop(void *state)
{
	struct cgroup_tree *tree = state;

	if (tree->cgroups)
		agent_remove_fd(tree->view.agent, tally_cgroups_fd(tree->cgroups));
	tally_cgroups_free(tree->cgroups);
	job_view_clear(&tree->view);
	free(tree->counts.items);
	free(tree);
}

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	static const struct agent_indom_ops ops = {
		.list = job_view_list,
		.label = job_identity_label,
		.help = "The cgroups that the config names, by their path below the cgroup mount",
	};
	struct cgroup_tree *tree = calloc(1, sizeof(*tree));

	if (!tree)
		return tally_no_memory(err);
	tree->view = (struct job_view){
		.agent = agent, .data = tree, .size = count_cgroups, .at = cgroup_at, .want_all = want_all
	};

	if (agent_indom_add(agent, "tally.cgroup", &ops, &tree->view, &tree->view.indom, err) < 0 ||
	    add_fixed_metrics(tree, err) < 0) {
		stop(tree);
		return err->code;
	}
	*state = tree;
	return 0;
}

static void work(void *state)
{
	const struct cgroup_tree *tree = state;

	if (tree->cgroups && tally_cgroups_work(tree->cgroups, AGENT_SLICE_NS))
		job_identity_name_users(&tree->view);
}

static void on_change(void *state)
{
	const struct cgroup_tree *tree = state;

	tally_cgroups_read(tree->cgroups);
	work(state);
}

static MUST_CHECK int begin_watching(struct cgroup_tree *tree, struct tally_err *err)
{
	struct agent *agent = tree->view.agent;
	struct tally_cgroupfs fs;
	int rc = tally_cgroupfs_find(TALLY_MOUNTS_FILE, &fs, err);

	if (rc < 0 || (rc = tally_cgroups_new(agent_ctx(agent), agent_engine(agent), &fs,
					      agent_boot_id(agent), &tree->cgroups, err)) < 0)
		return rc;
	rc = agent_add_fd(agent, tally_cgroups_fd(tree->cgroups), on_change, tree);
	if (rc < 0) {
		tally_cgroups_free(tree->cgroups);
		tree->cgroups = NULL;
		return tally_fail(err, rc, "cannot wait for cgroups: %s", strerror(-rc));
	}
	tally_log(agent_ctx(agent), TALLY_LOG_INFO, "watching v%d cgroups below %s", fs.version, fs.mount);
	return 0;
}

static const struct agent_metric *add_count(struct cgroup_tree *tree, const struct tally_config_event *line)
{
	const struct tally_named *named = tally_preset_find(line->leaf);

	if (!named)
		named = tally_catalog_find_portable(agent_catalog(tree->view.agent), line->leaf);
	return job_view_add_count(
		&tree->view, "tally.cgroup", line->leaf,
		(struct agent_metric){
			.type = PM_TYPE_U64,
			.units = agent_units(named ? named->unit : "count"),
			.help = named ? named->description : line->typed,
			.long_help =
				"Counted for each cgroup that the config names, with the cgroups below it.\n"
				"tally.job.complete says whether a value covers all of its job,\n"
				"and tally.job.reason why not, or why there is no value.",
			.restricted = tree->hidden,
		});
}

static void serve_counts(struct cgroup_tree *tree, const struct tally_config *config)
{
	metric_list old = tree->counts;

	tree->counts = (metric_list){ 0 };
	for (size_t s = 0; s < config->cgroups.n; s++) {
		const tally_config_events *lines = &config->cgroups.items[s].events;

		for (size_t i = 0; i < lines->n; i++) {
			const struct agent_metric *metric = add_count(tree, &lines->items[i]);

			tally_list_drop(&old, metric);
			tally_list_drop(&tree->counts, metric);
			if (metric && tally_list_push(&tree->counts, metric) < 0)
				tally_log(agent_ctx(tree->view.agent), TALLY_LOG_ERROR,
					  "out of memory: tally.event.* lacks %s", metric->name);
		}
	}
	for (size_t i = 0; i < old.n; i++)
		agent_metric_retire(tree->view.agent, old.items[i]);
	free(old.items);
}

static void configure(void *state)
{
	struct cgroup_tree *tree = state;
	struct agent *agent = tree->view.agent;
	const struct tally_config *config = agent_config(agent);
	struct tally_err err;

	tree->hidden = config->access.hide_cgroups;
	if (add_fixed_metrics(tree, &err) < 0)
		tally_log(agent_ctx(agent), TALLY_LOG_ERROR, "cannot update tally.job.*: %s", err.text);
	serve_counts(tree, config);

	const char *reason, *before = method_of(tree, &reason);

	tree->failure = (struct tally_err){ 0 };
	if ((!tree->cgroups && config->cgroups.n > 0 && begin_watching(tree, &tree->failure) < 0) ||
	    (tree->cgroups &&
	     tally_cgroups_configure(tree->cgroups, config, tally_machine_online(agent_machine(agent)),
				     agent_descriptor_limit(agent), &tree->failure) < 0))
		tally_log(agent_ctx(agent), TALLY_LOG_WARNING, "no cgroup is counted: %s",
			  tree->failure.text);

	const char *method = method_of(tree, &reason);

	tree->is_accounted = strcmp(method, "bpf") == 0;
	if (strcmp(method, before) != 0)
		tally_log(agent_ctx(agent), TALLY_LOG_INFO, "job accounting: %s%s%s", method,
			  reason[0] ? ", because " : "", reason);
	work(tree);
}

static uint64_t deadline(void *state)
{
	const struct cgroup_tree *tree = state;

	return tree->cgroups ? tally_cgroups_deadline(tree->cgroups) : TALLY_NEVER;
}

static void explain(void *state, struct agent_fetch *fetch)
{
	struct cgroup_tree *tree = state;

	if (fetch->reply && tree->explained_for != fetch->serial) /* the call before the read */
		want_all(tree, fetch->max_age_ns);
	tree->explained_for = fetch->serial;
	for (size_t i = 0; i < tree->counts.n && (!tree->hidden || fetch->client->may_read); i++)
		job_view_explain(
			&tree->view, tree->counts.items[i], fetch, tree->cgroups ? "idle" : "refused",
			tree->cgroups ? "no cgroup that matches is being counted" : tree->failure.text);
}

const struct agent_tree agent_cgroup_tree = {
	.start = start,
	.stop = stop,
	.configure = configure,
	.work = work,
	.deadline = deadline,
	.after_read = after_read,
	.explain = explain,
};
