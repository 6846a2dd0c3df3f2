/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Short ways to read the served agent as a client without credentials. */

#include "support/modelled.h"
#include "support/served.h"

#define PERFEVENT "perfevent.hwcounters."
#define FAULTS PERFEVENT "page_faults.value"
#define R9 PERFEVENT "r09.value"
#define PER_SECOND 1e6 /* what a counter of the model gains for each unit of its rate */

static inline double number(struct served *rig, const char *name, int instance)
{
	return served_number(rig, SERVED_PUBLIC, name, instance);
}

static inline double gain(struct served *rig, const char *name, int instance)
{
	served_run(rig, TALLY_MS); /* a counter that has only just opened has no value */

	double before = number(rig, name, instance);

	served_run(rig, TALLY_SECOND);
	return number(rig, name, instance) - before;
}

static inline double fact(struct served *rig, const char *metric, const char *event)
{
	return number(rig, metric, served_event(rig, event));
}

static inline const char *word(struct served *rig, const char *metric, const char *event)
{
	return served_text(rig, SERVED_PUBLIC, metric, served_event(rig, event));
}

static inline const char *instances(struct served *rig, const char *name)
{
	return served_instances(rig, SERVED_PUBLIC, name);
}
