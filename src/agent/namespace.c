/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers pmcd's questions about the name space. */
#include "agent/internal.h"
#include "base/map.h"

#include <stdlib.h>

struct piece {
	const char *text;
	size_t length;
};

typedef TALLY_LIST(struct piece) pieces;

/* PCP frees a list of names with one call, so the strings follow the pointers. */
static char **pack(const struct piece *names, size_t n)
{
	size_t size = (n + 1) * sizeof(char *);

	for (size_t i = 0; i < n; i++)
		size += names[i].length + 1;

	char **list = malloc(size);

	if (!list)
		return NULL;

	char *next = (char *)(list + n + 1);

	for (size_t i = 0; i < n; i++) {
		list[i] = next;
		next = mempcpy(next, names[i].text, names[i].length);
		*next++ = '\0';
	}
	return list;
}

int agent_answer_name(const struct agent *agent, pmID pmid, char ***out)
{
	const struct agent_record *record = agent_record_of(agent, pmid);

	if (!record)
		return PM_ERR_PMID;
	*out = pack(&(struct piece){ record->name, strlen(record->name) }, 1);
	return *out ? 1 : -ENOMEM;
}

static bool is_listed(const struct agent_record *record)
{
	const struct agent_entry *entry = record->user;

	return entry && !entry->metric.hidden;
}

/* Appends the full names of the metrics below a branch, or the names of its children. */
static MUST_CHECK int gather(const struct agent *agent, const char *branch, bool traverse, pieces *found)
{
	struct tally_map seen = { 0 };
	size_t length = strlen(branch);
	int rc = 0;

	for (size_t i = 0; i < agent_registry_size(agent->registry) && rc == 0; i++) {
		struct agent_record *record = agent_registry_at(agent->registry, i);

		if (record->kind != AGENT_RECORD_METRIC || !is_listed(record) ||
		    strncmp(record->name, branch, length) != 0 || record->name[length] != '.')
			continue;

		const char *text = traverse ? record->name : record->name + length + 1;
		struct piece name = { text, traverse ? strlen(text) : strcspn(text, ".") };

		if (!traverse && tally_map_get(&seen, name.text, name.length))
			continue;
		rc = traverse ? 0 : tally_map_put(&seen, name.text, name.length, record);
		if (rc == 0)
			rc = tally_list_push(found, name);
	}
	tally_map_free(&seen);
	return rc;
}

static MUST_CHECK int hand_over(const pieces *found, char ***names, int **statuses)
{
	*names = pack(found->items, found->n);
	*statuses = calloc(found->n + 1, sizeof(int));
	if (!*names || !*statuses) {
		free(*names);
		free(*statuses);
		*names = NULL;
		*statuses = NULL;
		return -ENOMEM;
	}
	for (size_t i = 0; i < found->n; i++)
		(*statuses)[i] =
			found->items[i].text[found->items[i].length] ? PMNS_NONLEAF_STATUS : PMNS_LEAF_STATUS;
	return (int)found->n;
}

int agent_answer_children(const struct agent *agent, const char *name, bool traverse, char ***names,
			  int **statuses)
{
	pieces found = { 0 };
	int rc = 0;

	*names = NULL;
	*statuses = NULL;
	if (agent_registry_is_branch(agent->registry, name))
		rc = gather(agent, name, traverse, &found);
	else if (!agent_registry_by_name(agent->registry, AGENT_RECORD_METRIC, name))
		rc = PM_ERR_NAME;
	else if (traverse) /* also a hidden name: pminfo and pmprobe traverse before they look up */
		rc = tally_list_push(&found, (struct piece){ name, strlen(name) });
	if (rc == 0 && found.n > 0)
		rc = hand_over(&found, names, statuses);
	free(found.items);
	return rc;
}
