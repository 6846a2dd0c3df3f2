/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/stat/syntax.h"

#include "base/text.h"

#include <string.h>

int stat_parse_control(char *line, enum stat_verb *verb, const char **region, struct tally_err *err)
{
	static const char *const verbs[] = {
		[STAT_ENABLE] = "enable", [STAT_DISABLE] = "disable", [STAT_PING] = "ping",
		[STAT_BEGIN] = "begin",	  [STAT_END] = "end",
	};
	char *word = tally_trim(line), *rest = word + strcspn(word, " \t");

	if (*rest)
		*rest++ = '\0';
	*region = tally_make_printable(tally_trim(rest));
	for (*verb = STAT_ENABLE; strcmp(word, verbs[*verb]) != 0; ++*verb)
		if (*verb == STAT_END)
			return tally_fail(err, -EINVAL, "'%.40s' is not enable, disable, ping, begin or end",
					  word);
	if (*verb < STAT_BEGIN)
		return **region ? tally_fail(err, -EINVAL, "'%s' takes no argument", word) : 0;
	if (!**region || strlen(*region) > STAT_MAX_REGION_NAME)
		return tally_fail(err, -EINVAL, "'%s' needs a region's name of at most %d bytes", word,
				  STAT_MAX_REGION_NAME);
	return 0;
}

int stat_expand_pattern(const char *pattern, const struct stat_writer *writer, struct tally_buf *out,
			struct tally_err *err)
{
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			tally_buf_add(out, at, 1);
		else if (*at == 'h')
			tally_buf_printf(out, "%s", writer->host);
		else if (*at == 'p')
			tally_buf_printf(out, "%d", writer->pid);
		else if (*at != 'r')
			return tally_fail(err, -EINVAL,
					  "--output-pattern knows %%r, %%h, %%p and %%%%, but not '%%%.1s'",
					  at);
		else if (writer->rank < 0)
			return tally_fail(err, -EINVAL,
					  "--output-pattern has %%r, but this process has no rank; put "
					  "mpirun or srun before pmtally, or use %%p");
		else
			tally_buf_printf(out, "%d", writer->rank);
	}
	return out->failed ? tally_no_memory(err) : 0;
}
