/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts one metric over one kernel. */
#include "cli/cli.h"
#include "cli/verify/verify.h"
#include "kernel/kernel.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ATTEMPTS 3
#define QUIET_US 50000

bool verify_is_system_wide(const struct tally_event *event)
{
	return event->parts.items[0].system_only;
}

void verify_free_memory(struct verify_session *session)
{
	if (session->memory)
		munmap(session->memory, session->memory_bytes);
	session->memory = NULL;
	session->memory_bytes = 0;
}

static MUST_CHECK int get_memory(struct verify_session *session, const struct verify_kernel *kernel,
				 struct tally_err *err)
{
	if (kernel->bytes == 0 || kernel->bytes == session->memory_bytes)
		return 0;
	verify_free_memory(session);

	void *memory = mmap(NULL, kernel->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return tally_fail(err, -ENOMEM, "cannot get %zu MiB of memory", kernel->bytes >> 20);
	session->memory = memory;
	session->memory_bytes = kernel->bytes;
	if (kernel->streams) {
		(void)madvise(memory, kernel->bytes, MADV_HUGEPAGE); /* only for speed */
		verify_fill(kernel, memory);
	}
	return 0;
}

struct reading {
	double value;
	uint64_t at_ns;
};

/* An estimate would prove nothing. */
static MUST_CHECK int read_exactly(const struct verify_session *session, struct tally_watch *watch,
				   struct reading *out, struct tally_err *err)
{
	struct tally_sample sample = { 0 };
	struct tally_status status;

	tally_watch_want(watch, 0);
	tally_engine_read(session->engine);

	int rc = tally_watch_total(watch, &sample);

	*out = (struct reading){ sample.value, tally_now_ns(session->ctx) };
	tally_watch_status(watch, &status);
	if (status.state == TALLY_REFUSED && status.code != -EBUSY)
		return tally_fail(err, -ENODEV, "%s", status.reason);
	if (rc < 0 || status.state != TALLY_EXACT)
		return tally_fail(err, -EBUSY,
				  "another program has the counters; if it is the agent, run "
				  "'pmtally release -- pmtally verify'");
	return 0;
}

/* What the rest of the machine adds to a system-wide count in a nanosecond. */
static MUST_CHECK int find_background(const struct verify_session *session, struct tally_watch *watch,
				      double *out, struct tally_err *err)
{
	struct reading before, after;

	if (read_exactly(session, watch, &before, err) < 0)
		return err->code;
	usleep(QUIET_US);
	if (read_exactly(session, watch, &after, err) < 0)
		return err->code;
	*out = (after.value - before.value) / (double)(after.at_ns - before.at_ns);
	return 0;
}

static MUST_CHECK int count_once(const struct verify_session *session, const struct verify_row *row,
				 struct tally_watch *watch, double *out, struct tally_err *err)
{
	const struct verify_kernel *kernel = row->kernel;
	struct reading before, after;
	double background = 0;

	if ((verify_is_system_wide(row->event) && find_background(session, watch, &background, err) < 0) ||
	    read_exactly(session, watch, &before, err) < 0)
		return err->code;

	uint64_t work = kernel->run(kernel, session->memory);

	if (read_exactly(session, watch, &after, err) < 0)
		return err->code;
	if (work != kernel->work)
		return tally_fail(err, -EDOM,
				  "the kernel's result is %" PRIu64 ", not %" PRIu64 "; report this", work,
				  kernel->work);
	background *= (double)(after.at_ns - before.at_ns);
	if (background > kernel->tolerance * (double)kernel->work)
		return tally_fail(err, -EAGAIN, "other programs add too much to it; try on an idle machine");
	*out = fmax(after.value - before.value - background, 0);
	return 0;
}

/* A wrong recipe is off every time, and a disturbance is not, so the closest attempt stands. */
static void count_closest(const struct verify_session *session, struct verify_row *row,
			  struct tally_watch *watch)
{
	for (int i = 0; i < ATTEMPTS && row->outcome != VERIFY_OK; i++) {
		double counted = 0;

		if (i > 0 && tally_now_ns(session->ctx) > session->retry_until_ns)
			break;
		if (count_once(session, row, watch, &counted, &row->why_skipped) < 0)
			continue;

		double error =
			(counted - (double)row->expected) / (double)(row->expected ?: row->kernel->work);

		if (row->outcome == VERIFY_OFF && fabs(error) >= fabs(row->error))
			continue;
		row->counted = counted < 0x1p64 ? (uint64_t)round(counted) : UINT64_MAX;
		row->error = error;
		row->outcome = fabs(error) <= row->kernel->tolerance ? VERIFY_OK : VERIFY_OFF;
	}
}

static void finish_work(const struct verify_session *session)
{
	while (tally_engine_work(session->engine, TALLY_NEVER))
		;
}

void verify_measure(struct verify_session *session, struct verify_row *row)
{
	struct tally_policy policy = { .all_or_nothing = true, .no_multiplex = true };
	struct tally_target *target = tally_engine_system(session->engine);
	struct tally_watch *watch = NULL;

	row->outcome = VERIFY_SKIPPED;
	if (!verify_is_system_wide(row->event))
		cli_need_memory(tally_target_new_lone_thread(session->engine, getpid(), false, &target) == 0);
	if (tally_watch_open(target, &row->event, 1, &policy, &watch, &row->why_skipped) == 0 &&
	    get_memory(session, row->kernel, &row->why_skipped) == 0) {
		finish_work(session);
		count_closest(session, row, watch);
	}
	tally_watch_close(watch);
	if (!verify_is_system_wide(row->event))
		tally_target_free(target);
	finish_work(session);
}
