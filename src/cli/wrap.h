/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* $COLUMNS, else the width of the terminal on stdout, else 0. */
int cli_output_width(void);

/*
 * Prints text, made printable, and a newline, for a line that has reached column `indent`. Where the output
 * has a width, the text is broken at blanks and goes on at that column.
 */
void cli_print_wrapped(int indent, const char *text);
