/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/pool.h"

#include "base/array.h"
#include "cli/cli.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_WORKERS 256

struct shared {
	atomic_size_t next;
	atomic_size_t busy_with[MOST_WORKERS]; /* the task plus 1 */
};

struct pool {
	const struct report_tasks *tasks;
	struct shared *shared;
	size_t n_workers, n_done;
	struct pollfd pipes[MOST_WORKERS];
	pid_t pids[MOST_WORKERS];
	size_t delivered[MOST_WORKERS]; /* likewise */
	bool shows_progress;
};

struct header {
	size_t task, length;
};

static bool transfer(int fd, void *bytes, size_t length, bool writes)
{
	for (char *at = bytes; length > 0;) {
		ssize_t n = writes ? write(fd, at, length) : read(fd, at, length);

		if (n == 0 || (n < 0 && errno != EINTR))
			return false;
		at += TALLY_MAX(n, 0);
		length -= (size_t)TALLY_MAX(n, 0);
	}
	return true;
}

static _Noreturn void serve(const struct pool *pool, size_t worker, int fd)
{
	struct tally_buf out = { 0 };

	for (size_t i = 0; i < pool->n_workers; i++)
		if (pool->pipes[i].fd >= 0)
			close(pool->pipes[i].fd);
	for (struct header header;
	     (header.task = atomic_fetch_add(&pool->shared->next, 1)) < pool->tasks->n;) {
		pool->shared->busy_with[worker] = header.task + 1;
		tally_buf_clear(&out);
		tally_buf_add(&out, (const char *)&(struct header){ 0 }, sizeof(header));
		pool->tasks->work(pool->tasks->data, header.task, &out);
		cli_need_memory(!out.failed);
		header.length = out.length - sizeof(header);
		memcpy(out.text, &header, sizeof(header));
		if (!transfer(fd, out.text, out.length, true))
			break;
	}
	_exit(0);
}

static MUST_CHECK int start_worker(struct pool *pool, size_t worker, struct tally_err *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return tally_fail(err, tally_errno(), "cannot make a pipe: %s", strerror(errno));
	pool->pipes[worker].fd = ends[0];
	pool->shared->busy_with[worker] = pool->delivered[worker] = 0;
	pool->pids[worker] = fork();
	if (pool->pids[worker] == 0)
		serve(pool, worker, ends[1]);

	int rc = pool->pids[worker] > 0
			 ? 0
			 : tally_fail(err, tally_errno(), "cannot start a process: %s", strerror(errno));

	close(ends[1]);
	if (rc < 0) {
		close(ends[0]);
		pool->pipes[worker].fd = -1;
	}
	return rc;
}

static void deliver(struct pool *pool, size_t task, const char *bytes, size_t length)
{
	pool->tasks->take(pool->tasks->data, task, bytes, length);
	pool->n_done++;
	if (pool->shows_progress)
		fprintf(stderr, "\r%s: %zu of %zu", pool->tasks->progress, pool->n_done, pool->tasks->n);
}

/* False once the worker has ended. */
static bool receive(struct pool *pool, size_t worker)
{
	int fd = pool->pipes[worker].fd;
	struct header header;

	if (transfer(fd, &header, sizeof(header), false)) {
		AUTO_FREE char *bytes = cli_allocated(malloc(header.length + 1));

		if (transfer(fd, bytes, header.length, false)) {
			pool->delivered[worker] = header.task + 1;
			deliver(pool, header.task, bytes, header.length);
			return true;
		}
	}
	close(fd);
	pool->pipes[worker].fd = -1;
	waitpid(pool->pids[worker], NULL, 0);
	if (pool->shared->busy_with[worker] != pool->delivered[worker])
		deliver(pool, pool->shared->busy_with[worker] - 1, NULL, 0);
	return false;
}

static size_t usable_cpus(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) == 0 ? (size_t)CPU_COUNT(&set) : MOST_WORKERS;
}

int report_run_tasks(const struct report_tasks *tasks, struct tally_err *err)
{
	size_t n_cpus = usable_cpus(), n_running = 0;
	struct pool pool = { tasks,
			     mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0),
			     TALLY_MIN(TALLY_MIN(n_cpus, MOST_WORKERS), tasks->n),
			     .shows_progress = tasks->n > 1 && isatty(STDERR_FILENO) };

	cli_need_memory(pool.shared != MAP_FAILED);
	fflush(NULL);
	for (size_t i = 0; i < pool.n_workers; i++)
		pool.pipes[i] = (struct pollfd){ -1, POLLIN, 0 };
	for (size_t i = 0; i < pool.n_workers; i++)
		n_running += start_worker(&pool, i, err) == 0;
	while (n_running > 0) {
		if (poll(pool.pipes, pool.n_workers, -1) < 0)
			continue;
		for (size_t i = 0; i < pool.n_workers; i++)
			if (pool.pipes[i].revents && !receive(&pool, i) &&
			    (pool.shared->next >= tasks->n || start_worker(&pool, i, err) < 0))
				n_running--;
	}
	if (pool.shows_progress)
		fputs("\r\033[K", stderr);
	munmap(pool.shared, sizeof(struct shared));
	return pool.n_done == tasks->n ? 0 : -EAGAIN;
}
