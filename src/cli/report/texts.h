/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* Keeps each distinct text once, so that equal texts are equal pointers. */

#include "base/array.h"
#include "base/map.h"

/* All zeros is empty. */
struct report_texts {
	struct tally_map map;
	TALLY_LIST(char *) all;
};

const char *report_text(struct report_texts *texts, const char *text); /* lives as long as texts */
void report_texts_free(struct report_texts *texts);
