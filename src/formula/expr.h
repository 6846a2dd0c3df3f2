/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Arithmetic in the grammar of perf's metric expressions. What a name means is up to the caller. */

#include "base/array.h"
#include "base/error.h"

#include <stdbool.h>

#define TALLY_MAX_EXPR_NODES 4096

/* A value with its quality. NAN is no value. */
struct tally_quantity {
	double value;
	bool estimated;
};

enum tally_op {
	TALLY_OP_NUMBER,
	TALLY_OP_NAME,	  /* a count, another metric or duration_time */
	TALLY_OP_LITERAL, /* #name */
	TALLY_OP_HAS_EVENT,
	TALLY_OP_SOURCE_COUNT,
	TALLY_OP_CPUID,
	TALLY_OP_IF,
	TALLY_OP_MIN,
	TALLY_OP_MAX,
	TALLY_OP_D_RATIO,
	/* A binary operator is its own character. */
};

struct tally_node {
	int op;
	double number;
	char *name; /* only for what the caller must look up; without escapes, and with '/' for '@' */
	int args[3];
};

/* All zeros is empty. */
struct tally_expr {
	TALLY_LIST(struct tally_node) nodes; /* the root is last */
};

/* 0, -EINVAL, -E2BIG or -ENOMEM. Release with tally_expr_free() either way. */
MUST_CHECK int tally_expr_parse(const char *text, struct tally_expr *out, struct tally_err *err);
void tally_expr_free(struct tally_expr *expr);

typedef struct tally_quantity tally_lookup_fn(const void *data, const struct tally_node *node);

/* The result is absent, or estimated, if a value that it depends on is. x / 0 is absent. */
struct tally_quantity tally_expr_value(const struct tally_expr *expr, tally_lookup_fn *lookup,
				       const void *data);

/*
 * Visits each name, literal and call that the value may depend on. Where `lookup` already settles a
 * condition, that leaves out the other branch.
 */
void tally_expr_each_needed(const struct tally_expr *expr, tally_lookup_fn *lookup,
			    void (*visit)(const void *data, const struct tally_node *node), const void *data);
