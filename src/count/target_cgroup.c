/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A cgroup and those below it, on each CPU. The kernel rotates its events together with the system's. */

#include "count/siteplan.h"

#include <unistd.h>

struct cgroup_target {
	struct tally_target target;
	int dir_fd;
};

static struct tally_open_args open_args(const struct tally_target *target, size_t site)
{
	return (struct tally_open_args){ .cpu = (int)site,
					 .thread = -1,
					 .cgroup_fd = ((const struct cgroup_target *)target)->dir_fd };
}

static int plan(struct site_plan *alike)
{
	if (!alike->pinned && tally_site_plan_meet(alike, tally_engine_system(alike->target->engine)) < 0)
		return -ENOMEM;
	return tally_site_plan_run(alike);
}

static void finish(struct tally_target *target)
{
	struct cgroup_target *cgroup = (struct cgroup_target *)target;

	if (cgroup->dir_fd >= 0)
		close(cgroup->dir_fd);
}

static const struct target_kind cgroup_kind = {

	.by_cpu = true,
	.open_args = open_args,
	.plan = plan,
	.recover = tally_group_split,
	.why_unfit = tally_target_refuse_machine_wide,
	.finish = finish,
};

int tally_target_new_cgroup(struct tally_engine *engine, int dir_fd, struct tally_target **out)
{
	struct cgroup_target *made = tally_target_new(engine, &cgroup_kind, sizeof(*made), engine->cpu_limit);

	if (!made) {
		if (dir_fd >= 0)
			close(dir_fd);
		return -ENOMEM;
	}
	made->dir_fd = dir_fd;
	*out = &made->target;
	return 0;
}
