/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Half of the floor: the least that libpcp_pmda allows. Its one metric, perfevent.version, reads nothing. */

#include <pcp/pmapi.h>
#include <pcp/pmda.h>

static int name_to_id(const char *name, pmID *id, pmdaExt *ext)
{
	*id = pmID_build((unsigned)ext->e_domain, 0, 0);
	return 0;
}

static int fetch_value(pmdaMetric *metric, unsigned int instance, pmAtomValue *value)
{
	value->ul = 1;
	return PMDA_FETCH_STATIC;
}

int main(int argc, char **argv)
{
	static pmdaMetric metric = {
		.m_desc = { .type = PM_TYPE_U32, .indom = PM_INDOM_NULL, .sem = PM_SEM_DISCRETE }
	};
	pmdaOptions options = { .short_options = "d:l:",
				.long_options = (pmLongOptions[]){ PMDA_OPTIONS_END } };
	pmdaInterface dispatch = { 0 };

	pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "empty-agent", 127, "empty-agent.log", NULL);
	pmdaGetOptions(argc, argv, &options, &dispatch);
	pmdaOpenLog(&dispatch);
	dispatch.version.seven.pmid = name_to_id;
	pmdaSetFetchCallBack(&dispatch, fetch_value);
	pmdaInit(&dispatch, NULL, 0, &metric, 1);
	pmdaConnect(&dispatch);
	pmdaMain(&dispatch);
	return 0;
}
