/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "account.bpf.h"

#include <linux/bpf.h>
/* It needs the types above. */
#include <bpf/bpf_helpers.h>

#define MAX_DEPTH 32

/* The members that are used of the kernel's types. libbpf finds their offsets in the running kernel. */
#define KERNELS __attribute__((preserve_access_index))

struct kernfs_node {
	uint64_t id;
} KERNELS;

struct cgroup_root {
	int hierarchy_id;
} KERNELS;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNELS;

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} KERNELS;

struct css_set {
	struct cgroup *dfl_cgrp;
} KERNELS;

typedef struct {
	uint32_t val;
} KERNELS kuid_t;

struct cred {
	kuid_t uid;
} KERNELS;

struct task_struct {
	const struct cred *cred;
	struct css_set *cgroups;
} KERNELS;

#define SHARED_ARRAY(name, value)                                                                            \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                            \
		__uint(map_flags, BPF_F_MMAPABLE);                                                           \
		__uint(max_entries, 1);                                                                      \
		__uint(key_size, sizeof(uint32_t));                                                          \
		__uint(value_size, sizeof(value));                                                           \
	} name SEC(".maps")

SHARED_ARRAY(pmtally_control, struct tally_table_control);
SHARED_ARRAY(pmtally_cpus, struct tally_table_cpu);
SHARED_ARRAY(pmtally_cells, union tally_table_cell);

/* By CPU, then column. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(int));
} pmtally_columns SEC(".maps");

/* By cgroup. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TALLY_ROWS);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} pmtally_rows SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} pmtally_news SEC(".maps");

static __always_inline void *element(void *map, uint32_t key)
{
	return bpf_map_lookup_elem(map, &key);
}

/* A cgroup with no row of its own belongs to the nearest above it that has one. */
static __always_inline uint32_t row_of(const struct cgroup *cgroup)
{
	for (int i = 0; i < MAX_DEPTH && cgroup->level > 0; i++) {
		const uint32_t *row = element(&pmtally_rows, (uint32_t)cgroup->kn->id);

		if (row)
			return *row;
		cgroup = cgroup->self.parent->cgroup;
	}

	const uint32_t *root = element(&pmtally_rows, 1);

	return root ? *root : 0;
}

static __always_inline void add(uint64_t *sum, uint64_t gain)
{
	if ((int64_t)gain > 0) /* top-down counts can slip back */
		__sync_fetch_and_add(sum, gain);
}

/* Not static, so that the verifier goes through it once, and not for each column and each path that leads
 * here. */
__attribute__((noinline)) int pmtally_credit(uint32_t cpu_number, uint32_t column, uint32_t cell_number,
					     uint64_t spent_ns)
{
	struct tally_table_cpu *cpu = element(&pmtally_cpus, cpu_number);
	union tally_table_cell *cell = element(&pmtally_cells, cell_number);
	struct bpf_perf_event_value now = { 0 };

	if (!cpu || !cell)
		return 0;

	struct tally_table_reading *last = &cpu->columns[column % TALLY_MAX_COLUMNS];
	uint32_t token = last->token;

	if (token > TALLY_TOKEN_BROKEN &&
	    bpf_perf_event_read_value(&pmtally_columns, cpu_number * TALLY_MAX_COLUMNS + column, &now,
				      sizeof(now)) != 0)
		token = TALLY_TOKEN_BROKEN;
	if (cpu->row && token > TALLY_TOKEN_BROKEN && token == last->token_read) {
		add(&cell->count, now.counter - last->count);
		add(&cell->enabled_ns, now.enabled - last->enabled_ns);
		add(&cell->waited_ns, now.enabled - last->enabled_ns - (now.running - last->running_ns));
	} else if (cpu->row && token != TALLY_TOKEN_ABSENT) {
		add(&cell->lost_ns, spent_ns);
	}
	last->token_read = token;
	last->count = now.counter;
	last->enabled_ns = now.enabled;
	last->running_ns = now.running;
	return 0;
}

/* Credits the row that has been running, and starts afresh. */
__attribute__((noinline)) int pmtally_settle(uint32_t cpu_number, uint32_t uid)
{
	const struct tally_table_control *control = element(&pmtally_control, 0);
	struct tally_table_cpu *cpu = element(&pmtally_cpus, cpu_number);

	if (!control || !cpu)
		return 0;

	uint64_t now_ns = bpf_ktime_get_ns(), spent_ns = now_ns - cpu->since_ns;
	uint32_t first = cpu->row * control->row_cells;
	union tally_table_cell *cell = element(&pmtally_cells, first);

	cpu->since_ns = now_ns;
	for (uint32_t column = 0; column < TALLY_MAX_COLUMNS && column < control->n_columns; column++)
		pmtally_credit(cpu_number, column, first + 1 + column, spent_ns);
	if (!cell || !cpu->row)
		return 0;
	if (cell->head.uid == 0)
		cell->head.uid = uid;
	add(&cell->head.time_ns, spent_ns | 1);
	return 0;
}

/* After a switch that the kernel did not report, the task at hand is not of the cgroup that ran. */
static __always_inline uint32_t user_if_in(const struct task_struct *task, uint64_t cgroup)
{
	return task->cgroups->dfl_cgrp->kn->id == cgroup ? task->cred->uid.val : 0;
}

/* `task` runs from now on. Unless `forced`, nothing is read while the row stays the same. */
static __always_inline int run(const struct task_struct *before, const struct task_struct *task, int forced)
{
	uint32_t cpu_number = bpf_get_smp_processor_id();
	struct tally_table_cpu *cpu = element(&pmtally_cpus, cpu_number);
	const struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	uint64_t id = cgroup->kn->id;

	if (!cpu || (id == cpu->cgroup && !forced) || cpu->ignored || cpu->busy)
		return 0;
	*(volatile uint16_t *)&cpu->busy = 1; /* against an interrupt */

	uint32_t row = row_of(cgroup);

	if (row != cpu->row || (forced && row))
		pmtally_settle(cpu_number, user_if_in(before, cpu->cgroup));
	cpu->row = row;
	cpu->cgroup = id;
	*(volatile uint16_t *)&cpu->busy = 0;
	return 0;
}

SEC("tp_btf/sched_switch")
int pmtally_switch(void **arguments)
{
	return run(arguments[1], arguments[2], 0);
}

/* For wherever the running task may have been moved to another cgroup. */
SEC("raw_tp/attached_by_name")
int pmtally_moved(void *context)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return run(task, task, 0);
}

SEC("raw_tp/never_attached")
int pmtally_flush(void *context)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return run(task, task, 1);
}

/* The kernel makes and removes cgroups under one lock, so these two need none. */
static __always_inline struct tally_table_control *begin_news(const struct cgroup *cgroup)
{
	struct tally_table_control *control = element(&pmtally_control, 0);

	if (!control || cgroup->root->hierarchy_id != 0)
		return 0;
	control->news.time_ns = bpf_ktime_get_ns();
	control->news.cgroup = (uint32_t)cgroup->kn->id;
	control->news.row = 0;
	return control;
}

SEC("tp_btf/cgroup_mkdir")
int pmtally_mkdir(void **arguments)
{
	struct tally_table_control *control = begin_news(arguments[0]);

	if (!control)
		return 0;

	struct tally_table_news *news = &control->news;
	long length = bpf_probe_read_kernel_str(news->path, sizeof(news->path), arguments[1]);
	uint32_t cgroup = news->cgroup, row = control->spare[control->taken % TALLY_SPARE_ROWS];
	uint64_t size = __builtin_offsetof(struct tally_table_news, path) + (uint64_t)length;

	if (control->taken != control->given &&
	    bpf_map_update_elem(&pmtally_rows, &cgroup, &row, BPF_NOEXIST) == 0)
		news->row = row;
	/* Older verifiers must see the bound checked on the very register that is passed. */
	__asm__ volatile("" : "+r"(size));
	if (length > 0 && size <= sizeof(*news) && bpf_ringbuf_output(&pmtally_news, news, size, 0) == 0) {
		control->taken += news->row != 0;
		return 0;
	}
	bpf_map_delete_elem(&pmtally_rows, &cgroup);
	control->lost_made++;
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int pmtally_rmdir(void **arguments)
{
	struct tally_table_control *control = begin_news(arguments[0]);

	if (!control)
		return 0;
	control->news.path[0] = 0;
	if (bpf_ringbuf_output(&pmtally_news, &control->news,
			       __builtin_offsetof(struct tally_table_news, path) + 1, 0) != 0)
		control->lost_removed++;
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
