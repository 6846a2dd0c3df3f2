/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmtally verify: which metrics are tried, over which kernels and on which CPUs. */
#include "cli/verify/verify.h"

#include "base/text.h"
#include "cli/cli.h"
#include "count/request.h"
#include "kernel/kernel.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RETRY_NS UINT64_C(5000000000)
#define MIB (UINT64_C(1) << 20)
/* Sysfs may not list a cache that is outside the cores, so a stream is large anyway. */
#define LEAST_STREAM (1024 * MIB)
#define MOST_STREAM ((sizeof(size_t) > 4 ? 4096 : 1024) * MIB)
#define CACHES_IN_STREAM 8

static const char help[] =
	"Usage: pmtally verify [--json]\n"
	"\n"
	"Check the portable metrics on this machine. Small kernels whose counts are known run under\n"
	"each metric, and the expected and counted values are shown. It takes up to ten seconds.\n"
	"Memory traffic needs permission to count system-wide; the rest needs no root.\n"
	"\n"
	"Options:\n"
	"      --json     print JSON, with the CPU's identity and each metric's formula\n"
	"  -h, --help     show this help\n"
	"  -V, --version  show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally verify\n"
	"  pmtally release -- pmtally verify --json > report.json\n"
	"\n"
	"Exit status: 0; 1 if a count is off; 2 for a usage error.\n"
	"See pmtally-verify(1).\n";

static uint64_t largest_cache_bytes(void)
{
	uint64_t most = 0;
	glob_t found = { 0 };

	glob("/sys/devices/system/cpu/cpu0/cache/index*/size", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FREE char *text = NULL;
		struct tally_err unwanted;

		if (tally_text_load(found.gl_pathv[i], 4096, &text, &unwanted) == 0)
			most = TALLY_MAX(most,
					 (uint64_t)strtoull(text, NULL, 10) * 1024); /* as in "32768K" */
	}
	globfree(&found);
	return most;
}

/* 0 if a quarter of the memory is not far larger than the caches. */
static size_t stream_bytes(void)
{
	uint64_t cache = largest_cache_bytes();
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t wanted = TALLY_MAX(CACHES_IN_STREAM * cache, LEAST_STREAM);
	uint64_t room = TALLY_MIN(memory / 4, MOST_STREAM);
	uint64_t bytes = TALLY_MIN(wanted, room) / MIB * MIB;

	return bytes >= CACHES_IN_STREAM / 2 * cache ? (size_t)bytes : 0;
}

static struct verify_row *add_row(struct verify_session *session, struct verify_row row)
{
	cli_need_memory(tally_list_push(&session->rows, row) == 0);
	return &session->rows.items[session->rows.n - 1];
}

/* Of user space alone where that can be had, as any user may count it and the kernels do nothing else. */
static MUST_CHECK int resolve(struct verify_session *session, const char *metric, struct tally_event **out,
			      struct tally_err *err)
{
	AUTO_EVENT struct tally_event *event = NULL;
	char name[TALLY_MAX_EVENT_NAME];
	int rc = tally_catalog_resolve(session->catalog, metric, &event, err);

	if (rc < 0)
		return rc;
	snprintf(name, sizeof(name), "%s%s", metric, verify_is_system_wide(event) ? "" : ":u");
	return tally_catalog_resolve(session->catalog, name, out, err);
}

/* The kernel picks among those CPUs of the set that this process may use. */
static MUST_CHECK int move_to(const struct tally_cpuset *cpus, const struct tally_cpuset *allowed)
{
	struct tally_cpuset usable = *cpus;
	cpu_set_t mask[TALLY_MAX_CPUS / CPU_SETSIZE];

	tally_cpuset_intersect(&usable, allowed);
	CPU_ZERO_S(sizeof(mask), mask);
	tally_for_each_cpu (cpu, &usable)
		CPU_SET_S((size_t)cpu, sizeof(mask), mask);
	return sched_setaffinity(0, sizeof(mask), mask) < 0 ? -errno : 0;
}

static void find_allowed(struct tally_cpuset *out)
{
	cpu_set_t mask[TALLY_MAX_CPUS / CPU_SETSIZE];

	*out = (struct tally_cpuset){ 0 };
	if (sched_getaffinity(0, sizeof(mask), mask) < 0)
		return;
	for (int cpu = 0; cpu < TALLY_MAX_CPUS; cpu++)
		if (CPU_ISSET_S((size_t)cpu, sizeof(mask), mask))
			tally_cpuset_add(out, cpu);
}

/* Each kind of core has events of its own, so each gets a row. */
static void try_kernel(struct verify_session *session, struct verify_row row,
		       const struct tally_cpuset *allowed)
{
	if (!row.event->parts.items[0].hybrid) {
		tally_event_ref(row.event);
		verify_measure(session, add_row(session, row));
		return;
	}
	tally_for_each_pmu (pmu, session->machine) {
		if (!pmu->hybrid)
			continue;

		struct verify_row *added = add_row(session, row);

		tally_event_ref(row.event);
		added->pmu = pmu->name;
		if (move_to(&pmu->cpus, allowed) == 0)
			verify_measure(session, added);
		else
			tally_err_set(&added->why_skipped, -EPERM,
				      "this process may not run on the cores of %s", pmu->name);
	}
}

static const struct verify_answer *answer_for(const struct verify_kernel *kernel, const char *metric)
{
	for (size_t i = 0; i < VERIFY_MOST_ANSWERS && kernel->answers[i].metric; i++)
		if (strcmp(kernel->answers[i].metric, metric) == 0)
			return &kernel->answers[i];
	return NULL;
}

static void try_metric(struct verify_session *session, const char *metric,
		       const struct verify_kernel *kernels, const struct verify_kernel *end,
		       const struct tally_cpuset *allowed)
{
	struct verify_row row = { .metric = metric, .outcome = VERIFY_SKIPPED };
	AUTO_EVENT struct tally_event *event = NULL;

	while (kernels < end && !answer_for(kernels, metric))
		kernels++;
	if (kernels == end)
		tally_err_set(&row.why_skipped, -ENOENT, "verify has no kernel with a known count here");
	if (kernels == end || resolve(session, metric, &event, &row.why_skipped) < 0) {
		add_row(session, row);
		return;
	}
	row.event = event;
	for (row.kernel = kernels; row.kernel < end; row.kernel++) {
		const struct verify_answer *answer = answer_for(row.kernel, metric);

		if (answer) {
			row.expected = answer->expected;
			try_kernel(session, row, allowed);
		}
	}
}

static int verify(struct verify_session *session, bool json)
{
	struct tally_engine_settings settings =
		tally_engine_settings_for(&tally_default_settings, tally_machine_online(session->machine), 0);
	struct verify_kernel kernels[VERIFY_MOST_KERNELS], *end = verify_add_kernels(kernels, stream_bytes());
	const struct tally_named *metric;
	struct tally_cpuset allowed;

	if (!tally_catalog_portable(session->catalog, 0))
		return cli_fail(CLI_FAILED,
				"no recipes were found; reinstall them, or set PMTALLY_DATA_PATH");
	settings.plain_reads = true;
	cli_need_memory(tally_engine_new(session->ctx, &settings, &session->engine) == 0);
	session->retry_until_ns = tally_now_ns(session->ctx) + RETRY_NS;
	find_allowed(&allowed);
	for (size_t i = 0; (metric = tally_catalog_portable(session->catalog, i)); i++)
		try_metric(session, metric->name, kernels, end, &allowed);
	if (json)
		verify_print_json(session);
	else
		verify_print_table(session);
	return verify_count(session, VERIFY_OFF) > 0 ? CLI_FAILED : CLI_OK;
}

int cli_verify(struct tally_ctx *ctx, int argc, char **argv)
{
	struct verify_session session = { .ctx = ctx };
	bool json = false;
	const struct cli_option known[] = { { "json", .flag = &json }, { 0 } };
	struct tally_err err;
	char **operands;
	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, known, .data = NULL }, argc, argv, &operands);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (*operands)
		return cli_misuse("unexpected argument '%s'", *operands);
	if (tally_machine_read("/sys", &session.machine, &err) < 0 ||
	    tally_catalog_new(ctx, session.machine, NULL, &session.catalog, &err) < 0)
		exit_code = cli_fail(CLI_FAILED, "%s", err.text);
	else
		exit_code = verify(&session, json);
	for (size_t i = 0; i < session.rows.n; i++)
		tally_event_unref(session.rows.items[i].event);
	free(session.rows.items);
	verify_free_memory(&session);
	tally_engine_free(session.engine);
	tally_catalog_free(session.catalog);
	tally_machine_free(session.machine);
	return exit_code;
}
