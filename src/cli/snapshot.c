/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "event/native.h"

#include <json.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: pmtally snapshot [OPTION...] [FILE]\n"
	"\n"
	"Save a description of this machine's CPUs and PMUs to FILE, or to standard output.\n"
	"'pmtally check' and 'pmtally list' read it with --machine, on any other machine.\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE  the same as FILE\n"
	"      --json         print a JSON object of paths and contents; --machine does not read that\n"
	"  -h, --help         show this help\n"
	"  -V, --version      show the version\n"
	"\n"
	"Examples:\n"
	"  ssh node17 pmtally snapshot > node17.txt\n"
	"  pmtally check --machine node17.txt --config perfevent.conf\n"
	"\n"
	"Exit status: 0; 1 if the machine cannot be read or FILE written; 2 for a usage error.\n"
	"See pmtally-snapshot(1).\n";

static MUST_CHECK int describe(struct tally_ctx *ctx, struct tally_buf *text, struct tally_err *err)
{
	struct tally_machine *machine;
	struct tally_natives *natives = NULL;
	int rc = tally_machine_read("/sys", &machine, err);

	if (rc < 0)
		return rc;
	rc = tally_natives_new(ctx, machine, "", &natives, err);
	if (rc == 0) {
		tally_machine_format(machine, text);
		tally_natives_snapshot(natives, text);
	}
	tally_natives_free(natives);
	tally_machine_free(machine);
	return rc == 0 && text->failed ? tally_no_memory(err) : rc;
}

static void print_json(char *text)
{
	struct json_object *document = cli_json_object(), *files = cli_json_object();

	for (char *content; (content = tally_next_line(&text));) {
		const char *path = tally_make_printable(strsep(&content, ":"));

		if (content)
			cli_json_set(files, path, cli_json_text(content));
	}
	cli_json_set(document, "files", files);
	cli_json_print(document);
}

/* A regular file is replaced atomically. A link, a pipe or a device is written through. */
static MUST_CHECK int save(const char *path, const struct tally_buf *text, struct tally_err *err)
{
	struct stat status = { .st_mode = S_IFREG | 0644 };

	lstat(path, &status);
	if (S_ISREG(status.st_mode))
		return tally_file_replace(path, text->text, text->length, status.st_mode & 0777, err);

	FILE *file = fopen(path, "we");
	bool written = file && fputs(text->text, file) >= 0;

	if ((file && fclose(file) != 0) || !written)
		return tally_fail(err, tally_errno(), "cannot write %s: %s", path, strerror(errno));
	return 0;
}

static MUST_CHECK int emit(const char *path, bool json, const struct tally_buf *text, struct tally_err *err)
{
	if (path)
		return save(path, text, err);
	if (json)
		print_json(text->text);
	else
		fputs(tally_buf_text(text), stdout);
	return 0;
}

int cli_snapshot(struct tally_ctx *ctx, int argc, char **argv)
{
	const char *path = NULL;
	bool json = false;
	const struct cli_option options[] = { { "output", 'o', .text = &path },
					      { "json", .flag = &json },
					      { 0 } };
	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, .options = options }, argc, argv, &argv);
	struct tally_buf text = { 0 };
	struct tally_err err;

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (!path && *argv)
		path = *argv++;
	if (path && strcmp(path, "-") == 0)
		path = NULL;
	if (*argv)
		return cli_misuse("give at most one file");
	if (json && path)
		return cli_misuse("--json prints to standard output, and takes no file");

	bool failed = describe(ctx, &text, &err) < 0 || emit(path, json, &text, &err) < 0;

	tally_buf_free(&text);
	return failed ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}
