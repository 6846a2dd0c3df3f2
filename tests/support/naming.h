/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A machine and its event names, for tests. Each naming_*() that makes one replaces the one before. */

#include "event/native.h"
#include "model/model.h"
#include "support/unit.h"

struct naming {
	struct model *model;
	struct tally_machine *machine;
	struct tally_natives *natives;
	struct tally_event *event; /* the last one resolved */
	struct tally_err err;
	struct tally_buf text;
	char folder[64]; /* a temporary one, which is also the data directory */
};

int naming_setup(void **state);
int naming_teardown(void **state);
#define naming_test(function) cmocka_unit_test_setup_teardown(function, naming_setup, naming_teardown)

/* tests/machines/NAME.txt, unless name is NULL, followed by more lines. */
void naming_plan(struct naming *naming, const char *name, const char *more);
/* The same written out as a sysfs tree and read as a live machine, on the model's kernel. */
void naming_live(struct naming *naming, const char *name, const char *more);
/* machines/NAME.txt of the outside data, followed by more lines. Skips the test if that is absent. */
void naming_shared(struct naming *naming, const char *name, const char *more);

void naming_write(const struct naming *naming, const char *path, const char *content); /* below folder */
void naming_need_pfm(const struct naming *naming, const char *table); /* skips the test if libpfm4 lacks it */

const struct tally_event *naming_event(struct naming *naming,
				       const char *name);		       /* fails the test if refused */
const struct tally_part *naming_part(struct naming *naming, const char *name); /* its only part */
/* "PMU TYPE:CONFIG[:CONFIG1[:CONFIG2[:CONFIG3]]] CPUS" for each part, split by "; ". Configs are in hex. */
const char *naming_parts(struct naming *naming, const char *name);
const char *naming_refusal(struct naming *naming, const char *name, int code);

#define assert_parts(naming, name, expected) assert_string_equal(naming_parts((naming), (name)), (expected))
#define assert_refused(naming, name, code, why)                                                              \
	assert_contains(naming_refusal((naming), (name), (code)), (why))
