/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fails the agent's allocations one at a time. Whichever fails, the agent must either serve all that it does
 * with enough memory, or say that memory ran out. The linker sends the allocators here.
 */

#include "base/map.h"
#include "support/served_public.h"

#include <execinfo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CONFIG                                                                                               \
	"[perf]\npage-faults\nr09\n[sum:derived]\nr09\npage-faults\n[portable]\ncpu.instructions\n[cgroup "  \
	"\"/\"]\nminor-faults\n"
#define PATH_DEPTH 5 /* allocations that have these callers in common fail alike */
#define MOST_PATHS 16384

static struct {
	bool is_on;
	size_t made, failing; /* numbers of allocations */
	size_t n_paths, firsts[MOST_PATHS];
	uint64_t paths[MOST_PATHS];
} trap;

static void note_path(void)
{
	void *callers[PATH_DEPTH + 2] = { 0 };
	size_t i = 0;

	backtrace(callers, TALLY_COUNT_OF(callers));
	trap.paths[trap.n_paths] = tally_hash(callers, sizeof(callers));
	while (trap.paths[i] != trap.paths[trap.n_paths])
		i++;
	if (i == trap.n_paths)
		trap.firsts[trap.n_paths++] = trap.made;
	assert_true(trap.n_paths < MOST_PATHS);
}

static bool fails(void)
{
	if (!trap.is_on)
		return false;
	trap.made++;
	if (trap.failing == 0)
		note_path();
	if (trap.made == trap.failing)
		errno = ENOMEM;
	return trap.made == trap.failing;
}

#define WRAP(type, name, failure, parameters, ...)                                                           \
	type __real_##name parameters;                                                                       \
	type __wrap_##name parameters;                                                                       \
	type __wrap_##name parameters                                                                        \
	{                                                                                                    \
		return fails() ? (failure) : __real_##name(__VA_ARGS__);                                     \
	}

WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t n, size_t size), n, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(void *, reallocarray, NULL, (void *old, size_t n, size_t size), old, n, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(char *, strndup, NULL, (const char *text, size_t n), text, n)
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list arguments), out, format, arguments)

int __wrap_asprintf(char **out, const char *format, ...);
int __wrap_asprintf(char **out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = __wrap_vasprintf(out, format, arguments);

	va_end(arguments);
	return length;
}

/* The model and the test's own log stand for the kernel, and do not run out. */
#define UNTRAPPED(statement)                                                                                 \
	do {                                                                                                 \
		bool was_on_ = trap.is_on;                                                                   \
		trap.is_on = false;                                                                          \
		statement;                                                                                   \
		trap.is_on = was_on_;                                                                        \
	} while (0)

static struct tally_kernel model_kernel;
static bool has_told;

static int open_untrapped(struct tally_kernel *self, const struct tally_encoding *what,
			  const struct tally_open_args *where, int leader_fd)
{
	int fd;

	UNTRAPPED(fd = model_kernel.open(self, what, where, leader_fd));
	return fd;
}

static void close_untrapped(struct tally_kernel *self, int fd)
{
	UNTRAPPED(model_kernel.close(self, fd));
}

static void listen_to(void *data, enum tally_log_level level, const char *line)
{
	has_told |= strstr(line, "memory") != NULL;
}

/* Lists the values that the agent has, and notes whether any answer speaks of memory. */
static void fetch(struct served *rig, const char *name, struct tally_buf *seen)
{
	pmID pmid;

	if (agent_answer_pmid(rig->agent, name, &pmid) < 0)
		return;

	int rc = served_fetch_ids(rig, SERVED_ROOT, &pmid, 1);
	const pmValueSet *set = rc < 0 ? NULL : rig->result->vset[0];

	has_told |= rc == -ENOMEM || (set && set->numval == -ENOMEM);
	UNTRAPPED(tally_buf_printf(seen, "%s has %d\n", name, set ? set->numval : rc));
	for (int i = 0; set && strstr(name, ".reason") && i < set->numval; i++)
		has_told |= strstr(set->vlist[i].value.pval->vbuf, "memory") != NULL;
	agent_work(rig->agent);
}

static void fetch_all(struct served *rig, struct tally_buf *seen)
{
	static const char *const names[] = { (FAULTS),
					     (R9),
					     "perfevent.derived.sum.value",
					     "tally.cpu.instructions",
					     "tally.cgroup.minor_faults",
					     "papi.system.TOT_CYC",
					     "papi.native.r07",
					     "papi.process.native.r07",
					     "tally.event.reason",
					     "tally.job.reason",
					     "papi.attached.reason" };

	for (size_t i = 0; i < TALLY_COUNT_OF(names); i++) {
		served_run(rig, 20 * TALLY_MS);
		fetch(rig, names[i], seen);
	}
}

static void store(struct served *rig, const char *name, const char *text)
{
	pmID pmid;

	if (agent_answer_pmid(rig->agent, name, &pmid) == 0)
		has_told |= served_store(rig, SERVED_ROOT, name, text) == -ENOMEM;
}

/* A start, stores, fetches, a reload and a restart. */
static void live(size_t failing, struct tally_buf *seen)
{
	struct served *rig = served_prepare(2, CONFIG);
	struct tally_ctx *ctx = model_ctx(rig->model);
	struct tally_err err;
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", getpid());
	model_kernel = *ctx->kernel;
	ctx->kernel->open = open_untrapped;
	ctx->kernel->close = close_untrapped;
	ctx->log = listen_to;
	has_told = false;
	trap.made = 0;
	trap.failing = failing;
	for (int run = 0; run < 2 && !has_told; run++) {
		trap.is_on = true;
		if (agent_new(ctx, &rig->options, &rig->agent, &err) < 0) {
			listen_to(NULL, TALLY_LOG_ERROR, err.text);
			break;
		}
		UNTRAPPED(served_connect(rig, SERVED_ROOT, 0, 0));
		if (run == 0) {
			store(rig, "papi.control.enable", "r07");
			store(rig, "papi.control.attach", pid);
			fetch_all(rig, seen);
			tally_ignore(agent_reload(rig->agent, &err)); /* it logs its failure */
		}
		fetch_all(rig, seen);
		agent_free(rig->agent);
		rig->agent = NULL;
	}
	trap.is_on = false;
	served_free(rig);
}

static void no_failed_allocation_goes_unsaid(void **state)
{
	AUTO_BUF struct tally_buf expected = { 0 }, again = { 0 };
	size_t silent = 0;

	live(SIZE_MAX, &expected); /* libraries set themselves up */
	live(0, &again);
	assert_false(has_told);
	assert_string_equal(again.text, expected.text);
	assert_contains(expected.text, R9 " has 2");
	assert_contains(expected.text, "papi.process.native.r07 has 1");
	assert_true(trap.n_paths > 5);
	for (size_t i = 0; i < trap.n_paths; i++) {
		AUTO_BUF struct tally_buf seen = { 0 };

		live(trap.firsts[i], &seen);
		if (!has_told && strcmp(tally_buf_text(&seen), tally_buf_text(&expected)) != 0) {
			print_error("allocation %zu failed in silence, giving:\n%s", trap.firsts[i],
				    tally_buf_text(&seen));
			silent++;
		}
	}
	print_message("%zu allocations failed in turn\n", trap.n_paths);
	assert_int_equal(silent, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_failed_allocation_goes_unsaid) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
