/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* A table on stdout, whose cells may hold anyone's text. It exits if memory runs out. */

#include <stdbool.h>
#include <stddef.h>

struct report_table {
	struct libscols_table *table;
	struct libscols_line *line;
	size_t column;
};

struct report_table report_table_new(bool has_headings);
void report_table_column(struct report_table *table, const char *heading, bool is_right);
/* Fills the rows from left to right. */
void report_table_cell(struct report_table *table, const char *text);
void report_table_print(struct report_table *table); /* and releases it */
