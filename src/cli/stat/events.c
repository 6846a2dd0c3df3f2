/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From names to events. */

#include "cli/cli.h"
#include "cli/stat/stat.h"
#include "kernel/kernel.h"

#include <linux/perf_event.h>
#include <string.h>

/* Each list ends with NULL. */
static const char *const default_events[] = {
	"context-switches", "cpu-migrations", "page-faults",	  "cycles",	  "instructions",
	"branches",	    "branch-misses",  "cache-references", "cache-misses", NULL,
};
static const char *const events_beside_metrics[] = { "cycles", "instructions", NULL };
static const char *const package_events[] = { "memory.read_bytes", "memory.write_bytes", "energy.package",
					      "energy.dram", NULL };
static const char *const detailed_events[][7] = {
	{ "L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses" },
	{ "L1-icache-loads", "L1-icache-load-misses", "dTLB-loads", "dTLB-load-misses", "iTLB-loads",
	  "iTLB-load-misses" },
	{ "L1-dcache-prefetches", "L1-dcache-prefetch-misses" },
};

static const char *const tool_names[] = {
	[STAT_DURATION_TIME] = TALLY_ELAPSED,
	[STAT_USER_TIME] = "user_time",
	[STAT_SYSTEM_TIME] = "system_time",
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

bool stat_event_is_clock(const struct stat_event *entry)
{
	return entry->event && entry->event->parts.n == 1 && is_clock(&entry->event->parts.items[0].encoding);
}

const char *stat_event_unit(const struct stat_event *entry)
{
	if (entry->tool || stat_event_is_clock(entry))
		return "nanosec";
	return entry->event && strcmp(entry->event->unit, "count") != 0 ? entry->event->unit : "";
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
void stat_add_flags(struct stat_event *entry, uint32_t flags)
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
	cli_need_memory(asprintf(&name, "%s:u", entry->event->name) >= 0);
	if (free_running && tally_catalog_resolve(session->catalog, name, &other, NULL) == 0) {
		tally_event_unref(entry->event);
		entry->event = other;
	}
	stat_add_flags(entry, TALLY_EXCLUDE_KERNEL | TALLY_EXCLUDE_HV);
}

/* Unless its name says so, one would take the count for that of all cores. */
static void note_missing_cores(struct stat_session *session, const struct stat_event *entry)
{
	const struct tally_part *part = entry->event->parts.items;
	struct tally_cpuset cpus;

	tally_event_cpus(entry->event, &cpus);
	if (entry->event->parts.n > 0 && part->hybrid && !strpbrk(entry->event->name, "/=") &&
	    !strstr(entry->event->name, "::") &&
	    !tally_cpuset_equal(&cpus, tally_machine_online(session->machine)))
		stat_note(session,
			  "%s is counted only on the cores of the %s PMU, because the others do not have it",
			  entry->name, part->pmu);
}

/* Why an event that has resolved would have a wrong value, or none; NULL if it is fine. */
static const char *why_useless(const struct stat_session *session, const struct stat_event *entry)
{
	struct tally_cpuset cpus;

	if (stat_event_is_clock(entry) &&
	    (entry->event->parts.items[0].encoding.flags & (TALLY_EXCLUDE_USER | TALLY_EXCLUDE_KERNEL)))
		return "the kernel's clocks ignore :u and :k; user_time and system_time give the split";
	tally_event_cpus(entry->event, &cpus);
	tally_cpuset_intersect(&cpus, &session->cpus);
	return session->options.cpu_list && tally_cpuset_count(&cpus) == 0
		       ? "it is counted on none of the CPUs of -C"
		       : NULL;
}

/* Gives the entry its tool, its event or, with a failure, its refusal. */
static MUST_CHECK int resolve(struct stat_session *session, const char *name, struct stat_event *entry)
{
	struct tally_err err = { 0 };

	for (enum stat_tool tool = STAT_DURATION_TIME; tool <= STAT_SYSTEM_TIME; tool++)
		entry->tool = strcmp(name, tool_names[tool]) == 0 ? tool : entry->tool;
	if (entry->tool)
		return 0;

	/* Wording the reason for an unknown name takes time. */
	int rc = tally_catalog_resolve(session->catalog, name, &entry->event,
				       entry->is_optional ? NULL : &err);
	const char *reason = rc < 0 ? err.text : why_useless(session, entry);

	cli_need_memory(rc != -ENOMEM);
	if (reason || (entry->is_optional && session->user_space && happens_in_kernel(entry->event))) {
		tally_event_unref(rc < 0 ? NULL : entry->event);
		entry->event = NULL;
		entry->refusal = cli_allocated(strdup(reason ? reason : ""));
		return rc < 0 ? rc : -ENODEV;
	}
	if (session->user_space && !happens_in_kernel(entry->event))
		narrow_to_user_space(session, entry);
	if (entry->user_only)
		stat_note(session,
			  "kernel.perf_event_paranoid is %d, so only user space is counted (:u); run as root "
			  "or set it to 1 to count the kernel too",
			  session->ctx->kernel->paranoia(session->ctx->kernel));
	return 0;
}

static struct stat_event *keep(struct stat_session *session, const char *name, struct stat_event entry)
{
	struct stat_event *kept = cli_allocated(malloc(sizeof(*kept)));

	*kept = entry;
	kept->index = session->events.n;
	kept->name = cli_allocated(strdup(name));
	cli_need_memory(tally_list_push(&session->events, kept) == 0);
	return kept;
}

struct stat_event *stat_find_event(const struct stat_session *session, const char *name)
{
	for (size_t i = 0; i < session->events.n; i++)
		if (strcmp(session->events.items[i]->name, name) == 0)
			return session->events.items[i];
	return NULL;
}

/* For --no-merge. The whole stays for the ratios, and shares its counters with the pieces. */
static void split_by_pmu(struct stat_session *session, struct stat_event *whole)
{
	const struct tally_part *parts = whole->event->parts.items, *end = parts + whole->event->parts.n;
	struct stat_set set = { 0 };

	for (const struct tally_part *part = parts; part < end; part++)
		whole->is_hidden |= strcmp(part->pmu, parts->pmu) != 0;
	if (!whole->is_hidden)
		return;
	cli_need_memory(tally_list_push(&set.members, whole) == 0);
	for (const struct tally_part *part = parts; part < end; part++) {
		AUTO_FREE char *name = NULL;

		cli_need_memory(asprintf(&name, "%s [%s]", whole->name, part->pmu) >= 0);

		struct stat_event *piece = stat_find_event(session, name);

		if (!piece) {
			piece = keep(session, name, *whole);
			piece->is_piece = true;
			piece->is_hidden = false;
			piece->event = cli_allocated(tally_event_new(name));
			piece->event->scale = whole->event->scale;
			memcpy(piece->event->unit, whole->event->unit, sizeof(piece->event->unit));
			cli_need_memory(tally_list_push(&set.members, piece) == 0);
		}
		cli_need_memory(tally_event_add_part(piece->event, part) == 0);
	}
	stat_add_set(session, set);
}

/* *out is NULL if the event is skipped or wrong. */
static int add_event(struct stat_session *session, const char *name, const char *label, bool is_optional,
		     struct stat_event **out)
{
	struct stat_event entry = { .is_optional = is_optional };

	if ((*out = stat_find_event(session, label ? label : name))) {
		const struct tally_event *first = (*out)->event;

		return label && first && strcmp(first->name, name) != 0
			       ? cli_fail(CLI_USAGE, "two events have the name %s", label)
			       : CLI_OK;
	}

	int rc = resolve(session, name, &entry);

	if (rc < 0 && (is_optional || (rc != -ENODEV && rc != -EACCES))) {
		int exit_code = is_optional ? CLI_OK : cli_fail(CLI_USAGE, "%s: %s", name, entry.refusal);

		free(entry.refusal);
		return exit_code;
	}
	*out = keep(session, label ? label : name, entry);
	if (entry.event)
		note_missing_cores(session, *out);
	if (entry.event && session->options.no_merge)
		split_by_pmu(session, *out);
	return CLI_OK;
}

struct stat_event *stat_add_input(struct stat_session *session, const char *name, bool own)
{
	struct stat_event *first = stat_find_event(session, name), entry = { .is_hidden = first != NULL };

	if (first && !first->is_optional && (!own || first->refusal))
		return first;
	tally_ignore(resolve(session, name, &entry)); /* its row will say why */
	return keep(session, name, entry);
}

static void add_optional(struct stat_session *session, const char *const *names)
{
	for (struct stat_event *entry; *names; names++)
		add_event(session, *names, NULL, true, &entry);
}

static void add_default_events(struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	bool by_cpu = options->scope == STAT_SYSTEM || options->scope == STAT_CGROUP;
	bool has_metrics = options->metrics.n > 0 || options->topdown;

	add_optional(session, (const char *[]){ by_cpu ? "cpu-clock" : "task-clock", NULL });
	add_optional(session, has_metrics ? events_beside_metrics : default_events);
	if (options->scope == STAT_SYSTEM && !options->cpu_list && !has_metrics)
		add_optional(session, package_events);
	if (!tally_machine_has_core_pmu(session->machine))
		stat_note(session,
			  "this machine has no hardware PMU, so cycles and instructions cannot be counted");
}

static int add_named_events(struct stat_session *session)
{
	const tally_event_list *list = &session->options.events;
	struct stat_set set = { 0 };
	int exit_code = CLI_OK;

	for (size_t i = 0; i < list->n; i++) { /* every wrong name is reported in one run */
		const struct tally_listed *wanted = &list->items[i];
		size_t length;
		const char *term = tally_event_label(wanted->name, &length);
		AUTO_FREE char *label = term ? cli_allocated(strndup(term, length)) : NULL;
		struct stat_event *entry;
		int result = add_event(session, wanted->name, label, false, &entry);

		exit_code = TALLY_MAX(exit_code, result);
		if (entry && wanted->group)
			cli_need_memory(tally_list_push(&set.members, entry) == 0);
		if (i + 1 == list->n || wanted[1].group != wanted->group) {
			set.is_required = !wanted->is_weak;
			stat_add_set(session, set);
			set = (struct stat_set){ 0 };
		}
	}
	return exit_code;
}

int stat_resolve_events(struct stat_session *session)
{
	const struct stat_options *options = &session->options;

	session->user_space = is_limited_to_user_space(session);
	if (options->events.n == 0)
		add_default_events(session);

	int exit_code = add_named_events(session);
	size_t n_before = session->events.n;

	for (size_t i = 0; i < TALLY_MIN(options->detail, TALLY_COUNT_OF(detailed_events)); i++)
		add_optional(session, detailed_events[i]);
	if (options->detail && session->events.n == n_before)
		stat_note(session, "this machine has none of the cache events of -d");
	return exit_code;
}
