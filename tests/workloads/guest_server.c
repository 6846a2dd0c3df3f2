/* SPDX-License-Identifier: GPL-2.0-or-later */

/*
 * Process 1 of a guest: runs programs for tests/rig/guest.py, over a console.
 *
 * A message is a line "@KIND PID HEX", so the kernel's own lines can be told apart.
 *   To the guest:   s(pawn; the fields below), i(nput), c(lose the input), k(ill; a signal's number)
 *   From the guest: p(id of the new process), o(utput), e(rror output), z (end of output), x (wait status)
 * A spawn's fields each end in NUL: uid, gid, groups, directory, NAME=VALUE..., an empty field, arguments...
 */

#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum {
	MOST_CHILDREN = 128,
	MOST_WORDS = 1024,
	MOST_GROUPS = 16,
	LONGEST_LINE = 1 << 18
};

struct child {
	pid_t pid;
	int fds[3]; /* our ends of its standard streams; -1 once closed */
};

struct server {
	struct child children[MOST_CHILDREN];
	char line[LONGEST_LINE];
	size_t length;
};

static void send_message(char kind, pid_t pid, const char *bytes, size_t length)
{
	printf("@%c %d ", kind, (int)pid);
	for (size_t i = 0; i < length; i++) {
		putchar("0123456789abcdef"[(unsigned char)bytes[i] >> 4]);
		putchar("0123456789abcdef"[bytes[i] & 15]);
	}
	putchar('\n');
	fflush(stdout);
}

static size_t decode_in_place(char *hex)
{
	size_t length = strlen(hex) / 2;

	for (size_t i = 0; i < length; i++)
		hex[i] = (char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	hex[length] = '\0';
	return length;
}

static void close_stream(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void become(const char *uid, const char *gid, char *group_list)
{
	gid_t groups[MOST_GROUPS];
	size_t n = 0;

	while (*group_list && n < MOST_GROUPS)
		groups[n++] = (gid_t)strtoul(group_list, &group_list, 10);
	if (setgroups(n, groups) < 0 || setgid((gid_t)strtoul(gid, NULL, 10)) < 0 ||
	    setuid((uid_t)strtoul(uid, NULL, 10)) < 0)
		err(126, "cannot become user %s", uid);
}

static _Noreturn void execute(char *fields, size_t length)
{
	char *words[MOST_WORDS + 1] = { 0 }, **word = words + 4;
	size_t n = 0;
	sigset_t none;

	for (char *at = fields; at < fields + length && n < MOST_WORDS; at += strlen(at) + 1)
		words[n++] = at;
	if (n < 6)
		errx(126, "too few fields");
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	become(words[0], words[1], words[2]);
	if (chdir(words[3]) < 0)
		err(126, "%s", words[3]);
	for (; *word && **word; word++)
		putenv(*word);
	if (*word && word[1])
		execvp(word[1], word + 1);
	err(127, "cannot run %s", words[n - 1]);
}

static void spawn(struct server *server, char *fields, size_t length)
{
	struct child *child = server->children;
	int pipes[3][2];

	while (child->pid && (child->fds[0] >= 0 || child->fds[1] >= 0 || child->fds[2] >= 0)) {
		if (++child == server->children + MOST_CHILDREN)
			errx(1, "too many children");
	}
	for (int i = 0; i < 3; i++) {
		if (pipe2(pipes[i], O_CLOEXEC) < 0)
			err(1, "pipe");
	}
	child->pid = fork();
	if (child->pid < 0)
		err(1, "fork");
	if (child->pid == 0) {
		for (int i = 0; i < 3; i++)
			dup2(pipes[i][i > 0], i);
		execute(fields, length);
	}
	for (int i = 0; i < 3; i++) {
		close(pipes[i][i > 0]);
		child->fds[i] = pipes[i][i == 0];
		if (i > 0)
			fcntl(child->fds[i], F_SETFL, O_NONBLOCK);
	}
	send_message('p', child->pid, NULL, 0);
}

static struct child *find(struct server *server, pid_t pid)
{
	for (size_t i = 0; i < MOST_CHILDREN; i++) {
		if (server->children[i].pid == pid)
			return &server->children[i];
	}
	return NULL;
}

static void obey(struct server *server, char *line)
{
	char *payload;

	if (line[0] != '@' || !line[1])
		return;

	pid_t pid = (pid_t)strtol(line + 2, &payload, 10);
	size_t length = decode_in_place(++payload);
	struct child *child = pid > 0 ? find(server, pid) : NULL;

	if (line[1] == 's')
		spawn(server, payload, length);
	else if (child && line[1] == 'k')
		kill(pid, (int)strtol(payload, NULL, 10));
	else if (child && (line[1] == 'c' || write(child->fds[0], payload, length) < 0))
		close_stream(&child->fds[0]);
}

static void read_console(struct server *server)
{
	ssize_t got = read(STDIN_FILENO, server->line + server->length, LONGEST_LINE - server->length);

	if (got <= 0)
		err(1, "console");
	server->length += (size_t)got;
	for (char *end; (end = memchr(server->line, '\n', server->length));) {
		*end++ = '\0';
		obey(server, server->line);
		server->length -= (size_t)(end - server->line);
		memmove(server->line, end, server->length);
	}
}

static void relay(struct child *child, int stream)
{
	char bytes[1024];
	ssize_t got = -1;

	while (child->fds[stream] >= 0 && (got = read(child->fds[stream], bytes, sizeof(bytes))) > 0)
		send_message(stream == STDOUT_FILENO ? 'o' : 'e', child->pid, bytes, (size_t)got);
	if (got == 0) {
		close_stream(&child->fds[stream]);
		if (stream == STDOUT_FILENO)
			send_message('z', child->pid, NULL, 0);
	}
}

static void reap(struct server *server, int signal_fd)
{
	struct signalfd_siginfo info;
	char text[16];
	int status;

	if (read(signal_fd, &info, sizeof(info)) < 0)
		return;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		struct child *child = find(server, pid);

		if (!child)
			continue;
		close_stream(&child->fds[0]);
		relay(child, STDOUT_FILENO);
		relay(child, STDERR_FILENO);
		send_message('x', pid, text, (size_t)snprintf(text, sizeof(text), "%d", status));
	}
}

static void serve(struct server *server, int signal_fd)
{
	struct pollfd fds[2 + 2 * MOST_CHILDREN] = { { STDIN_FILENO, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
	size_t n = 0;

	for (; n / 2 < MOST_CHILDREN && server->children[n / 2].pid; n++)
		fds[2 + n] = (struct pollfd){ server->children[n / 2].fds[1 + n % 2], POLLIN, 0 };
	poll(fds, 2 + n, -1);
	for (size_t i = 0; i < n; i++) {
		if (fds[2 + i].revents)
			relay(&server->children[i / 2], (int)(1 + i % 2));
	}
	if (fds[1].revents)
		reap(server, signal_fd);
	if (fds[0].revents)
		read_console(server);
}

int main(void)
{
	static struct server server;
	struct termios mode;
	sigset_t signals;

	if (getpid() != 1 || tcgetattr(STDIN_FILENO, &mode) < 0)
		errx(2, "this is the guest's first process, and is of no use elsewhere");
	cfmakeraw(&mode);
	tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
	setvbuf(stdout, NULL, _IOFBF, 1 << 16);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

	putchar('\n');
	send_message('p', 1, NULL, 0);
	for (;;)
		serve(&server, signal_fd);
}
