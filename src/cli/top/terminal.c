/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"
#include "cli/top/figure.h"
#include "cli/top/top.h"
#include "kernel/kernel.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <term.h>
#include <unistd.h>

#define FIRST_INTERVAL_S 0.3  /* so that the screen is not empty for long */
#define REPLAY_INTERVAL_S 0.5 /* between an archive's frames */
#define CONTROL(letter) ((letter)&0x1f)

struct terminal {
	struct top *top;
	attr_t attributes[TOP_STYLES];
	bool colour, paused, ended, step, quit, shows_keys;
	int scroll;
	sigset_t waiting_mask; /* lets a resize through */
};

static void set_colour(struct terminal *terminal, int style, short colour, attr_t attributes)
{
	init_pair((short)style, colour, -1);
	terminal->attributes[style] = (attr_t)COLOR_PAIR(style) | attributes;
}

static void set_up_styles(struct terminal *terminal)
{
	static const short rich[TOP_HEAT_LEVELS] = { 61, 68, 38, 43, 114, 185, 215, 203 };
	static const short basic[TOP_HEAT_LEVELS] = { COLOR_BLUE,  COLOR_BLUE,	 COLOR_CYAN,   COLOR_CYAN,
						      COLOR_GREEN, COLOR_YELLOW, COLOR_YELLOW, COLOR_RED };
	const char *no_color = getenv("NO_COLOR");

	terminal->attributes[TOP_BOLD] = terminal->attributes[TOP_ACCENT] =
		terminal->attributes[TOP_WARNING] = A_BOLD;
	terminal->colour =
		!(no_color && *no_color) && has_colors() && start_color() == OK && use_default_colors() == OK;
	if (!terminal->colour)
		return;
	if (COLORS >= 256)
		set_colour(terminal, TOP_DIM, 245, A_NORMAL);
	set_colour(terminal, TOP_ACCENT, COLORS >= 256 ? 38 : COLOR_CYAN, A_BOLD);
	set_colour(terminal, TOP_WARNING, COLORS >= 256 ? 172 : COLOR_YELLOW, A_NORMAL);
	for (int level = 0; level < TOP_HEAT_LEVELS; level++) {
		const short *colours = COLORS >= 256 ? rich : basic;

		set_colour(terminal, TOP_HEAT + level, colours[level], A_NORMAL);
		set_colour(terminal, TOP_FILL + level, colours[level], A_REVERSE);
	}
}

/* Copies the canvas's rows from `first` on to the screen's rows from `to` to before `end`. */
static void paint(const struct terminal *terminal, const struct top_canvas *canvas, int first, int to,
		  int end)
{
	int row = to - first;

	move(to, 0);
	for (size_t i = 0; i < canvas->cells.n && row < end; i++) {
		const struct top_cell *cell = &canvas->cells.items[i];

		if (cell->character == L'\n' && ++row >= to)
			move(row, 0);
		if (cell->character != L'\n' && row >= to) {
			attrset((int)terminal->attributes[cell->style]);
			addnwstr(&cell->character, 1);
		}
	}
}

static void draw_hint(struct top_canvas *canvas, const char *key, const char *meaning)
{
	if (canvas->column + top_text_width(key) + top_text_width(meaning) + 3 > canvas->width)
		return;
	top_put(canvas, TOP_BOLD, " %s", key);
	top_put(canvas, TOP_DIM, " %s ", meaning);
}

static void draw_hints(const struct terminal *terminal, struct top_canvas *canvas, bool scrolls)
{
	draw_hint(canvas, "q", "quit");
	draw_hint(canvas, "?", "keys");
	draw_hint(canvas, canvas->glyphs->sideways, "measure");
	if (scrolls)
		draw_hint(canvas, canvas->glyphs->upright, "scroll");
	draw_hint(canvas, "space", terminal->paused ? "resume" : "pause");
	if (terminal->paused)
		draw_hint(canvas, "n", "next");
	draw_hint(canvas, "~", "estimated");
	draw_hint(canvas, canvas->glyphs->absent, "no value");
}

static void draw_keys(struct top_canvas *canvas)
{
	const struct top_glyphs *glyphs = canvas->glyphs;
	const char *const keys[][2] = {
		{ glyphs->sideways, "choose the heat map's measure; also Tab, h and l" },
		{ glyphs->upright, "scroll; also PgUp, PgDn, k and j" },
		{ "s", "sort the jobs by the next column" },
		{ "r", "reverse the jobs' order" },
		{ "space", "pause or resume" },
		{ "n", "take one sample, and pause" },
		{ "?", "show or hide this list" },
		{ "q", "quit" },
		{ "~", "marks an estimate: the event is multiplexed" },
		{ glyphs->absent, "marks what was not counted" },
		{ glyphs->idle, "marks an idle CPU, whose ratio means little" },
	};

	top_put_heading(canvas, "keys and marks", canvas->width - 1);
	top_end_line(canvas);
	for (size_t i = 0; i < TALLY_COUNT_OF(keys); i++) {
		top_put_right(canvas, TOP_BOLD, 7, keys[i][0]);
		top_put(canvas, TOP_PLAIN, "  %s", keys[i][1]);
		top_end_line(canvas);
	}
}

static void draw(struct terminal *terminal)
{
	struct top *top = terminal->top;
	struct top_canvas body = { .width = COLS, .glyphs = top_glyphs(), .colour = terminal->colour },
			  hints = body;
	int height = LINES > 4 ? LINES - 1 : LINES;

	top->view.mode = terminal->ended       ? "end"
			 : terminal->paused    ? "paused"
			 : top->source.archive ? "replay"
					       : NULL;
	if (terminal->shows_keys)
		draw_keys(&body);
	else
		top_view_draw(&top->view, &top->frame, &body, height);
	draw_hints(terminal, &hints, body.row > height);
	terminal->scroll = TALLY_MAX(TALLY_MIN(terminal->scroll, body.row - height), 0);
	erase();
	paint(terminal, &body, terminal->scroll, 0, height);
	paint(terminal, &hints, 0, height, LINES);
	refresh();
	free(body.cells.items);
	free(hints.cells.items);
}

static bool is_one_of(int key, int special, const char *letters)
{
	return key == special || (key > 0 && key < 128 && strchr(letters, key));
}

static void press(struct terminal *terminal, int key)
{
	struct top *top = terminal->top;

	if (is_one_of(key, KEY_F(10), "qQ"))
		terminal->quit = true;
	else if (is_one_of(key, KEY_RIGHT, "l>\t"))
		top_view_choose_next(&top->view, &top->frame, false);
	else if (is_one_of(key, KEY_LEFT, "h<") || key == KEY_BTAB)
		top_view_choose_next(&top->view, &top->frame, true);
	else if (is_one_of(key, KEY_DOWN, "j") || key == KEY_NPAGE)
		terminal->scroll += key == KEY_NPAGE ? LINES - 1 : 1;
	else if (is_one_of(key, KEY_UP, "k") || key == KEY_PPAGE)
		terminal->scroll -= key == KEY_PPAGE ? LINES - 1 : 1;
	else if (is_one_of(key, KEY_F(1), "?"))
		terminal->shows_keys = !terminal->shows_keys;
	else if (key == 's' || key == 'r')
		top_change_job_order(&top->frame, &top->view.order, key == 'r', COLS);
	else if (key == ' ')
		terminal->paused = !terminal->paused;
	else if (key == 'n')
		terminal->paused = terminal->step = true;
	else if (key == CONTROL('l'))
		clearok(stdscr, true);
}

/* Returns after a key, a resize or the deadline. */
static void wait_for_input(struct terminal *terminal, int signal_fd, uint64_t due_ns)
{
	struct pollfd sources[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				    { .fd = signal_fd, .events = POLLIN } };
	int key = getch(); /* one that ncurses has read ahead */

	if (key == ERR) {
		uint64_t wait_ns = tally_time_left(terminal->top->ctx, due_ns);
		struct timespec wait = { (time_t)(wait_ns / TALLY_SECOND), (long)(wait_ns % TALLY_SECOND) };

		ppoll(sources, TALLY_COUNT_OF(sources), terminal->paused || terminal->ended ? NULL : &wait,
		      &terminal->waiting_mask);
		terminal->quit = (sources[0].revents & ~POLLIN) || sources[1].revents;
		key = getch();
	}
	if (key != ERR)
		press(terminal, key);
}

static MUST_CHECK int run(struct terminal *terminal, int signal_fd, struct tally_err *err)
{
	struct top *top = terminal->top;
	double interval_s = top->source.archive ? REPLAY_INTERVAL_S : top->source.interval_s;
	uint64_t due_ns = top_next_due(top, tally_now_ns(top->ctx),
				       top->source.archive ? 0 : fmin(interval_s, FIRST_INTERVAL_S));

	while (!terminal->quit) {
		if (!terminal->ended &&
		    (terminal->step || (!terminal->paused && tally_now_ns(top->ctx) >= due_ns))) {
			if (top->samples > 0 && top->shown == top->samples)
				return 0;

			int rc = top_step(top, err);

			if (rc < 0 && (rc != -ENODATA || top->shown == 0))
				return rc;
			terminal->ended = rc == -ENODATA;
			terminal->step = false;
			due_ns = top_next_due(top, TALLY_MIN(due_ns, tally_now_ns(top->ctx)), interval_s);
		}
		draw(terminal);
		wait_for_input(terminal, signal_fd, due_ns);
	}
	return 0;
}

/* The signals stay blocked, so that the terminal is always put back. */
static int catch_stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC);

	if (fd >= 0)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	return fd;
}

/* A resize that ncurses handled just before the wait began would not end it. */
static void defer_resizes(struct terminal *terminal)
{
	sigset_t resize;

	sigemptyset(&resize);
	sigaddset(&resize, SIGWINCH);
	sigprocmask(SIG_BLOCK, &resize, &terminal->waiting_mask);
}

static bool can_fill_the_screen(void)
{
	int why;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &why) != OK)
		return false;

	bool moves_cursor = tigetstr("cup");

	del_curterm(cur_term);
	return moves_cursor;
}

/* For an exit when memory runs out. */
static void restore_terminal(void)
{
	if (stdscr && !isendwin())
		endwin();
}

int top_run_on_terminal(struct top *top, struct tally_err *err)
{
	struct terminal terminal = { .top = top };
	SCREEN *screen = can_fill_the_screen() ? newterm(NULL, stdout, stdin) : NULL;

	if (!screen)
		return -ENOTTY;
	cli_need_memory(atexit(restore_terminal) == 0);
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	set_up_styles(&terminal);

	int signal_fd = catch_stop_signals();

	defer_resizes(&terminal);

	int rc = run(&terminal, signal_fd, err);

	if (signal_fd >= 0)
		close(signal_fd);
	endwin();
	delscreen(screen);
	return rc;
}
