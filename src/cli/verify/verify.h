/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/catalog.h"
#include "cli/verify/kernels.h"
#include "count/engine.h"

enum verify_outcome {
	VERIFY_OK,
	VERIFY_OFF,
	VERIFY_SKIPPED,
};

/* One metric over one kernel, or a metric that could not be tried at all. */
struct verify_row {
	const char *metric;
	const struct verify_kernel *kernel; /* may be NULL if it was skipped */
	const char *pmu;		    /* the kind of core, on a CPU with several; else NULL */
	struct tally_event *event;	    /* may be NULL likewise */
	enum verify_outcome outcome;
	uint64_t expected, counted;
	double error; /* a fraction */
	struct tally_err why_skipped;
};

struct verify_session {
	struct tally_ctx *ctx;
	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_engine *engine;
	uint64_t retry_until_ns;
	void *memory; /* kept from one kernel to the next of that size */
	size_t memory_bytes;
	TALLY_LIST(struct verify_row) rows;
};

/* Runs the row's kernel under its event, on this thread, and fills in the outcome. */
void verify_measure(struct verify_session *session, struct verify_row *row);
void verify_free_memory(struct verify_session *session);
/* The machine's memory and the like cannot be counted for one thread. */
bool verify_is_system_wide(const struct tally_event *event);

size_t verify_count(const struct verify_session *session, enum verify_outcome outcome);
void verify_print_table(const struct verify_session *session);
void verify_print_json(const struct verify_session *session);
