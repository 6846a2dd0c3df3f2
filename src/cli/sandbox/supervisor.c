/* SPDX-License-Identifier: GPL-2.0-or-later */

/* The sandbox's service manager: starts pmcd and the agent, starts them again if they die, and stops them. */

#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/sandbox/sandbox.h"
#include "cli/sandbox/tree.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define OWN(name) (sandbox_join(supervisor->box->root, (name)).text)
#define LOG(name) (sandbox_join(supervisor->box->logs, (name)).text)

enum {
	FIRST_PAUSE_MS = 2,
	LONGEST_PAUSE_MS = 100,
	START_LIMIT_MS = 60000, /* enough for valgrind on a busy machine */
	STOP_LIMIT_MS = 60000,	/* the kernel takes up to 0.2 s to close each tracepoint */
	RETRY_MS = 1000,
	SHOWN_LOG_LINES = 15,
};

struct service {
	const char *name;
	pid_t pid;	 /* 0 while it is not running */
	int stop_signal; /* what asks it to stop, once we want that */
};

struct supervisor {
	struct sandbox *box;
	struct service pmcd, agent;
	int front_fd, signal_fd;
	int pipe_agent_fd; /* a pidfd: a pipe agent is pmcd's child, so its death sends us no SIGCHLD */
	bool serving, stopping, has_children;
};

static void note_exit(struct supervisor *supervisor, struct service *service, int status)
{
	bool asked_for = service->stop_signal &&
			 (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == service->stop_signal));
	const char *next = supervisor->serving && !supervisor->stopping ? "; starting it again" : "";

	service->pid = 0;
	if (asked_for)
		return;
	if (WIFSIGNALED(status))
		cli_warn("%s was killed by signal %d%s", service->name, WTERMSIG(status), next);
	else
		cli_warn("%s exited with status %d%s", service->name, WEXITSTATUS(status), next);
}

static void reap(struct supervisor *supervisor)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == supervisor->pmcd.pid)
			note_exit(supervisor, &supervisor->pmcd, status);
		else if (pid == supervisor->agent.pid)
			note_exit(supervisor, &supervisor->agent, status);
	}
	supervisor->has_children = pid == 0;
}

static void forget_pipe_agent(struct supervisor *supervisor)
{
	if (supervisor->pipe_agent_fd >= 0)
		close(supervisor->pipe_agent_fd);
	supervisor->pipe_agent_fd = -1;
}

/* Sleeps until something happens, for at most timeout_ms (-1 is no limit), and takes note of it. */
static void await(struct supervisor *supervisor, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = supervisor->stopping ? -1 : supervisor->front_fd, .events = POLLIN },
		{ .fd = supervisor->signal_fd, .events = POLLIN },
		{ .fd = supervisor->pipe_agent_fd, .events = POLLIN },
	};
	struct signalfd_siginfo info;

	poll(fds, TALLY_COUNT_OF(fds), timeout_ms);
	supervisor->stopping |= fds[0].revents != 0;
	while (read(supervisor->signal_fd, &info, sizeof(info)) > 0)
		supervisor->stopping |= info.ssi_signo != SIGCHLD;
	reap(supervisor);
	if (fds[2].revents) {
		forget_pipe_agent(supervisor);
		supervisor->agent.pid = 0;
	}
}

/* Neither pmcd nor every agent says when it is ready, so this asks until it is, or until `needed` is gone. */
static bool await_ready(struct supervisor *supervisor, bool (*is_ready)(struct supervisor *),
			const struct service *needed)
{
	bool needs_agent = !supervisor->box->options.pipe;
	int pause_ms = FIRST_PAUSE_MS;

	for (int waited_ms = 0; waited_ms < START_LIMIT_MS; waited_ms += pause_ms) {
		if (supervisor->stopping || !needed->pid || (needs_agent && !supervisor->agent.pid))
			return false;
		if (is_ready(supervisor))
			return true;
		pause_ms = TALLY_MIN(pause_ms + pause_ms / 4 + 1, LONGEST_PAUSE_MS);
		await(supervisor, pause_ms);
	}
	cli_warn("gave up waiting for %s", needed->name);
	return false;
}

static void spawn(struct service *service, char **argv)
{
	pid_t parent = getpid(), pid = fork();
	sigset_t none;

	if (pid < 0)
		cli_warn("cannot start %s: %s", service->name, strerror(errno));
	if (pid != 0) {
		service->pid = TALLY_MAX(pid, 0);
		return;
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
		_exit(SANDBOX_FAILED);
	cli_exec(argv);
}

/* A link, because the program may also move its old log there: from version 7, PCP does. */
static void keep_log(const char *log, const char *previous)
{
	unlink(previous);
	if (link(log, previous) < 0)
		rename(log, previous);
}

static void start_agent(struct supervisor *supervisor)
{
	unlink(OWN("agent.socket"));
	keep_log(LOG("perfevent.log"), LOG("perfevent.log.prev"));
	spawn(&supervisor->agent, (char *[]){ "/bin/sh", OWN("agent.sh"), NULL });
}

static void start_pmcd(struct supervisor *supervisor)
{
	const struct sandbox_options *options = &supervisor->box->options;
	char timeout[16];

	snprintf(timeout, sizeof(timeout), "%u", options->timeout_s);
	unlink(OWN("run/pmcd.socket"));
	keep_log(LOG("pmcd.log"), LOG("pmcd.log.prev"));
	/* It takes its port from PMCD_PORT. */
	/* clang-format off */
	spawn(&supervisor->pmcd, (char *[]){ sandbox_join(pmGetConfig("PCP_BINADM_DIR"), "pmcd").text,
		"-f", "-A", "-i", "127.0.0.1", "-s", OWN("run/pmcd.socket"), "-c", OWN("pmcd.conf"),
		"-n", OWN("var/pmns/root"), "-l", LOG("pmcd.log"), "-q", "30", "-t", timeout,
		options->hostname ? "-H" : NULL, (char *)options->hostname, NULL });
	/* clang-format on */
}

static bool agent_listens(struct supervisor *supervisor)
{
	return access(OWN("agent.socket"), F_OK) == 0;
}

static bool pmcd_answers(struct supervisor *supervisor)
{
	struct cli_client *client = NULL;
	bool answers = cli_client_connect("unix:", &client, NULL) == 0;

	cli_client_close(client);
	return answers;
}

/* Asks for perfevent.version's descriptor, since a fetch would show in the agent's own counts. */
static bool agent_answers(void)
{
	struct cli_client *client = NULL;
	pmDesc desc;
	bool answers = cli_client_connect("unix:", &client, NULL) == 0 &&
		       pmLookupDesc(pmID_build(127, 0, 0), &desc) >= 0;

	cli_client_close(client);
	return answers;
}

static bool pmcd_has_agent(struct supervisor *supervisor)
{
	if (agent_answers())
		return true;
	kill(supervisor->pmcd.pid, SIGHUP); /* makes it connect to, or start, the agents that it has lost */
	return false;
}

static bool adopt_pipe_agent(struct supervisor *supervisor)
{
	uint64_t pid = 0;
	char *text;

	if (tally_file_read(AT_FDCWD, OWN("agent.started"), 64, &text, NULL, NULL) < 0)
		return false;
	tally_ignore(tally_parse_u64(tally_trim(text), &pid)); /* the PID stays 0, which fails below */
	free(text);
	forget_pipe_agent(supervisor);
	supervisor->agent.pid = (pid_t)pid;
#ifdef SYS_pidfd_open /* without it, a pipe agent comes back only when pmcd itself restarts it */
	supervisor->pipe_agent_fd = (int)syscall(SYS_pidfd_open, supervisor->agent.pid, 0);
#endif
	return supervisor->agent.pid > 0;
}

static void publish(const char *path, pid_t pid)
{
	struct tally_err err;
	char text[16];

	snprintf(text, sizeof(text), "%d\n", (int)pid);
	if (sandbox_write(path, text, &err) < 0)
		cli_warn("%s", err.text);
}

/* Starts whatever is not running, and waits until the agent answers through pmcd. */
static bool bring_up(struct supervisor *supervisor)
{
	bool pipe = supervisor->box->options.pipe;

	if (!pipe && !supervisor->agent.pid) {
		/* pmcd unlinks the socket when it finds the old agent gone; let it, before the new one binds.
		 */
		if (supervisor->pmcd.pid)
			agent_answers();
		start_agent(supervisor);
	}
	if (!pipe && !await_ready(supervisor, agent_listens, &supervisor->agent))
		return false;
	if (!supervisor->pmcd.pid)
		start_pmcd(supervisor);
	if (!await_ready(supervisor, pmcd_answers, &supervisor->pmcd))
		return false;
	/* pmcd answers only after it has tried to start a pipe agent, so the first failure is final. */
	if (pipe && !supervisor->serving && !agent_answers()) {
		cli_warn("the agent did not start");
		return false;
	}
	if (!await_ready(supervisor, pmcd_has_agent, &supervisor->pmcd) ||
	    (pipe && !adopt_pipe_agent(supervisor)))
		return false;
	publish(OWN("agent.pid"), supervisor->agent.pid);
	publish(OWN("pmcd.pid"), supervisor->pmcd.pid);
	return true;
}

static void show_lines(const char *prefix, char *text)
{
	for (char *line; (line = tally_next_line(&text));) {
		if (*line)
			cli_warn("%s%s", prefix, line);
	}
}

static void show_log(struct supervisor *supervisor, const char *name)
{
	char *text, prefix[32];

	if (tally_file_read(AT_FDCWD, LOG(name), 1 << 20, &text, NULL, NULL) < 0)
		return;
	snprintf(prefix, sizeof(prefix), "%s: ", name);

	char *tail = text + strlen(text);

	for (int lines = 0; tail > text && (tail[-1] != '\n' || lines++ < SHOWN_LOG_LINES);)
		tail--;
	show_lines(prefix, tail);
	free(text);
}

static void show_config_messages(void)
{
	struct cli_metric messages = { .name = "tally.config.messages" };
	struct cli_client *client = NULL;

	if (cli_client_connect("unix:", &client, NULL) == 0 &&
	    cli_client_fetch(client, &messages, 1, NULL) == 0) {
		for (size_t i = 0; i < messages.values.n; i++) {
			if (messages.values.items[i].text)
				show_lines("", messages.values.items[i].text);
		}
	}
	cli_metrics_free(&messages, 1);
	cli_client_close(client);
}

static void serve(struct supervisor *supervisor)
{
	struct sandbox_pids pids = { supervisor->pmcd.pid, supervisor->agent.pid };
	bool up = true;

	if (supervisor->box->options.config)
		show_config_messages();
	supervisor->serving = true;
	if (write(supervisor->front_fd, &pids, sizeof(pids)) != sizeof(pids))
		return;
	while (!supervisor->stopping) {
		await(supervisor, up ? -1 : RETRY_MS);
		if (!supervisor->stopping && (!up || !supervisor->pmcd.pid || !supervisor->agent.pid))
			up = bring_up(supervisor);
	}
}

static void signal_service(const struct service *service, int number)
{
	if (service->pid)
		kill(service->pid, number);
}

/* We inherit a pipe agent when pmcd exits, so having no children means that all have written their last. */
static void await_all_gone(struct supervisor *supervisor)
{
	for (int waited_ms = 0; supervisor->has_children && waited_ms < STOP_LIMIT_MS;
	     waited_ms += LONGEST_PAUSE_MS)
		await(supervisor, LONGEST_PAUSE_MS);
}

static void stop(struct supervisor *supervisor)
{
	bool pipe = supervisor->box->options.pipe;

	supervisor->stopping = true;
	reap(supervisor);
	/* First, because SIGCONT to a process that is exiting can hang a leak checker that is attaching to
	 * it. */
	signal_service(&supervisor->agent, SIGCONT);
	signal_service(&supervisor->pmcd, SIGCONT);
	/* A pipe agent stops when its input ends. Given the chance, pmcd would kill one that is slow about
	 * it. */
	supervisor->pmcd.stop_signal = pipe ? SIGKILL : SIGTERM;
	supervisor->agent.stop_signal = SIGTERM;
	signal_service(&supervisor->pmcd, supervisor->pmcd.stop_signal);
	if (!pipe)
		signal_service(&supervisor->agent, SIGTERM);
	await_all_gone(supervisor);
	signal_service(&supervisor->pmcd, SIGKILL);
	signal_service(&supervisor->agent, SIGKILL);
	await_all_gone(supervisor);
}

/* Out of reach of the terminal's signals, and holding neither end of the command's pipes. */
static int detach(struct supervisor *supervisor)
{
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t signals;

	if (null_fd < 0)
		return -1;
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	close(null_fd);
	setsid();
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	setenv("PCP_DERIVED_CONFIG", "", 1);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	supervisor->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return supervisor->signal_fd;
}

void sandbox_keep(struct sandbox *box, int front_fd)
{
	struct supervisor supervisor = {
		.box = box,
		.pmcd = { .name = "pmcd" },
		.agent = { .name = "the agent" },
		.front_fd = front_fd,
		.pipe_agent_fd = -1,
	};

	if (detach(&supervisor) < 0) {
		cli_warn("cannot set up: %s", strerror(errno));
	} else if (bring_up(&supervisor)) {
		serve(&supervisor);
	} else if (!supervisor.stopping) {
		show_log(&supervisor, "perfevent.log");
		if (!supervisor.pmcd.pid)
			show_log(&supervisor, "pmcd.log");
	}
	stop(&supervisor);
	sandbox_remove(box);
	_exit(0);
}
