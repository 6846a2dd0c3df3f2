/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Text and numbers for people to read. */

#include <stdbool.h>
#include <stdio.h>

/* Returned by value, so that several can be arguments of one printf(). */
struct stat_text {
	char text[64];
};

/* Made printable, and padded to that width. NULL is "". */
void stat_put_text(FILE *out, const char *text, int width);
/* Puts commas into a number, and '~' before an estimate. */
struct stat_text stat_grouped(const char *plain, bool estimated);
struct stat_text stat_number(double value, int decimals, bool estimated); /* "-" for NAN */
/* With as many decimals as suit its size. Nanoseconds become milliseconds, and *unit says so. */
struct stat_text stat_amount(double value, const char **unit, bool estimated);
