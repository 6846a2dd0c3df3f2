/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/buf.h"

struct json_object;

/* What stat_merge_files() gave, as one web page. */
void report_ranks_page(struct json_object *merged, struct tally_buf *page);
