/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engine on the running kernel, with page faults of known number. */

#include "base/file.h"
#include "count/engine.h"
#include "kernel/batch.h"
#include "kernel/bpf.h"
#include "kernel/kernel.h"
#include "support/unit.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define N_FAULTS 5000

struct live {
	struct tally_ctx ctx;
	struct tally_engine *engine;
	int cpu;
};

static void live_free(struct live *live)
{
	tally_engine_free(live->engine);
	live->ctx.kernel->run_on(live->ctx.kernel, -1);
	tally_kernel_free_linux(live->ctx.kernel);
}

static void live_start(struct live *live)
{
	struct tally_kernel *kernel = tally_kernel_new_linux();
	struct tally_engine_settings settings = { 0 };

	assert_non_null(kernel);
	*live = (struct live){ .ctx.kernel = kernel, .cpu = kernel->current_cpu(kernel) };
	assert_int_equal(kernel->run_on(kernel, live->cpu), 0);
	tally_cpuset_add(&settings.cpus, live->cpu);
	assert_int_equal(tally_engine_new(&live->ctx, &settings, &live->engine), 0);
}

/* Page faults in user space; the other flags only make distinct counters of them. */
static void watch_faults(struct live *live, const uint32_t *flags, size_t n, struct tally_watch **out)
{
	struct tally_event *events[4];
	struct tally_err err;

	for (size_t i = 0; i < n; i++) {
		struct tally_part part = {
			.pmu = "software",
			.encoding = { .type = PERF_TYPE_SOFTWARE,
				      .config = PERF_COUNT_SW_PAGE_FAULTS,
				      .flags = flags[i] },
			.weight = 1,
			.every_cpu = true,
		};

		events[i] = tally_event_new("faults");
		assert_int_equal(tally_event_add_part(events[i], &part), 0);
	}

	int rc = tally_watch_open(tally_engine_system(live->engine), events, n,
				  &(struct tally_policy){ .all_or_nothing = true }, out, &err);

	for (size_t i = 0; i < n; i++)
		tally_event_unref(events[i]);
	if (rc < 0) {
		print_message("skipped: %s\n", err.text);
		live_free(live);
		skip();
	}
	tally_engine_work(live->engine, TALLY_NEVER);
}

static void fault(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < N_FAULTS; i++) {
		*(volatile char *)memory = 1;
		assert_int_equal(madvise(memory, page, MADV_DONTNEED), 0);
	}
	munmap(memory, page);
}

/* Only other CPUs are read in batches. */
static void read_from_afar(struct live *live)
{
	struct tally_kernel *kernel = live->ctx.kernel;

	kernel->run_on(kernel, live->cpu == 0);
	tally_engine_read(live->engine);
	assert_int_equal(kernel->run_on(kernel, live->cpu), 0);
}

static uint64_t total_of(struct tally_watch *watch)
{
	struct tally_sample total;
	struct tally_status status;

	tally_watch_status(watch, &status);
	assert_int_equal(status.gaps, 0);
	assert_int_equal(tally_watch_total(watch, &total), 0);
	return total.count;
}

static void need_batched_reads(void)
{
	struct tally_err err;

	if (tally_batch_reads_check(&err) < 0) {
		print_message("skipped: %s\n", err.text);
		skip();
	}
}

static bool has_cpus_0_and_1(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_ISSET(0, &cpus) && CPU_ISSET(1, &cpus);
}

static void batched_and_plain_reads_agree_while_members_leave(void **state)
{
	struct tally_watch *first[3], *second[1];
	struct tally_engine_stats stats;
	struct tally_err err;
	struct live live;

	live_start(&live);
	watch_faults(&live, (uint32_t[]){ 0, TALLY_EXCLUDE_HV, TALLY_EXCLUDE_GUEST }, 3, first);
	watch_faults(&live, (uint32_t[]){ TALLY_EXCLUDE_USER }, 1, second);
	for (uint64_t round = 1; round <= 6; round++) {
		fault();
		tally_watch_want(first[2], 0);
		if (round % 2) /* two groups make a batch */
			tally_watch_want(second[0], 0);
		read_from_afar(&live);
		assert_true(total_of(first[2]) >= round * N_FAULTS);
		/* Other programs may fault there while the kernel copies out a group. */
		assert_in_range(total_of(first[2]), total_of(first[0]) - N_FAULTS / 10,
				total_of(first[0]) + N_FAULTS / 10);
		assert_true(total_of(second[0]) + round * N_FAULTS <= total_of(first[0]));
		if (round == 1)
			tally_watch_close(first[1]);
		tally_engine_work(live.engine, TALLY_NEVER);
	}
	tally_engine_stats(live.engine, &stats);
	live_free(&live);
	if (tally_batch_reads_check(&err) < 0)
		assert_int_equal(stats.batches, 0);
	need_batched_reads();
	if (!has_cpus_0_and_1()) {
		print_message("skipped: batched reads need a second CPU\n");
		skip();
	}
	assert_int_equal(stats.batches, 3);
}

static void libbpf_is_unloaded_after_a_load(void **state)
{
	char *maps;

	need_batched_reads();
	assert_int_equal(tally_file_read(AT_FDCWD, "/proc/self/maps", 1 << 20, &maps, NULL, NULL), 0);
	assert_null(strstr(maps, "libbpf"));
	free(maps);
}

/* A program under another licence may not call the helper. */
static void a_refused_program_comes_with_the_verifiers_reason(void **state)
{
	extern const struct tally_bpf_image tally_batch_image;
	struct tally_bpf_image image = tally_batch_image;
	struct tally_bpf_item events = { .name = "pmtally_events", .max_entries = 1 };
	struct tally_err err;

	need_batched_reads();

	char *elf = memcpy(test_malloc(image.size), image.elf, image.size);

	*(char *)memmem(elf, image.size, "GPL", sizeof("GPL")) = 'X';
	image.elf = elf;
	assert_int_equal(tally_bpf_load(&image, &events, 1, &err), -EOPNOTSUPP);
	assert_contains(err.text, "the kernel refuses the BPF program: cannot call GPL");
	test_free(elf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(batched_and_plain_reads_agree_while_members_leave),
		cmocka_unit_test(libbpf_is_unloaded_after_a_load),
		cmocka_unit_test(a_refused_program_comes_with_the_verifiers_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
