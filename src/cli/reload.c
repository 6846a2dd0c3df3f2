/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/client.h"

#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
	"Usage: pmtally reload [OPTION...]\n"
	"\n"
	"Make the running agent read its config again. Unchanged events keep counting.\n"
	"If the file has a syntax error, the agent keeps its old config.\n"
	"You must be root, or be on a 'control' line under [access].\n"
	"\n"
	"Options:\n"
	"  -h, --host HOST  the pmcd to ask, as for PCP's tools (default: the local one)\n"
	"      --json       print the result as JSON\n"
	"      --help       show this help\n"
	"  -V, --version    show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally check --config /etc/pmtally/perfevent.conf && pmtally reload\n"
	"  pmtally reload --json | jq -r '.messages[]'\n"
	"\n"
	"Exit status: 0 if the config was loaded, even with some events refused; 1 if it was not;\n"
	"2 for a usage error. See pmtally-reload(1).\n";

enum {
	FILE_NAME,
	MESSAGES,
	N_METRICS
};

static void print_json(bool reloaded, char *file, char *messages)
{
	struct json_object *document = cli_json_object(), *lines = cli_json_array();

	for (char *line; (line = tally_next_line(&messages)) && *line;)
		cli_json_append(lines, cli_json_text(line));
	cli_json_set(document, "reloaded", cli_allocated(json_object_new_boolean(reloaded)));
	cli_json_set(document, "file", cli_json_text(file[0] ? file : NULL));
	cli_json_set(document, "messages", lines);
	cli_json_print(document);
}

static void print_text(bool reloaded, char *file, char *messages)
{
	for (char *line; (line = tally_next_line(&messages)) && *line;)
		cli_warn("%s", line);
	if (reloaded)
		printf("reloaded %s\n", file[0] ? tally_make_printable(file) : "the default set");
}

static int report(struct cli_client *client, bool reloaded, bool json)
{
	struct cli_metric metrics[N_METRICS] = { [FILE_NAME] = { .name = "tally.config.file" },
						 [MESSAGES] = { .name = "tally.config.messages" } };
	struct tally_err err;
	int status = reloaded ? CLI_OK : CLI_FAILED;

	if (cli_client_fetch(client, metrics, N_METRICS, &err) < 0)
		status = cli_fail(CLI_FAILED, "%s", err.text);
	else if (!cli_metric_text(&metrics[FILE_NAME]) || !cli_metric_text(&metrics[MESSAGES]))
		status = cli_fail(CLI_FAILED,
				  "the agent did not report the result of the reload; see its log");
	else
		(json ? print_json : print_text)(reloaded, metrics[FILE_NAME].values.items[0].text,
						 metrics[MESSAGES].values.items[0].text);
	cli_metrics_free(metrics, N_METRICS);
	return status;
}

static int reload(const char *host, bool json)
{
	struct cli_client *client;
	struct tally_err err;
	int status;

	if (cli_client_connect(host, &client, &err) < 0)
		return cli_fail(CLI_FAILED, "%s", err.text);

	int rc = cli_client_store(client, "tally.control.reload", "1", &err);

	if (rc >= 0 || rc == PM_ERR_BADSTORE)
		status = report(client, rc >= 0, json);
	else if (rc == PM_ERR_PERMISSION)
		status = cli_fail(CLI_FAILED,
				  "permission denied: only root may reload, or a user on a 'control' line "
				  "under [access]; either must use pmcd's Unix socket");
	else if (rc == PM_ERR_NAME)
		status = cli_fail(CLI_FAILED, "pmcd has no pmtally agent; try 'pmtally doctor'");
	else
		status = cli_fail(CLI_FAILED, "%s", err.text);
	cli_client_close(client);
	return status;
}

int cli_reload(struct tally_ctx *ctx, int argc, char **argv)
{
	const char *host = NULL;
	bool json = false;
	const struct cli_option options[] = { { "host", 'h', .text = &host },
					      { "json", .flag = &json },
					      { 0 } };
	int exit_code =
		cli_parse_options(&(struct cli_syntax){ help, .options = options }, argc, argv, &argv);

	if (exit_code != CLI_GO_ON)
		return exit_code;
	if (*argv)
		return cli_misuse("unexpected argument '%s': the agent reloads its own config file", *argv);
	return reload(host, json);
}
