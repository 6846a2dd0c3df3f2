/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The sandbox's directory and environment. pmtally-sandbox(1) lists what is in them. */

#include "base/array.h"
#include "base/buf.h"
#include "base/file.h"
#include "base/text.h"
#include "build-config.h"
#include "cli/cli.h"
#include "cli/sandbox/sandbox.h"
#include "cli/sandbox/tree.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <netinet/in.h>
#include <pcp/pmapi.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define OWN(name) (sandbox_join(layout->box->root, (name)).text)
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
#define DIRECTORY_TEMPLATE "/pmtally-sandbox.XXXXXX"

struct layout {
	struct sandbox *box;
	char program[PATH_MAX];		   /* this one */
	struct sandbox_path agent, data;   /* those that belong with it */
	struct sandbox_path config;	   /* absolute, or "" */
	struct tally_buf pcp_conf_changes; /* NAME=VALUE lines */
};

static struct sandbox_path in_pcp(const char *variable, const char *name)
{
	return sandbox_join(pmGetConfig(variable), name);
}

static bool everyone_can_reach(const char *directory)
{
	char path[PATH_MAX];
	struct stat status;

	if (!realpath(directory, path))
		return false;
	for (char *at = path; strcmp(at, "/") != 0; at = dirname(at)) {
		if (stat(at, &status) < 0 || !(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/* $TMPDIR will do if pmcd.conf, which has no quoting, can name it, and if every user can get to the socket.
 */
static int make_root(struct layout *layout, struct tally_err *err)
{
	struct sandbox *box = layout->box;
	const char *parent = getenv("TMPDIR");

	if (!parent || parent[0] != '/' || parent[strspn(parent, PLAIN_CHARACTERS)] != '\0' ||
	    strlen(parent) + sizeof(DIRECTORY_TEMPLATE) > sizeof(box->root) || !everyone_can_reach(parent))
		parent = "/tmp";
	snprintf(box->root, sizeof(box->root), "%s" DIRECTORY_TEMPLATE, parent);
	if (!mkdtemp(box->root)) {
		box->root[0] = '\0';
		return tally_fail(err, tally_errno(), "cannot make a directory in %s: %s", parent,
				  strerror(errno));
	}
	return chmod(box->root, 0755) < 0
		       ? tally_fail(err, tally_errno(), "%s: %s", box->root, strerror(errno))
		       : 0;
}

static int find_own_files(struct layout *layout, struct tally_err *err)
{
	char directory[PATH_MAX];

	if (!realpath("/proc/self/exe", layout->program))
		return tally_fail(err, tally_errno(), "cannot find this program: /proc/self/exe: %s",
				  strerror(errno));
	memcpy(directory, layout->program, sizeof(directory));
	*strrchr(directory, '/') = '\0';

	layout->agent = sandbox_join(directory, "pmdatally");
	if (access(layout->agent.text, X_OK) < 0)
		layout->agent = sandbox_join(TALLY_AGENT_DIR, "pmdatally");
	layout->data = sandbox_join(directory, "pmtally-data");
	if (access(layout->data.text, F_OK) < 0)
		strcpy(layout->data.text, TALLY_DATA_DIR);

	if (!layout->box->options.agent && access(layout->agent.text, X_OK) < 0)
		return tally_fail(err, -ENOENT, "pmdatally is neither in %s nor in " TALLY_AGENT_DIR,
				  directory);
	if (access(in_pcp("PCP_BINADM_DIR", "pmcd").text, X_OK) < 0)
		return tally_fail(err, -ENOENT, "pmcd is not in %s; install the pcp package",
				  pmGetConfig("PCP_BINADM_DIR"));
	return 0;
}

static int reserve_port(struct layout *layout, struct tally_err *err)
{
	struct sandbox *box = layout->box;
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)box->options.port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(address);
	int on = 1;

	box->port_fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (box->port_fd < 0 || setsockopt(box->port_fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(box->port_fd, (struct sockaddr *)&address, length) < 0 ||
	    getsockname(box->port_fd, (struct sockaddr *)&address, &length) < 0)
		return tally_fail(err, tally_errno(), "cannot listen on 127.0.0.1:%u: %s%s",
				  box->options.port, strerror(errno),
				  errno == EADDRNOTAVAIL ? "; is the loopback interface up?" : "");
	box->port = ntohs(address.sin_port);
	return 0;
}

/* As PCP's packages have them: the pcp user, which pmlogger and pmproxy become, may write in these. */
static int make_service_directories(struct layout *layout, struct tally_err *err)
{
	const struct group *pcp = geteuid() == 0 ? getgrnam(pmGetConfig("PCP_GROUP")) : NULL;

	for (const char *const *name = NAMES("run", "log", "var/tmp", "var/tmp/pmlogger", "var/tmp/pmie",
					     "var/tmp/pmproxy", "var/config/pmda");
	     *name; name++) {
		if (sandbox_mirror(NULL, OWN(*name), NULL, err) < 0)
			return err->code;
		if (pcp && chown(OWN(*name), 0, pcp->gr_gid) == 0)
			chmod(OWN(*name), 0775);
	}
	return 0;
}

static int mirror_pcp(struct layout *layout, struct tally_err *err)
{
	const struct {
		const char *variable, *below, *own;
		const char *const *except;
	} mirrors[] = {
		{ "PCP_VAR_DIR", ".", "var", NAMES("config", "pmdas", "pmns", "tmp", "pmcd", "pmtally") },
		{ "PCP_VAR_DIR", "config", "var/config", NAMES("derived", "pmda") },
		{ "PCP_VAR_DIR", "config/derived", "var/config/derived", NULL },
		{ "PCP_VAR_DIR", "pmns", "var/pmns", NAMES("root", ".NeedRebuild") },
		{ "PCP_PMDAS_DIR", ".", "var/pmdas", NAMES("perfevent") },
		{ "PCP_PMDAS_DIR", "perfevent", "var/pmdas/perfevent",
		  NAMES("perfevent.conf", "perflock", "Install", "Remove", "Upgrade") },
		{ "PCP_SYSCONF_DIR", ".", "etc", NAMES("pmrep", "pmcd") },
		{ "PCP_SYSCONF_DIR", "pmrep", "etc/pmrep", NULL },
	};

	for (size_t i = 0; i < TALLY_COUNT_OF(mirrors); i++)
		if (sandbox_mirror(in_pcp(mirrors[i].variable, mirrors[i].below).text, OWN(mirrors[i].own),
				   mirrors[i].except, err) < 0)
			return err->code;
	return 0;
}

/* Copies, because other users may have no way into a source tree. */
static int add_own_files(struct layout *layout, struct tally_err *err)
{
	if (sandbox_copy_configs(sandbox_join(layout->data.text, "derived").text, OWN("var/config/derived"),
				 err) < 0 ||
	    sandbox_copy_configs(sandbox_join(layout->data.text, "pmrep").text, OWN("etc/pmrep"), err) < 0 ||
	    sandbox_write(OWN("var/pmdas/perfevent/perflock"), "", err) < 0 ||
	    sandbox_mirror(NULL, OWN("bin"), NULL, err) < 0 ||
	    sandbox_link(layout->program, OWN("bin/pmtally"), err) < 0)
		return err->code;
	if (access(OWN("var/pmdas/perfevent/perfalloc"), X_OK) < 0)
		return 0;
	return sandbox_link(OWN("var/pmdas/perfevent/perfalloc"), OWN("bin/perfalloc"), err);
}

static int place_config(struct layout *layout, struct tally_err *err)
{
	const char *config = layout->box->options.config;
	struct sandbox_path usual = sandbox_join(layout->box->root, "var/pmdas/perfevent/perfevent.conf");
	char directory[PATH_MAX] = "";
	struct stat status;

	if (!config)
		return 0;
	/* A pipe can be read only once, and /dev/stdin means something else to the agent. */
	if (stat(config, &status) < 0 || !S_ISREG(status.st_mode) || tally_starts_with(config, "/dev/std") ||
	    tally_starts_with(config, "/dev/fd/")) {
		layout->config = usual;
		return sandbox_copy(config, usual.text, err);
	}
	/* Links in the path stay as they are, so that a reload sees where they point by then. */
	if (config[0] != '/' && !getcwd(directory, sizeof(directory)))
		return tally_fail(err, tally_errno(), "cannot find the absolute path of %s: %s", config,
				  strerror(errno));
	layout->config = sandbox_join(directory, config + (config[0] == '/'));
	return sandbox_link(layout->config.text, usual.text, err);
}

static int place_logs(struct layout *layout, struct tally_err *err)
{
	struct sandbox *box = layout->box;
	const struct sandbox_path own = sandbox_join(box->root, "log");
	const char *logs = box->options.logs ? box->options.logs : own.text;

	if ((mkdir(logs, 0755) < 0 && errno != EEXIST) || !realpath(logs, box->logs) ||
	    access(sandbox_join(logs, ".").text, W_OK) < 0)
		return tally_fail(err, tally_errno(), "cannot keep logs in %s: %s", logs, strerror(errno));
	return 0;
}

static MUST_CHECK int write_buffer(const char *path, struct tally_buf *text, struct tally_err *err)
{
	int rc = text->failed ? tally_no_memory(err) : sandbox_write(path, tally_buf_text(text), err);

	tally_buf_free(text);
	return rc;
}

static void add_shell_word(struct tally_buf *script, const char *word)
{
	tally_buf_printf(script, " '");
	for (; *word; word++) {
		if (*word == '\'')
			tally_buf_printf(script, "'\\''");
		else
			tally_buf_add(script, word, 1);
	}
	tally_buf_printf(script, "'");
}

/* The agent starts through a script, as pmcd.conf cannot hold a path with a blank in it. */
static int write_agent_script(struct layout *layout, struct tally_err *err)
{
	const struct sandbox *box = layout->box;
	struct tally_buf script = { 0 };

	tally_buf_printf(&script, "echo $$ > %s\nexec", OWN("agent.started"));
	if (box->options.agent)
		tally_buf_printf(&script, " %s", box->options.agent);
	else
		add_shell_word(&script, layout->agent.text);
	tally_buf_printf(&script, " -d 127 -l");
	add_shell_word(&script, sandbox_join(box->logs, "perfevent.log").text);
	if (!box->options.pipe)
		tally_buf_printf(&script, " --socket %s", OWN("agent.socket"));
	if (!box->options.pipe && box->options.config) {
		tally_buf_printf(&script, " --config");
		add_shell_word(&script, layout->config.text);
	}
	tally_buf_printf(&script, "\n");
	return write_buffer(OWN("agent.sh"), &script, err);
}

static int write_pmcd_conf(struct layout *layout, struct tally_err *err)
{
	struct tally_buf conf = { 0 };

	tally_buf_printf(&conf, "pmcd\t2\tdso\tpmcd_init\t%s\n", OWN("var/pmdas/pmcd/pmda_pmcd.so"));
	/* As a child process, it would make pmcd sleep for a second when it stops. */
	tally_buf_printf(&conf, "linux\t60\tdso\tlinux_init\t%s\n", OWN("var/pmdas/linux/pmda_linux.so"));
	if (layout->box->options.pipe)
		tally_buf_printf(&conf, "perfevent\t127\tpipe\tbinary\t/bin/sh %s\n", OWN("agent.sh"));
	else
		tally_buf_printf(&conf, "perfevent\t127\tsocket\tunix\t%s\n", OWN("agent.socket"));
	return write_buffer(OWN("pmcd.conf"), &conf, err);
}

static const char *agents_names(const struct sandbox_options *options)
{
	/* PCP's own agent, which people run here to compare, does not resolve these two names itself. */
	if (options->agent && strstr(options->agent, "pmdaperfevent"))
		return "root {\nperfevent\n}\n"
		       "perfevent {\nversion 127:0:0\nactive 127:0:1\nhwcounters 127:*:*\nderived "
		       "127:*:*\n}\n";
	return "root {\nperfevent 127:*:*\npapi 127:*:*\ntally 127:*:*\n}\n";
}

static int write_name_space(struct layout *layout, struct tally_err *err)
{
	struct sandbox_path words[] = {
		in_pcp("PCP_BINADM_DIR", "pmnsmerge"),
		in_pcp("PCP_VAR_DIR", "pmns/root_linux"),
		in_pcp("PCP_VAR_DIR", "pmns/root_pmcd"),
		sandbox_join(layout->box->root, "agent.pmns"),
		sandbox_join(layout->box->root, "var/pmns/root"),
	};
	char *argv[] = { words[0].text, words[1].text, words[2].text, words[3].text, words[4].text, NULL };
	int rc = sandbox_write(words[3].text, agents_names(&layout->box->options), err);
	int status;
	pid_t pid;

	if (rc < 0)
		return rc;
	rc = posix_spawn(&pid, argv[0], NULL, NULL, argv, environ);
	if (rc != 0)
		return tally_fail(err, -EIO, "cannot run %s: %s", argv[0], strerror(rc));
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		return tally_fail(err, -EIO, "%s could not build the PMNS", argv[0]);
	return 0;
}

static void change_setting(struct layout *layout, const char *variable, const char *value)
{
	tally_buf_printf(&layout->pcp_conf_changes, "%s=%s\n", variable, value);
	if (setenv(variable, value, 1) < 0)
		layout->pcp_conf_changes.failed = true;
}

static bool is_changed(const struct layout *layout, const char *line)
{
	size_t length = strcspn(line, "=") + 1;

	for (const char *at = tally_buf_text(&layout->pcp_conf_changes); *at; at = strchr(at, '\n') + 1) {
		if (strncmp(at, line, length) == 0)
			return true;
	}
	return false;
}

/* The environment overrides pcp.conf for libpcp and pcp.env; this copy is for scripts that read the file. */
static MUST_CHECK int write_pcp_conf(struct layout *layout, struct tally_err *err)
{
	const char *prefix = getenv("PCP_DIR"), *path = getenv("PCP_CONF");
	struct sandbox_path usual = sandbox_join(prefix ? prefix : "", "etc/pcp.conf");
	struct tally_buf conf = { 0 };
	char *text;
	int rc = tally_text_load(path ? path : usual.text, 1 << 20, &text, err);

	if (rc < 0)
		return rc;
	for (char *rest = text, *line; (line = tally_next_line(&rest));) {
		if (line[0] != '#' && line[0] != '\0' && !is_changed(layout, line))
			tally_buf_printf(&conf, "%s\n", line);
	}
	free(text);
	tally_buf_printf(&conf, "%s", tally_buf_text(&layout->pcp_conf_changes));
	return write_buffer(OWN("pcp.conf"), &conf, err);
}

static MUST_CHECK int move_pcp(struct layout *layout, struct tally_err *err)
{
	change_setting(layout, "PCP_VAR_DIR", OWN("var"));
	change_setting(layout, "PCP_PMDAS_DIR", OWN("var/pmdas"));
	change_setting(layout, "PCP_TMP_DIR", OWN("var/tmp"));
	change_setting(layout, "PCP_SYSCONF_DIR", OWN("etc"));
	change_setting(layout, "PCP_RUN_DIR", OWN("run"));
	change_setting(layout, "PCP_LOG_DIR", OWN("log"));
	change_setting(layout, "PCP_PMCDCONF_PATH", OWN("pmcd.conf"));
	return layout->pcp_conf_changes.failed ? tally_no_memory(err) : write_pcp_conf(layout, err);
}

static int export_variables(struct layout *layout, struct tally_err *err)
{
	const char *path = getenv("PATH");
	struct tally_buf search = { 0 };
	char port[16];

	snprintf(port, sizeof(port), "%u", layout->box->port);
	tally_buf_printf(&search, "%s:%s", OWN("bin"), path ? path : "/usr/bin:/bin");

	/* PMCD_PORT matters even to local clients: without it they would fall back on the machine's own pmcd.
	 */
	bool failed = search.failed || setenv("PATH", tally_buf_text(&search), 1) < 0 ||
		      setenv("PMTALLY_SANDBOX", layout->box->root, 1) < 0 ||
		      setenv("PCP_CONF", OWN("pcp.conf"), 1) < 0 ||
		      setenv("PMCD_SOCKET", OWN("run/pmcd.socket"), 1) < 0 ||
		      setenv("PMCD_PORT", port, 1) < 0;

	tally_buf_free(&search);
	unsetenv("PMPROXY_HOST");
	unsetenv("PMNS_DEFAULT");
	unsetenv("NOTIFY_SOCKET");
	return failed ? tally_no_memory(err) : 0;
}

int sandbox_create(struct sandbox *box, struct tally_err *err)
{
	/* Those before move_pcp() see the machine's own PCP directories. */
	static int (*const steps[])(struct layout *, struct tally_err *) = {
		find_own_files,		  reserve_port,	   make_root,	     mirror_pcp,
		make_service_directories, add_own_files,   place_config,     place_logs,
		write_agent_script,	  write_pmcd_conf, write_name_space, move_pcp,
		export_variables,
	};
	struct layout layout = { .box = box };
	mode_t users_mask = umask(022);
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < TALLY_COUNT_OF(steps); i++)
		rc = steps[i](&layout, err);
	tally_buf_free(&layout.pcp_conf_changes);
	umask(users_mask);
	return rc;
}

void sandbox_remove(struct sandbox *box)
{
	if (box->port_fd >= 0)
		close(box->port_fd);
	if (box->root[0])
		sandbox_remove_tree(AT_FDCWD, box->root);
	box->port_fd = -1;
	box->root[0] = '\0';
}
