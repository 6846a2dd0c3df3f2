/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/samples/figure.h"

#include <math.h>
#include <stdio.h>

const char *const cli_unit_symbols[TALLY_N_UNITS] = {
	[TALLY_PER_SECOND] = "/s", [TALLY_BYTES_PER_SECOND] = "B/s",
	[TALLY_WATTS] = "W",	   [TALLY_CPUS] = "CPU",
	[TALLY_RATIO] = "",	   [TALLY_PERCENT] = "%",
};

struct cli_figure cli_figure(const char *symbol, bool estimated, double value)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	struct cli_figure figure = { "-" };
	size_t prefix = 0;

	if (!isfinite(value))
		return figure;
	for (; value >= 999.5 && prefix + 1 < TALLY_COUNT_OF(prefixes); prefix++)
		value /= 1000;

	int decimals = value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	bool tiny = value > 0 && value < 0.005; /* must not pass for none at all */
	bool tight = !symbol[0] || symbol[0] == '%';

	snprintf(figure.text, sizeof(figure.text), "%s%s%.*f%s%s%s", estimated ? "~" : "", tiny ? "<" : "",
		 decimals, tiny ? 0.01 : value, tight ? "" : " ", prefixes[prefix], symbol);
	return figure;
}
