/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/papi/internal.h"
#include "build-config.h"
#include "demand/store.h"

enum control {
	ENABLE,
	DISABLE,
	RESET,
	STATUS,
	VERSION_TEXT,
	AUTO_ENABLE,
	MULTIPLEX,
	NUM_COUNTERS,
};

/* pmstore can print only the fixed text of a code. */
static MUST_CHECK int fitting_code(int rc)
{
	switch (rc) {
	case -ENOENT:
		return PM_ERR_NAME;
	case -EINVAL:
	case -ERANGE:
	case -EILSEQ:
		return PM_ERR_BADSTORE;
	case -ENODEV:
		return -EOPNOTSUPP;
	case -E2BIG:
	case -EDQUOT:
	case -ENAMETOOLONG:
		return PM_ERR_TOOBIG;
	default:
		return rc;
	}
}

static int store_list(const struct agent_metric *metric, const struct agent_client *client, pmAtomValue value,
		      struct tally_err *err)
{
	struct papi *papi = metric->data;
	int rc;

	if (metric->index == ENABLE)
		rc = tally_ondemand_enable(papi->ondemand, client->uid, client->gid, value.cp, err);
	else if (metric->index == DISABLE)
		rc = tally_ondemand_disable(papi->ondemand, client->uid, value.cp, err);
	else
		rc = tally_ondemand_reset(papi->ondemand, client->uid, value.cp, err);
	papi_serve_demands(papi);
	return fitting_code(rc);
}

static int store_number(const struct agent_metric *metric, const struct agent_client *client,
			pmAtomValue value, struct tally_err *err)
{
	const struct papi *papi = metric->data;

	if (metric->index == AUTO_ENABLE)
		tally_ondemand_set_auto_enable(papi->ondemand, value.ul);
	else if (value.ul <= 1)
		tally_ondemand_set_multiplex(papi->ondemand, value.ul);
	else
		return tally_fail(err, PM_ERR_BADSTORE, "it takes 0 or 1, not %lu", (unsigned long)value.ul);
	return 0;
}

static void list_enabled(struct papi *papi, uid_t uid)
{
	for (size_t i = 0; i < tally_ondemand_size(papi->ondemand); i++) {
		const struct tally_demand *demand = tally_ondemand_demand(papi->ondemand, i);

		if (tally_demand_is_enabled_by(demand, uid))
			tally_buf_printf(&papi->text, "%s%s", papi->text.length ? "," : "",
					 tally_demand_name(demand));
	}
}

/* pmstore fetches first, and gives up on a metric with no value: so even disable and reset have one. */
static int fetch_text(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;

	if (metric->index == ENABLE)
		list_enabled(papi, fetch->client->uid);
	else if (metric->index == STATUS)
		tally_reader_summary(papi_reader(papi, fetch->client), &papi->text);
	else if (metric->index == VERSION_TEXT)
		tally_buf_printf(&papi->text, TALLY_VERSION);
	return papi_put_text(papi, fetch);
}

static int want_status(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	struct papi *papi = metric->data;

	for (size_t i = 0; i < tally_ondemand_size(papi->ondemand); i++) {
		struct tally_watch *watch = tally_demand_watch(tally_ondemand_demand(papi->ondemand, i));

		if (watch)
			agent_want(fetch, watch);
	}
	return papi_reader(papi, fetch->client) ? 0 : -ENOMEM;
}

static int fetch_number(const struct agent_metric *metric, struct agent_fetch *fetch)
{
	const struct papi *papi = metric->data;
	const struct tally_settings *settings = tally_ondemand_settings(papi->ondemand);
	uint32_t value = papi->n_counters;

	if (metric->index == AUTO_ENABLE)
		value = settings->auto_enable_s;
	else if (metric->index == MULTIPLEX)
		value = settings->multiplex;
	agent_put_integer(fetch, (int)PM_IN_NULL, value);
	return 0;
}

static const struct agent_metric_ops list_ops = { .fetch = fetch_text, .store = store_list };
static const struct agent_metric_ops setting_ops = { .fetch = fetch_number, .store = store_number };
static const struct agent_metric_ops status_ops = { .want = want_status, .fetch = fetch_text };
static const struct agent_metric_ops text_ops = { .fetch = fetch_text };
static const struct agent_metric_ops number_ops = { .fetch = fetch_number };

#define LIST_HELP                                                                                            \
	"Store a list split by spaces or commas, in any letter case, with or without PAPI_.\n"               \
	"It may contain `all` and globs such as L1*. A store is all or nothing;\n"                           \
	"papi.control.status says why one failed.\n"

static const struct agent_metric controls[] = {
	{
		.name = "papi.control.enable",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "Store events to count until you disable them",
		.long_help = LIST_HELP "A native event then appears under papi.native.\n"
				       "The value is the list of events that you have enabled.",
		.restricted = true,
		.ops = &list_ops,
		.index = ENABLE,
	},
	{
		.name = "papi.control.disable",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "Store events that you no longer need",
		.long_help = LIST_HELP
		"An event is still counted while it is being fetched, or enabled by another user.",
		.restricted = true,
		.ops = &list_ops,
		.index = DISABLE,
	},
	{
		.name = "papi.control.reset",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "Store events whose values start from 0 for your later connections",
		.long_help =
			LIST_HELP "Clients that have already fetched them, and other users, see no change.",
		.restricted = true,
		.ops = &list_ops,
		.index = RESET,
	},
	{
		.name = "papi.control.status",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_INSTANT,
		.help = "What is counting on demand, and why your last store failed",
		.restricted = true,
		.ops = &status_ops,
		.index = STATUS,
	},
	{
		.name = "papi.control.auto_enable",
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_DISCRETE,
		.units = { .dimTime = 1, .scaleTime = PM_TIME_SEC },
		.help = "How long a fetch keeps an event enabled after its last client leaves; 0 for no "
			"auto-enable",
		.restricted = true,
		.ops = &setting_ops,
		.index = AUTO_ENABLE,
	},
	{
		.name = "papi.control.multiplex",
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_DISCRETE,
		.help = "1 to multiplex, 0 to refuse what does not fit",
		.restricted = true,
		.ops = &setting_ops,
		.index = MULTIPLEX,
	},
	{
		.name = "papi.available.num_counters",
		.type = PM_TYPE_U32,
		.semantics = PM_SEM_DISCRETE,
		.help = "General-purpose hardware counters of each CPU; 0 if there is no PMU",
		.ops = &number_ops,
		.index = NUM_COUNTERS,
	},
	{
		.name = "papi.available.version",
		.type = PM_TYPE_STRING,
		.semantics = PM_SEM_DISCRETE,
		.help = "The version of pmtally",
		.ops = &text_ops,
		.index = VERSION_TEXT,
	},
};

int papi_add_controls(struct papi *papi, struct tally_err *err)
{
	return papi_add_metrics(papi, controls, TALLY_COUNT_OF(controls), err);
}
