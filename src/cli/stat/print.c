/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/print.h"

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"

#include <math.h>
#include <string.h>

void stat_put_text(FILE *out, const char *text, int width)
{
	AUTO_FREE char *copy = cli_allocated(strdup(text ? text : ""));

	fprintf(out, "%-*s", width, tally_make_printable(copy));
}

struct stat_text stat_grouped(const char *plain, bool estimated)
{
	size_t sign = plain[0] == '-', end = sign + strspn(plain + sign, "0123456789"), at = 0;
	struct stat_text out = { "" };

	if (estimated)
		out.text[at++] = '~';
	for (size_t i = 0; plain[i] && at + 2 < sizeof(out.text); i++) {
		if (i > sign && i < end && (end - i) % 3 == 0)
			out.text[at++] = ',';
		out.text[at++] = plain[i];
	}
	return out;
}

struct stat_text stat_number(double value, int decimals, bool estimated)
{
	struct stat_text plain = { "-" };

	if (!isfinite(value))
		return plain;
	snprintf(plain.text, sizeof(plain.text), "%.*f", decimals, value);
	return stat_grouped(plain.text, estimated);
}

struct stat_text stat_amount(double value, const char **unit, bool estimated)
{
	if (strcmp(*unit, "s") == 0)
		return stat_number(value, 6, estimated);
	if (strcmp(*unit, "nanosec") != 0)
		return stat_number(value,
				   value == trunc(value) || fabs(value) >= 1e4 ? 0
				   : fabs(value) < 0.1			       ? 4
									       : 2,
				   estimated);
	*unit = "ms";
	return stat_number(value / 1e6, 3, estimated);
}
