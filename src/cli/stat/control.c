/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --control: perf's protocol, and regions. */

#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/run.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_REGIONS 1024
#define MAX_COMPLAINTS 20
#define PIPE_CAPACITY 65536

/* For reading and writing, so that no open waits and no writer's end is taken for the last. */
static MUST_CHECK int open_fifo(const char *path, struct tally_err *err)
{
	struct stat file;

	if (stat(path, &file) == 0 && !S_ISFIFO(file.st_mode))
		return tally_fail(err, -EINVAL, "--control: %s is not a FIFO; make one with mkfifo", path);

	int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC), code = tally_errno();

	return fd >= 0 ? fd
		       : tally_fail(err, code, "--control: cannot open %s: %s%s", path, strerror(-code),
				    code == -ENOENT ? "; make it with mkfifo" : "");
}

static MUST_CHECK int copy_descriptor(const char *text, struct tally_err *err)
{
	uint64_t number;
	int fd = tally_parse_u64(text, &number) == 0 && number <= INT_MAX
			 ? fcntl((int)number, F_DUPFD_CLOEXEC, 0)
			 : -1;

	return fd >= 0 ? fd : tally_fail(err, -EBADF, "--control: '%s' is not an open file descriptor", text);
}

int stat_control_open(struct stat_control *control, const char *spec, struct tally_err *err)
{
	if (!spec)
		return 0;

	bool is_fifo = tally_starts_with(spec, "fifo:");

	if (!is_fifo && !tally_starts_with(spec, "fd:"))
		return tally_fail(err, -EINVAL, "--control takes fifo:CTL[,ACK] or fd:CTL[,ACK], not '%s'",
				  spec);

	AUTO_FREE char *names = cli_allocated(strdup(strchr(spec, ':') + 1));
	char *ack = names;
	int (*take)(const char *, struct tally_err *) = is_fifo ? open_fifo : copy_descriptor;

	strsep(&ack, ",");
	if (is_fifo && ack && strcmp(names, ack) == 0)
		return tally_fail(err, -EINVAL, "--control needs two different FIFOs for CTL and ACK");
	control->fd = take(names, err);
	if (control->fd < 0 || !ack || !*ack)
		return TALLY_MIN(control->fd, 0);
	control->ack_fd = take(ack, err);
	return TALLY_MIN(control->ack_fd, 0);
}

void stat_control_close(struct stat_control *control)
{
	tally_close(&control->fd);
	tally_close(&control->ack_fd);
}

static bool is_ready(int fd, short events)
{
	return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 0) > 0;
}

/* Adds it if it is new. -E2BIG past the limit. */
static MUST_CHECK int find_visit(struct stat_run *run, const char *name, bool may_add,
				 struct stat_visit **out, struct tally_err *err)
{
	struct stat_session *session = run->session;
	size_t at = 0;

	while (at < session->regions.n && strcmp(session->regions.items[at].name, name) != 0)
		at++;
	if (!may_add && (at >= run->visits.n || run->visits.items[at].depth == 0))
		return tally_fail(err, -EINVAL, "the region '%s' had not begun", name);
	if (at == MAX_REGIONS)
		return tally_fail(err, -E2BIG, "there are more than %d regions", MAX_REGIONS);
	if (at == session->regions.n)
		cli_need_memory(tally_list_push(&session->regions,
						(struct stat_region){ cli_allocated(strdup(name)),
								      .report.time_s = NAN }) == 0);
	stat_lengthen(&run->visits, at + 1);
	*out = &run->visits.items[at];
	return 0;
}

/* A region within itself is counted once. */
static MUST_CHECK int obey(struct stat_run *run, char *line, struct tally_err *err)
{
	struct stat_visit *visit = NULL;
	enum stat_verb verb;
	const char *name;
	int rc = stat_parse_control(line, &verb, &name, err);

	if (rc < 0 || verb == STAT_PING || run->is_done)
		return rc;
	if (verb >= STAT_BEGIN && (rc = find_visit(run, name, verb == STAT_BEGIN, &visit, err)) < 0)
		return rc;
	stat_meter_read(&run->meter);
	if (!visit) {
		stat_run_enable(run, verb == STAT_ENABLE);
	} else if (verb == STAT_BEGIN) {
		visit->calls++;
		visit->depth++;
		stat_span_open(&visit->span, &run->meter, run->meter.read_at_ns, false);
	} else if (--visit->depth == 0) {
		stat_span_close(&visit->span, &run->meter, run->meter.read_at_ns);
	}
	return 0;
}

/* Also a wrong line is acknowledged, or its writer would wait for ever. */
static void end_line(struct stat_run *run)
{
	static const char ack[] = "ack\n"; /* perf sends the NUL too, and programs read five bytes */
	struct stat_control *control = &run->rig->control;
	struct tally_err err;

	control->line[control->length] = '\0';
	control->length = 0;
	if (!*tally_trim(control->line))
		return;
	if (obey(run, control->line, &err) < 0 && run->session->notes.n < MAX_COMPLAINTS)
		stat_note(run->session, "a line of --control was ignored: %s", err.text);
	if (is_ready(control->ack_fd, POLLOUT))
		tally_ignore(write(control->ack_fd, ack, sizeof(ack))); /* its reader may have left */
}

/* perf needs no newline after its words. */
static bool is_whole_word(struct stat_control *control)
{
	control->line[control->length] = '\0';
	return !strcmp(control->line, "enable") || !strcmp(control->line, "disable") ||
	       !strcmp(control->line, "ping");
}

void stat_control_work(struct stat_run *run)
{
	struct stat_control *control = &run->rig->control;
	char bytes[PIPE_CAPACITY];

	if (control->fd < 0 || !is_ready(control->fd, POLLIN))
		return;

	ssize_t got = read(control->fd, bytes, sizeof(bytes));
	bool has_ended = got == 0 || (got < 0 && errno != EAGAIN);

	for (ssize_t i = 0; i < got; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\0')
			end_line(run);
		else if (control->length < sizeof(control->line) - 1)
			control->line[control->length++] = bytes[i];
	}
	if (has_ended || is_whole_word(control))
		end_line(run);
	if (has_ended) {
		close(control->fd);
		control->fd = -1;
	}
}

void stat_report_regions(struct stat_run *run, uint64_t now_ns)
{
	struct stat_session *session = run->session;

	if (run->rig->control.length > 0)
		stat_note(session, "the last line of --control was ignored: it did not end with a newline");
	run->rig->control.length = 0;
	for (size_t i = 0; i < run->visits.n; i++) {
		struct stat_visit *visit = &run->visits.items[i];
		struct stat_region *region = &session->regions.items[i];

		if (visit->calls == 0)
			continue;
		if (visit->depth > 0)
			stat_note(session,
				  "the region '%s' had no end, so it was counted to the end of the run",
				  region->name);
		stat_series_add(&region->calls, (double)visit->calls);
		stat_span_report(&visit->span, &run->meter, TALLY_MAX(now_ns, visit->span.since_ns),
				 &region->report);
	}
	if (run->visits.n > 0 && session->options.format >= STAT_PERF_CSV)
		stat_note(session, "perf's formats have no place for regions; use --csv or --json");
}
