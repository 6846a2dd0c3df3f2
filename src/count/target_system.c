/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that runs on each CPU. */

#include "count/siteplan.h"

static struct tally_open_args open_args(const struct tally_target *target, size_t site)
{
	return (struct tally_open_args){ .cpu = (int)site, .thread = -1, .cgroup_fd = -1 };
}

static const struct target_kind system_kind = {

	.by_cpu = true,
	.always_runs = true,
	.open_args = open_args,
	.plan = tally_site_plan_run,
	.recover = tally_group_split,
	.read = tally_batch_read,
};

int tally_target_new_system(struct tally_engine *engine)
{
	return tally_target_new(engine, &system_kind, sizeof(struct tally_target), engine->cpu_limit)
		       ? 0
		       : -ENOMEM;
}

struct tally_target *tally_engine_system(struct tally_engine *engine)
{
	return engine->targets.items[0];
}
