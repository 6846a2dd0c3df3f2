/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent as a process: its command line, log, signals and service manager. */
#include "agent/daemon/daemon.h"

#include "agent/daemon/link.h"
#include "agent/daemon/listener.h"
#include "base/file.h"
#include "base/text.h"
#include "build-config.h"

#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>

#define MAX_DOMAIN 510
#define EXIT_USAGE 2
#define GO_ON (-1)

struct daemon {
	struct tally_ctx ctx;
	struct agent_options options;
	const char *log_file, *socket_path;
	char state_dir[PATH_MAX];
	struct agent *agent;
	struct agent_link link;
	struct agent_listener *listener;
	int signal_fd;
	bool stopping;
};

static const char usage[] =
	"Usage: pmdatally [OPTION]...\n"
	"Serve hardware performance counters to Performance Co-Pilot's pmcd.\n"
	"\n"
	"  -c, --config FILE    count what FILE lists\n"
	"                       (default: $PCP_PMDAS_DIR/perfevent/perfevent.conf, if it exists)\n"
	"      --prefer FILE    count what FILE lists instead, if it exists at the start or at a reload\n"
	"      --no-config      count the default set for this machine\n"
	"  -u, --socket PATH    listen on a Unix socket, and keep counting if pmcd stops\n"
	"                       (default: talk to pmcd on standard input and output)\n"
	"  -d, --domain N       PCP domain number (default: 127)\n"
	"  -l, --log FILE       log to FILE; - is standard error\n"
	"                       (default: tally.log, or standard error with --socket)\n"
	"      --state-dir DIR  keep state files in DIR (default: $PCP_VAR_DIR/pmtally)\n"
	"  -h, --help           print this help\n"
	"  -V, --version        print the version\n"
	"\n"
	"pmcd or a service manager starts this program. To try it out, run: pmtally sandbox\n"
	"Exit status: 0 stopped, 1 failed, 2 bad usage. See pmdatally(1).\n";

static int bad_usage(const char *problem)
{
	if (problem)
		fprintf(stderr, "pmdatally: %s\n", problem);
	fputs("Try 'pmdatally --help'.\n", stderr);
	return EXIT_USAGE;
}

/* GO_ON, or the exit status. */
static int parse(struct daemon *daemon, int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },    { "prefer", required_argument, NULL, 'P' },
		{ "no-config", no_argument, NULL, 'N' },       { "socket", required_argument, NULL, 'u' },
		{ "domain", required_argument, NULL, 'd' },    { "log", required_argument, NULL, 'l' },
		{ "state-dir", required_argument, NULL, 'S' }, { "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },	       { 0 },
	};
	uint64_t domain = AGENT_DOMAIN;

	for (int option; (option = getopt_long(argc, argv, "c:u:d:l:hV", options, NULL)) != -1;) {
		if (option == 'c')
			daemon->options.config_file = optarg;
		else if (option == 'P')
			daemon->options.preferred_config = optarg;
		else if (option == 'N')
			daemon->options.no_config = true;
		else if (option == 'u')
			daemon->socket_path = optarg;
		else if (option == 'l')
			daemon->log_file = optarg;
		else if (option == 'S')
			daemon->options.state_dir = optarg;
		else if (option == 'h' || option == 'V')
			return fputs(option == 'h' ? usage : "pmdatally " TALLY_VERSION "\n", stdout) < 0;
		else if (option != 'd')
			return bad_usage(NULL);
		else if (tally_parse_u64(optarg, &domain) < 0 || domain < 1 || domain > MAX_DOMAIN)
			return bad_usage("a domain is a number from 1 to 510");
	}
	daemon->options.domain = (int)domain;
	if (optind < argc)
		return bad_usage("unexpected argument: only options are accepted");
	if (daemon->options.config_file && daemon->options.no_config)
		return bad_usage("--config and --no-config exclude each other");
	if (!daemon->socket_path && isatty(STDIN_FILENO))
		return bad_usage(
			"standard input is a terminal, not pmcd; to try it out, run 'pmtally sandbox'");
	daemon->options.pmdas_dir = pmGetConfig("PCP_PMDAS_DIR");
	snprintf(daemon->state_dir, sizeof(daemon->state_dir), "%s/pmtally", pmGetConfig("PCP_VAR_DIR"));
	if (!daemon->options.state_dir)
		daemon->options.state_dir = daemon->state_dir;
	return GO_ON;
}

static void log_line(void *data, enum tally_log_level level, const char *line)
{
	static const int priorities[] = {
		[TALLY_LOG_ERROR] = LOG_ERR, [TALLY_LOG_WARNING] = LOG_WARNING, [TALLY_LOG_INFO] = LOG_INFO
	};

	if (level != TALLY_LOG_DEBUG)
		pmNotifyErr(priorities[level], "%s", line);
}

static void open_log(const struct daemon *daemon)
{
	const char *path = daemon->log_file ? daemon->log_file : daemon->socket_path ? "-" : "tally.log";
	struct stat status;
	int opened;

	if (strcmp(path, "-") == 0)
		return;
	/* PCP unlinks a log before it opens it, which must not happen to the likes of /dev/null. */
	if (stat(path, &status) < 0 || S_ISREG(status.st_mode)) {
		pmOpenLog(pmGetProgname(), path, stderr, &opened);
		return;
	}

	AUTO_CLOSE int device = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (device < 0 || dup2(device, STDERR_FILENO) < 0)
		tally_log(&daemon->ctx, TALLY_LOG_WARNING, "cannot log to %s: %s", path, strerror(errno));
}

/* sd_notify(3)'s protocol is one datagram, which is not worth a library in a privileged process. */
static void tell_service_manager(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = path ? strlen(path) : 0;

	if (length == 0 || length >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

static void take_signals(void *data)
{
	struct daemon *daemon = data;
	struct signalfd_siginfo received;
	struct tally_err err;

	while (read(daemon->signal_fd, &received, sizeof(received)) == sizeof(received)) {
		if (received.ssi_signo == SIGHUP)
			tally_ignore(agent_reload(daemon->agent, &err)); /* it logs its own failure */
		else
			daemon->stopping = true;
	}
}

static MUST_CHECK int catch_signals(struct daemon *daemon, struct tally_err *err)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGHUP);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	daemon->signal_fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	return daemon->signal_fd < 0 ? tally_fail(err, tally_errno(), "signalfd: %s", strerror(errno)) : 0;
}

/* pmcd gives a pipe agent three seconds for the handshake, so that comes before the counters. */
static MUST_CHECK int start(struct daemon *daemon, struct tally_err *err)
{
	if (catch_signals(daemon, err) < 0 || agent_link_init(&daemon->link, daemon->options.domain, err) < 0)
		return err->code;

	int rc = daemon->socket_path
			 ? agent_listener_new(&daemon->ctx, daemon->socket_path, &daemon->listener, err)
			 : agent_link_shake_hands(&daemon->link, err);

	if (rc < 0 || agent_new(&daemon->ctx, &daemon->options, &daemon->agent, err) < 0)
		return err->code;
	daemon->link.agent = daemon->agent;
	rc = agent_add_fd(daemon->agent, daemon->signal_fd, take_signals, daemon);
	if (rc < 0)
		return tally_fail(err, rc, "cannot wait for signals: %s", strerror(-rc));
	return daemon->listener ? agent_listener_start(daemon->listener, &daemon->link, err)
				: agent_link_serve(&daemon->link, err);
}

static MUST_CHECK int run(struct daemon *daemon, struct tally_err *err)
{
	tally_log(&daemon->ctx, TALLY_LOG_INFO, "pmtally " TALLY_VERSION " is ready");
	tell_service_manager("READY=1");
	while (!daemon->stopping && (daemon->listener || daemon->link.serving)) {
		int rc = agent_step(daemon->agent, TALLY_NEVER);

		if (rc < 0)
			return tally_fail(err, rc, "cannot wait for events: %s", strerror(-rc));
		if (daemon->link.out_of_memory)
			return tally_fail(err, -ENOMEM,
					  "libpcp ran out of memory, so the agent exits. Its state is saved");
	}
	tell_service_manager("STOPPING=1");
	return 0;
}

int agent_daemon_main(int argc, char **argv, struct tally_kernel *kernel, struct agent_options options)
{
	struct daemon daemon = { .ctx = { .kernel = kernel, .log = log_line },
				 .options = options,
				 .link.null_fd = -1,
				 .signal_fd = -1 };
	struct tally_err err;

	pmSetProgname(argv[0]);

	int status = parse(&daemon, argc, argv);

	if (status != GO_ON)
		return status;
	umask(022);
	open_log(&daemon);

	bool failed = start(&daemon, &err) < 0 || run(&daemon, &err) < 0;

	if (failed)
		tally_log(&daemon.ctx, TALLY_LOG_ERROR, "%s", err.text);
	/* pmcd hears first: closing many counters takes the kernel a while. */
	agent_listener_free(daemon.listener);
	agent_link_close(&daemon.link);
	agent_free(daemon.agent);
	tally_close(&daemon.signal_fd);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
