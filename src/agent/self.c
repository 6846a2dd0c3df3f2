/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tally.agent.*, tally.config.* and tally.control.reload: the agent itself. */
#include "agent/internal.h"
#include "build-config.h"

#include <time.h>
#include <unistd.h>

enum fact {
	VERSION,
	PID,
	RESTARTS,
	CLIENTS,
	FETCHES,
	READS,
	BATCHES,
	WAKEUPS,
	CPU_TIME,
	GROUPS,
	DESCRIPTORS,
	DESCRIPTORS_NEEDED,
	DESCRIPTOR_LIMIT,
	RELEASES,
	NAMES,
	COLLISIONS,
	CONFIG_FILE,
	CONFIG_MESSAGES,
	RELOAD,
};

static uint64_t cpu_time_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * TALLY_SECOND + (uint64_t)used.tv_nsec;
}

static uint64_t number_of(const struct agent *agent, enum fact fact)
{
	struct tally_engine_stats engine;

	tally_engine_stats(agent->engine, &engine);
	switch (fact) {
	case PID:
		return (uint64_t)getpid();
	case RESTARTS:
		return agent->restarts;
	case CLIENTS:
		return agent_count_clients(agent);
	case FETCHES:
		return agent->fetches;
	case READS:
		return engine.group_reads;
	case BATCHES:
		return engine.batches;
	case WAKEUPS:
		return agent->wakeups;
	case CPU_TIME:
		return cpu_time_ns();
	case GROUPS:
		return engine.groups;
	case DESCRIPTORS:
		return engine.descriptors;
	case DESCRIPTORS_NEEDED:
		return engine.descriptors_needed;
	case DESCRIPTOR_LIMIT:
		return TALLY_MIN(agent->counter_descriptors, UINT32_MAX);
	case RELEASES:
		return agent->releases;
	case NAMES:
		return agent_registry_size(agent->registry);
	case COLLISIONS:
		return agent_registry_collisions(agent->registry);
	default:
		return agent->reloads;
	}
}

static const char *text_of(const struct agent *agent, enum fact fact)
{
	const char *origin = agent->setup.config->origin;

	if (fact == CONFIG_FILE)
		return origin ? origin : "";
	return fact == VERSION ? TALLY_VERSION : tally_buf_text(&agent->messages);
}

static int fetch_fact(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	enum fact fact = (enum fact)metric->index;

	if (metric->type == PM_TYPE_STRING)
		agent_put_string(fetch, (int)PM_IN_NULL, text_of(fetch->agent, fact));
	else
		agent_put_integer(fetch, (int)PM_IN_NULL, number_of(fetch->agent, fact));
	return 0;
}

static int store_reload(const struct agent_metric *metric, const struct agent_client *client,
			pmAtomValue value, struct tally_err *err)
{
	int rc = agent_reload(metric->data, err);

	return rc < 0 ? PM_ERR_BADSTORE : 0;
}

static const struct agent_metric_ops read_only = { .fetch = fetch_fact };
static const struct agent_metric_ops reloading = { .fetch = fetch_fact, .store = store_reload };

#define FACT(leaf, type_, semantics_, help_)                                                                 \
	.name = "tally." leaf, .type = PM_TYPE_##type_, .semantics = PM_SEM_##semantics_, .help = (help_)
#define LEVEL(leaf, help_)                                                                                   \
	{                                                                                                    \
		FACT("agent." leaf, U32, INSTANT, help_), .ops = &read_only                                  \
	}
#define COUNTER(leaf, help_)                                                                                 \
	{                                                                                                    \
		FACT("agent." leaf, U64, COUNTER, help_), .units = { .dimCount = 1 }, .ops = &read_only      \
	}
#define TEXT(leaf, help_)                                                                                    \
	{                                                                                                    \
		FACT(leaf, STRING, DISCRETE, help_), .ops = &read_only                                       \
	}

static const struct agent_metric metrics[] = {
	[VERSION] = TEXT("agent.version", "Version of pmtally"),
	[PID] = { FACT("agent.pid", U32, DISCRETE, "Process ID of the agent"), .ops = &read_only },
	[RESTARTS] = LEVEL("restarts", "Times that the agent has been restarted since the boot"),
	[CLIENTS] = LEVEL("clients", "Clients of pmcd that the agent knows of"),
	[FETCHES] = COUNTER("fetches", "Fetches that the agent has answered"),
	[READS] = COUNTER("reads", "Reads of a group of counters"),
	[BATCHES] = COUNTER("batches", "Times that several groups of a CPU were read with one interrupt"),
	[WAKEUPS] = COUNTER("wakeups", "Times that the agent woke for anything but a request"),
	[CPU_TIME] = { FACT("agent.cpu_time", U64, COUNTER, "CPU time that the agent has used"),
		       .units = { .dimTime = 1, .scaleTime = PM_TIME_NSEC }, .ops = &read_only },
	[GROUPS] = LEVEL("groups", "Groups of counters that are open, over all CPUs"),
	[DESCRIPTORS] = LEVEL("descriptors", "File descriptors that are open for counters"),
	[DESCRIPTORS_NEEDED] = LEVEL("descriptors_needed", "File descriptors that all planned counters need"),
	[DESCRIPTOR_LIMIT] = LEVEL("descriptor_limit", "File descriptors that counters may use"),
	[RELEASES] = COUNTER("releases", "Times that the counters were released to another program"),
	[NAMES] = LEVEL("names", "Metrics and instance domains that have ever been served on this node"),
	[COLLISIONS] =
		LEVEL("collisions", "Names whose identifier was taken, and so may differ on other nodes"),
	[CONFIG_FILE] = TEXT("config.file", "The config file in use; empty for the default set"),
	[CONFIG_MESSAGES] = TEXT("config.messages",
				 "What the last attempt to load the config found, one message to a line"),
	[RELOAD] = { FACT("control.reload", U32, INSTANT, "Store any number to reload the config"),
		     .long_help = "The value is the number of reloads so far. If the file is bad the store\n"
				  "fails, counting goes on as before, and tally.config.messages says why.",
		     .ops = &reloading },
};

static int start(struct agent *agent, void **state, struct tally_err *err)
{
	*state = agent;
	return agent_metrics_add(agent, metrics, TALLY_COUNT_OF(metrics), agent, err);
}

const struct agent_tree agent_self_tree = { .start = start };
