/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a site that comes from libpfm4 should know about a name: it counts otherwise here, or only a share. */
#include "event/pfm.h"
#include "event/resolver.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static size_t count_boxes(const struct tally_machine *machine, const char *kind)
{
	size_t n = 0;

	tally_for_each_pmu (pmu, machine)
		n += tally_pmu_same_kind(pmu->name, kind);
	return n;
}

static size_t count_counting_parts(const struct tally_event *event)
{
	size_t n = 0;

	for (size_t i = 0; i < event->parts.n; i++)
		n += event->parts.items[i].weight != 0;
	return n;
}

/* The first part on that PMU that adds to the value, or the first on any for NULL. */
static const struct tally_part *counting_part(const struct tally_event *event, const char *pmu)
{
	for (const struct tally_part *part = event->parts.items; part < tally_list_end(&event->parts); part++)
		if (part->weight != 0 && (!pmu || strcmp(part->pmu, pmu) == 0))
			return part;
	return NULL;
}

static void add_code(struct tally_buf *out, const struct tally_encoding *encoding)
{
	tally_buf_printf(out, "0x%" PRIx64, encoding->config);
	if (encoding->config1)
		tally_buf_printf(out, " with config1=0x%" PRIx64, encoding->config1);
}

static void add_corrections(struct tally_buf *out, const struct tally_event *event,
			    const struct tally_event *plain, const struct tally_part *old)
{
	const struct tally_part *now = counting_part(event, old->pmu) ?: counting_part(event, NULL);
	const uint32_t modes = TALLY_EXCLUDE_USER | TALLY_EXCLUDE_KERNEL;

	if (now->encoding.config != old->encoding.config || now->encoding.config1 != old->encoding.config1) {
		tally_buf_printf(out, "its count is corrected: its code is ");
		add_code(out, &now->encoding);
		tally_buf_printf(out, ", as in perf, and libpfm4 gives ");
		add_code(out, &old->encoding);
	} else if ((now->encoding.flags & modes) != (old->encoding.flags & modes)) {
		tally_buf_printf(
			out,
			"its count is corrected: :H is the host, as in perf, and libpfm4 takes it for :h");
	}
	if (old->kind == TALLY_KIND_UNCORE && count_counting_parts(event) > plain->parts.n)
		tally_buf_printf(
			out, "%sit is the sum over %zu uncore PMUs, as in perf, and libpfm4 counts only %s",
			out->length ? "; " : "its count is corrected: ", count_counting_parts(event),
			old->pmu);
}

/* libpfm4's EVENT:MASK keeps its code where the event tables have another, since either may be the right one.
 */
static MUST_CHECK int add_dissent(struct tally_natives *natives, const struct tally_event *event,
				  const struct tally_part *now, struct tally_buf *out)
{
	const char *table_end = strstr(event->name, "::");
	AUTO_EVENT struct tally_event *in_perf = NULL;
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s", table_end ? table_end + 2 : event->name);

	char *separator = name + strcspn(name, ":.");

	if (!*separator || (*separator == '.' && !table_end))
		return 0;
	*separator = '.';

	int rc = tally_natives_resolve(natives, name, &in_perf, NULL);
	const struct tally_part *other = rc == 0 ? counting_part(in_perf, now->pmu) : NULL;

	if (other && other->encoding.config != now->encoding.config) {
		tally_buf_printf(out, "%sit keeps libpfm4's code ", out->length ? "; " : "");
		add_code(out, &now->encoding);
		tally_buf_printf(out, ", but perf's %s is ", name);
		add_code(out, &other->encoding);
	}
	return rc == -ENOMEM ? rc : 0;
}

int tally_natives_remark(struct tally_natives *natives, const struct tally_event *event,
			 struct tally_buf *out)
{
	AUTO_EVENT struct tally_event *plain = NULL;
	int rc = tally_resolve_as_libpfm4(natives, event->name, &plain);
	const struct tally_part *old = rc == 0 ? counting_part(plain, NULL) : NULL,
				*now = counting_part(event, NULL);

	if (rc == -ENOMEM)
		return rc;
	/* A preset or MPERF may stand for a name that libpfm4 also has. */
	if (!old || !now || old->kind != now->kind || strcmp(now->name, event->name) != 0)
		return 0;

	size_t n_boxes = count_boxes(natives->machine, now->pmu);
	char prefix[96];

	add_corrections(out, event, plain, old);
	if (now->kind == TALLY_KIND_UNCORE && count_counting_parts(event) == 1 && n_boxes > 1 &&
	    !strstr(event->name, "::"))
		tally_buf_printf(out,
				 "%sit counts only %s, one of %zu such uncore PMUs, as in libpfm4; for their "
				 "sum, write %s::%s",
				 out->length ? "; " : "", now->pmu, n_boxes,
				 tally_pfm_all_boxes(natives->pfm, now->pmu, prefix, sizeof(prefix)),
				 event->name);
	return add_dissent(natives, event, now, out) < 0 || out->failed ? -ENOMEM : 0;
}
