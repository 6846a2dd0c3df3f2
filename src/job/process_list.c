/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/process_list.h"

#include "kernel/kernel.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define HANDLE_DESCRIPTORS 2
#define EXIT_POLL_NS TALLY_SECOND /* only on kernels without pidfds */

struct tally_processes {
	struct tally_process_setting setting;
	uint64_t keep_final_ns;
	TALLY_LIST(struct tally_process *) all; /* in the order of attaching */
	size_t n_live, max_live, counter_descriptors;
	int epoll_fd;
	uint64_t due_ns, generation;
};

int tally_processes_new(struct tally_ctx *ctx, struct tally_engine *engine, struct tally_processes **out)
{
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	if (epoll_fd < 0)
		return tally_errno();
	*out = calloc(1, sizeof(**out));
	if (!*out) {
		close(epoll_fd);
		return -ENOMEM;
	}
	**out = (struct tally_processes){ .setting = { .ctx = ctx, .engine = engine },
					  .max_live = TALLY_MAX_PROCESSES,
					  .counter_descriptors = SIZE_MAX,
					  .epoll_fd = epoll_fd,
					  .due_ns = TALLY_NEVER };
	return 0;
}

void tally_processes_limit(struct tally_processes *processes, size_t for_handles, size_t for_counters)
{
	processes->max_live = TALLY_MIN(for_handles / HANDLE_DESCRIPTORS, TALLY_MAX_PROCESSES);
	processes->counter_descriptors = for_counters;
}

static size_t count_paid_by(const struct tally_processes *processes, uid_t uid)
{
	size_t n = 0;

	for (size_t i = 0; i < processes->all.n; i++)
		n += processes->all.items[i]->payer == uid && !processes->all.items[i]->job.ended_ns;
	return n;
}

static MUST_CHECK int update(struct tally_processes *processes, struct tally_process *process,
			     struct tally_err *err)
{
	size_t allowance = process->payer == 0 ? SIZE_MAX : processes->counter_descriptors / 2;

	for (size_t i = 0; i < processes->all.n; i++)
		if (processes->all.items[i] != process && processes->all.items[i]->payer == process->payer)
			allowance -= TALLY_MIN(processes->all.items[i]->descriptors, allowance);
	return tally_process_update(process, &processes->setting, allowance, err);
}

static void forget(struct tally_processes *processes, size_t index)
{
	struct tally_process *process = processes->all.items[index];

	processes->n_live -= process->job.ended_ns == 0;
	tally_list_remove(&processes->all, index);
	tally_process_free(process);
}

void tally_processes_free(struct tally_processes *processes)
{
	if (!processes)
		return;
	while (processes->all.n > 0)
		forget(processes, processes->all.n - 1);
	free(processes->all.items);
	free(processes->setting.events.items);
	close(processes->epoll_fd);
	free(processes);
}

void tally_processes_configure(struct tally_processes *processes, tally_job_events events,
			       const struct tally_policy *policy, uint64_t keep_final_ns)
{
	free(processes->setting.events.items);
	processes->setting.events = events;
	processes->setting.policy = *policy;
	processes->keep_final_ns = keep_final_ns;
	for (size_t i = 0; i < processes->all.n; i++)
		processes->all.items[i]->stale = true;
	processes->due_ns = 0;
}

static void note_change(struct tally_processes *processes)
{
	processes->generation++;
	processes->due_ns = 0;
}

static void end_if_exited(struct tally_processes *processes, struct tally_process *process)
{
	if (process->job.ended_ns || !tally_pid_handle_has_exited(&process->proc))
		return;
	tally_process_end(process, &processes->setting);
	processes->n_live--;
	note_change(processes);
}

void tally_processes_reap(struct tally_processes *processes)
{
	struct epoll_event exits[16];
	int n = epoll_wait(processes->epoll_fd, exits, TALLY_COUNT_OF(exits), 0);

	for (int i = 0; i < n; i++)
		end_if_exited(processes, exits[i].data.ptr);
}

void tally_processes_look(struct tally_processes *processes)
{
	for (size_t i = 0; i < processes->all.n; i++) {
		end_if_exited(processes, processes->all.items[i]);
		if (!processes->all.items[i]->job.ended_ns)
			tally_process_look(processes->all.items[i]);
	}
}

static bool admits(const struct tally_process *process, struct tally_attacher user)
{
	return tally_tracer_admits(&process->tracer, user.uid, user.gid);
}

/* The counts that the user would share by attaching to this PID, if there are any. */
static struct tally_process *find_live(const struct tally_processes *processes, pid_t pid,
				       struct tally_attacher user)
{
	for (size_t i = processes->all.n; i-- > 0;) {
		struct tally_process *process = processes->all.items[i];

		if (process->proc.pid == pid && !process->job.ended_ns && admits(process, user))
			return process;
	}
	return NULL;
}

static MUST_CHECK int add_process(struct tally_processes *processes, pid_t pid, struct tally_attacher user,
				  struct tally_process **out, struct tally_err *err)
{
	if (processes->n_live >= processes->max_live)
		return tally_fail(err, -EDQUOT, "at most %zu processes can be attached%s",
				  processes->max_live,
				  processes->max_live < TALLY_MAX_PROCESSES
					  ? ", under the agent's limit on file descriptors"
					  : "");
	if (user.uid != 0 && count_paid_by(processes, user.uid) >= processes->max_live / 2)
		return tally_fail(err, -EDQUOT, "one user can attach at most %zu processes",
				  processes->max_live / 2);

	int rc = tally_process_new(pid, user, out, err);

	if (rc < 0)
		return rc;

	struct tally_process *process = *out;
	struct epoll_event exited = { .events = EPOLLIN, .data.ptr = process };

	if ((process->proc.exit_fd >= 0 &&
	     epoll_ctl(processes->epoll_fd, EPOLL_CTL_ADD, process->proc.exit_fd, &exited) < 0) ||
	    tally_list_push(&processes->all, process) < 0) {
		tally_process_free(process);
		return tally_no_memory(err);
	}
	processes->n_live++;
	for (size_t i = 0; i + 1 < processes->all.n; i++)
		if (processes->all.items[i]->proc.pid == pid)
			processes->all.items[i]->has_twin = process->has_twin = true;
	return update(processes, process, err);
}

static MUST_CHECK int add_processes(struct tally_processes *processes, struct tally_attacher user,
				    const tally_pids *pids, struct tally_err *err)
{
	for (size_t i = 0; i < pids->n; i++) {
		struct tally_process *process = find_live(processes, pids->items[i], user);
		int rc = process ? 0 : add_process(processes, pids->items[i], user, &process, err);

		if (rc < 0)
			return rc;
		if (tally_list_reserve(&process->attachers, process->attachers.n + 1) < 0)
			return tally_no_memory(err);
	}
	return 0;
}

int tally_processes_attach(struct tally_processes *processes, struct tally_attacher user,
			   const tally_pids *pids, struct tally_err *err)
{
	size_t n_before = processes->all.n;
	int rc = add_processes(processes, user, pids, err);

	note_change(processes);
	if (rc < 0) {
		while (processes->all.n > n_before)
			forget(processes, processes->all.n - 1);
		return rc;
	}
	for (size_t i = 0; i < pids->n; i++) {
		struct tally_process *process = find_live(processes, pids->items[i], user);

		if (tally_process_attacher(process, user.uid) == SIZE_MAX)
			process->attachers.items[process->attachers.n++] = user;
	}
	return 0;
}

/* True if that was its last attacher, so that it is gone. */
static bool drop_attacher(struct tally_processes *processes, size_t index, size_t attacher)
{
	struct tally_process *process = processes->all.items[index];

	note_change(processes);
	tally_list_remove(&process->attachers, attacher);
	if (process->attachers.n > 0)
		return false;
	forget(processes, index);
	return true;
}

static size_t find_attached(const struct tally_processes *processes, pid_t pid, uid_t uid)
{
	for (size_t i = 0; i < processes->all.n; i++)
		if (processes->all.items[i]->proc.pid == pid &&
		    tally_process_attacher(processes->all.items[i], uid) != SIZE_MAX)
			return i;
	return SIZE_MAX;
}

int tally_processes_detach(struct tally_processes *processes, uid_t uid, const tally_pids *pids,
			   struct tally_err *err)
{
	for (size_t i = 0; i < pids->n; i++)
		if (find_attached(processes, pids->items[i], uid) == SIZE_MAX)
			return tally_fail(err, -ESRCH, "you have not attached process %d", pids->items[i]);
	for (size_t i = 0; i < pids->n; i++)
		for (size_t at; (at = find_attached(processes, pids->items[i], uid)) != SIZE_MAX;)
			drop_attacher(processes, at, tally_process_attacher(processes->all.items[at], uid));
	return 0;
}

void tally_processes_revoke(struct tally_processes *processes, bool (*keep)(void *data, uid_t uid, gid_t gid),
			    void *data)
{
	for (size_t i = processes->all.n; i-- > 0;) {
		const struct tally_process *process = processes->all.items[i];

		for (size_t a = process->attachers.n; a-- > 0;) {
			struct tally_attacher user = process->attachers.items[a];

			if (!keep(data, user.uid, user.gid) && drop_attacher(processes, i, a))
				break;
		}
	}
}

/* Returns when it next needs work. */
static uint64_t tend(struct tally_processes *processes, struct tally_process *process, uint64_t end_ns,
		     bool wait)
{
	uint64_t now_ns = tally_now_ns(processes->setting.ctx);
	struct tally_err err;

	if (now_ns >= end_ns)
		return 0;
	if (process->stale && !process->attach) /* a failure becomes the reason of its counts */
		tally_ignore(update(processes, process, &err));
	tally_process_work(process, &processes->setting, wait ? end_ns - now_ns : 0);
	if (process->attach)
		return tally_thread_counters_deadline(process->attach);
	if (process->stale)
		return 0;
	return process->proc.exit_fd < 0 ? now_ns + EXIT_POLL_NS : TALLY_NEVER;
}

static void tend_all(struct tally_processes *processes, uint64_t budget_ns, bool wait)
{
	uint64_t now_ns = tally_now_ns(processes->setting.ctx), due_ns = TALLY_NEVER;

	for (size_t i = 0; i < processes->all.n;) {
		struct tally_process *process = processes->all.items[i];

		if (process->proc.exit_fd < 0)
			end_if_exited(processes, process);

		uint64_t ended_ns = process->job.ended_ns;
		uint64_t next_ns = ended_ns ? ended_ns + processes->keep_final_ns
					    : tend(processes, process, now_ns + budget_ns, wait);

		if (ended_ns &&
		    (next_ns <= now_ns || processes->all.n - processes->n_live > TALLY_MAX_ENDED_JOBS)) {
			forget(processes, i);
		} else {
			due_ns = TALLY_MIN(due_ns, next_ns);
			i++;
		}
	}
	processes->due_ns = due_ns;
}

void tally_processes_work(struct tally_processes *processes, uint64_t budget_ns)
{
	if (tally_is_past(processes->setting.ctx, processes->due_ns))
		tend_all(processes, budget_ns, false);
}

void tally_processes_settle(struct tally_processes *processes, uint64_t timeout_ns)
{
	if (processes->due_ns == 0)
		tend_all(processes, timeout_ns, true);
}

uint64_t tally_processes_deadline(const struct tally_processes *processes)
{
	return processes->due_ns;
}

uint64_t tally_processes_generation(const struct tally_processes *processes)
{
	return processes->generation;
}

int tally_processes_fd(const struct tally_processes *processes)
{
	return processes->epoll_fd;
}

size_t tally_processes_size(const struct tally_processes *processes)
{
	return processes->all.n;
}

struct tally_process *tally_processes_at(const struct tally_processes *processes, size_t index)
{
	return processes->all.items[index];
}

bool tally_processes_shows(const struct tally_processes *processes, size_t index, struct tally_attacher user)
{
	const struct tally_process *process = processes->all.items[index];
	bool is_own = tally_process_attacher(process, user.uid) != SIZE_MAX;

	for (size_t i = 0; process->has_twin && i < processes->all.n; i++) {
		const struct tally_process *twin = processes->all.items[i];

		if (twin->proc.pid != process->proc.pid || !admits(twin, user))
			continue;

		bool twin_is_own = tally_process_attacher(twin, user.uid) != SIZE_MAX;

		if (twin_is_own == is_own ? i > index : twin_is_own)
			return false;
	}
	return admits(process, user);
}
