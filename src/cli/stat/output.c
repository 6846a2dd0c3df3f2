/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the reports and the notes go. */

#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int stat_output_open(struct stat_session *session)
{
	const char *path = session->options.output;
	struct stat file;

	session->out = session->options.command && !path ? stderr : stdout;
	if (!path || strcmp(path, "-") == 0)
		return CLI_OK;

	int fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);

	session->is_new_file = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT, 0666);
	session->out = fd < 0 || fstat(fd, &file) < 0 ? NULL : fdopen(fd, "w");
	if (!session->out)
		return cli_fail(CLI_FAILED, "cannot write %s: %s", path, strerror(errno));
	session->has_old_content = S_ISREG(file.st_mode) && file.st_size > 0;
	return CLI_OK;
}

static void note_failure(struct stat_session *session)
{
	if (!session->output_error)
		session->output_error = tally_errno();
}

void stat_output_start(struct stat_session *session)
{
	if (session->has_old_content && ftruncate(fileno(session->out), 0) < 0)
		note_failure(session);
	session->is_new_file = session->has_old_content = false;
}

int stat_output_close(struct stat_session *session, int exit_code)
{
	bool is_file = session->out && session->out != stdout && session->out != stderr;
	sigset_t none;

	if (session->is_new_file)
		unlink(session->options.output);
	if (is_file && fclose(session->out) != 0)
		note_failure(session);
	clearerr(stdout); /* it is reported here */
	/* A reader that has left is no error. With no command's status to pass on, end as any filter does. */
	if (session->output_error == -EPIPE && !session->options.command && sigemptyset(&none) == 0)
		sigprocmask(SIG_SETMASK, &none, NULL);
	if (!session->output_error || session->output_error == -EPIPE)
		return exit_code;
	return cli_fail(exit_code ? exit_code : CLI_FAILED, "cannot write %s: %s",
			is_file ? session->options.output : "the output", strerror(-session->output_error));
}

void stat_note(struct stat_session *session, const char *format, ...)
{
	va_list args;
	char *note;

	va_start(args, format);
	cli_need_memory(vasprintf(&note, format, args) >= 0 && tally_list_push(&session->notes, note) == 0);
	va_end(args);
}

void stat_note_ending(struct stat_session *session, int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return;
	session->killed_by = WTERMSIG(wait_status);
	stat_note(session, "the command was killed by signal %d (%s)%s", session->killed_by,
		  strsignal(session->killed_by), WCOREDUMP(wait_status) ? " and dumped core" : "");
}

void stat_print(struct stat_session *session, const struct stat_report *report)
{
	enum stat_format format = session->options.format;

	stat_output_start(session);
	if (format == STAT_JSON)
		stat_print_json(session, report);
	else if (format == STAT_CSV)
		stat_print_csv(session, report);
	else
		stat_print_table(session, report);
	if (fflush(session->out) != 0 || ferror(session->out))
		note_failure(session);
	session->has_printed = true;

	/* CSV and JSON hold the notes themselves, and a line among them would spoil them. */
	while (session->notes_printed < session->notes.n && (format == STAT_TABLE || session->out != stderr))
		cli_warn("%s", session->notes.items[session->notes_printed++]);
}
