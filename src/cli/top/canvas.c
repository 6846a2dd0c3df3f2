/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/top/canvas.h"

#include "cli/cli.h"

#include <langinfo.h>
#include <stdarg.h>
#include <string.h>
#include <wctype.h>

const struct top_glyphs *top_glyphs(void)
{
	static const struct top_glyphs unicode = {
		.ramp = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
		.solid = "▇",
		.bar = "■",
		.track = "┈",
		.rule = "─",
		.absent = "·",
		.idle = "░",
		.more = "…",
		.pointer = "▸",
		.sideways = "←→",
		.upright = "↑↓",
	};
	static const struct top_glyphs ascii = {
		.ramp = { "_", ".", ":", "=", "+", "*", "#", "@" },
		.solid = "#",
		.bar = "#",
		.track = ".",
		.rule = "-",
		.absent = "-",
		.idle = ",",
		.more = "+",
		.pointer = ">",
		.sideways = "<>",
		.upright = "jk",
	};

	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? &unicode : &ascii;
}

/* Characters of no width become '?' too: some of them reverse the text that follows. */
static wchar_t next_character(const char **text)
{
	mbstate_t state = { 0 };
	wchar_t character;
	size_t length = mbrtowc(&character, *text, strnlen(*text, 8), &state);

	if (length == (size_t)-1 || length == (size_t)-2) {
		(*text)++;
		return L'?';
	}
	*text += length;
	return iswprint((wint_t)character) && wcwidth(character) > 0 ? character : L'?';
}

int top_text_width(const char *text)
{
	int width = 0;

	while (*text)
		width += wcwidth(next_character(&text));
	return width;
}

static void add_cell(struct top_canvas *canvas, int style, wchar_t character)
{
	cli_need_memory(tally_list_push(&canvas->cells, (struct top_cell){ character, style }) == 0);
}

static void put_until(struct top_canvas *canvas, int style, const char *text, int end_column)
{
	while (*text) {
		wchar_t character = next_character(&text);

		if (canvas->column + wcwidth(character) > TALLY_MIN(end_column, canvas->width))
			return;
		add_cell(canvas, style, character);
		canvas->column += wcwidth(character);
	}
}

void top_put(struct top_canvas *canvas, int style, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	put_until(canvas, style, text, canvas->width);
}

void top_fill_to(struct top_canvas *canvas, int style, int column, const char *glyph)
{
	for (int left = TALLY_MIN(column, canvas->width) - canvas->column; left > 0; left--)
		put_until(canvas, style, glyph, column);
}

void top_put_left(struct top_canvas *canvas, int style, int width, const char *text)
{
	int end = TALLY_MIN(canvas->column + width, canvas->width);

	if (canvas->column + top_text_width(text) > end) {
		put_until(canvas, style, text, end - 1);
		text = canvas->glyphs->more;
	}
	put_until(canvas, style, text, end);
	top_fill_to(canvas, style, end, " ");
}

void top_put_right(struct top_canvas *canvas, int style, int width, const char *text)
{
	int end = canvas->column + width;

	top_fill_to(canvas, style, end - top_text_width(text), " ");
	top_put_left(canvas, style, end - canvas->column, text);
}

void top_put_tail(struct top_canvas *canvas, int style, int width, const char *text)
{
	int end = canvas->column + width, excess = top_text_width(text) - width;

	if (excess > 0) {
		put_until(canvas, style, canvas->glyphs->more, end);
		while (excess >= 0 && *text)
			excess -= wcwidth(next_character(&text));
	}
	top_put_left(canvas, style, end - canvas->column, text);
}

void top_put_wrapped(struct top_canvas *canvas, int style, const char *text)
{
	while (*text) {
		char word[256];
		size_t length = strcspn(text, " ");

		snprintf(word, sizeof(word), " %.*s", (int)length, text);
		if (canvas->column > 0 && canvas->column + top_text_width(word) > canvas->width)
			top_end_line(canvas);
		put_until(canvas, style, word, canvas->width);
		text += length + strspn(text + length, " ");
	}
	top_end_line(canvas);
}

void top_end_line(struct top_canvas *canvas)
{
	while (canvas->cells.n > 0 && canvas->cells.items[canvas->cells.n - 1].character == L' ' &&
	       canvas->cells.items[canvas->cells.n - 1].style < TOP_FILL)
		canvas->cells.n--;
	add_cell(canvas, TOP_PLAIN, L'\n');
	canvas->row++;
	canvas->column = 0;
}

void top_canvas_print(const struct top_canvas *canvas, FILE *to)
{
	for (size_t i = 0; i < canvas->cells.n; i++)
		fprintf(to, "%lc", (wint_t)canvas->cells.items[i].character);
}
