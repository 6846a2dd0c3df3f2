/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one event loop. Between two requests it makes a single system call, and it sets no timer of its own. */
#include "agent/internal.h"
#include "kernel/kernel.h"

#include <limits.h>
#include <sys/epoll.h>

#define BATCH 32

static MUST_CHECK int add_source(struct agent *agent, struct agent_source source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = source.fd };

	if (tally_list_reserve(&agent->sources, agent->sources.n + 1) < 0)
		return -ENOMEM;
	if (epoll_ctl(agent->epoll_fd, EPOLL_CTL_ADD, source.fd, &event) < 0)
		return tally_errno();
	return tally_list_push(&agent->sources, source);
}

int agent_add_fd(struct agent *agent, int fd, void (*ready)(void *data), void *data)
{
	return add_source(agent, (struct agent_source){ fd, false, ready, data });
}

int agent_add_request_fd(struct agent *agent, int fd, void (*ready)(void *data), void *data)
{
	return add_source(agent, (struct agent_source){ fd, true, ready, data });
}

static struct agent_source *find_source(const struct agent *agent, int fd)
{
	for (size_t i = 0; i < agent->sources.n; i++)
		if (agent->sources.items[i].fd == fd)
			return &agent->sources.items[i];
	return NULL;
}

void agent_remove_fd(struct agent *agent, int fd)
{
	const struct agent_source *source = find_source(agent, fd);

	if (!source)
		return;
	epoll_ctl(agent->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	tally_list_remove(&agent->sources, (size_t)(source - agent->sources.items));
}

static void work(struct agent *agent)
{
	if (tally_is_past(agent->ctx, agent->replan_at_ns))
		agent_setup_replan(agent);
	if (tally_is_past(agent->ctx, tally_engine_deadline(agent->engine)))
		tally_engine_work(agent->engine, AGENT_SLICE_NS);
	agent_access_announce(agent);
	agent_each_tree(agent, work);
	agent_registry_save(agent->registry);
	agent_reply_trim(agent->reply);
}

void agent_work(struct agent *agent)
{
	tally_engine_limit_time(agent->engine, AGENT_TIME_LIMIT_NS);
	work(agent);
	tally_engine_limit_time(agent->engine, TALLY_NEVER);
}

uint64_t agent_deadline(const struct agent *agent)
{
	uint64_t soonest_ns = tally_engine_deadline(agent->engine);

	for (size_t i = 0; i < agent->n_trees; i++) {
		uint64_t due_ns =
			agent->trees[i]->deadline ? agent->trees[i]->deadline(agent->states[i]) : TALLY_NEVER;

		soonest_ns = TALLY_MIN(soonest_ns, due_ns);
	}
	return TALLY_MIN(soonest_ns, agent->replan_at_ns);
}

static int timeout_ms(const struct agent *agent, uint64_t limit_ns)
{
	uint64_t left_ns = tally_time_left(agent->ctx, agent_deadline(agent));

	limit_ns = TALLY_MIN(limit_ns, left_ns);
	if (limit_ns == TALLY_NEVER)
		return -1;
	return (int)TALLY_MIN(limit_ns / TALLY_MS + (limit_ns % TALLY_MS > 0), INT_MAX);
}

/* A source is looked up when its turn comes, since an earlier one may have removed it. */
static bool serve(struct agent *agent, const struct epoll_event *events, int n, bool requests)
{
	bool served = false;

	for (int i = 0; i < n; i++) {
		const struct agent_source *source = find_source(agent, events[i].data.fd);

		if (source && source->requests == requests) {
			source->ready(source->data);
			served = true;
		}
	}
	return served;
}

int agent_step(struct agent *agent, uint64_t limit_ns)
{
	struct epoll_event events[BATCH];
	int n = epoll_wait(agent->epoll_fd, events, BATCH, timeout_ms(agent, limit_ns));

	if (n < 0 && errno != EINTR)
		return tally_errno();
	/* A request that is among these waits for all that comes before it. */
	tally_engine_limit_time(agent->engine, AGENT_TIME_LIMIT_NS);
	if (serve(agent, events, n, false) || n <= 0) {
		agent->wakeups++;
		work(agent);
	}
	if (serve(agent, events, n, true))
		agent_work(agent);
	return 0;
}
