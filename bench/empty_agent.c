/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Half of the floor: the least that libpcp_pmda allows. It reads nothing and builds nothing: every fetch gets
 * a result that was made at the start. perfevent.version has one value in it, and any other name one for each
 * CPU, or as many as $EMPTY_AGENT_CPUS says.
 *
 * With $EMPTY_AGENT_READS it is the whole floor: at each fetch it also reads a modelled group of that many
 * events on each CPU, and throws the counts away.
 */

#include "agent/agent.h"
#include "bench/modelled_reads.h"

#include <unistd.h>

#define MOST_METRICS 1024

static pmValueSet *value_sets[2];
static agent_result *result;
static struct bench_groups groups;

static pmValueSet *make_values(unsigned item, int n)
{
	pmValueSet *set = calloc(1, sizeof(*set) + (size_t)n * sizeof(pmValue));
	pmValue *values = set ? set->vlist : NULL;
	pmValueBlock *block = calloc(1, sizeof(*block) + sizeof(uint64_t));

	if (!set || !block)
		abort();
	*block = (pmValueBlock){ .vtype = PM_TYPE_U64, .vlen = PM_VAL_HDR_SIZE + sizeof(uint64_t) };
	*set = (pmValueSet){ .pmid = pmID_build(AGENT_DOMAIN, 0, item), .numval = n, .valfmt = PM_VAL_DPTR };
	values[0].value.pval = block;
	for (int i = 1; i < n; i++)
		values[i] = (pmValue){ .inst = i, .value.pval = block };
	return set;
}

static int name_to_id(const char *name, pmID *id, pmdaExt *ext)
{
	*id = value_sets[strcmp(name, "perfevent.version") != 0]->pmid;
	return 0;
}

static int describe(pmID id, pmDesc *out, pmdaExt *ext)
{
	*out = (pmDesc){ .pmid = id, .type = PM_TYPE_U64, .indom = PM_INDOM_NULL, .sem = PM_SEM_COUNTER };
	return 0;
}

static int fetch(int n, pmID *ids, agent_result **out, pmdaExt *ext)
{
	pmValueSet **sets = result->vset;

	if (n > MOST_METRICS)
		return PM_ERR_TOOBIG;
	bench_groups_read(&groups);
	for (int i = 0; i < n; i++)
		sets[i] = value_sets[ids[i] != value_sets[0]->pmid];
	result->numpmid = n;
	*out = result;
	return 0;
}

static void keep_result(agent_result *sent)
{
}

int main(int argc, char **argv)
{
	pmdaOptions options = { .short_options = "d:l:",
				.long_options = (pmLongOptions[]){ PMDA_OPTIONS_END } };
	pmdaInterface dispatch = { 0 };
	const char *cpus = getenv("EMPTY_AGENT_CPUS"), *reads = getenv("EMPTY_AGENT_READS");
	int n_cpus = (int)(cpus ? strtol(cpus, NULL, 10) : sysconf(_SC_NPROCESSORS_ONLN));

	if (reads)
		bench_groups_open(&groups, model_new(n_cpus), n_cpus, strtoul(reads, NULL, 10));
	value_sets[0] = make_values(0, 1);
	value_sets[1] = make_values(1, n_cpus);
	result = calloc(1, sizeof(*result) + MOST_METRICS * sizeof(pmValueSet *));
	if (!result)
		return 1;
	pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "empty-agent", AGENT_DOMAIN, "empty-agent.log", NULL);
	pmdaGetOptions(argc, argv, &options, &dispatch);
	pmdaOpenLog(&dispatch);
	dispatch.version.seven.pmid = name_to_id;
	dispatch.version.seven.desc = describe;
	dispatch.version.seven.fetch = fetch;
	pmdaSetResultCallBack(&dispatch, keep_result);
	pmdaConnect(&dispatch);
	pmdaMain(&dispatch);
	return 0;
}
