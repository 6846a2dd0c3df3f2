/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/served.h"

#include "base/file.h"

#include <endian.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>

/* libpcp exports these for pmcd. */
uint32_t *__pmFindPDUBuf(int bytes);
int __pmUnpinPDUBuf(void *words);
int __pmDecodeResult(uint32_t *words, struct served_result **out);
#ifdef PMAPI_VERSION_3
void __pmFreeResult(struct served_result *result);
#else /* PCP 5 */
#define __pmFreeResult(result) pmFreeResult((pmResult *)(result))
#endif

static void write_file(const char *path, const char *text)
{
	assert_int_equal(tally_file_replace_unsynced(path, text, strlen(text), 0644, NULL), 0);
}

static void write_machine(const struct served *rig)
{
	struct tally_buf text = { 0 };

	server_describe(rig->n_cpus, &rig->offline, &text);
	write_file(rig->machine_file, text.text);
	tally_buf_free(&text);
}

static void keep_line(void *data, enum tally_log_level level, const char *line)
{
	tally_buf_printf(data, "%s\n", line);
}

struct served *served_prepare(int n_cpus, const char *config)
{
	struct served *rig = calloc(1, sizeof(*rig));
	struct tally_machine *machine;

	if (!rig)
		abort();
	*rig = (struct served){ .n_cpus = n_cpus, .folder = "/tmp/pmtally-unit.XXXXXX" };
	assert_non_null(mkdtemp(rig->folder));
	snprintf(rig->config_file, sizeof(rig->config_file), "%s/perfevent.conf", rig->folder);
	snprintf(rig->machine_file, sizeof(rig->machine_file), "%s/machine", rig->folder);
	write_file(rig->config_file, config ? config : "");
	write_machine(rig);
	assert_int_equal(tally_machine_load(rig->machine_file, &machine, NULL), 0);
	rig->model = server_model(machine);
	tally_machine_free(machine);
	model_ctx(rig->model)->log = keep_line;
	model_ctx(rig->model)->log_data = &rig->log;
	rig->options = (struct agent_options){
		.domain = AGENT_DOMAIN,
		.config_file = config ? rig->config_file : NULL,
		.no_config = !config,
		.state_dir = rig->folder,
		.pmdas_dir = rig->folder,
		.machine_file = rig->machine_file,
		.descriptor_limit = INT32_MAX,
	};
	return rig;
}

void served_start(struct served *rig)
{
	struct tally_err err;

	agent_free(rig->agent);
	rig->agent = NULL;
	if (agent_new(model_ctx(rig->model), &rig->options, &rig->agent, &err) < 0)
		fail_msg("%s", err.text);
	served_connect(rig, SERVED_ROOT, 0, 0);
	agent_client_at(rig->agent, SERVED_PUBLIC);
	served_run(rig, 10 * TALLY_MS);
}

struct served *served_new(int n_cpus, const char *config)
{
	struct served *rig = served_prepare(n_cpus, config);

	served_start(rig);
	return rig;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static void forget_result(struct served *rig)
{
	if (rig->result)
		__pmFreeResult(rig->result);
}

void served_free(struct served *rig)
{
	forget_result(rig);
	agent_free(rig->agent);
	assert_int_equal(model_stats(rig->model).open_fds, 0);
	assert_int_equal(nftw(rig->folder, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
	model_free(rig->model);
	tally_buf_free(&rig->log);
	free(rig);
}

void served_connect(struct served *rig, int slot, uid_t uid, gid_t gid)
{
	char number[16];

	snprintf(number, sizeof(number), "%u", uid);
	agent_client_attribute(rig->agent, slot, PMDA_ATTR_USERID, number);
	snprintf(number, sizeof(number), "%u", gid);
	agent_client_attribute(rig->agent, slot, PMDA_ATTR_GROUPID, number);
}

void served_run(struct served *rig, uint64_t duration_ns)
{
	const struct tally_ctx *ctx = model_ctx(rig->model);
	uint64_t end_ns = tally_now_ns(ctx) + duration_ns;

	agent_work(rig->agent);
	for (uint64_t now_ns; (now_ns = tally_now_ns(ctx)) < end_ns;) {
		uint64_t next_ns = agent_deadline(rig->agent);

		model_advance(rig->model, TALLY_MIN(TALLY_MAX(next_ns, now_ns + 1000), end_ns) - now_ns);
		agent_work(rig->agent);
	}
}

int served_reload(struct served *rig, const char *config)
{
	struct tally_err err;

	write_file(rig->config_file, config);

	int rc = agent_reload(rig->agent, &err);

	agent_work(rig->agent);
	return rc;
}

void served_set_online(struct served *rig, int cpu, bool online)
{
	(online ? tally_cpuset_remove : tally_cpuset_add)(&rig->offline, cpu);
	model_set_online(rig->model, cpu, online);
	write_machine(rig);
	if (rig->agent) {
		agent_cpu_changed(rig->agent, cpu);
		agent_work(rig->agent);
	}
}

pmID served_pmid(const struct served *rig, const char *name)
{
	pmID pmid = PM_ID_NULL;

	if (agent_answer_pmid(rig->agent, name, &pmid) < 0)
		fail_msg("%s is not a metric\n%s", name, tally_buf_text(&rig->log));
	return pmid;
}

static pmDesc describe(const struct served *rig, const char *name)
{
	pmDesc desc = { 0 };

	assert_int_equal(agent_answer_desc(rig->agent, served_pmid(rig, name), &desc), 0);
	return desc;
}

int served_fetch_ids(struct served *rig, int slot, const pmID *pmids, size_t n)
{
	struct agent_pdu pdu;
	int rc = agent_answer_fetch(rig->agent, slot, pmids, n, &pdu);

	if (rc < 0)
		return rc;

	size_t bytes = pdu.parts[0].iov_len + pdu.parts[1].iov_len;
	uint32_t *words = __pmFindPDUBuf((int)bytes);

	memcpy(mempcpy(words, pdu.parts[0].iov_base, pdu.parts[0].iov_len), pdu.parts[1].iov_base,
	       pdu.parts[1].iov_len);
	words[0] = be32toh(words[0]); /* as libpcp does on receiving it */
	assert_int_equal(words[0], bytes);
	forget_result(rig);
	assert_int_equal(__pmDecodeResult(words, &rig->result), 0);
	__pmUnpinPDUBuf(words);
	assert_int_equal(rig->result->numpmid, n);
	return 0;
}

const pmValueSet *served_fetch(struct served *rig, int slot, const char *name)
{
	pmID pmid = served_pmid(rig, name);

	agent_work(rig->agent);
	assert_int_equal(served_fetch_ids(rig, slot, &pmid, 1), 0);
	return rig->result->vset[0];
}

static const pmValue *find_value(const pmValueSet *set, int instance)
{
	const pmValue *values = set->vlist;

	for (int i = 0; i < set->numval; i++)
		if (values[i].inst == instance)
			return &values[i];
	return NULL;
}

double served_number(struct served *rig, int slot, const char *name, int instance)
{
	const pmValueSet *set = served_fetch(rig, slot, name);
	const pmValue *value = find_value(set, instance);
	pmAtomValue atom = { .d = NAN };

	if (value)
		assert_int_equal(
			pmExtractValue(set->valfmt, value, describe(rig, name).type, &atom, PM_TYPE_DOUBLE),
			0);
	return atom.d;
}

const char *served_text(struct served *rig, int slot, const char *name, int instance)
{
	const pmValue *value = find_value(served_fetch(rig, slot, name), instance);

	return value ? (const char *)value->value.pval + PM_VAL_HDR_SIZE : NULL;
}

int served_store(struct served *rig, int slot, const char *name, const char *value)
{
	pmDesc desc = describe(rig, name);
	pmValueSet set = {
		.pmid = desc.pmid, .numval = 1, .valfmt = PM_VAL_INSITU, .vlist = { { .inst = -1 } }
	};
	agent_result values = { .numpmid = 1, .vset = { &set } };
	size_t length = PM_VAL_HDR_SIZE + strlen(value) + 1;
	pmValueBlock *block = test_malloc(length + sizeof(*block));

	*block = (pmValueBlock){ .vtype = PM_TYPE_STRING, .vlen = length & PM_VAL_VLEN_MAX };
	memcpy((char *)block + PM_VAL_HDR_SIZE, value, strlen(value) + 1);
	if (desc.type == PM_TYPE_STRING) {
		set.valfmt = PM_VAL_DPTR;
		set.vlist[0].value.pval = block;
	} else {
		set.vlist[0].value.lval = (int)strtoul(value, NULL, 10);
	}

	int rc = agent_answer_store(rig->agent, slot, &values);

	test_free(block);
	agent_work(rig->agent);
	return rc;
}

static void free_instances(pmInResult *result)
{
	for (int i = 0; i < result->numinst; i++)
		free(result->namelist[i]);
	free(result->namelist);
	free(result->instlist);
	free(result);
}

const char *served_instances(struct served *rig, int slot, const char *name)
{
	static char text[4096];
	pmInResult *result;
	size_t length = 0;

	assert_int_equal(
		agent_answer_instance(rig->agent, slot, describe(rig, name).indom, -1, NULL, &result), 0);
	text[0] = '\0';
	for (int i = 0; i < result->numinst && length < sizeof(text); i++)
		length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%s", i ? " " : "",
					   result->namelist[i]);
	free_instances(result);
	return text;
}

int served_event(struct served *rig, const char *event)
{
	pmInResult *result;

	if (agent_answer_instance(rig->agent, SERVED_ROOT, describe(rig, "tally.event.state").indom, -1,
				  event, &result) < 0)
		return -1;

	int instance = result->instlist[0];

	free_instances(result);
	return instance;
}
