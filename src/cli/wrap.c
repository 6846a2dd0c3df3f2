/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/wrap.h"

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WIDEST 1000

int cli_output_width(void)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	uint64_t width;

	if (columns && tally_parse_u64(columns, &width) == 0 && width > 0)
		return (int)TALLY_MIN(width, WIDEST);
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void cli_print_wrapped(int indent, const char *text)
{
	int width = cli_output_width(), column = indent;
	char *copy = cli_allocated(strdup(text)), *rest = tally_make_printable(copy);

	for (const char *word; (word = strsep(&rest, " "));) {
		int length = (int)strlen(word);

		if (column > indent && width > 0 && column + 1 + length > width)
			column = printf("\n%*s", indent, "") - 1;
		column += printf("%s%s", column > indent ? " " : "", word);
	}
	putchar('\n');
	free(copy);
}
