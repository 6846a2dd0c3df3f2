/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A report's figures, as inline SVG. Each writes nothing if the job lacks what it shows. */

#include "cli/report/report.h"

void plot_time_line(struct tally_buf *page, const struct report *report, enum report_measure measure);
void plot_heat_map(struct tally_buf *page, const struct report *report);
void plot_top_down(struct tally_buf *page, const struct report *report);
void plot_roofline(struct tally_buf *page, const struct report *report);
