/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "formula/ratios.h"

struct cli_figure {
	char text[32];
};

extern const char *const cli_unit_symbols[TALLY_N_UNITS];

/* Three significant digits, an SI prefix and the symbol, after a '~' if estimated. NAN is "-". */
struct cli_figure cli_figure(const char *symbol, bool estimated, double value);
