/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From names to events, and from events to runs of the command. */

#include "cli/cli.h"
#include "cli/stat/run.h"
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
static void add_flags(struct stat_event *entry, uint32_t flags)
{
	struct tally_event *copy = cli_allocated(tally_event_new(entry->event->name));

	cli_need_memory(tally_event_add(copy, entry->event, 1) == 0);
	copy->scale = entry->event->scale;
	memcpy(copy->unit, entry->event->unit, sizeof(copy->unit));
	for (size_t i = 0; i < copy->parts.n; i++)
		copy->parts.items[i].encoding.flags |= flags;
	tally_event_unref(entry->event);
	entry->event = copy;
}

static void narrow_to_user_space(const struct stat_session *session, struct stat_event *entry)
{
	struct tally_event *other;
	bool free_running = false;
	AUTO_FREE char *name = NULL;

	for (size_t i = 0; i < entry->event->parts.n; i++) {
		const struct tally_part *part = &entry->event->parts.items[i];

		/* The clocks run on in the kernel all the same. */
		entry->user_only |=
			!is_clock(&part->encoding) && !(part->encoding.flags & TALLY_EXCLUDE_KERNEL);
		free_running |= part->kind == TALLY_KIND_FREE;
	}
	/* A free-running counter cannot leave the kernel out, but the core PMU may have the same event. */
	cli_need_memory(asprintf(&name, "%s:u", entry->name) >= 0);
	if (free_running && tally_catalog_resolve(session->catalog, name, &other, NULL) == 0) {
		tally_event_unref(entry->event);
		entry->event = other;
	}
	add_flags(entry, TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV);
}

/* Unless its name says so, one would take the count for that of all cores. */
static void note_missing_cores(struct stat_session *session, const struct stat_event *entry)
{
	const struct tally_part *part = entry->event->parts.items;
	struct tally_cpuset cpus;

	tally_event_cpus(entry->event, &cpus);
	if (entry->event->parts.n > 0 && part->hybrid && !strpbrk(entry->name, "/=") &&
	    !strstr(entry->name, "::") && !tally_cpuset_equal(&cpus, tally_machine_online(session->machine)))
		stat_note(session,
			  "%s is counted only on the cores of the %s PMU, because the others do not have it",
			  entry->name, part->pmu);
}

/* An event of the default set that cannot be counted is skipped. */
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

	cli_need_memory(rc != -ENOMEM);
	if (is_default && (rc < 0 || needs_kernel)) {
		tally_event_unref(entry.event);
		return CLI_OK;
	}
	if (rc < 0 && rc != -ENODEV && rc != -EACCES)
		return cli_fail(CLI_USAGE, "%s: %s", name, err.text);
	if (rc < 0)
		entry.refusal = cli_allocated(strdup(err.text));
	else
		note_missing_cores(session, &entry);
	if (entry.event && user_space && !needs_kernel)
		narrow_to_user_space(session, &entry);
	cli_need_memory(tally_list_push(&session->events, entry) == 0);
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

/* Plans the events that have no pass, and gives `pass` to as many as fit the PMU at once. Returns how many.
 */
static size_t fill_pass(struct stat_session *session, struct tally_target *target, unsigned pass)
{
	AUTO_FREE struct tally_watch **watches =
		cli_allocated(calloc(session->events.n + 1, sizeof(*watches)));
	struct tally_request request = { 0 };
	size_t n = 0;

	for (size_t i = 0; i < session->events.n; i++)
		if (session->events.items[i].event && session->events.items[i].pass == NO_PASS)
			tally_request_add(&request, session->events.items[i].event, &watches[i]);
	cli_need_memory(tally_request_open(&request, target, stat_policy(false), NULL) == 0);
	for (size_t i = 0; i < session->events.n; i++) {
		struct tally_verdict verdict;

		if (!watches[i])
			continue;
		tally_watch_verdict(watches[i], TALLY_ALL_PARTS, &verdict);
		/* What the PMU does not have takes no room. */
		if (verdict.code != -ENOSPC && verdict.code != -EBUSY) {
			session->events.items[i].pass = verdict.code ? 0 : pass;
			n += verdict.code == 0;
		}
	}
	for (size_t i = 0; i < session->events.n; i++)
		tally_watch_close(watches[i]);
	return n;
}

/* Returns how many had none. */
static size_t put_rest_in_first_pass(struct stat_session *session)
{
	size_t n = 0;

	for (struct stat_event *entry = session->events.items;
	     entry < session->events.items + session->events.n; entry++) {
		n += entry->event && entry->pass == NO_PASS;
		entry->pass = entry->pass == NO_PASS ? 0 : entry->pass;
	}
	return n;
}

int stat_plan_passes(struct stat_session *session, struct tally_target *target)
{
	unsigned pass = 0;

	for (size_t i = 0; i < session->events.n; i++)
		session->events.items[i].pass = NO_PASS;
	while (fill_pass(session, target, pass) > 0)
		pass++;
	put_rest_in_first_pass(session); /* that run will refuse them, and say why */
	session->n_passes = TALLY_MAX(pass, 1);
	return CLI_OK;
}

static bool is_for_ipc(const struct stat_event *entry)
{
	return strcmp(entry->name, "cycles") == 0 || strcmp(entry->name, "instructions") == 0;
}

/* If they fit beside the system-wide events, pinning takes nothing from those. */
void stat_keep_ipc_exact(struct stat_session *session, struct tally_target *target)
{
	struct stat_event *first = session->events.items, *end = first + session->events.n;
	bool ipc_fits = true;

	for (struct stat_event *entry = first; entry < end; entry++)
		entry->pass = NO_PASS;
	fill_pass(session, target, 0); /* in the order of the set, so these two get their counters first */
	for (const struct stat_event *entry = first; entry < end; entry++)
		ipc_fits = ipc_fits && (!is_for_ipc(entry) || entry->pass == 0);
	if (put_rest_in_first_pass(session) == 0 || !ipc_fits)
		return;
	for (struct stat_event *entry = first; entry < end; entry++)
		if (is_for_ipc(entry))
			add_flags(entry, TALLY_PINNED);
}
