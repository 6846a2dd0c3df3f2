/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/ctx.h"

struct json_object;

/* Exit codes of every command that does not pass on another program's. */
enum {
	CLI_OK = 0,
	CLI_FAILED = 1,
	CLI_USAGE = 2,
	CLI_CANNOT_RUN = 126,
	CLI_NOT_FOUND = 127,
};

/* argv[0] is "pmtally COMMAND", so that getopt's own messages name it. ctx logs warnings to stderr. */
typedef int cli_command_fn(struct tally_ctx *ctx, int argc, char **argv);

cli_command_fn cli_check, cli_doctor, cli_list, cli_release, cli_reload, cli_sandbox, cli_snapshot, cli_stat,
	cli_status, cli_top;

/* Prints "pmtally COMMAND: message" on stderr, made printable, and returns exit_code. */
int cli_fail(int exit_code, const char *format, ...) TALLY_PRINTF(2, 3);
void cli_warn(const char *format, ...) TALLY_PRINTF(1, 2);
/* Points to --help, and returns CLI_USAGE. For after getopt or cli_warn() has said what is wrong. */
int cli_try_help(void);
/* Ends the parsing at an option that is not the command's own: 'h' or 'H' for help, 'V', or a wrong one. */
int cli_other_option(int option, const char *help);
int cli_version(void); /* prints it, and returns CLI_OK */

/* A JSON string that is valid UTF-8 whatever text holds; NULL gives JSON's null. */
struct json_object *cli_json_text(const char *text);
/* A JSON number in its short form; null unless it is finite. */
struct json_object *cli_json_number(double number);
/* Prints the document on stdout and releases it. */
void cli_json_print(struct json_object *document);

/* A wait() status as a shell reports it. */
int cli_exit_code(int wait_status);
/* Runs argv in place of this process, or exits with 126 or 127 and a message. */
_Noreturn void cli_exec(char **argv);
