/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ratios that follow from some counts, however their events were spelled. */

#include "cli/stat/stat.h"

#include <stdlib.h>
#include <string.h>

#define ELAPSED NULL
#define PRIVILEGE_FLAGS (TALLY_EXCLUDE_USER | TALLY_EXCLUDE_KERNEL)

/* Spellings that may encode differently on one machine, yet mean the same. */
static const char *const synonyms[][3] = {
	{ "task-clock", "cpu-clock" },
	{ "cpu.cycles", "cycles", "TOT_CYC" },
	{ "cpu.instructions", "instructions", "TOT_INS" },
	{ "cpu.branches", "branches", "BR_INS" },
	{ "cpu.branch_misses", "branch-misses", "BR_MSP" },
	{ "cpu.cache_references", "cache-references", "L3_TCA" },
	{ "cpu.cache_misses", "cache-misses", "L3_TCM" },
	{ "cpu.l1d_misses", "L1-dcache-load-misses", "L1_DCM" },
	{ "cpu.dtlb_misses", "dTLB-load-misses", "TLB_DM" },
	{ "cpu.itlb_misses", "iTLB-load-misses", "TLB_IM" },
	{ "cpu.stalls_frontend", "stalled-cycles-frontend" },
	{ "cpu.stalls_backend", "stalled-cycles-backend" },
	{ "cpu.flops", "FP_OPS" },
	{ "cpu.flops_dp", "DP_OPS" },
	{ "cpu.flops_sp", "SP_OPS" },
};

/* Named as the derived metrics below tally.ratio are. */
static const struct formula {
	const char *name, *label;
	const char *above, *below;
	double factor; /* 0 for a share of the whole */
} formulas[] = {
	{ "cpus", "CPUs' worth of time", "task-clock", ELAPSED, 1e-9 },
	{ "ipc", "instructions per cycle", "cpu.instructions", "cpu.cycles", 1 },
	{ "clock", "cycles per second of CPU time", "cpu.cycles", "task-clock", 1e9 },
	{ "branch_miss", "of branches mispredicted", "cpu.branch_misses", "cpu.branches", 0 },
	{ "cache_miss", "of cache references missed", "cpu.cache_misses", "cpu.cache_references", 0 },
	{ "l1d_mpki", "L1 data misses per 1,000 instructions", "cpu.l1d_misses", "cpu.instructions", 1000 },
	{ "dtlb_mpki", "data TLB misses per 1,000 instructions", "cpu.dtlb_misses", "cpu.instructions",
	  1000 },
	{ "itlb_mpki", "code TLB misses per 1,000 instructions", "cpu.itlb_misses", "cpu.instructions",
	  1000 },
	{ "stall_frontend", "of cycles stalled in the front end", "cpu.stalls_frontend", "cpu.cycles", 0 },
	{ "stall_backend", "of cycles stalled in the back end", "cpu.stalls_backend", "cpu.cycles", 0 },
	{ "retiring", "of slots retiring", "cpu.slots_retiring", "cpu.slots", 0 },
	{ "bad_speculation", "of slots lost to bad speculation", "cpu.slots_bad_speculation", "cpu.slots",
	  0 },
	{ "frontend_bound", "of slots bound by the front end", "cpu.slots_frontend", "cpu.slots", 0 },
	{ "backend_bound", "of slots bound by the back end", "cpu.slots_backend", "cpu.slots", 0 },
	{ "flop_rate", "FLOP/s", "cpu.flops", ELAPSED, 1 },
	{ "dp_flop_rate", "double-precision FLOP/s", "cpu.flops_dp", ELAPSED, 1 },
	{ "sp_flop_rate", "single-precision FLOP/s", "cpu.flops_sp", ELAPSED, 1 },
	{ "read_bandwidth", "bytes per second read from memory", "memory.read_bytes", ELAPSED, 1 },
	{ "write_bandwidth", "bytes per second written to memory", "memory.write_bytes", ELAPSED, 1 },
	{ "package_watts", "watts in the packages", "energy.package", ELAPSED, 1e-6 },
	{ "dram_watts", "watts in memory", "energy.dram", ELAPSED, 1e-6 },
};

/* A session's event, and what turns its value into one of the role that it plays. */
struct operand {
	const struct stat_event *entry;
	double factor;
};

struct stat_roles {
	struct operand above[TALLY_COUNT_OF(formulas)], below[TALLY_COUNT_OF(formulas)];
};

/* Whether they count the same things in the same proportions, whatever their units and privilege levels. */
static bool is_like(const struct tally_event *a, const struct tally_event *b)
{
	if (a->parts.n != b->parts.n || a->parts.n == 0 || a->parts.items[0].weight == 0)
		return false;
	for (size_t i = 0; i < a->parts.n; i++) {
		const struct tally_part *in_a = &a->parts.items[i], *in_b = &b->parts.items[i];
		struct tally_encoding encoding = in_a->encoding;

		encoding.flags = in_b->encoding.flags;
		if (memcmp(&encoding, &in_b->encoding, sizeof(encoding)) != 0 ||
		    in_a->weight * b->parts.items[0].weight != in_b->weight * a->parts.items[0].weight)
			return false;
	}
	return true;
}

static bool covers_the_same(const struct tally_event *a, const struct tally_event *b)
{
	struct tally_cpuset a_cpus, b_cpus;

	tally_event_cpus(a, &a_cpus);
	tally_event_cpus(b, &b_cpus);
	return tally_cpuset_equal(&a_cpus, &b_cpus) &&
	       !((a->parts.items[0].encoding.flags ^ b->parts.items[0].encoding.flags) & PRIVILEGE_FLAGS);
}

/* With a partner, only an event that covers the same CPUs and privilege levels will do. */
static struct operand find_spelling(const struct stat_session *session, const char *name,
				    const struct stat_event *partner)
{
	struct operand found = { 0 };
	struct tally_event *model;

	if (!name || tally_catalog_resolve(session->catalog, name, &model, NULL) < 0)
		return found;
	for (size_t i = 0; i < session->events.n && !found.entry; i++) {
		const struct stat_event *entry = &session->events.items[i];
		const struct tally_event *event = entry->event;

		if (event && (strcmp(entry->name, name) == 0 || is_like(event, model)) &&
		    (!partner || covers_the_same(event, partner->event))) {
			double weight = event->parts.items[0].weight;

			found.entry = entry;
			found.factor = weight == 0 ? 1 : model->parts.items[0].weight / weight / event->scale;
		}
	}
	tally_event_unref(model);
	return found;
}

static struct operand find_role(const struct stat_session *session, const char *role,
				const struct stat_event *partner)
{
	struct operand found = find_spelling(session, role, partner);

	for (size_t i = 0; i < TALLY_COUNT_OF(synonyms); i++)
		for (size_t s = 1; s < TALLY_COUNT_OF(synonyms[i]) && !found.entry; s++)
			if (strcmp(synonyms[i][0], role) == 0)
				found = find_spelling(session, synonyms[i][s], partner);
	return found;
}

/* A process's cycles in user space over all its time, or the machine's over idle time, are no clock rate. */
static bool has_clock_rate(const struct stat_session *session, const struct stat_event *cycles)
{
	return session->options.scope != STAT_SYSTEM &&
	       !(cycles->event->parts.items[0].encoding.flags & PRIVILEGE_FLAGS);
}

struct stat_roles *stat_roles_new(const struct stat_session *session)
{
	struct stat_roles *roles = calloc(1, sizeof(*roles));
	bool has_hardware = false;

	for (size_t i = 0; i < session->events.n; i++) {
		const struct tally_event *event = session->events.items[i].event;

		has_hardware |=
			event && event->parts.n > 0 && event->parts.items[0].kind != TALLY_KIND_SOFTWARE;
	}
	/* Only the first formula needs no hardware event, and looking the others up takes time. */
	for (size_t i = 0; roles && i < (has_hardware ? TALLY_COUNT_OF(formulas) : 1); i++) {
		const struct formula *formula = &formulas[i];
		const struct stat_event *above =
			(roles->above[i] = find_role(session, formula->above, NULL)).entry;

		if (above && formula->below &&
		    (strcmp(formula->name, "clock") != 0 || has_clock_rate(session, above)))
			roles->below[i] = find_role(session, formula->below, above);
	}
	return roles;
}

/* False unless every row of the event has a value that leaves nothing out. */
static bool sum_rows(const struct stat_report *report, struct operand operand, double *sum, bool *estimated)
{
	bool any = false;

	*sum = 0;
	for (size_t i = 0; i < report->rows.n; i++) {
		const struct stat_row *row = &report->rows.items[i];

		if (row->event != operand.entry)
			continue;
		if (row->values.n == 0 || row->incomplete)
			return false;
		*sum += row->values.mean * operand.factor;
		*estimated |= row->state != TALLY_EXACT;
		any = true;
	}
	return any;
}

bool stat_next_ratio(const struct stat_session *session, const struct stat_report *report, size_t *next,
		     struct stat_ratio *out)
{
	while (session->roles && *next < TALLY_COUNT_OF(formulas)) {
		size_t i = (*next)++;
		const struct formula *formula = &formulas[i];
		double above, below = report->elapsed_s.mean;

		*out = (struct stat_ratio){ .name = formula->name,
					    .label = formula->label,
					    .is_fraction = formula->factor == 0 };
		if (sum_rows(report, session->roles->above[i], &above, &out->estimated) &&
		    (!formula->below ||
		     sum_rows(report, session->roles->below[i], &below, &out->estimated)) &&
		    below > 0) {
			out->value = above / below * (out->is_fraction ? 1 : formula->factor);
			return true;
		}
	}
	return false;
}
