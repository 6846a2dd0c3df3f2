/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/report/table.h"

#include "base/text.h"
#include "cli/cli.h"

#include <libsmartcols.h>
#include <string.h>

struct report_table report_table_new(bool has_headings)
{
	struct libscols_table *table = cli_allocated(scols_new_table());

	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER); /* it would drop columns */
	scols_table_enable_noheadings(table, !has_headings);
	cli_need_memory(scols_table_set_column_separator(table, "  ") == 0);
	return (struct report_table){ .table = table };
}

void report_table_column(struct report_table *table, const char *heading, bool is_right)
{
	cli_allocated(scols_table_new_column(table->table, heading, 0, is_right ? SCOLS_FL_RIGHT : 0));
}

void report_table_cell(struct report_table *table, const char *text)
{
	if (table->column == 0)
		table->line = cli_allocated(scols_table_new_line(table->table, NULL));
	cli_need_memory(scols_line_refer_data(table->line, table->column,
					      tally_make_printable(cli_allocated(strdup(text)))) == 0);
	table->column = (table->column + 1) % scols_table_get_ncols(table->table);
}

void report_table_print(struct report_table *table)
{
	cli_need_memory(scols_print_table(table->table) != -ENOMEM);
	scols_unref_table(table->table);
}
