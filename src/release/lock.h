/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * A release is a read lock on byte 0 of the lock file, as PCP's perfalloc takes it. The lock itself gets no
 * answer, so the agent also listens on a socket beside the file, and tells each caller when the counters are
 * free. This is the holder's side; arbiter.h is the agent's.
 */

#include "base/array.h"
#include "base/buf.h"

#include <stdint.h>
#include <sys/types.h>

#define TALLY_LOCK_FILE "perfevent/perflock" /* below $PCP_PMDAS_DIR */

/* An all-zero value holds nothing. */
struct tally_release {
	bool held;
	bool confirmed; /* by an agent; false if none is running */
	int fd;
};

/*
 * Takes a release and waits until the counters are free. It lasts until tally_release_end(), exit or exec,
 * and children do not inherit it. Meanwhile do not open and close the file again: that would drop the lock.
 * -EPERM if this user has no permission, -ETIMEDOUT if the agent does not answer, and -ENOENT if there
 * is neither a lock file nor an agent.
 */
MUST_CHECK int tally_release_take(const char *path, unsigned timeout_s, struct tally_release *out,
				  struct tally_err *err);
void tally_release_end(struct tally_release *release);

/* Whether an agent listens for releases. It takes no lock and waits for nothing. */
bool tally_lock_has_agent(const char *path);

struct tally_holder {
	pid_t pid; /* 0 if it cannot be identified, as in another PID namespace; then the rest is unset */
	uid_t uid;
	gid_t gid;
	char command[16]; /* printable */
	int verdict;	  /* the agent's: see tally_may_release_fn */
};

typedef TALLY_LIST(struct tally_holder) tally_holders;

/* Appends those who lock the file, whether or not the agent honours them. Not for a process that holds it. */
MUST_CHECK int tally_lock_holders(const char *path, tally_holders *holders, struct tally_err *err);
MUST_CHECK int tally_lock_holders_of(int fd, tally_holders *holders);
/* Whether another process locks the file. Far cheaper than listing them. */
bool tally_lock_is_taken(int fd);

/* Between the two sides */

/* The agent sends one of these bytes and hangs up. It reads nothing. */
enum tally_answer {
	TALLY_ANSWER_FREE = 'F',
	TALLY_ANSWER_DENIED = 'D',
	TALLY_ANSWER_UNSEEN = 'U', /* the caller holds no lock that the agent can see */
};

#define TALLY_LOCK_SOCKET_SUFFIX ".socket"

/* These give a descriptor or -errno. A file that is created can be read by everyone. */
MUST_CHECK int tally_lock_open(const char *path, bool create);
MUST_CHECK int tally_lock_listen(const char *path);
/* Whether path still names the open file. */
bool tally_lock_is_current(const char *path, int fd);
