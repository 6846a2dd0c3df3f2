/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"

#include "base/text.h"
#include "build-config.h"

#include <json-c/json.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static TALLY_PRINTF(1, 0) void complain(const char *format, va_list args)
{
	char line[2048];

	vsnprintf(line, sizeof(line), format, args);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, tally_make_printable(line));
}

int cli_fail(int exit_code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	return exit_code;
}

void cli_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
}

int cli_try_help(void)
{
	fprintf(stderr, "Try '%s --help' for more information.\n", program_invocation_short_name);
	return CLI_USAGE;
}

int cli_version(void)
{
	puts("pmtally " TALLY_VERSION);
	return CLI_OK;
}

int cli_other_option(int option, const char *help)
{
	if (option != 'h' && option != 'H')
		return option == 'V' ? cli_version() : cli_try_help();
	fputs(help, stdout);
	return CLI_OK;
}

struct json_object *cli_json_text(const char *text)
{
	char *copy = text ? strdup(text) : NULL;
	struct json_object *string = copy ? json_object_new_string(tally_make_printable(copy)) : NULL;

	free(copy);
	return string;
}

struct json_object *cli_json_number(double number)
{
	char text[32];

	if (!isfinite(number))
		return NULL;
	snprintf(text, sizeof(text), "%.15g", number);
	return json_object_new_double_s(number, text);
}

void cli_json_print(struct json_object *document)
{
	puts(json_object_to_json_string_ext(document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
							      JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(document);
}

int cli_exit_code(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void cli_exec(char **argv)
{
	execvp(argv[0], argv);
	_exit(cli_fail(errno == ENOENT ? CLI_NOT_FOUND : CLI_CANNOT_RUN, "cannot run %s: %s", argv[0],
		       strerror(errno)));
}
