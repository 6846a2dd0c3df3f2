/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From names to events, and from events to runs of the command. */

#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "kernel/kernel.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#define NO_PASS UINT_MAX

static const char *const default_events[] = {
	"context-switches", "cpu-migrations", "page-faults",	  "cycles",	  "instructions",
	"branches",	    "branch-misses",  "cache-references", "cache-misses",
};

static const char *const default_package_events[] = {
	"memory.read_bytes",
	"memory.write_bytes",
	"energy.package",
	"energy.dram",
};

static bool may_count_self(struct tally_kernel *kernel, uint32_t flags)
{
	struct tally_encoding what = { .type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .flags = flags };
	int fd = kernel->open(kernel, &what, &(struct tally_open_args){ .cpu = -1, .cgroup_fd = -1 }, -1);

	if (fd >= 0)
		kernel->close(kernel, fd);
	return fd >= 0;
}

static bool is_limited_to_user_space(const struct stat_session *session)
{
	struct tally_kernel *kernel = session->ctx->kernel;

	return (session->options.scope == STAT_COMMAND || session->options.scope == STAT_PROCESS) &&
	       !may_count_self(kernel, 0) && may_count_self(kernel, TALLY_EXCLUDE_KERNEL);
}

static bool is_software(const struct tally_encoding *encoding, uint64_t config)
{
	return encoding->source == TALLY_SOURCE_PERF && encoding->type == PERF_TYPE_SOFTWARE &&
	       encoding->config == config;
}

static bool is_clock(const struct tally_encoding *encoding)
{
	return is_software(encoding, PERF_COUNT_SW_TASK_CLOCK) ||
	       is_software(encoding, PERF_COUNT_SW_CPU_CLOCK);
}

const char *stat_row_unit(const struct stat_row *row)
{
	const struct tally_event *event = row->event->event;

	if (event && event->parts.n == 1 && is_clock(&event->parts.items[0].encoding))
		return "nanosec";
	return event && strcmp(event->unit, "count") != 0 ? event->unit : "";
}

/* Such an event would open without the kernel's share, and then count 0 whatever happened. */
static bool happens_in_kernel(const struct tally_event *event)
{
	for (size_t i = 0; i < event->parts.n; i++) {
		const struct tally_encoding *encoding = &event->parts.items[i].encoding;

		if ((encoding->flags & TALLY_EXCLUDE_USER) || encoding->type == PERF_TYPE_TRACEPOINT ||
		    is_software(encoding, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
		    is_software(encoding, PERF_COUNT_SW_CPU_MIGRATIONS))
			return true;
	}
	return false;
}

/* The catalog may share the event, so this makes another. */
static MUST_CHECK int narrow_to_user_space(struct stat_event *entry)
{
	const struct tally_event *whole = entry->event;
	struct tally_event *narrow = tally_event_new(whole->name);

	if (!narrow || tally_event_add(narrow, whole, 1) < 0) {
		tally_event_unref(narrow);
		return -ENOMEM;
	}
	narrow->scale = whole->scale;
	memcpy(narrow->unit, whole->unit, sizeof(narrow->unit));
	for (size_t i = 0; i < narrow->parts.n; i++) {
		struct tally_encoding *encoding = &narrow->parts.items[i].encoding;

		/* The clocks run on in the kernel all the same. */
		entry->user_only |= !is_clock(encoding) && !(encoding->flags & TALLY_EXCLUDE_KERNEL);
		encoding->flags |= TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV;
	}
	tally_event_unref(entry->event);
	entry->event = narrow;
	return 0;
}

/* An event of the default set that cannot be counted is left out in silence. */
static int add_event(struct stat_session *session, const char *name, bool user_space)
{
	bool is_default = session->options.events.n == 0;
	struct stat_event entry = { .name = name };
	struct tally_err err;

	for (size_t i = 0; i < session->events.n; i++)
		if (strcmp(session->events.items[i].name, name) == 0)
			return CLI_OK;

	int rc = tally_catalog_resolve(session->catalog, name, &entry.event, is_default ? NULL : &err);
	bool needs_kernel = rc == 0 && user_space && happens_in_kernel(entry.event);

	if (is_default && (rc < 0 || needs_kernel)) {
		tally_event_unref(entry.event);
		return CLI_OK;
	}
	if (rc < 0 && rc != -ENODEV && rc != -EACCES)
		return cli_fail(rc == -ENOMEM ? CLI_FAILED : CLI_USAGE, "%s: %s", name, err.text);
	if (rc < 0)
		entry.refusal = strdup(err.text);
	if ((rc == 0 && user_space && !needs_kernel && narrow_to_user_space(&entry) < 0) ||
	    tally_list_push(&session->events, entry) < 0) {
		tally_event_unref(entry.event);
		free(entry.refusal);
		return cli_fail(CLI_FAILED, "out of memory");
	}
	return CLI_OK;
}

static int add_events(struct stat_session *session, const char *const *names, size_t n, bool user_space)
{
	int exit_code = CLI_OK;

	for (size_t i = 0; i < n; i++) { /* every wrong name is reported in one run */
		int result = add_event(session, names[i], user_space);

		exit_code = TALLY_MAX(exit_code, result);
	}
	return exit_code;
}

static int add_default_events(struct stat_session *session, bool user_space)
{
	bool by_cpu = session->options.scope == STAT_SYSTEM || session->options.scope == STAT_CGROUP;
	int exit_code = add_event(session, by_cpu ? "cpu-clock" : "task-clock", user_space);

	if (exit_code == CLI_OK)
		exit_code = add_events(session, default_events, TALLY_COUNT_OF(default_events), user_space);
	if (exit_code == CLI_OK && session->options.scope == STAT_SYSTEM)
		exit_code = add_events(session, default_package_events,
				       TALLY_COUNT_OF(default_package_events), false);
	if (!tally_machine_has_core_pmu(session->machine))
		stat_note(session,
			  "this machine has no hardware PMU, so cycles and instructions cannot be counted");
	return exit_code;
}

int stat_resolve_events(struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	bool user_space = is_limited_to_user_space(session), narrowed = false;
	int exit_code = options->events.n == 0
				? add_default_events(session, user_space)
				: add_events(session, (const char *const *)options->events.items,
					     options->events.n, user_space);

	for (size_t i = 0; i < session->events.n; i++)
		narrowed |= session->events.items[i].user_only;
	if (narrowed)
		stat_note(session,
			  "kernel.perf_event_paranoid is %d, so only user space is counted (:u); run as root "
			  "or set it to 1 to count the kernel too",
			  session->ctx->kernel->paranoia(session->ctx->kernel));
	session->n_passes = 1;
	return exit_code;
}

size_t stat_pass_events(const struct stat_session *session, unsigned pass, struct tally_event **out)
{
	size_t n = 0;

	for (size_t i = 0; i < session->events.n; i++)
		if (session->events.items[i].event && session->events.items[i].pass == pass)
			out[n++] = session->events.items[i].event;
	return n;
}

/* Gives a pass to as many of the remaining events as fit together. If none does, they are refused. */
static bool fill_pass(struct stat_session *session, struct tally_watch *const *watches, size_t n)
{
	struct tally_verdict verdict;
	bool any_fits = false;

	for (size_t i = 0; i < n; i++) {
		tally_watch_verdict(watches[i], TALLY_ALL_PARTS, &verdict);
		any_fits |= verdict.state != TALLY_REFUSED;
	}
	for (size_t i = 0; i < session->events.n; i++) {
		struct stat_event *entry = &session->events.items[i];

		if (!entry->event || entry->pass != NO_PASS)
			continue;
		tally_watch_verdict(*watches++, TALLY_ALL_PARTS, &verdict);
		if (!any_fits) /* the first run will find the same, and report it */
			entry->pass = 0;
		else if (verdict.state != TALLY_REFUSED)
			entry->pass = session->n_passes;
	}
	return any_fits;
}

int stat_plan_passes(struct stat_session *session, struct tally_target *target)
{
	struct tally_event **events = calloc(session->events.n + 1, sizeof(*events));
	struct tally_watch **watches = calloc(session->events.n + 1, sizeof(*watches));
	struct tally_err err;
	int rc = events && watches ? 0 : tally_no_memory(&err);

	for (size_t i = 0; i < session->events.n; i++)
		session->events.items[i].pass = session->events.items[i].event ? NO_PASS : 0;
	session->n_passes = 0;
	for (size_t n; rc == 0 && (n = stat_pass_events(session, NO_PASS, events)) > 0;) {
		rc = tally_watch_open(target, events, n, &(struct tally_policy){ .no_multiplex = true },
				      watches, &err);
		if (rc == 0)
			session->n_passes += fill_pass(session, watches, n);
		for (size_t i = 0; i < n && rc == 0; i++)
			tally_watch_close(watches[i]);
	}
	session->n_passes = TALLY_MAX(session->n_passes, 1);
	free(events);
	free(watches);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}
