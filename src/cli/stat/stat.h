/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The parts of `pmtally stat`. Functions that give an exit code have said why, if it is not CLI_OK. */

#include "base/map.h"
#include "catalog/catalog.h"
#include "cli/stat/options.h"
#include "cli/stat/report.h"
#include "formula/bind.h"

#include <stdio.h>

typedef TALLY_LIST(struct stat_event *) stat_event_list;

/* Events that belong in one group and one run: those in braces, or the inputs of a ratio or a metric. */
struct stat_set {
	stat_event_list members;
	bool is_required;
};

struct stat_region {
	char *name;
	struct stat_series calls;
	struct stat_report report;
};

struct stat_output {
	FILE *file;
	char *path;		      /* NULL unless we opened it */
	bool is_new, has_old_content; /* until the counting starts */
	bool continues;		      /* it is appended to a file that had content */
	bool has_printed;
	time_t started_at;
	int error; /* -errno, once part of it is lost */
};

struct stat_session {
	struct tally_ctx *ctx;
	struct stat_options options;
	struct stat_writer writer;
	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_engine *engine;

	struct tally_cpuset cpus;   /* online, and among those of -C */
	TALLY_LIST(char *) cgroups; /* as the results name them */
	TALLY_LIST(struct stat_place) places;

	bool user_space; /* the user may count nothing else */
	stat_event_list events;
	TALLY_LIST(struct stat_set) sets; /* the most wanted first */
	unsigned n_passes;
	struct tally_ratios ratios;
	TALLY_LIST(struct tally_binding) bindings; /* each operand's source is one of the events */
	struct stat_metrics *metrics;		   /* NULL without -M and --topdown */

	struct stat_report total;
	TALLY_LIST(struct stat_series) ratio_runs; /* for each binding, its value in each repeat */
	struct stat_series user_s, system_s;	   /* of the command */
	TALLY_LIST(struct stat_region) regions;
	struct stat_saved *earlier; /* of --against */
	TALLY_LIST(char *) notes;
	size_t notes_printed;
	struct stat_output output;

	int exit_code;	 /* of the first run of the command that failed */
	int killed_by;	 /* the signal that ended a run of the command, or 0 */
	bool stopped;	 /* by a signal: no more runs */
	bool has_wedged; /* see wedge.h */
};

/* output.c */

void stat_identify_writer(struct stat_writer *writer);
/* Opens the file of -o, but changes nothing in it before stat_output_start(). */
int stat_output_open(struct stat_session *session);
void stat_output_start(struct stat_session *session); /* once it is sure that there will be counts */
int stat_output_close(struct stat_session *session, int exit_code);
void stat_print(struct stat_session *session, const struct stat_report *report);
/* Tells the user something beside the counts, once, in a way that suits the format. */
void stat_note(struct stat_session *session, const char *format, ...) TALLY_PRINTF(2, 3);

/* places.c */

/* Finds the CPUs and the cgroups, and makes every place but those of threads. */
int stat_find_places(struct stat_session *session);
/* Finds or adds the place of a running thread. */
size_t stat_thread_place(struct stat_session *session, pid_t tid);
void stat_name_thread(struct stat_place *place, pid_t tid); /* as it is called now, if it is still there */
bool stat_place_has(const struct stat_session *session, size_t place, const struct stat_event *entry);
/* Whether there is more to a result than one row for each event. */
bool stat_is_split(const struct stat_session *session);

/* cgroups.c */

int stat_find_cgroups(struct stat_session *session);
MUST_CHECK int stat_open_cgroup(const char *name, struct tally_err *err); /* a descriptor or -errno */

/* events.c */

/* Those of -e, or the default ones, and those of -d. */
int stat_resolve_events(struct stat_session *session);
/*
 * Adds an input of a metric. If it is there already, a copy is added only with `own`, to be counted in the
 * metric's own run. If the name means nothing here, the event has a refusal.
 */
struct stat_event *stat_add_input(struct stat_session *session, const char *name, bool own);
struct stat_event *stat_find_event(const struct stat_session *session, const char *name); /* or NULL */
void stat_add_flags(struct stat_event *entry, uint32_t flags);
bool stat_event_is_clock(const struct stat_event *entry);
const char *stat_event_unit(const struct stat_event *entry);

/* runs.c */

/* Everything from opening the counters to the last run of the command. Fills session->total. */
int stat_measure(struct stat_session *session);

/* ratios.c */

void stat_bind_ratios(struct stat_session *session);		      /* once the events are resolved */
void stat_add_set(struct stat_session *session, struct stat_set set); /* takes it over */
void stat_add_package(const struct stat_session *session, int cpu, struct tally_cpuset *cpus);

/* The formats */

void stat_print_table(const struct stat_session *session, const struct stat_report *report);
void stat_print_csv(const struct stat_session *session, const struct stat_report *report);
void stat_print_json(const struct stat_session *session, const struct stat_report *report);
void stat_print_as_perf(const struct stat_session *session, const struct stat_report *report);
struct json_object *stat_json(const struct stat_session *session, const struct stat_report *report);
