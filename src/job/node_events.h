/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The events of all [cgroup] and [jobs] sections, counted system-wide so that they can be credited to
 * cgroups. */

#include "count/ledger.h"
#include "job/cgroup.h"

struct tally_node_event {
	char *leaf;
	struct tally_watch *watch;
	struct tally_status status; /* as last noted; it owns the reason */
};

struct tally_node_events {
	TALLY_LIST(struct tally_node_event) all;
	TALLY_LIST(struct tally_watch *) watches; /* the same ones */
};

/*
 * Fails, with the reason, where counting them so would not do what the config asks. `before` are those that
 * are counted so already. Close *out either way.
 */
MUST_CHECK int tally_node_events_open(const struct tally_cgroup_setting *setting,
				      const struct tally_node_events *before, struct tally_node_events *out,
				      struct tally_err *err);
void tally_node_events_close(struct tally_node_events *events);

/* After a read. True if any has changed its state or reason. */
bool tally_node_events_note_states(struct tally_node_events *events);
/* Sets a cgroup's counts from its account. */
void tally_node_events_credit(const struct tally_node_events *events, const struct tally_ledger *ledger,
			      const struct tally_account *account, struct tally_cgroup *cgroup, bool final);
