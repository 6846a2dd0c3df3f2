/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's side of the kernel seam. */

#include "model/calls.h"

#include "model/internal.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

static struct model_fd *find_fd(const struct model *model, int fd)
{
	if (fd < MODEL_FIRST_FD || (size_t)(fd - MODEL_FIRST_FD) >= model->fds.n ||
	    !model->fds.items[fd - MODEL_FIRST_FD])
		abort(); /* a use after close */
	return model->fds.items[fd - MODEL_FIRST_FD];
}

static int add_fd(struct model *model, struct model_fd *event)
{
	model->stats.open_fds++;
	if (model->free_fds.n > 0) {
		int fd = model->free_fds.items[--model->free_fds.n];

		model->fds.items[fd - MODEL_FIRST_FD] = event;
		return fd;
	}
	model_must(tally_list_push(&model->fds, event));
	return MODEL_FIRST_FD + (int)model->fds.n - 1;
}

static int find_pmu(const struct model *model, struct model_fd *event)
{
	const struct tally_encoding *what = &event->what;
	uint32_t type = what->type;

	if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
		return 0;
	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
		type = what->config >> 32 ? (uint32_t)(what->config >> 32) : MODEL_CORE_TYPE;
	for (unsigned i = 0; i < model->pmus.n; i++) {
		if (model->pmus.items[i]->type == type) {
			event->pmu = model->pmus.items[i];
			event->pmu_index = i;
		}
	}
	return event->pmu ? 0 : -ENOENT;
}

static int check_open(const struct model *model, const struct model_fd *event)
{
	const struct model_cpu *cpu = &model->cpus[event->where.cpu];
	unsigned breakpoints = 0;

	for (size_t i = 0; i < model->failing.n; i++) {
		const struct model_setting *fault = &model->failing.items[i];

		if (fault->code && fault->what.type == event->what.type &&
		    fault->what.config == event->what.config)
			return fault->code;
	}
	if (!cpu->online)
		return -ENODEV;
	if (event->pmu && event->pmu->uncore && (event->where.thread >= 0 || event->where.cgroup_fd >= 0))
		return -EINVAL;
	for (size_t i = 0; i < cpu->groups.n && event->what.type == PERF_TYPE_BREAKPOINT; i++)
		breakpoints += cpu->groups.items[i]->what.type == PERF_TYPE_BREAKPOINT;
	return breakpoints >= MODEL_BREAKPOINTS ? -ENOSPC : 0;
}

static int join(struct model_fd *leader, struct model_fd *event)
{
	if (leader->pmu != event->pmu || leader->where.cpu != event->where.cpu)
		return -EINVAL;
	if (leader->members.n >= TALLY_MAX_GROUP)
		return -E2BIG;
	model_must(tally_list_push(&leader->members, event));
	if (event->pmu && !event->pmu->skips_validation &&
	    !model_can_assign(leader->members.items, leader->members.n, 0)) {
		leader->members.n--;
		return -EINVAL;
	}
	event->leader = leader;
	return 0;
}

static int open_event(struct tally_kernel *self, const struct tally_encoding *what,
		      const struct tally_open_args *where, int leader_fd)
{
	struct model *model = (struct model *)self;
	struct model_fd *event = model_allocated(calloc(1, sizeof(*event)));

	*event = (struct model_fd){ .what = *what, .where = *where, .updated_ns = model->now_ns };
	if (where->cpu < 0) /* a thread never sleeps and never moves */
		event->where.cpu = where->thread == 0 ? model->current_cpu : where->thread % model->n_cpus;

	int rc = event->where.cpu < model->n_cpus ? find_pmu(model, event) : -EINVAL;

	model->stats.opens++;
	model->now_ns += model->open_ns;
	if (rc == 0) {
		model->cpus[event->where.cpu].calls++;
		rc = check_open(model, event);
	}
	if (rc == 0)
		rc = join(leader_fd < 0 ? event : find_fd(model, leader_fd), event);
	if (rc != 0) {
		free(event->members.items);
		free(event);
		return rc;
	}
	if (leader_fd < 0)
		model_must(tally_list_push(&model->cpus[event->where.cpu].groups, event));
	model_update_times(model, event->leader);
	event->ran_before_ns = event->leader->running_ns;
	return add_fd(model, event);
}

static ssize_t read_group(struct tally_kernel *self, int fd, struct tally_group_read *out, size_t size)
{
	struct model *model = (struct model *)self;
	struct model_fd *leader = find_fd(model, fd)->leader;
	const struct model_reading *scripted = model->script.n ? model->script.items : NULL;
	size_t needed = sizeof(*out) + leader->members.n * sizeof(out->counts[0]);

	model->stats.reads++;
	model->cpus[leader->where.cpu].calls++;
	if (model->read_fault < 0 || size < needed)
		return size < needed ? -ENOSPC : model->read_fault;
	if (model->read_fault == MODEL_EMPTY_READ || leader->failed)
		return 0;
	model_update_times(model, leader);
	*out = (struct tally_group_read){ leader->members.n, leader->enabled_ns, leader->running_ns };
	for (size_t i = 0; i < leader->members.n; i++) {
		const struct model_fd *member = leader->members.items[i];

		out->counts[i] = scripted ? scripted->count
					  : (leader->running_ns - member->ran_before_ns) / 1000 *
						    model_rate(&member->what);
	}
	if (scripted) {
		*out = (struct tally_group_read){ leader->members.n, scripted->enabled_ns,
						  scripted->running_ns };
		tally_list_remove(&model->script, 0);
	}
	if (model->read_fault == MODEL_ZEROED_READ)
		memset(&out->enabled_ns, 0, needed - sizeof(out->n));
	return (ssize_t)needed;
}

static int enable_group(struct tally_kernel *self, int fd, bool on)
{
	struct model *model = (struct model *)self;
	struct model_fd *leader = find_fd(model, fd);

	model_update_times(model, leader);
	leader->enabled = on;
	leader->failed = false;
	leader->on_pmu = !leader->pmu;
	if (leader->pmu)
		model_schedule(model, &model->cpus[leader->where.cpu]);
	return 0;
}

void model_break_up(struct model *model, struct model_fd *leader)
{
	model_update_times(model, leader);
	while (leader->members.n > 1) {
		struct model_fd *member = leader->members.items[--leader->members.n];
		struct model_fd single = *leader;

		single.what = member->what;
		single.ran_before_ns = member->ran_before_ns;
		single.leader = member;
		single.members = member->members;
		*member = single;
		model_must(tally_list_push(&member->members, member));
		model_must(tally_list_push(&model->cpus[leader->where.cpu].groups, member));
	}
}

static void close_fd(struct tally_kernel *self, int fd)
{
	struct model *model = (struct model *)self;
	struct model_fd *event = find_fd(model, fd);
	struct model_cpu *cpu = &model->cpus[event->where.cpu];

	if (event->leader == event) {
		model_break_up(model, event);
		tally_list_drop(&cpu->groups, event);
	} else if (event->leader) {
		tally_list_drop(&event->leader->members, event);
	}
	if (event->pmu && event->leader && event->leader->enabled)
		model_schedule(model, cpu);
	free(event->members.items);
	free(event);
	model->fds.items[fd - MODEL_FIRST_FD] = NULL;
	model_must(tally_list_push(&model->free_fds, fd));
	model->stats.times_all_closed += --model->stats.open_fds == 0;
	model->now_ns += model->close_ns;
}

static const struct model_setting *find_register(const struct model *model, const struct tally_encoding *what)
{
	for (size_t i = 0; i < model->registers.n; i++)
		if (model_same_register(&model->registers.items[i].what, what))
			return &model->registers.items[i];
	return NULL;
}

static int open_register(struct tally_kernel *self, const struct tally_encoding *what, int cpu)
{
	struct model *model = (struct model *)self;

	if (!find_register(model, what))
		return -ENOENT;
	return add_fd(model, model_allocated(calloc(1, sizeof(struct model_fd))));
}

static int read_register(struct tally_kernel *self, int fd, const struct tally_encoding *what, uint64_t *out)
{
	struct model *model = (struct model *)self;
	const struct model_setting *setting = find_register(model, what);

	find_fd(model, fd);
	model->stats.reads++;
	if (model->read_fault < 0 || !setting)
		return setting ? model->read_fault : -EIO;
	*out = setting->value;
	return 0;
}

static int current_cpu(struct tally_kernel *self)
{
	return ((struct model *)self)->current_cpu;
}

static int run_on(struct tally_kernel *self, int cpu)
{
	struct model *model = (struct model *)self;

	if (cpu >= model->n_cpus || (cpu >= 0 && !model->cpus[cpu].online))
		return -EINVAL;
	if (cpu >= 0)
		model->current_cpu = cpu;
	return 0;
}

static int paranoia(struct tally_kernel *self)
{
	return 2;
}

static uint64_t now_ns(struct tally_kernel *self)
{
	return ((struct model *)self)->now_ns;
}

static void sleep_ns(struct tally_kernel *self, uint64_t duration_ns)
{
	model_advance((struct model *)self, duration_ns);
}

const struct tally_kernel model_calls = {
	.open = open_event,
	.read = read_group,
	.enable = enable_group,
	.close = close_fd,
	.open_register = open_register,
	.read_register = read_register,
	.current_cpu = current_cpu,
	.run_on = run_on,
	.paranoia = paranoia,
	.now_ns = now_ns,
	.sleep_ns = sleep_ns,
};
