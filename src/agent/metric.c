/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of metrics: each hangs from its record in the registry. */
#include "agent/internal.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* PCP orders the bit fields so that they make the same word in either byte order. The low byte is padding. */
union unit_word {
	pmUnits units;
	uint32_t bits;
};

static uint32_t pack_units(pmUnits units)
{
	return (union unit_word){ .units = units }.bits >> 8;
}

static pmUnits unpack_units(uint32_t packed)
{
	return (union unit_word){ .bits = packed << 8 }.units;
}

pmUnits agent_units(const char *unit)
{
	if (strcmp(unit, "byte") == 0)
		return (pmUnits){ .dimSpace = 1, .scaleSpace = PM_SPACE_BYTE };
	if (strcmp(unit, "nanosec") == 0)
		return (pmUnits){ .dimTime = 1, .scaleTime = PM_TIME_NSEC };
	return (pmUnits){ .dimCount = unit[0] != '\0' && strcmp(unit, "microjoule") != 0 };
}

struct agent_shape agent_shape_of(const struct agent_metric *metric)
{
	uint32_t serial = metric->indom ? pmInDom_serial(metric->indom->number) : 0;

	return (struct agent_shape){ (uint32_t)metric->type, (uint32_t)metric->semantics,
				     pack_units(metric->units),
				     metric->indom && serial == 0 ? AGENT_SERIAL_ZERO : serial };
}

static MUST_CHECK int set_text(char **text, const char *wanted)
{
	char *copy = wanted ? strdup(wanted) : NULL;

	if (wanted && !copy)
		return -ENOMEM;
	free(*text);
	*text = copy;
	return 0;
}

static struct agent_entry *entry_for(struct agent_record *record)
{
	struct agent_entry *entry = record->user;

	if (!entry && (entry = calloc(1, sizeof(*entry)))) {
		entry->record = record;
		entry->metric = (struct agent_metric){ .name = record->name, .hidden = true };
		record->user = entry;
	}
	return entry;
}

int agent_metric_add(struct agent *agent, const struct agent_metric *metric, const struct agent_metric **out,
		     struct tally_err *err)
{
	struct agent_record *record;
	int rc = agent_registry_add(agent->registry, AGENT_RECORD_METRIC, metric->name,
				    agent_shape_of(metric), &record, err);

	if (rc < 0)
		return rc;

	struct agent_entry *entry = entry_for(record);

	if (!entry || set_text(&entry->help, metric->help) < 0 ||
	    set_text(&entry->long_help, metric->long_help) < 0)
		return tally_no_memory(err);
	if (entry->metric.hidden != metric->hidden)
		agent->changes |= PMCD_NAMES_CHANGE;
	agent->asked_pmids.n = 0;
	entry->metric = *metric;
	entry->metric.name = record->name;
	entry->metric.help = entry->help;
	entry->metric.long_help = entry->long_help;
	if (out)
		*out = &entry->metric;
	return 0;
}

int agent_metrics_add(struct agent *agent, const struct agent_metric *metrics, size_t n, void *data,
		      struct tally_err *err)
{
	for (size_t i = 0; i < n; i++) {
		struct agent_metric metric = metrics[i];

		metric.data = data;
		metric.index = i;
		if (agent_metric_add(agent, &metric, NULL, err) < 0)
			return err->code;
	}
	return 0;
}

int agent_metric_check(const struct agent *agent, const char *name, struct tally_err *err)
{
	return agent_registry_check(agent->registry, AGENT_RECORD_METRIC, name, err);
}

void agent_metric_hide(struct agent *agent, const struct agent_metric *metric, bool hidden)
{
	struct agent_entry *entry = (struct agent_entry *)metric;

	if (!entry || entry->metric.hidden == hidden)
		return;
	entry->metric.hidden = hidden;
	agent->changes |= PMCD_NAMES_CHANGE;
}

void agent_metric_retire(struct agent *agent, const struct agent_metric *metric)
{
	struct agent_entry *entry = (struct agent_entry *)metric;

	if (!entry)
		return;
	agent_metric_hide(agent, metric, true);
	entry->metric.ops = NULL;
	agent->asked_pmids.n = 0;
}

bool agent_metric_is_known(const struct agent *agent, const char *name)
{
	return agent_registry_by_name(agent->registry, AGENT_RECORD_METRIC, name) != NULL;
}

size_t agent_metric_count(const struct agent *agent, const char *prefix)
{
	size_t n = 0, length = strlen(prefix);

	for (size_t i = 0; i < agent_registry_size(agent->registry); i++) {
		const struct agent_record *record = agent_registry_at(agent->registry, i);

		n += record->kind == AGENT_RECORD_METRIC && tally_starts_with(record->name, prefix) &&
		     record->name[length] == '.';
	}
	return n;
}

const struct agent_record *agent_record_of(const struct agent *agent, pmID pmid)
{
	if (pmID_domain(pmid) != (unsigned)agent->options.domain)
		return NULL;
	return agent_registry_by_id(agent->registry, AGENT_RECORD_METRIC,
				    pmID_cluster(pmid) << AGENT_ITEM_BITS | pmID_item(pmid));
}

struct agent_entry *agent_entry_of(const struct agent *agent, pmID pmid)
{
	const struct agent_record *record = agent_record_of(agent, pmid);

	return record ? record->user : NULL;
}

int agent_answer_pmid(const struct agent *agent, const char *name, pmID *out)
{
	const struct agent_record *record =
		agent_registry_by_name(agent->registry, AGENT_RECORD_METRIC, name);

	if (!record)
		return agent_registry_is_branch(agent->registry, name) ? PM_ERR_NONLEAF : PM_ERR_NAME;
	*out = pmID_build((unsigned)agent->options.domain, record->id >> AGENT_ITEM_BITS,
			  record->id & ((1U << AGENT_ITEM_BITS) - 1));
	return 0;
}

int agent_answer_desc(const struct agent *agent, pmID pmid, pmDesc *out)
{
	const struct agent_record *record = agent_record_of(agent, pmid);

	if (!record)
		return PM_ERR_PMID;
	*out = (pmDesc){
		.pmid = pmid,
		.type = (int)record->shape.type,
		.indom = record->shape.indom ? pmInDom_build((unsigned)agent->options.domain,
							     record->shape.indom % AGENT_SERIAL_ZERO)
					     : PM_INDOM_NULL,
		.sem = (int)record->shape.semantics,
		.units = unpack_units(record->shape.units),
	};
	return 0;
}

static const char *metric_text(const struct agent *agent, pmID pmid, bool one_line)
{
	const struct agent_entry *entry = agent_entry_of(agent, pmid);

	if (!entry || !entry->help)
		return "An event that was counted once, and is not now";
	return one_line || !entry->long_help ? entry->help : entry->long_help;
}

int agent_answer_text(const struct agent *agent, unsigned ident, int type, const char **out)
{
	if (type & PM_TEXT_PMID) {
		if (!agent_record_of(agent, ident))
			return PM_ERR_PMID;
		*out = metric_text(agent, ident, type & PM_TEXT_ONELINE);
		return 0;
	}

	const struct agent_indom *indom = agent_indom_of(agent, ident);

	*out = indom ? indom->ops->help : NULL;
	return *out ? 0 : PM_ERR_TEXT;
}

void agent_metrics_free(struct agent *agent)
{
	for (size_t i = 0; agent->registry && i < agent_registry_size(agent->registry); i++) {
		struct agent_record *record = agent_registry_at(agent->registry, i);
		struct agent_entry *entry = record->kind == AGENT_RECORD_METRIC ? record->user : NULL;

		if (entry) {
			free(entry->help);
			free(entry->long_help);
		}
		free(record->user);
	}
}
