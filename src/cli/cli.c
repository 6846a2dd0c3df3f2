/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/cli.h"

#include "base/text.h"
#include "build-config.h"

#include <assert.h>
#include <getopt.h>
#include <json-c/json.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_OPTIONS 96
#define HELP 256
#define FIRST_LONG_OPTION 257

int cli_fail(int exit_code, const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, tally_make_printable(line));
	return exit_code;
}

int cli_try_help(void)
{
	fprintf(stderr, "Try '%s --help' for more information.\n", program_invocation_short_name);
	return CLI_USAGE;
}

int cli_version(void *unused)
{
	puts("pmtally " TALLY_VERSION);
	return CLI_OK;
}

static int take_option(const struct cli_option *option, void *data)
{
	uint64_t number;

	if (option->take)
		return option->take(data, optarg);
	if (option->call)
		return option->call(data);
	if (option->flag)
		*option->flag = true;
	else if (option->text)
		*option->text = optarg;
	else if (tally_parse_u64(optarg, &number) == 0 && number >= option->least && number <= option->most)
		*option->number = (unsigned)number;
	else
		return cli_misuse("--%s takes an integer from %u to %u, not '%s'", option->name,
				  option->least, option->most, optarg);
	return CLI_GO_ON;
}

int cli_parse_options(const struct cli_syntax *syntax, int argc, char **argv, char ***operands)
{
	struct option names[MOST_OPTIONS + 3] = { { "help", no_argument, NULL, HELP },
						  { "version", no_argument, NULL, 'V' } };
	char letters[2 * MOST_OPTIONS + 4] = "+", *letter = letters + syntax->runs_command;
	struct option *name = names + 2;
	int n = 0;

	for (const struct cli_option *option = syntax->options; option->name || option->letter;
	     option++, n++) {
		bool has_argument = !option->flag && !option->call;

		assert(n < MOST_OPTIONS);
		if (option->name)
			*name++ =
				(struct option){ option->name,
						 option->may_lack_argument ? optional_argument : has_argument,
						 NULL, FIRST_LONG_OPTION + n };
		if (option->letter)
			letter += sprintf(letter, "%c%s", option->letter, has_argument ? ":" : "");
	}
	memcpy(letter, "hV", sizeof("hV"));
	for (int found; (found = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
		int i = 0;

		while (i < n && found != syntax->options[i].letter && found != FIRST_LONG_OPTION + i)
			i++;
		if (i == n && (found == 'h' || found == HELP))
			return fputs(syntax->help, stdout) < 0 ? CLI_FAILED : CLI_OK;
		if (i == n)
			return found == 'V' ? cli_version(NULL) : cli_try_help();

		int exit_code = take_option(&syntax->options[i], syntax->data);

		if (exit_code != CLI_GO_ON)
			return exit_code;
	}
	*operands = argv + optind;
	return CLI_GO_ON;
}

void cli_need_memory(bool had_enough)
{
	if (!had_enough)
		exit(cli_fail(CLI_FAILED, "out of memory"));
}

void *cli_allocated(void *memory)
{
	cli_need_memory(memory);
	return memory;
}

struct json_object *cli_json_set(struct json_object *object, const char *key, struct json_object *value)
{
	cli_need_memory(json_object_object_add(object, key, value) == 0);
	return value;
}

struct json_object *cli_json_append(struct json_object *array, struct json_object *value)
{
	cli_need_memory(json_object_array_add(array, value) == 0);
	return value;
}

struct json_object *cli_json_text(const char *text)
{
	if (!text)
		return NULL;

	char *copy = cli_allocated(strdup(text));
	struct json_object *string = json_object_new_string(tally_make_printable(copy));

	free(copy);
	return cli_allocated(string);
}

struct json_object *cli_json_number(double number)
{
	char text[32];

	if (!isfinite(number))
		return NULL;
	snprintf(text, sizeof(text), "%.15g", number);
	return cli_allocated(json_object_new_double_s(number, text));
}

void cli_json_write(FILE *file, struct json_object *document, bool one_line)
{
	int layout = one_line ? JSON_C_TO_STRING_PLAIN : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	errno = 0;

	const char *text = json_object_to_json_string_ext(document, layout | JSON_C_TO_STRING_NOSLASHESCAPE);

	/* json-c goes on after it has failed to grow its buffer, and leaves a piece out. */
	cli_need_memory(text && errno != ENOMEM);
	fprintf(file, "%s\n", text);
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
