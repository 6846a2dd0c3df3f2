/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Builds the answer to a fetch as pmcd reads it, in memory that is kept from one fetch to the next. libpcp
 * would encode a pmResult for us, but on a large machine that costs more than counting does.
 *
 * The PDU is the same in PCP 5, 6 and 7, and is made of big-endian 32-bit words:
 *
 *   a header      bytes, type, sender, seconds, microseconds, number of sets
 *   the sets      PMID, number of values or an error, and if there are values: their format, and for each
 *                 its instance and either the value or the position of its block, in words
 *   the blocks    type << 24 | bytes, and the value, padded. Each belongs to one value
 */
#include "agent/internal.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define PDU_RESULT 0x7001
#define HEADER_WORDS 6
#define SET_WORDS 3 /* before its values */
#define EMPTY_SET_WORDS 2
#define VALUE_WORDS 2
#define NUMBER_WORDS 3 /* of a block with 64 bits */
#define WORD sizeof(uint32_t)

#define MAX_STRING_BYTES ((size_t)32 << 10)
#define KEEP_BYTES ((size_t)32 << 20)
#define MAX_REPLY_BYTES ((size_t)256 << 20)

/* Where a set and its blocks begin. */
struct mark {
	size_t set, blocks;
};

struct agent_reply {
	TALLY_LIST(uint32_t) sets, blocks; /* the header counts among the sets */
	TALLY_LIST(struct mark) marks;	   /* one for each set that has ended, and one for the next */
	/* Where the blocks will be is known only at the end. Mostly it is where the last reply had them. */
	size_t blocks_at;
	int failure;
	const pmProfile *profile;

	/* The open set */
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
	free(reply->sets.items);
	free(reply->blocks.items);
	free(reply->marks.items);
	*reply = (struct agent_reply){ .profile = reply->profile };
}

void agent_reply_free(struct agent_reply *reply)
{
	if (reply)
		release(reply);
	free(reply);
}

static size_t bytes_of(const struct agent_reply *reply)
{
	return (reply->sets.n + reply->blocks.n) * WORD;
}

void agent_reply_trim(struct agent_reply *reply)
{
	if (bytes_of(reply) > KEEP_BYTES)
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

static __attribute__((cold)) void grow(struct agent_reply *reply, size_t set_words, size_t block_words)
{
	if (tally_list_reserve(&reply->sets, reply->sets.n + set_words) < 0 ||
	    tally_list_reserve(&reply->blocks, reply->blocks.n + block_words) < 0)
		reply->failure = -ENOMEM;
}

static inline bool make_room(struct agent_reply *reply, size_t set_words, size_t block_words)
{
	if ((reply->sets.room - reply->sets.n < set_words ||
	     reply->blocks.room - reply->blocks.n < block_words) &&
	    !reply->failure)
		grow(reply, set_words, block_words);
	return !reply->failure;
}

/* Values */

/* Where the next value goes. It is apart from the reply so that a loop can keep it in registers. */
struct pen {
	uint32_t *value, *block;
	uint32_t block_at;
};

static inline struct pen take_pen(const struct agent_reply *reply)
{
	return (struct pen){ reply->sets.items + reply->sets.n, reply->blocks.items + reply->blocks.n,
			     (uint32_t)(reply->blocks_at + reply->blocks.n) };
}

static inline void return_pen(struct agent_reply *reply, struct pen pen)
{
	reply->sets.n = (size_t)(pen.value - reply->sets.items);
	reply->blocks.n = (size_t)(pen.block - reply->blocks.items);
}

static inline void write_value(struct pen *pen, int instance, uint32_t word)
{
	*pen->value++ = htobe32((uint32_t)instance);
	*pen->value++ = htobe32(word);
}

static inline size_t block_words(size_t length)
{
	return 1 + (length + WORD - 1) / WORD;
}

/* Gives the place for the `length` bytes of the value. */
static inline void *write_block(struct pen *pen, int instance, int type, size_t length)
{
	uint32_t *block = pen->block;

	write_value(pen, instance, pen->block_at);
	pen->block += block_words(length);
	pen->block_at += (uint32_t)block_words(length);
	*block = htobe32((uint32_t)type << 24 | (uint32_t)(WORD + length));
	return block + 1;
}

static inline void write_number(struct pen *pen, int instance, int type, uint64_t bits)
{
	bits = htobe64(bits);
	memcpy(write_block(pen, instance, type, sizeof(bits)), &bits, sizeof(bits));
}

static bool is_in_situ(int type)
{
	return type == PM_TYPE_32 || type == PM_TYPE_U32;
}

void agent_put_integer(struct agent_fetch *fetch, int instance, uint64_t value)
{
	struct agent_reply *reply = fetch->reply;

	if (!is_wanted(reply, instance) || !make_room(reply, VALUE_WORDS, NUMBER_WORDS))
		return;

	struct pen pen = take_pen(reply);

	if (is_in_situ(reply->type))
		write_value(&pen, instance, (uint32_t)value);
	else
		write_number(&pen, instance, reply->type, value);
	return_pen(reply, pen);
}

void agent_put_double(struct agent_fetch *fetch, int instance, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	agent_put_integer(fetch, instance, bits);
}

void agent_put_counts(struct agent_fetch *fetch, const struct tally_sample *samples, size_t n)
{
	struct agent_reply *reply = fetch->reply;

	if (!make_room(reply, n * VALUE_WORDS, n * NUMBER_WORDS))
		return;

	struct pen pen = take_pen(reply);
	bool wants_all = reply->include && !reply->exceptions;

	for (int type = reply->type; n-- > 0; samples++)
		if (wants_all || is_wanted(reply, samples->cpu))
			write_number(&pen, samples->cpu, type, samples->count);
	return_pen(reply, pen);
}

void agent_put_string(struct agent_fetch *fetch, int instance, const char *text)
{
	struct agent_reply *reply = fetch->reply;
	size_t length = strnlen(text, MAX_STRING_BYTES);

	while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80) /* not inside a character */
		length--;
	if (!is_wanted(reply, instance) || !make_room(reply, VALUE_WORDS, block_words(length + 1)))
		return;

	struct pen pen = take_pen(reply);
	void *room = write_block(&pen, instance, reply->type, length + 1);

	pen.block[-1] = 0; /* the end of the text, and the padding */
	memcpy(room, text, length);
	return_pen(reply, pen);
}

/* Sets */

static inline void mark_next_set(struct agent_reply *reply)
{
	reply->marks.items[reply->marks.n++] = (struct mark){ reply->sets.n, reply->blocks.n };
	if (bytes_of(reply) > MAX_REPLY_BYTES)
		reply->failure = PM_ERR_TOOBIG;
}

int agent_reply_begin(struct agent_reply *reply, size_t n_metrics)
{
	reply->sets.n = reply->blocks.n = reply->marks.n = 0;
	reply->failure = 0;
	if (tally_list_reserve(&reply->marks, n_metrics + 1) < 0 || !make_room(reply, HEADER_WORDS, 0))
		return -ENOMEM;
	reply->sets.n = HEADER_WORDS;
	mark_next_set(reply);
	return 0;
}

void agent_reply_open(struct agent_reply *reply, pmID pmid, const struct agent_metric *metric)
{
	reply->pmid = pmid;
	reply->type = metric ? metric->type : PM_TYPE_32;
	choose_profile(reply, metric ? metric->indom : NULL);
	if (make_room(reply, SET_WORDS, 0))
		reply->sets.n += SET_WORDS;
}

static inline void end_set(struct agent_reply *reply, pmID pmid, int type, int code)
{
	struct mark start = reply->marks.items[reply->marks.n - 1];
	uint32_t *set = reply->sets.items + start.set;
	int n_values = code < 0 ? code : (int)((reply->sets.n - start.set - SET_WORDS) / VALUE_WORDS);

	set[0] = htobe32(pmid);
	set[1] = htobe32((uint32_t)n_values);
	set[2] = htobe32(is_in_situ(type) ? PM_VAL_INSITU : PM_VAL_DPTR);
	if (n_values <= 0) {
		reply->sets.n = start.set + EMPTY_SET_WORDS;
		reply->blocks.n = start.blocks;
	}
	mark_next_set(reply);
}

void agent_reply_close(struct agent_reply *reply, int code)
{
	if (!reply->failure)
		end_set(reply, reply->pmid, reply->type, code);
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
		struct tally_plain plain = asked[at].plain;
		int type = asked[at].type;
		uint64_t count;

		if (!make_room(reply, SET_WORDS + plain.cpu_limit * VALUE_WORDS,
			       plain.cpu_limit * NUMBER_WORDS))
			break;

		struct pen pen = take_pen(reply);

		pen.value += SET_WORDS;
		for (size_t cpu = 0; cpu < plain.cpu_limit; cpu++)
			if (tally_plain_count(&plain, cpu, &count))
				write_number(&pen, (int)cpu, type, count);
		return_pen(reply, pen);
		end_set(reply, asked[at].pmid, type, 0);
	}
	return at;
}

/* Corrects the positions in a set whose blocks have moved. A move back wraps around. */
static void follow_blocks(struct agent_reply *reply, size_t at, size_t moved_by)
{
	struct mark start = reply->marks.items[at], end = reply->marks.items[at + 1];

	if (start.blocks == end.blocks)
		return;
	for (size_t i = start.set + SET_WORDS + 1; i < end.set; i += VALUE_WORDS)
		reply->sets.items[i] = htobe32(be32toh(reply->sets.items[i]) + (uint32_t)moved_by);
}

void agent_reply_repeat(struct agent_reply *reply, size_t earlier)
{
	if (reply->failure)
		return;

	struct mark start = reply->marks.items[earlier], end = reply->marks.items[earlier + 1];
	size_t n_set = end.set - start.set, n_blocks = end.blocks - start.blocks;
	size_t moved_by = reply->blocks.n - start.blocks;

	if (!make_room(reply, n_set, n_blocks))
		return;
	memcpy(reply->sets.items + reply->sets.n, reply->sets.items + start.set, n_set * WORD);
	memcpy(reply->blocks.items + reply->blocks.n, reply->blocks.items + start.blocks, n_blocks * WORD);
	reply->sets.n += n_set;
	reply->blocks.n += n_blocks;
	mark_next_set(reply);
	follow_blocks(reply, reply->marks.n - 2, moved_by);
}

int agent_reply_end(struct agent_reply *reply, unsigned char changes, struct agent_pdu *out)
{
	if (reply->failure)
		return reply->failure;

	size_t n_sets = reply->marks.n - 1;
	/* pmcd stamps the time itself, and takes the seconds for the agent's PMCD_*_CHANGE flags. */
	const uint32_t header[HEADER_WORDS] = {
		htobe32((uint32_t)bytes_of(reply)), htobe32(PDU_RESULT), 0, htobe32(changes), 0,
		htobe32((uint32_t)n_sets)
	};

	memcpy(reply->sets.items, header, sizeof(header));
	for (size_t at = 0; reply->blocks_at != reply->sets.n && at < n_sets; at++)
		follow_blocks(reply, at, reply->sets.n - reply->blocks_at);
	reply->blocks_at = reply->sets.n;
	*out = (struct agent_pdu){ { { reply->sets.items, reply->sets.n * WORD },
				     { reply->blocks.items, reply->blocks.n * WORD } } };
	return 0;
}
