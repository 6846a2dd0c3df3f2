/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's life, and what the trees may ask of it. */
#include "agent/adopt.h"
#include "agent/internal.h"
#include "kernel/kernel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

/* A smaller difference between the clocks is the time between reading them. */
#define CLOCK_STEP_S 0.1
#define OWN_DESCRIPTORS 32 /* for pmcd, the loop, files and look-ups of users */

static MUST_CHECK int open_registry(struct agent *agent)
{
	char *path;

	if (asprintf(&path, "%s/registry", agent->options.state_dir) < 0)
		return -ENOMEM;

	int rc = agent_registry_open(agent->ctx, path, &agent->registry);

	free(path);
	return rc;
}

/* The rest is for pmcd, files, and the processes and cgroups that are watched. */
static size_t descriptors_for_counters(size_t limit)
{
	size_t headroom = TALLY_MIN(TALLY_MAX(limit / 8, 48), 4096);

	return TALLY_MAX(limit - TALLY_MIN(headroom, limit), 1);
}

static MUST_CHECK int make_parts(struct agent *agent)
{
	const struct agent_options *options = &agent->options;

	agent->descriptor_limit =
		options->descriptor_limit ? options->descriptor_limit : tally_raise_descriptor_limit();
	agent->counter_descriptors = descriptors_for_counters(agent->descriptor_limit);
	agent->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	agent->reply = agent_reply_new();
	if (agent->epoll_fd < 0)
		return tally_errno();
	if (!agent->reply)
		return -ENOMEM;

	int rc = open_registry(agent);

	if (rc < 0 || (rc = tally_access_new(
			       agent->ctx, options->directory ? options->directory : &tally_system_directory,
			       &agent->access)) < 0)
		return rc;
	return agent_add_fd(agent, tally_access_fd(agent->access), agent_access_collect, agent);
}

static MUST_CHECK int start_trees(struct agent *agent, struct tally_err *err)
{
	const struct agent_tree *const trees[] = { &agent_self_tree,	   &agent_events_tree,
						   &agent_configured_tree, &agent_papi_tree,
						   &agent_process_tree,	   &agent_cgroup_tree };
	int rc = agent_cpu_indom_start(agent, err);

	_Static_assert(TALLY_COUNT_OF(trees) <= AGENT_MAX_TREES, "raise AGENT_MAX_TREES");
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < TALLY_COUNT_OF(trees); i++) {
		rc = trees[i]->start(agent, &agent->states[i], err);
		if (rc < 0)
			return rc;
		agent->trees[agent->n_trees++] = trees[i];
	}
	return 0;
}

static MUST_CHECK int start(struct agent *agent, struct tally_err *err)
{
	agent_note_start(agent);

	int rc = make_parts(agent);

	if (rc < 0)
		return tally_fail(err, rc, "cannot start: %s", strerror(-rc));
	if (agent_adopt(agent->ctx, agent->options.state_dir, &agent->registry, err) < 0)
		return err->code; /* under other identifiers, it would end every logger */
	if (!agent->options.machine_file)
		agent_listen_for_hotplug(
			agent); /* before the machine is read, so that nothing falls between */
	rc = agent_setup_load(agent, err);
	if (rc < 0)
		return rc;
	if (agent->options.drop_privileges)
		agent_drop_privileges(agent); /* before there is a thread, which would keep its own */
	rc = start_trees(agent, err);
	return rc < 0 ? rc : agent_setup_apply(agent, err);
}

int agent_new(struct tally_ctx *ctx, const struct agent_options *options, struct agent **out,
	      struct tally_err *err)
{
	struct agent *agent = calloc(1, sizeof(*agent));

	if (!agent)
		return tally_no_memory(err);
	agent->ctx = ctx;
	agent->options = *options;
	agent->epoll_fd = agent->uevent_fd = -1;
	agent->replan_at_ns = TALLY_NEVER;

	int rc = start(agent, err);

	if (rc < 0) {
		agent_free(agent);
		return rc;
	}
	agent_work(agent);
	*out = agent;
	return 0;
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	while (agent->n_trees > 0) {
		size_t last = --agent->n_trees;

		if (agent->trees[last]->stop)
			agent->trees[last]->stop(agent->states[last]);
	}
	tally_engine_free(agent->engine);
	agent_setup_free(&agent->setup);
	agent_clients_free(agent);
	agent_metrics_free(agent);
	agent_registry_free(agent->registry);
	agent_reply_free(agent->reply);
	tally_access_free(agent->access);
	if (agent->uevent_fd >= 0)
		close(agent->uevent_fd);
	if (agent->epoll_fd >= 0)
		close(agent->epoll_fd);
	tally_buf_free(&agent->messages);
	free(agent->asked_pmids.items);
	free(agent->asked.items);
	free(agent->sources.items);
	free(agent->samples.items);
	free(agent);
}

void agent_set_released(struct agent *agent, bool released)
{
	if (agent->released == released)
		return;
	agent->released = released;
	agent->releases += released;
	tally_engine_release(agent->engine, released);
}

bool agent_is_settled(const struct agent *agent)
{
	return tally_engine_deadline(agent->engine) != 0;
}

double agent_epoch_seconds(struct agent *agent, uint64_t when_ns)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);

	double zero_s = (double)wall.tv_sec + ((double)wall.tv_nsec - (double)tally_now_ns(agent->ctx)) / 1e9;

	if (fabs(zero_s - agent->clock_zero_s) > CLOCK_STEP_S)
		agent->clock_zero_s = zero_s;
	return agent->clock_zero_s + (double)when_ns / 1e9;
}

void *agent_tree_state(const struct agent *agent, const struct agent_tree *tree)
{
	for (size_t i = 0; i < agent->n_trees; i++)
		if (agent->trees[i] == tree)
			return agent->states[i];
	return NULL;
}

struct tally_ctx *agent_ctx(const struct agent *agent)
{
	return agent->ctx;
}

struct tally_engine *agent_engine(const struct agent *agent)
{
	return agent->engine;
}

const char *agent_state_dir(const struct agent *agent)
{
	return agent->options.state_dir;
}

const char *agent_pmdas_dir(const struct agent *agent)
{
	return agent->options.pmdas_dir;
}

const char *agent_boot_id(const struct agent *agent)
{
	return agent->boot_id;
}

size_t agent_descriptor_limit(const struct agent *agent)
{
	return agent->descriptor_limit;
}

size_t agent_counter_descriptors(const struct agent *agent)
{
	return agent->counter_descriptors;
}

size_t agent_spare_descriptors(const struct agent *agent)
{
	size_t rest =
		agent->descriptor_limit - TALLY_MIN(agent->counter_descriptors, agent->descriptor_limit);

	return rest - TALLY_MIN(rest, OWN_DESCRIPTORS);
}

const struct tally_config *agent_config(const struct agent *agent)
{
	return agent->setup.config;
}

struct tally_catalog *agent_catalog(const struct agent *agent)
{
	return agent->setup.catalog;
}

const struct tally_machine *agent_machine(const struct agent *agent)
{
	return agent->setup.machine;
}

int agent_package_of(const struct agent *agent, int cpu)
{
	int number = tally_machine_topology(agent->setup.machine, cpu).package;

	return TALLY_MAX(number, 0);
}

const struct tally_cpuset *agent_cpus(const struct agent *agent)
{
	return &agent->cpus;
}
