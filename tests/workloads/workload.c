/* SPDX-License-Identifier: GPL-2.0-or-later */

/* Work of a known size. Its arguments are steps, which it takes in order; run it without any for the list. */

#include "workload.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WATCHED_ADDRESS 0x10000000 /* tests/rig has it too */
#define WATCHED_WORDS 8
#define FAULT_BATCH 256
#define NOPS "1:\n.rept 198\nnop\n.endr\n"

/* The threads or children that share the remaining steps. In shared memory, so that it serves both. */
struct crew {
	pthread_barrier_t barrier;
	char **steps;
};

static volatile uint64_t *watched_words;

static void take_steps(char **words, struct crew *crew);

static void *map(void *address, size_t bytes, int flags)
{
	void *memory = mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

	if (memory == MAP_FAILED || (address && memory != address))
		err(1, "mmap");
	return memory;
}

static void move_to_cpu(uint64_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((size_t)cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		err(1, "cannot move to CPU %d", (int)cpu);
}

static void make_faults(uint64_t n)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = FAULT_BATCH * page;
	char *memory = map(NULL, bytes, MAP_PRIVATE);

	madvise(memory, bytes, MADV_NOHUGEPAGE);
	for (uint64_t i = 0; i < n; i++) {
		if (i % FAULT_BATCH == 0)
			madvise(memory, bytes, MADV_DONTNEED);
		((volatile char *)memory)[i % FAULT_BATCH * page] = 1;
	}
	munmap(memory, bytes);
}

/* Populated now, or the write that faults would be tried, and counted, twice. */
static void place_watched_words(uint64_t address)
{
	void *place = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */

	watched_words = map(place, WATCHED_WORDS * sizeof(uint64_t), MAP_PRIVATE | MAP_POPULATE);
}

static void hit_watched_words(uint64_t n)
{
	for (uint64_t i = 0; i < n; i++) {
		for (size_t word = 0; word < WATCHED_WORDS; word++)
			watched_words[word] = i;
	}
}

static void make_system_calls(uint64_t n)
{
	while (n-- > 0)
		syscall(SYS_getpgid, 0);
}

static void make_switches(uint64_t n)
{
	while (n-- > 0)
		usleep(50);
}

/* 200 instructions a turn, in assembly, so that the compiler cannot change their number. QEMU races through
 * nops. */
void run_instructions(uint64_t n)
{
	unsigned long turns = (unsigned long)(n / 200);

	if (turns == 0)
		return;
#if defined(__x86_64__) || defined(__i386__)
	__asm__ volatile(NOPS "dec %0; jnz 1b" : "+r"(turns) : : "cc");
#elif defined(__aarch64__) || defined(__arm__)
	__asm__ volatile(NOPS "subs %0, %0, #1; bne 1b" : "+r"(turns) : : "cc");
#elif defined(__powerpc__)
	__asm__ volatile(NOPS "addic. %0, %0, -1; bne 1b" : "+r"(turns) : : "cr0", "xer");
#elif defined(__s390x__)
	__asm__ volatile("1:\n.rept 198\nnopr %%r0\n.endr\n"
			 "aghi %0, -1; jne 1b"
			 : "+d"(turns)
			 :
			 : "cc");
#else
	errx(1, "no instruction loop for this architecture");
#endif
}

static uint64_t thread_time_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static void spin(uint64_t ms)
{
	for (uint64_t end = thread_time_us() + ms * 1000; thread_time_us() < end;)
		;
}

static void wait_for_go(struct crew *crew)
{
	char byte;

	if (!crew || pthread_barrier_wait(&crew->barrier) != 0) {
		puts("ready");
		while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
			;
	}
	if (crew)
		pthread_barrier_wait(&crew->barrier);
}

static struct crew *new_crew(uint64_t size, char **steps)
{
	struct crew *crew = map(NULL, sizeof(*crew), MAP_SHARED);
	pthread_barrierattr_t shared;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	if (pthread_barrier_init(&crew->barrier, &shared, (unsigned)size) != 0)
		errx(2, "a crew needs at least one member");
	crew->steps = steps;
	return crew;
}

static void *take_crews_steps(void *data)
{
	struct crew *crew = data;

	take_steps(crew->steps, crew);
	return NULL;
}

static void go_on_in_threads(uint64_t n, char **steps)
{
	struct crew *crew = new_crew(n, steps);
	pthread_t *threads = map(NULL, (size_t)n * sizeof(*threads), MAP_PRIVATE);
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (uint64_t i = 0; i < n; i++) {
		errno = pthread_create(&threads[i], &small, take_crews_steps, crew);
		if (errno != 0)
			err(1, "pthread_create");
	}
	for (uint64_t i = 0; i < n; i++)
		pthread_join(threads[i], NULL);
}

static void go_on_in_children(uint64_t n, char **steps)
{
	struct crew *crew = new_crew(n, steps);

	for (uint64_t i = 0; i < n; i++) {
		pid_t pid = fork();

		if (pid < 0)
			err(1, "fork");
		if (pid == 0) {
			take_crews_steps(crew);
			_exit(0);
		}
	}
	for (int status; wait(&status) > 0;) {
		if (status != 0)
			errx(1, "a child failed");
	}
}

static const struct step {
	const char *name;
	void (*take)(uint64_t n);
	void (*split)(uint64_t n, char **steps);
	const char *help;
} steps[] = {
	{ "cpu", move_to_cpu, NULL, "move to CPU N, and stay there" },
	{ "faults", make_faults, NULL, "N minor page faults" },
	{ "hits", hit_watched_words, NULL, "N writes to each of 8 words of 8 bytes, from 0x10000000" },
	{ "at", place_watched_words, NULL, "move those words to address N" },
	{ "syscalls", make_system_calls, NULL, "N calls of getpgid" },
	{ "switches", make_switches, NULL, "N short sleeps" },
	{ "instructions", run_instructions, NULL, "N user instructions, in whole 200s" },
	{ "spin", spin, NULL, "N milliseconds of CPU time" },
	{ "pinned", count_under_pinned, NULL,
	  "count 2,000,000 instructions with N pinned events, and print them" },
	{ "threads", NULL, go_on_in_threads, "take the remaining steps in each of N new threads" },
	{ "children", NULL, go_on_in_children, "take the remaining steps in each of N children" },
};

#define N_STEPS (sizeof(steps) / sizeof(steps[0]))

static _Noreturn void usage(void)
{
	fputs("Usage: workload STEP...\n", stderr);
	for (size_t i = 0; i < N_STEPS; i++)
		fprintf(stderr, "  %12s N  %s\n", steps[i].name, steps[i].help);
	fputs("           rival  pin every counter on every CPU\n"
	      "            wait  print \"ready\", then wait for a line or the end of input\n",
	      stderr);
	exit(2);
}

static const struct step *find_step(const char *name)
{
	for (size_t i = 0; i < N_STEPS; i++) {
		if (strcmp(name, steps[i].name) == 0)
			return &steps[i];
	}
	usage();
}

static uint64_t parse_size(const char *word)
{
	char *end = NULL;
	uint64_t n = word ? strtoull(word, &end, 10) : 0;

	if (end == word || *end != '\0')
		usage();
	return n;
}

static void take_steps(char **words, struct crew *crew)
{
	while (*words) {
		const char *name = *words++;

		if (strcmp(name, "wait") == 0) {
			wait_for_go(crew);
		} else if (strcmp(name, "rival") == 0) {
			pin_every_counter();
		} else {
			const struct step *step = find_step(name);
			uint64_t n = parse_size(*words++);

			if (step->split) {
				step->split(n, words);
				return;
			}
			step->take(n);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		usage();
	setvbuf(stdout, NULL, _IOLBF, 0);
	place_watched_words(WATCHED_ADDRESS);
	take_steps(argv + 1, NULL);
	return 0;
}
