/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"

#include <stdbool.h>
#include <stdio.h>

struct json_object;

/* Exit codes of every command that does not pass on another program's. */
enum {
	CLI_GO_ON = -1, /* not an exit code: there is more to do */
	CLI_OK = 0,
	CLI_FAILED = 1,
	CLI_USAGE = 2,
	CLI_CANNOT_RUN = 126,
	CLI_NOT_FOUND = 127,
};

/* argv[0] is "pmtally COMMAND", so that getopt's own messages name it. ctx logs warnings to stderr. */
typedef int cli_command_fn(struct tally_ctx *ctx, int argc, char **argv);

cli_command_fn cli_check, cli_doctor, cli_jobs_command, cli_list, cli_release, cli_reload, cli_report,
	cli_sandbox, cli_snapshot, cli_stat, cli_status, cli_top, cli_verify;

/* Prints "pmtally COMMAND: message" on stderr, made printable, and returns exit_code. */
int cli_fail(int exit_code, const char *format, ...) TALLY_PRINTF(2, 3);
#define cli_warn(...) ((void)cli_fail(CLI_OK, __VA_ARGS__))
/* Prints the message, points to --help, and gives CLI_USAGE. */
#define cli_misuse(...) (cli_warn(__VA_ARGS__), cli_try_help())
int cli_try_help(void);
int cli_version(void *unused); /* prints it, and returns CLI_OK */

/* An option has a name, a letter or both, and one of the five places below. Each `take` or `call` returns
 * CLI_GO_ON or an exit code. */
struct cli_option {
	const char *name;
	char letter;
	bool may_lack_argument; /* --name or --name=ARGUMENT; `take` then gets NULL */
	bool *flag;
	const char **text;
	unsigned *number, least, most;
	int (*take)(void *data, char *argument);
	int (*call)(void *data); /* for an option with no argument */
};

struct cli_syntax {
	const char *help;
	const struct cli_option *options; /* ends with { 0 }; --help, --version, -V and a free -h are added */
	bool runs_command;		  /* options end at the first operand */
	void *data;
};

/* CLI_GO_ON, with the operands in *operands (which ends with NULL), or the exit code. */
int cli_parse_options(const struct cli_syntax *syntax, int argc, char **argv, char ***operands);

/* These exit with "out of memory" at false or NULL. So do the JSON functions, rather than leave something
 * out. */
void cli_need_memory(bool had_enough);
void *cli_allocated(void *memory);

/* Both take over value, which may be NULL for JSON's null, and give it back. */
struct json_object *cli_json_set(struct json_object *object, const char *key, struct json_object *value);
struct json_object *cli_json_append(struct json_object *array, struct json_object *value);
#define cli_json_object() ((struct json_object *)cli_allocated(json_object_new_object()))
#define cli_json_array() ((struct json_object *)cli_allocated(json_object_new_array()))
/* A JSON string that is valid UTF-8 whatever text holds; NULL gives JSON's null. */
struct json_object *cli_json_text(const char *text);
/* A JSON number in its short form; null unless it is finite. */
struct json_object *cli_json_number(double number);
/* Both release the document. The first prints it on stdout, indented. */
#define cli_json_print(document) cli_json_write(stdout, (document), false)
void cli_json_write(FILE *file, struct json_object *document, bool one_line);

/* A wait() status as a shell reports it. */
int cli_exit_code(int wait_status);
/* Runs argv in place of this process, or exits with 126 or 127 and a message. */
_Noreturn void cli_exec(char **argv);
