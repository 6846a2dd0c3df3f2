/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/text.h"
#include "cli/cli.h"
#include "cli/client.h"

#include <getopt.h>
#include <json-c/json.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
	"Usage: pmtally reload [OPTION...]\n"
	"\n"
	"Make the running agent read its config again. Events that stay lose no count, and a\n"
	"file with errors changes nothing. It needs root, or a 'control' line under [access].\n"
	"\n"
	"Options:\n"
	"  -h, --host HOST  the pmcd to ask, as for PCP's tools (default: the local one)\n"
	"      --json       print the outcome as JSON\n"
	"      --help       show this help\n"
	"  -V, --version    show the version\n"
	"\n"
	"Examples:\n"
	"  pmtally check --config /etc/pmtally/perfevent.conf && pmtally reload\n"
	"  pmtally reload --json | jq -r '.messages[]'\n"
	"\n"
	"Exit status: 0 if the file is in force, even with some events refused; 1 if it is not;\n"
	"2 for a usage error. See pmtally-reload(1).\n";

enum {
	FILE_NAME,
	MESSAGES,
	N_METRICS
};

static void print_json(bool reloaded, char *file, char *messages)
{
	struct json_object *document = json_object_new_object(), *lines = json_object_new_array();

	for (char *line; (line = tally_next_line(&messages)) && *line;)
		json_object_array_add(lines, cli_json_text(line));
	json_object_object_add(document, "reloaded", json_object_new_boolean(reloaded));
	json_object_object_add(document, "file", cli_json_text(file[0] ? file : NULL));
	json_object_object_add(document, "messages", lines);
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
		status = cli_fail(CLI_FAILED, "the agent did not say how the reload went; see its log");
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
		status = cli_fail(CLI_FAILED, "only root may reload, and those on a 'control' line in the "
					      "config's [access] section, through pmcd's Unix socket");
	else if (rc == PM_ERR_NAME)
		status = cli_fail(CLI_FAILED, "pmcd has no pmtally agent; try 'pmtally doctor'");
	else
		status = cli_fail(CLI_FAILED, "%s", err.text);
	cli_client_close(client);
	return status;
}

int cli_reload(struct tally_ctx *ctx, int argc, char **argv)
{
	static const struct option options[] = {
		{ "host", required_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'H' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	const char *host = NULL;
	bool json = false;

	for (int option; (option = getopt_long(argc, argv, "h:V", options, NULL)) != -1;) {
		switch (option) {
		case 'h':
			host = optarg;
			break;
		case 'j':
			json = true;
			break;
		default:
			return cli_other_option(option, help);
		}
	}
	if (optind < argc) {
		cli_warn("unexpected '%s': the agent reloads the file that it was started with",
			 argv[optind]);
		return cli_try_help();
	}
	return reload(host, json);
}
