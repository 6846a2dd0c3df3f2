/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/release/release.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/signals.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_TIMEOUT_S 86400

static const char help[] =
	"Usage: pmtally release [OPTION...] [--] [COMMAND [ARGUMENT...]]\n"
	"\n"
	"Make the agent release the hardware counters. COMMAND starts once they are free.\n"
	"With no COMMAND, they stay released until this program is interrupted.\n"
	"The agent resumes counting when the last release ends.\n"
	"\n"
	"Options:\n"
	"  -d, --background    go to the background once they are free, and print the PID\n"
	"  -D, --foreground    stay in the foreground (the default)\n"
	"  -f, --file FILE     the lock file (default $PCP_PMDAS_DIR/" TALLY_LOCK_FILE ")\n"
	"  -t, --timeout SECS  fail if they are not free by then (default 30; 0 for never)\n"
	"  -l, --list          list the processes that they are released to, and exit\n"
	"      --json          print JSON, with --list or --background\n"
	"  -h, --help          show this help\n"
	"  -v, -V, --version   show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally release -- perf stat -e cycles,instructions ./solver\n"
	"  pid=$(pmtally release -d); ./papi-run; kill \"$pid\"\n"
	"\n"
	"Exit status: COMMAND's; 1 if the counters were not released; 2 for a usage error;\n"
	"126 if COMMAND cannot run; 127 if it is not found. See pmtally-release(1).\n";

struct options {
	const char *file; /* NULL for the default */
	unsigned timeout_s;
	bool background, list, json;
};

static const char *lock_path(const struct options *options)
{
	return options->file ? options->file : cli_release_lock_path();
}

static int take(const struct options *options, struct tally_release *release)
{
	struct tally_err err;

	if (tally_release_take(lock_path(options), options->timeout_s, release, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);
	return CLI_OK;
}

static int wait_passing_signals(pid_t child, const struct cli_signals *signals)
{
	int status;
	pid_t ended;

	while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
		poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, -1);
		cli_signals_read(signals, child);
	}
	return ended < 0 ? cli_fail(CLI_FAILED, "cannot wait for the command: %s", strerror(errno))
			 : cli_exit_code(status);
}

static int run_command(const struct options *options, char **command)
{
	struct tally_release release;
	struct cli_signals signals;

	if ((options->file ? take(options, &release) : cli_release_take(options->timeout_s, &release)) !=
	    CLI_OK)
		return CLI_FAILED;

	pid_t child = cli_signals_take(&signals) < 0 ? -1 : fork();

	if (child == 0) {
		cli_signals_give_back(&signals);
		cli_exec(command);
	}

	int exit_code = child < 0 ? cli_fail(CLI_CANNOT_RUN, "cannot run %s: %s", command[0], strerror(errno))
				  : wait_passing_signals(child, &signals);

	tally_release_end(&release);
	return exit_code;
}

/* Lets go of everything that a caller could be waiting on: the terminal, pipes and the directory. */
static int detach(int lock_fd)
{
	int null_fd = open("/dev/null", O_RDWR);
	struct rlimit limit;

	if (null_fd < 0 || setsid() < 0 || chdir("/") < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return cli_fail(CLI_FAILED, "cannot go to the background: %s", strerror(errno));
	for (int fd = 0; fd < (int)TALLY_MIN(limit.rlim_cur, 65536); fd++) {
		if (fd == lock_fd)
			continue;
		if (fd <= STDERR_FILENO)
			dup2(null_fd, fd);
		else
			close(fd);
	}
	return CLI_OK;
}

/* In the background, ready_fd gets one byte once the counters are free. */
static int hold(const struct options *options, int ready_fd)
{
	struct tally_release release;

	/* Before the lock: others see the release, and may end it, before the agent's answer gets here. */
	cli_signals_exit_on_stop();

	if (take(options, &release) != CLI_OK)
		return CLI_FAILED;
	if (ready_fd >= 0 && (write(ready_fd, "", 1) != 1 || detach(release.fd) != CLI_OK)) {
		tally_release_end(&release);
		return CLI_FAILED;
	}
	if (ready_fd < 0 && isatty(STDERR_FILENO))
		cli_warn("the counters are released; press Ctrl-C to end the release");
	for (;;)
		pause();
}

static int hold_in_background(const struct options *options)
{
	int ready[2];
	char byte;
	pid_t holder = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();

	if (holder < 0)
		return cli_fail(CLI_FAILED, "cannot go to the background: %s", strerror(errno));
	if (holder == 0) {
		close(ready[0]);
		_exit(hold(options, ready[1]));
	}
	close(ready[1]);

	/* The pipe closes when the holder has detached or died. */
	bool holding = TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) == 1 &&
		       TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) == 0 &&
		       waitpid(holder, NULL, WNOHANG) == 0;

	close(ready[0]);
	if (!holding)
		return CLI_FAILED;
	printf(options->json ? "{\"pid\": %d}\n" : "%d\n", holder);
	return CLI_OK;
}

static void print_holder(const struct tally_holder *holder)
{
	const struct passwd *user = holder->pid ? getpwuid(holder->uid) : NULL;

	if (holder->pid == 0)
		printf("%7s %-12s %s\n", "?", "?", "?");
	else if (user)
		printf("%7d %-12s %s\n", holder->pid, tally_make_printable(user->pw_name), holder->command);
	else
		printf("%7d %-12lu %s\n", holder->pid, (unsigned long)holder->uid, holder->command);
}

static struct json_object *holder_json(const struct tally_holder *holder)
{
	const struct passwd *user = holder->pid ? getpwuid(holder->uid) : NULL;
	struct json_object *entry = cli_json_object();

	cli_json_set(entry, "pid", holder->pid ? cli_allocated(json_object_new_int(holder->pid)) : NULL);
	cli_json_set(entry, "uid", holder->pid ? cli_allocated(json_object_new_int64(holder->uid)) : NULL);
	cli_json_set(entry, "user", cli_json_text(user ? user->pw_name : NULL));
	cli_json_set(entry, "command", cli_json_text(holder->pid ? holder->command : NULL));
	return entry;
}

static int list(const struct options *options)
{
	tally_holders holders = { 0 };
	struct tally_err err;
	int rc = tally_lock_holders(lock_path(options), &holders, &err);

	if (rc < 0 && (rc != -ENOENT || options->file)) {
		free(holders.items);
		return cli_fail(CLI_FAILED, "%s", err.text);
	}
	if (options->json) {
		struct json_object *document = cli_json_object(), *entries = cli_json_array();

		for (size_t i = 0; i < holders.n; i++)
			cli_json_append(entries, holder_json(&holders.items[i]));
		cli_json_set(document, "holders", entries);
		cli_json_print(document);
	} else if (holders.n > 0) {
		printf("%7s %-12s %s\n", "PID", "USER", "COMMAND");
		for (size_t i = 0; i < holders.n; i++)
			print_holder(&holders.items[i]);
	}
	free(holders.items);
	return CLI_OK;
}

static int run(const struct options *options, char **command)
{
	if (options->list && (*command || options->background))
		return cli_misuse("--list cannot be used with a command or --background");
	if (options->list)
		return list(options);
	/* As for perfalloc, a command overrides -d. */
	if (*command)
		return run_command(options, command);
	return options->background ? hold_in_background(options) : hold(options, -1);
}

static int stay_in_foreground(void *data)
{
	((struct options *)data)->background = false;
	return CLI_GO_ON;
}

int cli_release(struct tally_ctx *ctx, int argc, char **argv)
{
	struct options options = { .timeout_s = CLI_RELEASE_TIMEOUT_S };
	const struct cli_option known[] = {
		{ "background", 'd', .flag = &options.background },
		{ "foreground", 'D', .call = stay_in_foreground },
		{ "file", 'f', .text = &options.file },
		{ "timeout", 't', .number = &options.timeout_s, .most = MAX_TIMEOUT_S },
		{ "list", 'l', .flag = &options.list },
		{ "json", .flag = &options.json },
		{ .letter = 'v', .call = cli_version },
		{ 0 },
	};
	const struct cli_syntax syntax = { help, known, .runs_command = true, .data = &options };
	int exit_code = cli_parse_options(&syntax, argc, argv, &argv);

	return exit_code == CLI_GO_ON ? run(&options, argv) : exit_code;
}
