/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"
#include "event/event.h"
#include "machine/machine.h"

/* The names that libpfm4, the kernel and vendors' event files give to one machine's events. */
struct tally_natives;

/*
 * data_path is a colon-separated list of data directories; vendor event files are in events/ below each.
 * ctx and machine must outlive the result. Release with tally_natives_free().
 */
int tally_natives_new(struct tally_ctx *ctx, const struct tally_machine *machine, const char *data_path,
		      struct tally_natives **out, struct tally_err *err);
void tally_natives_free(struct tally_natives *natives);

/*
 * Any spelling: libpfm4's, perf's, a vendor's, "pmu.event" of [dynamic], or RAPL:*. Release *out with
 * tally_event_unref(). Fails with -ENOENT for an unknown name (err suggests the nearest), -ENODEV for a known
 * event whose PMU this machine lacks, and -EINVAL for a bad mask, modifier or CPU.
 */
int tally_natives_resolve(struct tally_natives *natives, const char *name, struct tally_event **out,
			  struct tally_err *err);

/* The libpfm4 PMUs of this machine, which config sections are matched against. NULL past the last. */
const char *tally_natives_pfm_pmu(const struct tally_natives *natives, size_t index);

/* Cuts the next name off a list split by blanks or commas, though not inside pmu/.../. NULL at the end. */
char *tally_next_event_name(char **rest);
