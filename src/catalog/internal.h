/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/cookbook.h"
#include "catalog/papi_table.h"

struct tally_catalog {
	struct tally_ctx *ctx;
	const struct tally_machine *machine;
	struct tally_natives *natives;
	struct tally_cookbook cookbook;

	/* Read when a preset is first asked for. */
	enum {
		PAPI_UNREAD,
		PAPI_READ,
		PAPI_NOT_INSTALLED
	} papi_state;
	struct tally_papi_table papi;
};

/* 0 or -ENOMEM. */
MUST_CHECK int tally_catalog_read_papi(struct tally_catalog *catalog);
