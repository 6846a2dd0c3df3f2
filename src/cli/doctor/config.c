/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "access/access.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"

#include <pcp/pmapi.h>
#include <poll.h>
#include <pwd.h>

#define LOOK_UP_MS 5000

static const struct tally_diagnostic *worst_diagnostic(const struct tally_config *config, size_t *n_errors)
{
	const struct tally_diagnostic *worst = NULL;

	*n_errors = 0;
	for (size_t i = 0; i < config->diagnostics.n; i++) {
		const struct tally_diagnostic *diagnostic = &config->diagnostics.items[i];

		if (diagnostic->severity == TALLY_NOTE)
			continue;
		++*n_errors;
		if (!worst || diagnostic->severity < worst->severity)
			worst = diagnostic;
	}
	return worst;
}

/* An upper bound: events that are named twice share their counters. */
static size_t descriptors_for(const tally_config_events *events)
{
	size_t n = 0;

	for (size_t i = 0; i < events->n; i++) {
		const struct tally_event *event = events->items[i].event;

		for (size_t part = 0; event && part < event->parts.n; part++)
			n += tally_cpuset_count(&event->parts.items[part].cpus);
	}
	return n;
}

size_t doctor_descriptors(const struct tally_config *config, bool for_job)
{
	size_t n = for_job ? 0 : descriptors_for(&config->counters) + descriptors_for(&config->portable);

	for (size_t i = 0; for_job && i < config->cgroups.n; i++)
		n += descriptors_for(&config->cgroups.items[i].events);
	return n;
}

struct tally_config *doctor_check_config(struct doctor *doctor, const char *file)
{
	struct tally_config *config = NULL;
	struct tally_err err;
	size_t n_errors;
	int rc = file ? tally_config_load(doctor->catalog, file, &config, &err)
		      : tally_config_default(doctor->catalog, &config, &err);

	if (rc < 0) {
		doctor_report(doctor, "config", rc == -EACCES ? DOCTOR_SKIPPED : DOCTOR_PROBLEM, "%s",
			      err.text);
		doctor_advise(doctor, rc == -EACCES ? "Run this as root."
						    : "Restore the file, or name another with --config.");
		return NULL;
	}

	const struct tally_diagnostic *worst = worst_diagnostic(config, &n_errors);

	if (!file) {
		doctor_report(doctor, "config", DOCTOR_OK,
			      "There is no config file, so the default event set applies.");
	} else if (!worst) {
		doctor_report(doctor, "config", DOCTOR_OK, "%s is valid on this machine.", file);
	} else {
		bool all_refused = worst->severity == TALLY_REFUSAL &&
				   doctor_descriptors(config, false) + doctor_descriptors(config, true) == 0;

		doctor_report(doctor, "config",
			      config->n_syntax_errors > 0 || all_refused ? DOCTOR_PROBLEM : DOCTOR_WARNING,
			      "%s%zu %s: %s", all_refused ? "None of its events can be counted. " : "",
			      n_errors, n_errors == 1 ? "error or warning" : "errors or warnings. The worst",
			      worst->text);
		doctor_advise(doctor,
			      "Fix what 'pmtally check --config %s' lists, then run 'pmtally reload'.", file);
	}
	return config;
}

/* 1, 0, or -errno if it cannot be told. */
static MUST_CHECK int has_access(struct tally_ctx *ctx, const struct tally_config *config, uid_t uid,
				 gid_t gid)
{
	struct tally_access *access;
	int rc = tally_access_new(ctx, &tally_system_directory, &access);

	if (rc < 0)
		return rc;
	rc = tally_access_configure(access, &config->access);
	if (rc == 0) {
		struct pollfd done = { .fd = tally_access_fd(access), .events = POLLIN };

		while ((rc = tally_access_check(access, uid, gid, TALLY_MAY_READ)) == -EAGAIN &&
		       poll(&done, 1, LOOK_UP_MS) > 0)
			tally_access_collect(access);
	}
	tally_access_free(access);
	return rc;
}

struct logged {
	bool readable, public_counters, papi, cgroups;
};

static struct logged read_logger_config(const char *path)
{
	struct logged logged = { 0 };
	char *text, *line;

	if (tally_text_load(path, 16 << 20, &text, NULL) < 0)
		return logged;
	logged.readable = true;
	for (char *rest = text; (line = tally_next_line(&rest));) {
		line[strcspn(line, "#")] = '\0';
		for (const char *word; (word = strsep(&line, " \t{},"));) {
			bool all_of_tally = strcmp(word, "tally") == 0;

			logged.papi |= strcmp(word, "papi") == 0 || tally_starts_with(word, "papi.");
			logged.cgroups |= all_of_tally || tally_starts_with(word, "tally.cgroup");
			logged.public_counters |= all_of_tally || tally_starts_with(word, "tally.") ||
						  tally_starts_with(word, "perfevent");
		}
	}
	free(text);
	return logged;
}

void doctor_check_logger(struct doctor *doctor, const struct tally_config *config)
{
	const char *user = pmGetConfig("PCP_USER");
	const struct passwd *account = getpwnam(user);
	char path[MAXPATHLEN];

	snprintf(path, sizeof(path), "%s/config/pmlogger/config.default", pmGetConfig("PCP_VAR_DIR"));

	int may_read = account && config ? has_access(doctor->ctx, config, account->pw_uid, account->pw_gid)
					 : -ENOENT;

	if (may_read < 0) {
		doctor_report(
			doctor, "pmlogger", DOCTOR_SKIPPED,
			config ? "pmlogger's user, %s, cannot be looked up."
			       : "The access of pmlogger's user, %s, cannot be checked without the config.",
			user);
		return;
	}

	struct logged logged = read_logger_config(path);
	bool hidden = config->access.hide_cgroups;
	bool denied = !may_read && (logged.papi || (hidden && logged.cgroups));

	if (!denied && logged.readable && !logged.public_counters && !logged.papi) {
		doctor_report(doctor, "pmlogger", DOCTOR_WARNING,
			      "%s names none of pmtally's metrics, so they are not archived.", path);
		doctor_advise(doctor, "Run 'pmlogconf -r %s', then 'systemctl restart pmlogger'.", path);
	} else if (may_read) {
		doctor_report(doctor, "pmlogger", DOCTOR_OK,
			      "pmlogger's user, %s, has access to every metric.", user);
	} else {
		doctor_report(doctor, "pmlogger", denied ? DOCTOR_PROBLEM : DOCTOR_OK,
			      "pmlogger's user, %s, has no access to papi.*%s. %s", user,
			      hidden ? " or tally.cgroup.*" : "",
			      denied ? "pmlogger is configured to log them."
				     : "The other metrics are public.");
		doctor_advise(
			doctor,
			"To log them, add 'read user:%s' under [access] in %s, and run 'pmtally reload'. "
			"That can give pmproxy's anonymous clients access too.",
			user, config->origin ? config->origin : "the agent's config");
	}
}
