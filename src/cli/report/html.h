/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The frame of a page that has no script and loads nothing, and text that stays text in it. */

#include "base/buf.h"

void html_begin(struct tally_buf *page, const char *title, const char *subtitle);
void html_end(struct tally_buf *page);

/* For an element or a quoted attribute. */
void html_text(struct tally_buf *page, const char *text);
/* <tag>text</tag>; tag may have attributes. */
void html_element(struct tally_buf *page, const char *tag, const char *text);
#define html(page, ...) tally_buf_printf((page), __VA_ARGS__)
