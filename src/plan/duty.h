/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "plan/plan.h"

/* Sets the duty cycle that each of the plan's groups can expect. */
void tally_plan_expect_duties(struct tally_plan *plan);
