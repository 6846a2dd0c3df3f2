/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "event/native.h"

#include <getopt.h>
#include <json.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
	"Usage: pmtally snapshot [OPTION...] [FILE]\n"
	"\n"
	"Describe this machine's CPUs and PMUs, so that 'pmtally check' and 'pmtally list' can work\n"
	"for it on another. The description goes to FILE, else to standard output.\n"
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
	struct tally_machine *machine = NULL;
	struct tally_natives *natives = NULL;
	int rc = tally_machine_read("/sys", &machine, err);

	if (rc == 0)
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
	struct json_object *document = json_object_new_object(), *files = json_object_new_object();

	for (char *content; (content = tally_next_line(&text));) {
		const char *path = tally_make_printable(strsep(&content, ":"));

		if (content)
			json_object_object_add(files, path, cli_json_text(content));
	}
	json_object_object_add(document, "files", files);
	cli_json_print(document);
}

/* A regular file is replaced whole. A link, a pipe or a device is written through. */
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

static int snapshot(struct tally_ctx *ctx, const char *path, bool json)
{
	struct tally_buf text = { 0 };
	struct tally_err err;
	int rc = describe(ctx, &text, &err);

	if (rc == 0 && path)
		rc = save(path, &text, &err);
	else if (rc == 0 && json)
		print_json(text.text);
	else if (rc == 0)
		fputs(tally_buf_text(&text), stdout);
	tally_buf_free(&text);
	return rc < 0 ? cli_fail(CLI_FAILED, "%s", err.text) : CLI_OK;
}

int cli_snapshot(struct tally_ctx *ctx, int argc, char **argv)
{
	enum {
		JSON = 256
	};
	static const struct option known[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "json", no_argument, NULL, JSON },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	const char *path = NULL;
	bool json = false;

	for (int option; (option = getopt_long(argc, argv, "o:hV", known, NULL)) != -1;) {
		switch (option) {
		case 'o':
			path = optarg;
			break;
		case JSON:
			json = true;
			break;
		default:
			return cli_other_option(option, help);
		}
	}
	if (!path && optind < argc)
		path = argv[optind++];
	if (path && strcmp(path, "-") == 0)
		path = NULL;
	if (optind < argc || (json && path)) {
		cli_warn("%s", optind < argc ? "give at most one file"
					     : "--json prints to standard output, and takes no file");
		return cli_try_help();
	}
	return snapshot(ctx, path, json);
}
