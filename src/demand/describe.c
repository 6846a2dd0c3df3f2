/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "demand/internal.h"
#include "demand/reader.h"
#include "demand/store.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A reply has to fit one of PCP's messages. */
#define MAX_HOLDERS_SHOWN 16
#define MAX_SUMMARY_BYTES 32768

static TALLY_PRINTF(2, 3) void add_reason(struct tally_demand_status *status, const char *format, ...)
{
	size_t length = strlen(status->reason);
	va_list args;

	if (length > 0 && length + 3 < sizeof(status->reason))
		length = (size_t)(stpcpy(status->reason + length, "; ") - status->reason);
	va_start(args, format);
	vsnprintf(status->reason + length, sizeof(status->reason) - length, format, args);
	va_end(args);
}

static void explain_rupture(const struct hold *hold, struct tally_demand_status *out)
{
	enum rupture rupture = hold->untold != RUPTURE_NONE ? hold->untold : hold->told;

	if (rupture == RUPTURE_LAPSE)
		add_reason(out,
			   "auto-enable timed out: nothing fetched it for papi.control.auto_enable seconds");
	else if (rupture == RUPTURE_RESTART)
		add_reason(out, "the agent restarted, and what it had counted is lost");
	if (hold->untold != RUPTURE_NONE)
		add_reason(out, "your next fetch has no value, and later ones count from 0 again");
	else if (hold->told != RUPTURE_NONE)
		add_reason(out, "your last fetch had no value, and counting started again from 0");
	if (rupture == RUPTURE_LAPSE)
		add_reason(out, "for long runs use papi.control.enable, raise auto_enable or stay connected");
}

static void explain_stopped(const struct tally_demand *demand, struct tally_demand_status *out)
{
	bool fetch_starts = demand->ondemand->settings.auto_enable_s > 0;

	out->state = tally_state_name(TALLY_REFUSED);
	if (!demand->event) {
		add_reason(out, "%s", demand_unavailable(demand));
	} else if (demand->refusal && fetch_starts) {
		add_reason(out, "%s", demand->refusal);
	} else {
		out->state = "idle";
		add_reason(out, "%s `pmstore papi.control.enable %s`",
			   fetch_starts ? "nobody has enabled it; fetch it, or run"
					: "papi.control.auto_enable is 0, so a fetch does not start it; run",
			   demand->name);
	}
}

static void explain_running(const struct tally_demand *demand, struct tally_demand_status *out)
{
	struct tally_status status;

	tally_watch_status(demand->watch, &status);
	out->state = tally_state_name(status.state);
	out->duty = status.duty;
	out->since_ns = status.since_ns;
	if (*status.reason)
		add_reason(out, "%s", status.reason);
}

void tally_reader_status(const struct tally_reader *reader, const struct tally_demand *demand,
			 struct tally_demand_status *out)
{
	const struct hold *hold = hold_find(demand, reader->uid);
	const struct seat *seat = seat_of(reader, demand);
	bool held = hold && hold_is_live(hold), lapsed = hold && !held && hold->untold != RUPTURE_NONE;

	out->reason[0] = '\0';
	out->duty = NAN;
	out->since_ns = 0;
	if (hold)
		explain_rupture(hold, out);
	if (lapsed && (demand->watch || (demand->event && !demand->refusal)))
		out->state = "lapsed";
	else if (demand->watch)
		explain_running(demand, out);
	else
		explain_stopped(demand, out);
	if (held && out->since_ns != 0)
		out->since_ns = TALLY_MAX(out->since_ns, hold->began_ns);

	if (seat && seat->met)
		out->gaps = gaps_since(demand, seat->zero, seat->earlier_gaps);
	else if (held)
		out->gaps = gaps_since(demand, hold->zero, hold->earlier_gaps);
	else
		out->gaps = lapsed ? hold->earlier_gaps
				   : gaps_since(demand, demand->past, reader->ondemand->lost_holds);
}

static void describe_hold(const struct tally_ondemand *ondemand, const struct hold *hold,
			  struct tally_buf *out)
{
	const char *comma = hold->stored ? ", " : "";
	uint64_t now_ns = tally_now_ns(ondemand->ctx), expiry_ns = hold_expiry_ns(ondemand, hold);

	tally_buf_printf(out, "uid %lu (%s", (unsigned long)hold->uid, hold->stored ? "enabled" : "");
	if (hold->readers > 0)
		tally_buf_printf(out, "%s%u client%s", comma, hold->readers, hold->readers > 1 ? "s" : "");
	else if (!hold->stored)
		tally_buf_printf(out, "fetched, %" PRIu64 " s left",
				 expiry_ns > now_ns ? (expiry_ns - now_ns - 1) / TALLY_SECOND + 1 : 0);
	tally_buf_printf(out, ")");
}

void tally_reader_holders(const struct tally_reader *reader, const struct tally_demand *demand,
			  struct tally_buf *out)
{
	size_t shown = 0, others = 0;

	for (size_t i = 0; i < demand->holds.n; i++) {
		const struct hold *hold = &demand->holds.items[i];

		if (!hold_is_live(hold))
			continue;
		if (hold->uid != reader->uid && (reader->uid != 0 || shown >= MAX_HOLDERS_SHOWN)) {
			others++;
			continue;
		}
		tally_buf_printf(out, "%s", shown++ ? ", " : "");
		describe_hold(reader->ondemand, hold, out);
	}
	if (others > 0)
		tally_buf_printf(out, "%s%zu other user%s", shown ? ", " : "", others, others > 1 ? "s" : "");
}

static void list_counting(const struct tally_reader *reader, struct tally_buf *out)
{
	const struct tally_ondemand *ondemand = reader->ondemand;
	size_t shown = 0, more = 0;

	for (size_t i = 0; i < ondemand->demands.n; i++) {
		const struct tally_demand *demand = ondemand->demands.items[i];
		struct tally_status status;

		if (!demand->watch || (reader->uid != 0 && !hold_find_live(demand, reader->uid)))
			continue;
		if (out->length > MAX_SUMMARY_BYTES) {
			more++;
			continue;
		}
		tally_watch_status(demand->watch, &status);
		tally_buf_printf(out, "%s%s %s for ", shown++ ? "; " : "counting: ", demand->name,
				 tally_state_name(status.state));
		tally_reader_holders(reader, demand, out);
	}
	if (more > 0)
		tally_buf_printf(out, "; and %zu more", more);
	if (shown == 0)
		tally_buf_printf(out, "counting nothing%s", reader->uid == 0 ? "" : " for you");
}

void tally_reader_summary(const struct tally_reader *reader, struct tally_buf *out)
{
	const char *failure = tally_ondemand_last_failure(reader->ondemand, reader->uid);

	if (failure)
		tally_buf_printf(out, "your last store failed: %s | ", failure);
	if (reader->ondemand->save_failure.code < 0)
		tally_buf_printf(out, "enabled events will not survive a restart: %s | ",
				 reader->ondemand->save_failure.text);
	list_counting(reader, out);
}
