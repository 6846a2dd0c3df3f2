/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Instance domains and labels. */
#include "agent/internal.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MAX_LABEL_BYTES 255

/* Collects the instances that match a request: all, or one by number or by name. */
struct agent_instances {
	int wanted;
	const char *wanted_name;
	TALLY_LIST(int) numbers;
	TALLY_LIST(char *) names;
	bool failed;
};

int agent_indom_add(struct agent *agent, const char *name, const struct agent_indom_ops *ops, void *data,
		    struct agent_indom **out, struct tally_err *err)
{
	struct agent_record *record;
	int rc = agent_registry_add(agent->registry, AGENT_RECORD_INDOM, name, (struct agent_shape){ 0 },
				    &record, err);

	if (rc < 0)
		return rc;
	if (!record->user && !(record->user = malloc(sizeof(struct agent_indom))))
		return tally_no_memory(err);
	*out = record->user;
	**out = (struct agent_indom){ pmInDom_build((unsigned)agent->options.domain, record->id), ops, data };
	return 0;
}

static const struct agent_record *record_of(const struct agent *agent, pmInDom number)
{
	if (pmInDom_domain(number) != (unsigned)agent->options.domain)
		return NULL;
	return agent_registry_by_id(agent->registry, AGENT_RECORD_INDOM, pmInDom_serial(number));
}

struct agent_indom *agent_indom_of(const struct agent *agent, pmInDom number)
{
	const struct agent_record *record = record_of(agent, number);

	return record ? record->user : NULL;
}

/* PCP lets the part before the first space stand for a name. */
static bool is_called(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);

	return strncmp(name, wanted, length) == 0 &&
	       (name[length] == '\0' || (name[length] == ' ' && !strchr(wanted, ' ')));
}

void agent_add_instance(struct agent_instances *instances, int instance, const char *name)
{
	if (instances->failed || (instances->wanted != (int)PM_IN_NULL && instance != instances->wanted) ||
	    (instances->wanted_name && !is_called(name, instances->wanted_name)))
		return;

	char *copy = strdup(name);

	if (!copy || tally_list_push(&instances->numbers, instance) < 0 ||
	    tally_list_push(&instances->names, copy) < 0) {
		free(copy);
		instances->failed = true;
	}
}

static void free_instances(struct agent_instances *instances)
{
	for (size_t i = 0; i < instances->names.n; i++)
		free(instances->names.items[i]);
	free(instances->names.items);
	free(instances->numbers.items);
}

/* One that only an earlier run served is empty. */
static MUST_CHECK int list(struct agent *agent, int slot, pmInDom number, struct agent_instances *out)
{
	const struct agent_session *session = agent_session_at(agent, slot);
	const struct agent_indom *indom = agent_indom_of(agent, number);

	if (!record_of(agent, number))
		return PM_ERR_INDOM;
	if (session && indom)
		indom->ops->list(indom->data, &session->client, out);
	return !session || out->failed ? -ENOMEM : 0;
}

int agent_answer_instance(struct agent *agent, int slot, pmInDom indom, int instance, const char *name,
			  pmInResult **out)
{
	struct agent_instances found = { .wanted = name ? (int)PM_IN_NULL : instance, .wanted_name = name };
	int rc = list(agent, slot, indom, &found);

	if (rc == 0 && found.numbers.n == 0 && (name || instance != (int)PM_IN_NULL))
		rc = PM_ERR_INST;
	if (rc == 0 && !(*out = malloc(sizeof(**out))))
		rc = -ENOMEM;
	if (rc < 0) {
		free_instances(&found);
		return rc;
	}
	**out = (pmInResult){ indom, (int)found.numbers.n, found.numbers.items, found.names.items };
	return 0;
}

/* Labels */

static void begin_label(struct tally_buf *labels, const char *name)
{
	tally_buf_printf(labels, "%s\"%s\":", labels->length > 0 ? "," : "", name);
}

void agent_label_number(struct tally_buf *labels, const char *name, int64_t number)
{
	begin_label(labels, name);
	tally_buf_printf(labels, "%lld", (long long)number);
}

void agent_label_text(struct tally_buf *labels, const char *name, const char *text)
{
	char safe[MAX_LABEL_BYTES + 1];

	snprintf(safe, sizeof(safe), "%s", text);
	begin_label(labels, name);
	tally_buf_add(labels, "\"", 1);
	for (const char *next = tally_make_printable(safe); *next; next++) {
		if (*next == '"' || *next == '\\')
			tally_buf_add(labels, "\\", 1);
		tally_buf_add(labels, next, 1);
	}
	tally_buf_add(labels, "\"", 1);
}

static MUST_CHECK int label_instance(const struct agent_indom *indom, int instance, struct tally_buf *scratch,
				     pmLabelSet *out)
{
	pmLabelSet *set = NULL;

	tally_buf_clear(scratch);
	indom->ops->label(indom->data, instance, scratch);
	if (scratch->failed)
		return -ENOMEM;

	int rc = scratch->length > 0 ? pmdaAddLabels(&set, "{%s}", scratch->text) : 0;

	if (set) {
		pmdaAddLabelFlags(set, PM_LABEL_INSTANCES);
		*out = *set;
		free(set);
	}
	out->inst = (unsigned)instance;
	return TALLY_MIN(rc, 0);
}

static MUST_CHECK int label_instances(struct agent *agent, int slot, const struct agent_indom *indom,
				      pmLabelSet **out)
{
	struct agent_instances all = { .wanted = (int)PM_IN_NULL };
	struct tally_buf scratch = { 0 };
	int rc = list(agent, slot, indom->number, &all), n = (int)all.numbers.n;
	pmLabelSet *sets = rc == 0 && n > 0 ? calloc(all.numbers.n, sizeof(*sets)) : NULL;

	if (rc == 0 && n > 0 && !sets)
		rc = -ENOMEM;
	for (int i = 0; i < n && rc == 0; i++)
		rc = label_instance(indom, all.numbers.items[i], &scratch, &sets[i]);
	*out = sets;
	if (rc < 0 && sets) {
		pmFreeLabelSets(*out, n);
		*out = NULL; /* NOLINT(clang-analyzer-unix.Malloc): that has freed it */
	}
	tally_buf_free(&scratch);
	free_instances(&all);
	return rc < 0 ? rc : n;
}

static int label_set(const char *json, int type, pmLabelSet **out)
{
	int rc = json ? pmdaAddLabels(out, "%s", json) : 0;

	if (rc < 0 || !*out)
		return TALLY_MIN(rc, 0);
	pmdaAddLabelFlags(*out, type);
	return 1;
}

int agent_answer_label(struct agent *agent, int slot, unsigned ident, int type, pmLabelSet **out)
{
	const struct agent_indom *indom = agent_indom_of(agent, ident);

	*out = NULL;
	if (type == PM_LABEL_DOMAIN) /* pmdaperfevent's, which archives and dashboards already have */
		return label_set("{\"agent\":\"perfevent\"}", type, out);
	if (type == PM_LABEL_INDOM && indom)
		return label_set(indom->ops->labels, type, out);
	if (type == PM_LABEL_INSTANCES && indom && indom->ops->label)
		return label_instances(agent, slot, indom, out);
	return 0;
}

/* CPUs */

void agent_add_cpu(struct agent_instances *instances, int instance, int cpu)
{
	char name[16];

	snprintf(name, sizeof(name), "cpu%d", cpu);
	agent_add_instance(instances, instance, name);
}

void agent_label_cpu(const struct agent *agent, int cpu, struct tally_buf *labels)
{
	struct tally_topology where = tally_machine_topology(agent->setup.machine, cpu);

	agent_label_number(labels, "cpu", cpu);
	if (where.core >= 0)
		agent_label_number(labels, "core", where.core);
	if (where.package >= 0)
		agent_label_number(labels, "package", where.package);
	if (where.node >= 0)
		agent_label_number(labels, "node", where.node);
}

static void list_cpus(void *agent, const struct agent_client *client, struct agent_instances *out)
{
	tally_for_each_cpu (cpu, agent_cpus(agent))
		agent_add_cpu(out, cpu, cpu);
}

static void label_cpu(void *agent, int cpu, struct tally_buf *labels)
{
	agent_label_cpu(agent, cpu, labels);
}

int agent_cpu_indom_start(struct agent *agent, struct tally_err *err)
{
	static const struct agent_indom_ops ops = { list_cpus, label_cpu,
						    "The CPUs that are online and not excluded",
						    AGENT_CPU_INDOM_LABELS };

	return agent_indom_add(agent, "cpu", &ops, agent, &agent->cpu_indom, err);
}

struct agent_indom *agent_cpu_indom(const struct agent *agent)
{
	return agent->cpu_indom;
}
