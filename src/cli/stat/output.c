/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the reports and the notes go. */

#include "base/text.h"
#include "cli/cli.h"
#include "cli/stat/stat.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void stat_identify_writer(struct stat_writer *writer)
{
	/* Slurm's is last: under mpirun in a job it numbers the launcher's daemons. */
	static const char *const variables[] = {
		"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
		"PALS_RANKID",		"FLUX_TASK_RANK",      "SLURM_PROCID"
	};
	uint64_t rank;

	*writer = (struct stat_writer){ .rank = -1, .pid = getpid() };
	gethostname(writer->host, sizeof(writer->host) - 1);
	for (size_t i = 0; i < TALLY_COUNT_OF(variables) && writer->rank < 0; i++)
		if (tally_parse_u64(getenv(variables[i]) ?: "", &rank) == 0 && rank <= INT_MAX)
			writer->rank = (int)rank;
}

static int open_file(struct stat_output *output, bool appends)
{
	int flags = O_WRONLY | O_CLOEXEC | O_CREAT | (appends ? O_APPEND : 0);
	int fd = open(output->path, flags | O_EXCL, 0666);
	struct stat file;

	output->is_new = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(output->path, flags, 0666);
	output->file = fd < 0 || fstat(fd, &file) < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return cli_fail(CLI_FAILED, "cannot write %s: %s", output->path, strerror(errno));
	output->has_old_content = S_ISREG(file.st_mode) && file.st_size > 0;
	output->continues = appends && output->has_old_content;
	return CLI_OK;
}

static int open_descriptor(struct stat_output *output, int number)
{
	if (number == STDOUT_FILENO || number == STDERR_FILENO) {
		output->file = number == STDOUT_FILENO ? stdout : stderr;
		return CLI_OK;
	}
	output->file = fdopen(fcntl(number, F_DUPFD_CLOEXEC, 0), "w");
	return output->file ? CLI_OK : cli_fail(CLI_FAILED, "--log-fd %d is not open for writing", number);
}

int stat_output_open(struct stat_session *session)
{
	const struct stat_options *options = &session->options;
	AUTO_BUF struct tally_buf expanded = { 0 };
	const char *path = options->output;
	struct tally_err err;

	if (options->output_pattern) {
		if (stat_expand_pattern(options->output_pattern, &session->writer, &expanded, &err) < 0)
			return cli_fail(CLI_USAGE, "%s", err.text);
		path = tally_buf_text(&expanded);
	}
	if (options->log_fd >= 0)
		return open_descriptor(&session->output, options->log_fd);
	if (!path || strcmp(path, "-") == 0)
		return open_descriptor(&session->output,
				       options->command && !path ? STDERR_FILENO : STDOUT_FILENO);
	session->output.path = cli_allocated(strdup(path));
	return open_file(&session->output, options->append);
}

static void note_failure(struct stat_output *output)
{
	if (!output->error)
		output->error = tally_errno();
}

void stat_output_start(struct stat_session *session)
{
	struct stat_output *output = &session->output;

	if (output->has_old_content && !output->continues && ftruncate(fileno(output->file), 0) < 0)
		note_failure(output);
	output->is_new = output->has_old_content = false;
	if (!output->started_at)
		output->started_at = time(NULL);
}

int stat_output_close(struct stat_session *session, int exit_code)
{
	struct stat_output *output = &session->output;
	AUTO_FREE char *path = output->path;
	sigset_t none;

	if (output->is_new)
		unlink(path);
	if (output->file && output->file != stdout && output->file != stderr && fclose(output->file) != 0)
		note_failure(output);
	clearerr(stdout); /* it is reported here */
	/* A reader that has left is no error. With no command's status to pass on, end as any filter does. */
	if (output->error == -EPIPE && !session->options.command && sigemptyset(&none) == 0)
		sigprocmask(SIG_SETMASK, &none, NULL);
	if (!output->error || output->error == -EPIPE)
		return exit_code;
	return cli_fail(exit_code ? exit_code : CLI_FAILED, "cannot write %s: %s", path ? path : "the output",
			strerror(-output->error));
}

void stat_note(struct stat_session *session, const char *format, ...)
{
	va_list args;
	char *note;

	va_start(args, format);
	cli_need_memory(vasprintf(&note, format, args) >= 0);
	va_end(args);
	for (size_t i = 0; i < session->notes.n; i++) {
		if (strcmp(session->notes.items[i], note) == 0) {
			free(note);
			return;
		}
	}
	cli_need_memory(tally_list_push(&session->notes, note) == 0);
}

void stat_print(struct stat_session *session, const struct stat_report *report)
{
	static void (*const printers[])(const struct stat_session *, const struct stat_report *) = {
		[STAT_TABLE] = stat_print_table,       [STAT_CSV] = stat_print_csv,
		[STAT_JSON] = stat_print_json,	       [STAT_PERF_CSV] = stat_print_as_perf,
		[STAT_PERF_JSON] = stat_print_as_perf,
	};
	struct stat_output *output = &session->output;
	enum stat_format format = session->options.format;

	stat_output_start(session);
	printers[format](session, report);
	if (fflush(output->file) != 0 || ferror(output->file))
		note_failure(output);
	output->has_printed = true;

	/* A line among CSV or JSON would spoil it. Our own forms of them hold the notes. */
	while (session->notes_printed < session->notes.n && (format == STAT_TABLE || output->file != stderr))
		cli_warn("%s", session->notes.items[session->notes_printed++]);
}
