/* SPDX-License-Identifier: GPL-2.0-or-later */
/* papi.process.*, papi.attached.* and papi.control.attach and .detach */

#include "agent/jobs/view.h"
#include "agent/papi/papi.h"
#include "job/attached_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A script goes on as soon as its store returns, so a store waits this long for the counters to open. */
#define STORE_WAIT_NS (250 * TALLY_MS)

/* The metric of one of the set's demands. */
struct served {
	char *leaf; /* below papi.process */
	const struct agent_metric *metric;
	bool listed;
};

struct process_tree {
	struct job_view view;
	struct tally_processes *processes;
	TALLY_LIST(struct served) served;
	uint64_t ondemand_generation, saved_generation;
	bool multiplex, is_configured;
	char state_file[PATH_MAX];
};

static struct tally_attacher user_of(const struct agent_client *client)
{
	return (struct tally_attacher){ client->uid, client->gid };
}

static size_t count_processes(void *data)
{
	return tally_processes_size(((const struct process_tree *)data)->processes);
}

static const struct tally_job *process_at(void *data, size_t index, const struct agent_client *client)
{
	const struct process_tree *tree = data;

	if (!client->may_read || !tally_processes_shows(tree->processes, index, user_of(client)))
		return NULL;
	return &tally_processes_at(tree->processes, index)->job;
}

static void refresh(void *data)
{
	tally_processes_look(((const struct process_tree *)data)->processes);
}

static void label(void *data, int instance, struct tally_buf *out)
{
	agent_label_number(out, "pid", instance);
}

static bool counts_for_processes(const struct tally_event *event)
{
	for (size_t i = 0; event && i < event->parts.n; i++)
		if (event->parts.items[i].system_only || event->parts.items[i].kind == TALLY_KIND_UNCORE)
			return false;
	return event != NULL;
}

/* NULL if memory ran out. */
static const struct served *serve(struct process_tree *tree, size_t index, const struct tally_demand *demand)
{
	bool is_native = tally_demand_is_native(demand),
	     listed = counts_for_processes(tally_demand_event(demand));
	const struct tally_named *preset = is_native ? NULL : tally_preset(index);
	struct served made = { 0 };

	if (index == tree->served.n) {
		if (tally_list_reserve(&tree->served, index + 1) < 0 ||
		    asprintf(&made.leaf, "%s%s", is_native ? "native." : "", tally_demand_leaf(demand)) < 0)
			return NULL;
		tree->served.items[tree->served.n++] = made;
	}

	struct served *served = &tree->served.items[index];

	if (!served->metric || served->listed != listed)
		served->metric = job_view_add_count(
			&tree->view, "papi.process", served->leaf,
			(struct agent_metric){
				.type = PM_TYPE_64,
				.units = agent_units(preset ? preset->unit : "count"),
				.help = preset ? preset->description : tally_demand_name(demand),
				.long_help =
					"Counted for each process in papi.control.attach, with its threads "
					"and its\n"
					"new children, while the event is in anyone's papi.control.enable.\n"
					"papi.attached.complete and .reason say whether a value is complete.",
				.restricted = true,
				.hidden = !listed,
			});
	served->listed = listed;
	return served;
}

static void follow_ondemand(struct process_tree *tree, bool force)
{
	const struct tally_ondemand *ondemand = agent_papi_ondemand(tree->view.agent);
	const struct tally_settings *settings = tally_ondemand_settings(ondemand);
	bool multiplex = settings->multiplex, failed = false;

	if (!force && tree->ondemand_generation == tally_ondemand_generation(ondemand) &&
	    tree->multiplex == multiplex)
		return;

	struct tally_policy policy = tally_policy_for(settings, TALLY_FOR_PROCESS);
	tally_job_events events = { 0 };

	tree->ondemand_generation = tally_ondemand_generation(ondemand);
	tree->multiplex = multiplex;
	for (size_t i = 0; i < tally_ondemand_size(ondemand) && !failed; i++) {
		const struct tally_demand *demand = tally_ondemand_demand(ondemand, i);
		const struct served *served = serve(tree, i, demand);

		failed = !served ||
			 (served->listed && tally_demand_is_enabled(demand) &&
			  tally_list_push(&events,
					  (struct tally_job_event){ served->leaf, tally_demand_event(demand),
								    NULL }) < 0);
	}
	if (failed)
		tally_log(agent_ctx(tree->view.agent), TALLY_LOG_ERROR,
			  "out of memory: some events are not counted for attached processes");
	tally_processes_configure(tree->processes, events, &policy, settings->keep_final_ns);
}

static void save(struct process_tree *tree)
{
	struct agent *agent = tree->view.agent;
	struct tally_err err;

	if (tree->saved_generation == tally_processes_generation(tree->processes))
		return;
	tree->saved_generation = tally_processes_generation(tree->processes);
	if (tally_attachments_save(tree->processes, tree->state_file, agent_boot_id(agent), &err) < 0)
		tally_log(agent_ctx(agent), TALLY_LOG_WARNING, "attachments will not survive a restart: %s",
			  err.text);
}

static MUST_CHECK int parse_pids(const char *list, tally_pids *out, struct tally_err *err)
{
	AUTO_FREE char *copy = strdup(list);
	pid_t pid;

	if (!copy)
		return tally_no_memory(err);
	for (char *rest = copy, *word; (word = tally_next_event_name(&rest));) {
		if (tally_parse_pid(word, &pid, err) < 0)
			return err->code;
		if (out->n == TALLY_MAX_PROCESSES)
			return tally_fail(err, -EDQUOT, "a list can have at most %d PIDs",
					  TALLY_MAX_PROCESSES);
		if (tally_list_push(out, pid) < 0)
			return tally_no_memory(err);
	}
	return out->n > 0 ? 0 : tally_fail(err, -EINVAL, "the list of PIDs is empty");
}

enum control {
	ATTACH,
	DETACH,
};

static int store(const struct agent_metric *metric, const struct agent_client *client, pmAtomValue value,
		 struct tally_err *err)
{
	struct process_tree *tree = metric->data;
	tally_pids pids = { 0 };
	int rc = parse_pids(value.cp, &pids, err);

	follow_ondemand(tree, false);
	tally_processes_look(tree->processes);
	if (rc == 0)
		rc = metric->index == ATTACH
			     ? tally_processes_attach(tree->processes, user_of(client), &pids, err)
			     : tally_processes_detach(tree->processes, client->uid, &pids, err);
	free(pids.items);
	if (rc == -EPERM)
		return PM_ERR_PERMISSION;
	return rc == -EINVAL ? PM_ERR_BADSTORE : rc == -EDQUOT ? PM_ERR_TOOBIG : rc;
}

/* pmstore fetches first, and gives up on a metric with no value: so detach has one too. */
static int fetch_control(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct process_tree *tree = metric->data;
	struct tally_buf *text = &tree->view.text;

	tally_buf_clear(text);
	for (size_t i = 0; i < tally_processes_size(tree->processes) && metric->index == ATTACH; i++) {
		const struct tally_process *process = tally_processes_at(tree->processes, i);

		if (!process->job.ended_ns && tally_process_attacher(process, fetch->client->uid) != SIZE_MAX)
			tally_buf_printf(text, "%s%d", text->length ? "," : "", process->proc.pid);
	}
	agent_put_string(fetch, (int)PM_IN_NULL, tally_buf_text(text));
	return 0;
}

static MUST_CHECK int add_controls(struct process_tree *tree, struct tally_err *err)
{
	static const struct agent_metric_ops ops = { .fetch = fetch_control, .store = store };
	struct agent_metric metric = {
		.name = "papi.control.attach",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "Store PIDs to count every enabled event for, under papi.process",
		.long_help = "Store a list of PIDs, split by spaces or commas, of processes that you could "
			     "trace.\n"
			     "A store is all or nothing; papi.control.status says why one failed.\n"
			     "The value is the list of running processes that you have attached.",
		.restricted = true,
		.ops = &ops,
		.data = tree,
		.index = ATTACH,
	};
	int rc = agent_metric_add(tree->view.agent, &metric, NULL, err);

	metric.name = "papi.control.detach";
	metric.help = "Store PIDs that you have attached and no longer need";
	metric.long_help =
		"A process and its counts are forgotten once every user who attached it has detached.";
	metric.index = DETACH;
	return rc < 0 ? rc : agent_metric_add(tree->view.agent, &metric, NULL, err);
}

static void on_exit_of_one(void *state)
{
	tally_processes_reap(((const struct process_tree *)state)->processes);
}

static void stop(void *state)
{
	struct process_tree *tree = state;

	if (tree->processes)
		agent_remove_fd(tree->view.agent, tally_processes_fd(tree->processes));
	tally_processes_free(tree->processes);
	for (size_t i = 0; i < tree->served.n; i++)
		free(tree->served.items[i].leaf);
	free(tree->served.items);
	job_view_clear(&tree->view);
	free(tree);
}

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	static const struct agent_indom_ops ops = {
		.list = job_view_list,
		.label = label,
		.help = "The attached processes that you could trace; the instance number is the PID",
	};
	struct process_tree *tree = calloc(1, sizeof(*tree));

	if (!tree)
		return tally_no_memory(err);
	tree->view = (struct job_view){
		.agent = agent, .data = tree, .size = count_processes, .at = process_at, .refresh = refresh
	};
	snprintf(tree->state_file, sizeof(tree->state_file), "%s/attached", agent_state_dir(agent));

	int rc = tally_processes_new(agent_ctx(agent), agent_engine(agent), &tree->processes);

	if (rc < 0 ||
	    (rc = agent_add_fd(agent, tally_processes_fd(tree->processes), on_exit_of_one, tree)) < 0) {
		stop(tree);
		return tally_fail(err, rc, "cannot wait for processes to exit: %s", strerror(-rc));
	}
	tally_processes_limit(tree->processes, agent_spare_descriptors(agent),
			      agent_counter_descriptors(agent));
	if (agent_indom_add(agent, "papi.process", &ops, &tree->view, &tree->view.indom, err) < 0 ||
	    job_view_add_facts(&tree->view, "papi.attached", true, err) < 0 || add_controls(tree, err) < 0) {
		stop(tree);
		return err->code;
	}
	*state = tree;
	return 0;
}

static bool may_still_control(void *agent, uid_t uid, gid_t gid)
{
	return agent_user_may(agent, uid, gid, TALLY_MAY_CONTROL) != 0;
}

static void access_changed(void *state)
{
	const struct process_tree *tree = state;

	tally_processes_revoke(tree->processes, may_still_control, tree->view.agent);
}

static void configure(void *state)
{
	struct process_tree *tree = state;
	struct agent *agent = tree->view.agent;
	struct tally_err err;

	follow_ondemand(tree, true);
	if (!tree->is_configured &&
	    tally_attachments_restore(tree->processes, tree->state_file, agent_boot_id(agent), &err) < 0)
		tally_log(agent_ctx(agent), TALLY_LOG_WARNING, "%s", err.text);
	tree->is_configured = true;
	access_changed(tree);
}

static void stored(void *state, const struct agent_client *client, const struct agent_metric *metric,
		   const struct tally_err *failure)
{
	struct process_tree *tree = state;

	if (failure)
		return;
	follow_ondemand(tree, false);
	tally_processes_settle(tree->processes, STORE_WAIT_NS);
	save(tree);
}

static void work(void *state)
{
	struct process_tree *tree = state;

	if (!tree->is_configured)
		return;
	follow_ondemand(tree, false);
	tally_processes_work(tree->processes, AGENT_SLICE_NS);
	save(tree);
}

static uint64_t deadline(void *state)
{
	return tally_processes_deadline(((const struct process_tree *)state)->processes);
}

const struct agent_tree agent_process_tree = {
	.start = start,
	.stop = stop,
	.configure = configure,
	.access_changed = access_changed,
	.stored = stored,
	.work = work,
	.deadline = deadline,
};
