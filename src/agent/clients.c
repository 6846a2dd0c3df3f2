/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmcd's clients: who they are, and what they may do. */
#include "agent/internal.h"
#include "base/text.h"
#include "job/pid_handle.h"
#include "kernel/kernel.h"

#include <stdlib.h>
#include <unistd.h>

#define MAX_SLOT (1 << 20)
#define RIGHTS_LAST_NS (30 * TALLY_SECOND)

static struct agent_session *find(const struct agent *agent, int slot)
{
	return slot >= 0 && (size_t)slot < agent->sessions.n ? agent->sessions.items[slot] : NULL;
}

static struct agent_session *find_or_begin(struct agent *agent, int slot)
{
	struct agent_session *session = find(agent, slot);

	if (session || slot < 0 || slot > MAX_SLOT)
		return session;
	while (agent->sessions.n <= (size_t)slot)
		if (tally_list_push(&agent->slot_was_used, false) < 0 ||
		    tally_list_push(&agent->sessions, NULL) < 0)
			return NULL;
	session = malloc(sizeof(*session));
	if (session)
		*session = (struct agent_session){
			.client = { .slot = slot,
				    .serial = ++agent->n_sessions,
				    .uid = (uid_t)-1,
				    .gid = TALLY_NO_GID },
			.releases_told = agent->releases - agent->released,
			.may_predate_agent = !agent->slot_was_used.items[slot] && !agent->pmcd_has_gone,
		};
	agent->slot_was_used.items[slot] = true;
	return agent->sessions.items[slot] = session;
}

const struct agent_client *agent_client_at(struct agent *agent, int slot)
{
	const struct agent_session *session = find_or_begin(agent, slot);

	return session ? &session->client : NULL;
}

void agent_client_end(struct agent *agent, int slot)
{
	struct agent_session *session = find(agent, slot);

	if (!session)
		return;
	agent_each_tree(agent, client_gone, &session->client);
	agent->sessions.items[slot] = NULL;
	free(session);
}

void agent_clients_end(struct agent *agent)
{
	for (size_t slot = 0; slot < agent->sessions.n; slot++)
		agent_client_end(agent, (int)slot);
	agent_set_profile(agent, NULL);
	agent->pmcd_has_gone = agent->n_sessions > 0; /* this also runs before the first connection */
}

static bool contradicts(const struct agent_client *client, int attribute, uint64_t number)
{
	if (attribute == PMDA_ATTR_USERID)
		return client->known && client->uid != number;
	if (attribute == PMDA_ATTR_GROUPID)
		return client->gid != TALLY_NO_GID && client->gid != number;
	return client->pid != 0 && (uint64_t)client->pid != number;
}

void agent_client_attribute(struct agent *agent, int slot, int attribute, const char *value)
{
	struct agent_session *session = find(agent, slot);
	uint64_t number;

	if ((attribute != PMDA_ATTR_USERID && attribute != PMDA_ATTR_GROUPID &&
	     attribute != PMDA_ATTR_PROCESSID) ||
	    tally_parse_u64(value, &number) < 0 || number >= UINT32_MAX)
		return;
	if (session && contradicts(&session->client, attribute, number))
		agent_client_end(agent, slot); /* another client, and the end of the last was not reported */
	session = find_or_begin(agent, slot);
	if (!session) {
		tally_log(agent->ctx, TALLY_LOG_ERROR,
			  "out of memory: a client gets only the public metrics");
		return;
	}
	if (attribute == PMDA_ATTR_USERID) {
		session->client.uid = (uid_t)number;
		session->client.known = true;
	} else if (attribute == PMDA_ATTR_GROUPID) {
		session->client.gid = (gid_t)number;
	} else {
		session->client.pid = (pid_t)number;
	}
	session->rights_until_ns = 0;
}

int agent_user_may(struct agent *agent, uid_t uid, gid_t gid, enum tally_right right)
{
	return tally_access_check(agent->access, uid, gid, right);
}

static void decide(struct agent *agent, struct agent_session *session)
{
	struct agent_client *client = &session->client;
	int read = agent_user_may(agent, client->uid, client->gid, TALLY_MAY_READ);
	int control = agent_user_may(agent, client->uid, client->gid, TALLY_MAY_CONTROL);

	client->may_read = read > 0;
	client->may_control = control > 0;
	session->undecided = read < 0 || control < 0;
}

/* A new client gets a moment for its look-ups, or its first request would always be denied. */
static void refresh_rights(struct agent *agent, struct agent_session *session)
{
	uint64_t now_ns = tally_now_ns(agent->ctx);

	if (session->rights_generation == agent->rights_generation && now_ns < session->rights_until_ns)
		return;
	decide(agent, session);
	if (session->rights_until_ns == 0) {
		if (tally_access_await(agent->access))
			agent->access_changed = true;
		decide(agent, session);
	}
	session->rights_generation = agent->rights_generation;
	session->rights_until_ns = now_ns + RIGHTS_LAST_NS;
}

struct agent_session *agent_session_at(struct agent *agent, int slot)
{
	struct agent_session *session = find_or_begin(agent, slot);

	if (session && session->client.known)
		refresh_rights(agent, session);
	return session;
}

/* In ticks since the boot; 0 if unknown. */
static uint64_t start_of(pid_t pid)
{
	struct tally_pid_handle process;
	struct tally_err err;

	if (pid == 0 || tally_pid_handle_open(pid, &process, &err) < 0)
		return 0;

	uint64_t ticks = process.start_ticks;

	tally_pid_handle_close(&process);
	return ticks;
}

/* pmcd does not say when a client connected. One on TCP has no PID, so only its slot can show that it is new.
 */
bool agent_session_saw_restart(const struct agent *agent, struct agent_session *session)
{
	bool untold = session->may_predate_agent;

	session->may_predate_agent = false;
	return untold && (agent->restarts > 0 || agent_registry_has_adopted(agent->registry)) &&
	       start_of(session->client.pid) <= start_of(getpid());
}

int agent_denial(const struct agent_session *session)
{
	return session->undecided ? PM_ERR_AGAIN : PM_ERR_PERMISSION;
}

void agent_access_collect(void *data)
{
	struct agent *agent = data;

	if (tally_access_collect(agent->access))
		agent->access_changed = true;
}

void agent_access_announce(struct agent *agent)
{
	if (!agent->access_changed)
		return;
	agent->access_changed = false;
	agent->rights_generation++;
	agent_each_tree(agent, access_changed);
}

size_t agent_count_clients(const struct agent *agent)
{
	size_t n = 0;

	for (size_t slot = 0; slot < agent->sessions.n; slot++)
		n += agent->sessions.items[slot] != NULL;
	return n;
}

void agent_clients_free(struct agent *agent)
{
	for (size_t slot = 0; slot < agent->sessions.n; slot++)
		free(agent->sessions.items[slot]);
	free(agent->sessions.items);
	free(agent->slot_was_used.items);
}
