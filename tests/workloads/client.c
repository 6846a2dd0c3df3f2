/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * A PCP client that stays connected, for tests/rig. It uses libpcp alone, and none of the code under test.
 * Each line of input is a request in JSON, and each gets one line back:
 *
 *   ["fetch", NAME...]      {NAME: {"values": [[INSTANCE NAME or null, VALUE]...], "error": TEXT or null}...}
 *   ["store", NAME, VALUE]  null, or PCP's text for the error
 */

#include <json-c/json.h>
#include <pcp/pmapi.h>

static struct json_object *error_text(int code)
{
	return code < 0 ? json_object_new_string(pmErrStr(code)) : NULL;
}

static const char *word(struct json_object *request, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(request, index));
}

static int look_up(const char *name, pmDesc *desc)
{
	pmID id;
	int rc = pmLookupName(1, &name, &id);

	return rc < 0 ? rc : pmLookupDesc(id, desc);
}

static struct json_object *value_of(const pmValueSet *set, int index, int type)
{
	pmAtomValue atom;

	if (pmExtractValue(set->valfmt, &set->vlist[index], type, &atom, type) < 0)
		return NULL;
	switch (type) {
	case PM_TYPE_32:
		return json_object_new_int64(atom.l);
	case PM_TYPE_U32:
		return json_object_new_int64(atom.ul);
	case PM_TYPE_64:
		return json_object_new_int64(atom.ll);
	case PM_TYPE_U64:
		return json_object_new_uint64(atom.ull);
	case PM_TYPE_FLOAT:
		return json_object_new_double(atom.f);
	case PM_TYPE_DOUBLE:
		return json_object_new_double(atom.d);
	case PM_TYPE_STRING: {
		struct json_object *text = json_object_new_string(atom.cp);

		free(atom.cp);
		return text;
	}
	default:
		return NULL;
	}
}

/* An instance that the agent does not name shows as its number. */
static struct json_object *name_of(int instance, int n, const int *instances, char **names)
{
	for (int i = 0; i < n; i++) {
		if (instances[i] == instance)
			return json_object_new_string(names[i]);
	}
	return instance == (int)PM_IN_NULL ? NULL : json_object_new_int(instance);
}

static struct json_object *describe(const pmValueSet *set, const pmDesc *desc, int code)
{
	struct json_object *metric = json_object_new_object(), *values = json_object_new_array();
	int *instances = NULL, n_values = set ? set->numval : 0;
	char **names = NULL;
	int n_names = n_values > 0 && desc->indom != PM_INDOM_NULL
			      ? pmGetInDom(desc->indom, &instances, &names)
			      : 0;

	for (int i = 0; i < n_values; i++) {
		struct json_object *pair = json_object_new_array();

		json_object_array_add(pair, name_of(set->vlist[i].inst, n_names, instances, names));
		json_object_array_add(pair, value_of(set, i, desc->type));
		json_object_array_add(values, pair);
	}
	if (n_names > 0) {
		free(instances);
		free(names);
	}
	json_object_object_add(metric, "values", values);
	json_object_object_add(metric, "error", error_text(set ? n_values : code));
	return metric;
}

static struct json_object *fetch(struct json_object *request)
{
	size_t n_words = json_object_array_length(request);
	struct json_object *reply = json_object_new_object();
	pmDesc *descs = calloc(n_words, sizeof(*descs));
	pmID *ids = calloc(n_words, sizeof(*ids));
	const char **names = calloc(n_words, sizeof(*names));
	pmResult *result = NULL;
	int n = 0;

	if (!descs || !ids || !names)
		abort();
	for (size_t i = 1; i < n_words; i++) {
		int code = look_up(word(request, i), &descs[n]);

		if (code < 0) {
			json_object_object_add(reply, word(request, i), describe(NULL, NULL, code));
		} else {
			names[n] = word(request, i);
			ids[n] = descs[n].pmid;
			n++;
		}
	}

	int rc = n > 0 ? pmFetch(n, ids, &result) : -1;

	for (int i = 0; i < n; i++)
		json_object_object_add(reply, names[i],
				       describe(rc < 0 ? NULL : result->vset[i], &descs[i], rc));
	if (rc >= 0)
		pmFreeResult(result);
	free(descs);
	free(ids);
	free(names);
	return reply;
}

/* Without the fetch that pmstore makes first, as pmproxy does. Takes strings and 32-bit numbers. */
static int store(const char *name, const char *text)
{
	pmDesc desc;
	int rc = look_up(name, &desc);

	if (rc < 0)
		return rc;

	size_t bytes = PM_VAL_HDR_SIZE + strlen(text) + 1;
	pmValueBlock *block = calloc(1, bytes + sizeof(*block));
	pmValueSet set = { .pmid = desc.pmid, .numval = 1, .valfmt = PM_VAL_INSITU };
	pmResult result = { .numpmid = 1, .vset = { &set } };

	if (!block)
		abort();
	set.vlist[0] = (pmValue){ .inst = (int)PM_IN_NULL, .value.lval = (int)strtoul(text, NULL, 10) };
	if (desc.type == PM_TYPE_STRING) {
		block->vtype = PM_TYPE_STRING;
		block->vlen = bytes & 0xffffff;
		memcpy((char *)block + PM_VAL_HDR_SIZE, text, bytes - PM_VAL_HDR_SIZE);
		set.valfmt = PM_VAL_DPTR;
		set.vlist[0].value.pval = block;
	}
	rc = pmStore(&result);
	free(block);
	return rc;
}

int main(int argc, char **argv)
{
	int context = pmNewContext(PM_CONTEXT_HOST, argc > 1 ? argv[1] : "local:");
	char *line = NULL;
	size_t room = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (context < 0) {
		fprintf(stderr, "client: cannot connect: %s\n", pmErrStr(context));
		return 1;
	}
	puts("ready");
	while (getline(&line, &room, stdin) > 0) {
		struct json_object *request = json_tokener_parse(line);
		struct json_object *reply = strcmp(word(request, 0), "fetch") == 0
						    ? fetch(request)
						    : error_text(store(word(request, 1), word(request, 2)));

		puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
		json_object_put(reply);
		json_object_put(request);
	}
	free(line);
	pmDestroyContext(context);
	return 0;
}
