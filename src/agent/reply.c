/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Builds a fetch's result in memory that is kept from one fetch to the next. PCP is told not to free it, so a
 * steady fetch allocates nothing.
 */
#include "agent/internal.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (TALLY_MAX_CPUS * NUMBER_BYTES) /* so that one holds any plain set's blocks */
#define MAX_STRING_BYTES ((size_t)32 << 10)
#define KEEP_BYTES ((size_t)32 << 20)
#define MAX_REPLY_BYTES ((size_t)256 << 20)
#define NUMBER_BYTES (PM_VAL_HDR_SIZE + sizeof(uint64_t))
#define SET_HEADER offsetof(pmValueSet, vlist)

struct span {
	size_t offset; /* in `sets`, which moves as it grows */
	size_t bytes;  /* with its blocks */
};

struct agent_reply {
	TALLY_LIST(char) result, sets;
	TALLY_LIST(struct span) spans;
	TALLY_LIST(char *) chunks; /* of value blocks, which never move */
	size_t n_chunks_used;
	char *block;
	size_t block_room;
	size_t bytes;
	int failure;
	const pmProfile *profile;

	/* The open set */
	struct span span;
	pmID pmid;
	int type;
	bool include;			  /* instances that `exceptions` does not list */
	const pmInDomProfile *exceptions; /* may be NULL */
};

struct agent_reply *agent_reply_new(void)
{
	return calloc(1, sizeof(struct agent_reply));
}

static void release(struct agent_reply *reply)
{
	for (size_t i = 0; i < reply->chunks.n; i++)
		free(reply->chunks.items[i]);
	free(reply->chunks.items);
	free(reply->result.items);
	free(reply->sets.items);
	free(reply->spans.items);
	*reply = (struct agent_reply){ .profile = reply->profile };
}

void agent_reply_free(struct agent_reply *reply)
{
	if (reply)
		release(reply);
	free(reply);
}

void agent_reply_trim(struct agent_reply *reply)
{
	if (reply->bytes > KEEP_BYTES)
		release(reply);
}

/* Profiles */

static int compare_instances(const void *a, const void *b)
{
	return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static int compare_indoms(const void *a, const void *b)
{
	const pmInDomProfile *left = a, *right = b;

	return (left->indom > right->indom) - (left->indom < right->indom);
}

void agent_set_profile(struct agent *agent, pmProfile *profile)
{
	agent->reply->profile = profile;
	if (!profile || profile->profile_len <= 0)
		return;
	qsort(profile->profile, (size_t)profile->profile_len, sizeof(*profile->profile), compare_indoms);
	for (pmInDomProfile *one = profile->profile; one < profile->profile + profile->profile_len; one++)
		if (one->instances_len > 0)
			qsort(one->instances, (size_t)one->instances_len, sizeof(int), compare_instances);
}

static void choose_profile(struct agent_reply *reply, const struct agent_indom *indom)
{
	const pmProfile *profile = indom ? reply->profile : NULL;
	const pmInDomProfile *own = NULL;

	if (profile && profile->profile_len > 0)
		own = bsearch(&(pmInDomProfile){ .indom = indom->number }, profile->profile,
			      (size_t)profile->profile_len, sizeof(*own), compare_indoms);
	reply->include = !profile || (own ? own->state : profile->state) == PM_PROFILE_INCLUDE;
	reply->exceptions = own && own->instances_len > 0 ? own : NULL;
}

static inline bool is_wanted(const struct agent_reply *reply, int instance)
{
	const pmInDomProfile *exceptions = reply->exceptions;

	return reply->include !=
	       (exceptions && bsearch(&instance, exceptions->instances, (size_t)exceptions->instances_len,
				      sizeof(int), compare_instances));
}

/* Memory. After a failure nothing more is added, and the whole fetch fails. */

static inline bool make_room(struct agent_reply *reply, size_t bytes)
{
	if (reply->sets.room - reply->sets.n < bytes && !reply->failure)
		reply->failure = tally_list_reserve(&reply->sets, reply->sets.n + bytes);
	return !reply->failure;
}

static __attribute__((cold)) bool next_chunk(struct agent_reply *reply)
{
	if (reply->n_chunks_used == reply->chunks.n) {
		char *chunk = malloc(CHUNK_BYTES);

		if (!chunk || tally_list_push(&reply->chunks, chunk) < 0) {
			free(chunk);
			reply->failure = -ENOMEM;
			return false;
		}
	}
	reply->block = reply->chunks.items[reply->n_chunks_used++];
	reply->block_room = CHUNK_BYTES;
	return true;
}

/* There must be room for it. */
static inline pmValue *next_value(struct agent_reply *reply, int instance)
{
	pmValue *value = (pmValue *)(reply->sets.items + reply->sets.n);

	reply->sets.n += sizeof(*value);
	value->inst = instance;
	return value;
}

/* Adds a value with a block of `length` bytes, and returns where they go. There must be room for the value.
 */
static inline char *next_block(struct agent_reply *reply, int instance, size_t length)
{
	size_t bytes = (PM_VAL_HDR_SIZE + length + 3) & ~(size_t)3;
	pmValueBlock header = { .vtype = (unsigned char)reply->type,
				.vlen = (PM_VAL_HDR_SIZE + length) & PM_VAL_VLEN_MAX };

	if (reply->block_room < bytes && !next_chunk(reply))
		return NULL;

	char *block = reply->block;

	reply->block += bytes;
	reply->block_room -= bytes;
	reply->span.bytes += bytes;
	memcpy(block, &header, PM_VAL_HDR_SIZE);
	next_value(reply, instance)->value.pval = (pmValueBlock *)block;
	return block + PM_VAL_HDR_SIZE;
}

/* Values */

static bool is_in_situ(int type)
{
	return type == PM_TYPE_32 || type == PM_TYPE_U32;
}

static inline void put_bits(struct agent_reply *reply, int instance, uint64_t bits)
{
	if (!is_wanted(reply, instance))
		return;
	if (is_in_situ(reply->type)) {
		next_value(reply, instance)->value.lval = (int)(uint32_t)bits;
		return;
	}

	char *room = next_block(reply, instance, sizeof(bits));

	if (room)
		memcpy(room, &bits, sizeof(bits));
}

void agent_put_integer(struct agent_fetch *fetch, int instance, uint64_t value)
{
	if (make_room(fetch->reply, sizeof(pmValue)))
		put_bits(fetch->reply, instance, value);
}

void agent_put_double(struct agent_fetch *fetch, int instance, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	agent_put_integer(fetch, instance, bits);
}

/* Gives the end of the block. */
static inline char *fill_number(pmValue *value, char *block, int type, int instance, uint64_t bits)
{
	const pmValueBlock header = { .vtype = (unsigned char)type, .vlen = NUMBER_BYTES };

	value->inst = instance;
	value->value.pval = memcpy(block, &header, PM_VAL_HDR_SIZE);
	return mempcpy(block + PM_VAL_HDR_SIZE, &bits, sizeof(bits));
}

static inline bool make_room_for_numbers(struct agent_reply *reply, size_t n)
{
	return make_room(reply, sizeof(pmValueSet) + n * sizeof(pmValue)) &&
	       (reply->block_room >= n * NUMBER_BYTES || next_chunk(reply));
}

void agent_put_counts(struct agent_fetch *fetch, const struct tally_sample *samples, size_t n)
{
	struct agent_reply *reply = fetch->reply;

	if (!make_room_for_numbers(reply, n))
		return;

	pmValue *values = (pmValue *)(reply->sets.items + reply->sets.n);
	bool wants_all = reply->include && !reply->exceptions;
	char *block = reply->block;
	size_t n_put = 0;

	for (int type = reply->type; n-- > 0; samples++)
		if (wants_all || is_wanted(reply, samples->cpu))
			block = fill_number(&values[n_put++], block, type, samples->cpu, samples->count);
	reply->sets.n += n_put * sizeof(pmValue);
	reply->span.bytes += n_put * NUMBER_BYTES;
	reply->block_room -= n_put * NUMBER_BYTES;
	reply->block = block;
}

void agent_put_string(struct agent_fetch *fetch, int instance, const char *text)
{
	struct agent_reply *reply = fetch->reply;
	size_t length = strnlen(text, MAX_STRING_BYTES);

	while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80) /* not inside a character */
		length--;
	if (!is_wanted(reply, instance) || !make_room(reply, sizeof(pmValue)))
		return;

	char *room = next_block(reply, instance, length + 1);

	if (room)
		*(char *)mempcpy(room, text, length) = '\0';
}

/* Sets */

int agent_reply_begin(struct agent_reply *reply, size_t n_metrics)
{
	reply->sets.n = reply->n_chunks_used = reply->block_room = reply->bytes = 0;
	reply->failure = 0;
	if (tally_list_reserve(&reply->result, sizeof(agent_result) + n_metrics * sizeof(pmValueSet *)) < 0 ||
	    tally_list_reserve(&reply->spans, n_metrics + 1) < 0)
		return -ENOMEM;
	reply->spans.n = n_metrics;
	return 0;
}

void agent_reply_open(struct agent_reply *reply, pmID pmid, const struct agent_metric *metric)
{
	reply->span = (struct span){ .offset = reply->sets.n };
	reply->pmid = pmid;
	reply->type = metric ? metric->type : PM_TYPE_32;
	choose_profile(reply, metric ? metric->indom : NULL);
	if (make_room(reply, sizeof(pmValueSet)))
		reply->sets.n += SET_HEADER;
}

static void account(struct agent_reply *reply, size_t at, struct span span)
{
	reply->spans.items[at] = span;
	reply->bytes += span.bytes;
	if (reply->bytes > MAX_REPLY_BYTES)
		reply->failure = PM_ERR_TOOBIG;
}

void agent_reply_close(struct agent_reply *reply, size_t at, int code)
{
	if (reply->failure)
		return;

	pmValueSet *set = (pmValueSet *)(reply->sets.items + reply->span.offset);
	size_t bytes = reply->sets.n - reply->span.offset;

	set->pmid = reply->pmid;
	set->numval = code < 0 ? code : (int)((bytes - SET_HEADER) / sizeof(pmValue));
	set->valfmt = is_in_situ(reply->type) ? PM_VAL_INSITU : PM_VAL_DPTR;
	reply->span.bytes += bytes;
	account(reply, at, reply->span);
}

static inline size_t fill_plain(pmValue *values, char *blocks, int type, struct tally_plain plain)
{
	pmValue *value = values;
	uint64_t count;

	for (size_t cpu = 0; cpu < plain.cpu_limit; cpu++)
		if (tally_plain_count(&plain, cpu, &count))
			blocks = fill_number(value++, blocks, type, (int)cpu, count);
	return (size_t)(value - values);
}

static inline bool wants_every_instance(struct agent_reply *reply, const struct agent_metric *metric)
{
	if (!reply->profile || reply->profile->profile_len <= 0)
		return !reply->profile || reply->profile->state == PM_PROFILE_INCLUDE;
	choose_profile(reply, metric->indom);
	return reply->include && !reply->exceptions;
}

size_t agent_reply_plain(struct agent_reply *reply, const struct agent_asked *asked, size_t at, size_t n)
{
	for (; at < n && asked[at].watch && wants_every_instance(reply, asked[at].metric); at++) {
		if (!make_room_for_numbers(reply, asked[at].plain.cpu_limit))
			break;

		pmValueSet *set = (pmValueSet *)(reply->sets.items + reply->sets.n);
		size_t n_values = fill_plain((pmValue *)((char *)set + SET_HEADER), reply->block,
					     asked[at].type, asked[at].plain);
		size_t set_bytes = SET_HEADER + n_values * sizeof(pmValue),
		       block_bytes = n_values * NUMBER_BYTES;

		set->pmid = asked[at].pmid;
		set->numval = (int)n_values;
		set->valfmt = PM_VAL_DPTR;
		account(reply, at, (struct span){ reply->sets.n, set_bytes + block_bytes });
		reply->sets.n += set_bytes;
		reply->block += block_bytes;
		reply->block_room -= block_bytes;
	}
	return at;
}

void agent_reply_repeat(struct agent_reply *reply, size_t at, size_t earlier)
{
	if (!reply->failure)
		account(reply, at, reply->spans.items[earlier]);
}

int agent_reply_end(struct agent_reply *reply, unsigned char changes, agent_result **out)
{
	agent_result *result = (agent_result *)reply->result.items;
	pmValueSet **sets = (pmValueSet **)(reply->result.items + offsetof(agent_result, vset));

	if (reply->failure)
		return reply->failure;
	/* pmcd takes the first byte of the unused time stamp for the agent's PMCD_*_CHANGE flags. */
	memset(&result->timestamp, 0, sizeof(result->timestamp));
	memcpy(&result->timestamp, &changes, 1);
	result->numpmid = (int)reply->spans.n;
	for (size_t i = 0; i < reply->spans.n; i++)
		sets[i] = (pmValueSet *)(reply->sets.items + reply->spans.items[i].offset);
	*out = result;
	return 0;
}
