/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "access/cache.h"

#include "base/file.h"
#include "kernel/kernel.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#define FRESH_NS (30 * TALLY_SECOND)
#define PATIENCE_MS 100
#define MOST_THREADS 8
#define MOST_ENTRIES 4096

struct entry {
	enum tally_question question;
	uid_t uid;
	tally_ids ids;
	bool answered, queued, running, reported;
	uint64_t fresh_until_ns;
	char name[];
};

/* A thread owns its job until it has sent the pointer back, so nothing is shared and nothing is locked. */
struct job {
	struct entry *entry; /* not for the thread to touch */
	const struct tally_directory *directory;
	enum tally_question question;
	uid_t uid;
	int reply_fd;
	int code;
	tally_ids ids;
	char name[];
};

struct tally_access_cache {
	struct tally_ctx *ctx;
	const struct tally_directory *directory;
	TALLY_LIST(struct entry *) entries;
	int fds[2];
	size_t n_running;
	int64_t patient_until_ms;
};

/* The thread */

static void free_job(struct job *job)
{
	free(job->ids.items);
	free(job);
}

static void *run_job(void *data)
{
	struct job *job = data;
	int fd = job->reply_fd;

	job->code = job->directory->ask(job->question, job->name, job->uid, &job->ids);
	if (TEMP_FAILURE_RETRY(send(fd, &job, sizeof(job), MSG_NOSIGNAL)) < 0)
		free_job(job); /* the cache has gone */
	close(fd);
	return NULL;
}

/* The loop's side */

/* Threads run in real time, whatever the context's clock does. */
static int64_t real_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* After a failure the entry stays queued, and is tried again when it is next asked for. */
static void launch(struct tally_access_cache *cache, struct entry *entry)
{
	size_t size = strlen(entry->name) + 1;
	struct job *job = cache->n_running < MOST_THREADS ? malloc(sizeof(*job) + size) : NULL;
	int fd = job ? fcntl(cache->fds[1], F_DUPFD_CLOEXEC, 3) : -1;
	pthread_t thread;

	if (fd >= 0) {
		*job = (struct job){ .entry = entry,
				     .directory = cache->directory,
				     .question = entry->question,
				     .uid = entry->uid,
				     .reply_fd = fd };
		memcpy(job->name, entry->name, size);
	}
	if (fd < 0 || pthread_create(&thread, NULL, run_job, job) != 0) {
		tally_close(&fd);
		free(job);
		return;
	}
	pthread_detach(thread);
	entry->queued = false;
	entry->running = true;
	cache->n_running++;
	cache->patient_until_ms = real_ms() + PATIENCE_MS;
}

static void free_entry(struct entry *entry)
{
	free(entry->ids.items);
	free(entry);
}

static void forget_oldest_user(struct tally_access_cache *cache)
{
	for (size_t i = 0; i < cache->entries.n; i++) {
		struct entry *entry = cache->entries.items[i];

		if (entry->question >= TALLY_ASK_GROUPS_OF && !entry->running) {
			free_entry(entry);
			tally_list_remove(&cache->entries, i);
			return;
		}
	}
}

static struct entry *entry_for(struct tally_access_cache *cache, enum tally_question question,
			       const char *name, uid_t uid)
{
	struct entry *entry;

	for (size_t i = 0; i < cache->entries.n; i++) {
		entry = cache->entries.items[i];
		if (entry->question == question && entry->uid == uid && strcmp(entry->name, name) == 0)
			return entry;
	}
	if (cache->entries.n >= MOST_ENTRIES)
		forget_oldest_user(cache);
	entry = malloc(sizeof(*entry) + strlen(name) + 1);
	if (!entry || tally_list_push(&cache->entries, entry) < 0) {
		free(entry);
		return NULL;
	}
	*entry = (struct entry){ .question = question, .uid = uid };
	memcpy(entry->name, name, strlen(name) + 1);
	return entry;
}

const tally_ids *tally_access_cache_ask(struct tally_access_cache *cache, enum tally_question question,
					const char *name, uid_t uid)
{
	struct entry *entry = entry_for(cache, question, name, uid);

	if (entry && !entry->running && tally_now_ns(cache->ctx) >= entry->fresh_until_ns) {
		entry->queued = true;
		launch(cache, entry);
	}
	return entry && entry->answered ? &entry->ids : NULL;
}

void tally_access_cache_expire(struct tally_access_cache *cache)
{
	for (size_t i = 0; i < cache->entries.n; i++) {
		cache->entries.items[i]->fresh_until_ns = 0;
		cache->entries.items[i]->reported = false;
	}
}

static void report(const struct tally_access_cache *cache, const struct job *job)
{
	const char *kind = job->question == TALLY_ASK_USER ? "user" : "group";

	if (job->question == TALLY_ASK_GROUPS_OF && job->code != -ENOENT)
		tally_log(cache->ctx, TALLY_LOG_WARNING, "[access]: cannot look up the groups of uid %u: %s",
			  job->uid, strerror(-job->code));
	else if (job->question != TALLY_ASK_GROUPS_OF)
		tally_log(cache->ctx, TALLY_LOG_WARNING, "[access]: cannot look up the %s '%s': %s", kind,
			  job->name, job->code == -ENOENT ? "it does not exist" : strerror(-job->code));
}

/* A database that cannot tell leaves the last answer standing. */
static void take_in(struct tally_access_cache *cache, struct job *job)
{
	struct entry *entry = job->entry;

	if (job->code < 0 && !entry->reported && job->question != TALLY_ASK_NAME_OF)
		report(cache, job);
	if (job->code == 0 || job->code == -ENOENT) {
		tally_ids old = entry->ids;

		entry->ids = job->ids;
		job->ids = old;
	}
	entry->reported = job->code < 0;
	entry->answered = true;
	entry->running = false;
	entry->fresh_until_ns = tally_now_ns(cache->ctx) + FRESH_NS;
	cache->n_running--;
	free_job(job);
	for (size_t i = 0; i < cache->entries.n && cache->n_running < MOST_THREADS; i++)
		if (cache->entries.items[i]->queued)
			launch(cache, cache->entries.items[i]);
}

static struct job *receive(const struct tally_access_cache *cache)
{
	struct job *job;

	return recv(cache->fds[0], &job, sizeof(job), MSG_DONTWAIT) == sizeof(job) ? job : NULL;
}

bool tally_access_cache_collect(struct tally_access_cache *cache, bool patient)
{
	int64_t until_ms = patient ? cache->patient_until_ms : 0;
	bool any = false;

	while (cache->n_running > 0) {
		struct pollfd wait = { .fd = cache->fds[0], .events = POLLIN };
		int64_t left_ms = until_ms - real_ms();
		struct job *job = poll(&wait, 1, (int)TALLY_MAX(left_ms, 0)) > 0 ? receive(cache) : NULL;

		if (!job)
			break;
		take_in(cache, job);
		any = true;
	}
	return any;
}

int tally_access_cache_fd(const struct tally_access_cache *cache)
{
	return cache->fds[0];
}

int tally_access_cache_new(struct tally_ctx *ctx, const struct tally_directory *directory,
			   struct tally_access_cache **out)
{
	struct tally_access_cache *cache = malloc(sizeof(*cache));

	if (!cache)
		return -ENOMEM;
	*cache = (struct tally_access_cache){ .ctx = ctx, .directory = directory };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, cache->fds) < 0) {
		int rc = tally_errno();

		free(cache);
		return rc;
	}
	*out = cache;
	return 0;
}

void tally_access_cache_free(struct tally_access_cache *cache)
{
	shutdown(cache->fds[0], SHUT_RD); /* threads that end from now on free their own jobs */
	for (struct job *job; (job = receive(cache));)
		free_job(job);
	close(cache->fds[0]);
	close(cache->fds[1]);
	for (size_t i = 0; i < cache->entries.n; i++)
		free_entry(cache->entries.items[i]);
	free(cache->entries.items);
	free(cache);
}
