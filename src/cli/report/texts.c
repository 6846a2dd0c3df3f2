/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/texts.h"

#include "cli/cli.h"

const char *report_text(struct report_texts *texts, const char *text)
{
	char *kept = tally_map_get_name(&texts->map, text);

	if (kept)
		return kept;
	kept = cli_allocated(strdup(text));
	cli_need_memory(tally_list_push(&texts->all, kept) == 0 &&
			tally_map_put_name(&texts->map, text, kept) == 0);
	return kept;
}

void report_texts_free(struct report_texts *texts)
{
	for (size_t i = 0; i < texts->all.n; i++)
		free(texts->all.items[i]);
	free(texts->all.items);
	tally_map_free(&texts->map);
}
