/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "catalog/catalog.h"
#include "config/layouts.h"

#define TALLY_MAX_CONFIG_BYTES (1 << 20)

/* Who gives way when jobs' events and the configured ones do not fit the PMU together. */
enum tally_yield {
	TALLY_YIELD_NOBODY,	/* they are multiplexed */
	TALLY_YIELD_JOBS,	/* process and cgroup events that do not fit are refused */
	TALLY_YIELD_CONFIGURED, /* process and cgroup events are pinned */
};

enum tally_job_accounting {
	TALLY_ACCOUNT_AUTO,
	TALLY_ACCOUNT_BPF,
	TALLY_ACCOUNT_KERNEL,
};

/* How the instances of perfevent.* are numbered. */
enum tally_numbering {
	TALLY_NUMBERING_UNSET, /* by CPU, or as adopted from pmdaperfevent */
	TALLY_NUMBERING_CPUS,
	TALLY_NUMBERING_POSITIONS,
};

/* [settings], one "key value" a line. */
struct tally_settings {
	bool all_sections;		   /* sections first|all */
	struct tally_cpuset excluded_cpus; /* exclude_cpus LIST|isolated */
	unsigned reserve_counters;	   /* reserve_counters N: core counters left free for users; 0 */
	bool multiplex; /* multiplex on|off: for configured events, and papi.control.multiplex at start; on */
	double duty_floor;	  /* duty_floor 0..1: how low a fetch may push others' duty cycle; 1 */
	uint32_t auto_enable_s;	  /* auto_enable SECONDS: papi.control.auto_enable at start; 120 */
	uint64_t share_window_ns; /* share_window MS: how old a value may be; 0 */
	bool batch_reads;	  /* batch_reads on|off: read all of a CPU's groups in one BPF run; on */
	enum tally_job_accounting job_accounting; /* job_accounting auto|bpf|kernel */
	enum tally_yield yield;			  /* yield nobody|jobs|configured */
	enum tally_numbering instance_numbers;	  /* instance_numbers cpus|positions */
	uint64_t keep_final_ns; /* keep_final SECONDS: how long an ended process or job stays readable; 600 */
	size_t max_job_descriptors; /* max_job_descriptors N: for all cgroups; 0 is half of the process's
				       limit */
};

struct tally_principal {
	bool is_group;
	char *name; /* a name or a number, not looked up yet */
	unsigned line;
};

typedef TALLY_LIST(struct tally_principal) tally_principals;

/* [access] */
struct tally_access_rules {
	tally_principals read, control;
	tally_principals release;   /* who may release the counters; empty for everyone */
	bool hide_cgroups;	    /* hide cgroups: from clients that have no access */
	uint64_t public_refresh_ns; /* public_refresh MS: such clients cause fresh reads at most this often; 0
				     */
};

/* One thing that the config asks to count. */
struct tally_config_event {
	char *typed;
	char *leaf;    /* its part of the metric name: NAME in perfevent.hwcounters.NAME, X in tally.cgroup.X,
			  "cpu.flops" */
	unsigned line; /* 0 if it was picked by default */
	struct tally_event *event; /* placed on its CPUs; NULL if refused */
	char *refusal;		   /* why, if so */
};

typedef TALLY_LIST(struct tally_config_event) tally_config_events;

struct tally_derived_term {
	size_t counter; /* index in tally_config.counters */
	double scale;
};

/*
 * [NAME:derived], with the alternative already chosen. Its events count on equally many CPUs, though with
 * round-robin placement not on the same ones.
 */
struct tally_config_derived {
	char *leaf;
	unsigned line;
	TALLY_LIST(struct tally_derived_term) terms; /* empty if refused */
	char *refusal;
};

/* [cgroup "PATTERN"], or [jobs] */
struct tally_config_cgroup {
	char *pattern; /* "[jobs]" for that */
	bool is_jobs;
	unsigned line;
	tally_config_events events;
};

enum tally_severity {
	TALLY_SYNTAX_ERROR, /* the file is bad: a reload keeps the running set */
	TALLY_REFUSAL,	    /* one event cannot be counted; the rest can */
	TALLY_WARNING,
	TALLY_NOTE,
};

struct tally_diagnostic {
	enum tally_severity severity;
	char *text;	       /* "FILE:LINE:COLUMN: what was found; the likely fix" */
	unsigned line, column; /* 0 if it is about the whole file */
};

/* A perfevent.conf as it applies to one machine. It does not refer to the catalog that made it. */
struct tally_config {
	char *origin; /* the file's path; NULL for the default set */
	struct tally_settings settings;
	struct tally_access_rules access;
	tally_config_events
		counters; /* perfevent.hwcounters.*: each leaf once, bar those refused for a taken name */
	TALLY_LIST(struct tally_config_derived) derived;
	tally_config_events portable; /* [portable]: tally.cpu.*, tally.memory.* and tally.energy.* */
	TALLY_LIST(struct tally_config_cgroup) cgroups;
	tally_layouts layouts;				 /* read only if there are cgroups to count */
	TALLY_LIST(struct tally_diagnostic) diagnostics; /* in the order of the file */
	size_t n_syntax_errors;
	char *text; /* the clean text, to apply again after hotplug; NULL for the default set */
};

/*
 * Errors in the text are diagnostics, all found in one run, and the good lines still apply: these fail only
 * if the file cannot be read or memory runs out. Release with tally_config_free().
 */
MUST_CHECK int tally_config_load(struct tally_catalog *catalog, const char *path, struct tally_config **out,
				 struct tally_err *err);
MUST_CHECK int tally_config_parse(struct tally_catalog *catalog, const char *origin, const char *text,
				  struct tally_config **out, struct tally_err *err);
/* With no file: a useful set that needs no multiplexing. A note among the diagnostics says what was picked.
 */
MUST_CHECK int tally_config_default(struct tally_catalog *catalog, struct tally_config **out,
				    struct tally_err *err);
void tally_config_free(struct tally_config *config);

/* An event's name as part of a metric name. The caller frees it; NULL if memory ran out. */
char *tally_metric_leaf(const char *typed);

const char *tally_severity_name(enum tally_severity severity); /* "error", "refused", "warning" or "note" */
