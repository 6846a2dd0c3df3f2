/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The parts of `pmtally stat`. Functions that give an exit code have said why, if it is not CLI_OK. */

#include "catalog/catalog.h"
#include "count/engine.h"
#include "formula/bind.h"

#include <stdio.h>

enum stat_scope {
	STAT_COMMAND,
	STAT_SYSTEM,
	STAT_PROCESS,
	STAT_CGROUP,
};

enum stat_format {
	STAT_TABLE,
	STAT_CSV,
	STAT_JSON,
};

/* Its strings are in argv. */
struct stat_options {
	TALLY_LIST(char *) events; /* empty for the default set */
	enum stat_scope scope;
	pid_t pid;
	const char *cgroup;
	char **command; /* NULL for none */
	uint64_t interval_ns;
	unsigned repeat;
	bool exact, release, per_cpu;
	enum stat_format format;
	const char *output;
};

/* An exit code, or CLI_GO_ON. Either way, free options->events.items. */
int stat_parse_options(int argc, char **argv, struct stat_options *options);

struct stat_event {
	const char *name;	   /* as typed */
	struct tally_event *event; /* NULL if this machine cannot count it */
	char *refusal;		   /* why, if so */
	bool user_only;		   /* narrowed to user space for want of privilege */
	unsigned pass;		   /* the run of the command that counts it, from 0 */
};

/* Numbers from several runs. */
struct stat_series {
	unsigned n;
	double mean, squares, min, max; /* squares: of the differences from the mean */
};

void stat_series_add(struct stat_series *series, double value);
double stat_series_deviation(const struct stat_series *series); /* NAN for fewer than two */

/* One event, on one CPU or on all. */
struct stat_row {
	const struct stat_event *event;
	int cpu;		   /* -1 for all */
	struct stat_series values; /* in the event's unit; empty if there is no value */
	uint64_t count;		   /* the last value in full, before the event's scale */
	enum tally_state state;	   /* the worst */
	int code;		   /* -errno if refused */
	double duty;		   /* the lowest; NAN if none */
	bool incomplete;
	char *reason; /* NULL for none */
};

struct stat_report {
	TALLY_LIST(struct stat_row) rows; /* in the order of the events, then of the CPUs */
	struct stat_series elapsed_s;
	double time_s; /* of an interval: its end, from the start; NAN for the total */
};

struct stat_session {
	struct tally_ctx *ctx;
	struct stat_options options;
	struct tally_machine *machine;
	struct tally_catalog *catalog;
	struct tally_engine *engine;
	TALLY_LIST(struct stat_event) events;
	unsigned n_passes;
	struct tally_ratios ratios;
	TALLY_LIST(struct tally_binding) bindings; /* each operand's source is one of the events */
	TALLY_LIST(char *) notes;
	size_t notes_printed;
	FILE *out;
	bool is_new_file, has_old_content; /* of -o, until the counting starts */
	bool has_printed;
	int output_error; /* -errno, once part of the output is lost */
	struct stat_report total;
	int exit_code;	 /* of the first run of the command that failed */
	int killed_by;	 /* the signal that ended a run of the command, or 0 */
	bool stopped;	 /* by a signal: no more runs */
	bool has_wedged; /* see wedge.h */
};

/* output.c */

/* Opens the file of -o, but changes nothing in it before stat_output_start(). */
int stat_output_open(struct stat_session *session);
void stat_output_start(struct stat_session *session); /* once it is sure that there will be counts */
int stat_output_close(struct stat_session *session, int exit_code);
void stat_print(struct stat_session *session, const struct stat_report *report);
/* Notes it if a signal ended the command. */
void stat_note_ending(struct stat_session *session, int wait_status);
/* Tells the user something beside the counts, in a way that suits the format. */
void stat_note(struct stat_session *session, const char *format, ...) TALLY_PRINTF(2, 3);

/* events.c */

int stat_resolve_events(struct stat_session *session);
/* Spreads the events over passes so that none is multiplexed. */
int stat_plan_passes(struct stat_session *session, struct tally_target *target);
/* The events of one pass, in order; out needs room for all. Returns how many. */
size_t stat_pass_events(const struct stat_session *session, unsigned pass, struct tally_event **out);

/* report.c */

MUST_CHECK int stat_report_init(struct stat_report *report,
				const struct stat_session *session); /* 0 or -ENOMEM */
void stat_report_clear(struct stat_report *report);		     /* keeps its rows */
void stat_report_free(struct stat_report *report);

/* The watches of one pass, and where each row stood at the start and at the last interval. */
struct stat_meter;

struct stat_meter *stat_meter_new(struct stat_session *session, unsigned pass,
				  struct tally_watch *const *watches); /* NULL if memory ran out */
void stat_meter_free(struct stat_meter *meter);
/* Leaves out what has been counted so far. */
void stat_meter_start(struct stat_meter *meter);
/* From now on its values may leave something out, or if `voids`, mean nothing. reason is borrowed. */
void stat_meter_flag(struct stat_meter *meter, const char *reason, bool voids);
/* Reads, and adds what was counted since the last interval and since the start. Either may be NULL. */
void stat_meter_take(struct stat_meter *meter, struct stat_report *interval, struct stat_report *total);

/* run.c */

/* Everything from opening the counters to the last run of the command. Fills session->total. */
int stat_measure(struct stat_session *session);

/* ratios.c */

/* Start with all zeros. */
struct stat_ratio {
	const struct tally_ratio *formula;
	const char *name;
	int cpu; /* -1 for all */
	struct tally_quantity result;
	size_t next_binding;
	int next_cpu;
};

void stat_bind_ratios(struct stat_session *session); /* once the events are resolved */
/* Moves on to the next ratio that has a value. With -A, each CPU's comes before that of all. */
bool stat_next_ratio(const struct stat_session *session, const struct stat_report *report,
		     struct stat_ratio *ratio);

/* The formats */

void stat_print_table(const struct stat_session *session, const struct stat_report *report);
void stat_print_csv(const struct stat_session *session, const struct stat_report *report);
void stat_print_json(const struct stat_session *session, const struct stat_report *report);

/* Whether row->count is its value, to the last digit. */
bool stat_row_is_integer(const struct stat_row *row);
const char *stat_row_unit(const struct stat_row *row);
