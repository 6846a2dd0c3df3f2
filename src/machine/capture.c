/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies the sysfs files that describe CPUs, PMUs and energy meters into the text of a machine file. */
#include "base/file.h"
#include "base/text.h"
#include "machine/internal.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ATTRIBUTE_BYTES 65536
#define MAX_SYSINFO_BYTES (1 << 20)
#define POWERCAP_ZONE "intel-rapl:"

struct capture {
	int root_fd;
	struct tally_buf *out;
	int failure; /* a lack of descriptors or memory, which must not pass for an absent file */
};

typedef void visit_fn(struct capture *capture, const char *path, const char *name);

static void note_failure(struct capture *capture, int code)
{
	if (code == -EMFILE || code == -ENFILE || code == -ENOMEM)
		capture->failure = code;
}

static void copy_as(struct capture *capture, const char *folder, const char *name,
		    const char *recorded_folder)
{
	AUTO_FREE char *text = NULL;
	char path[PATH_MAX];

	if (strpbrk(name, ":#\n") || snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return;

	int rc = tally_file_read(capture->root_fd, path, MAX_ATTRIBUTE_BYTES, &text, NULL, NULL);

	note_failure(capture, rc);
	if (rc < 0)
		return;
	*strchrnul(text, '\n') = '\0';
	tally_buf_printf(capture->out, "%s/%s:%s\n", recorded_folder, name, text);
}

static void copy_files(struct capture *capture, const char *folder, const char *const *names)
{
	for (; *names; names++)
		copy_as(capture, folder, *names, folder);
}

/* Calls visit with the folder's path and the name of each entry. */
static void visit_folder(struct capture *capture, const char *parent, const char *child, visit_fn *visit)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s%s%s", parent, *child ? "/" : "", child) >= (int)sizeof(path))
		return;

	int fd = openat(capture->root_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir) {
		note_failure(capture, tally_errno());
		if (fd >= 0)
			close(fd);
		return;
	}
	for (struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			visit(capture, path, entry->d_name);
	closedir(dir);
}

static bool is_numbered(const char *name, const char *prefix)
{
	return tally_starts_with(name, prefix) && isdigit((unsigned char)name[strlen(prefix)]);
}

static void visit_file(struct capture *capture, const char *path, const char *name)
{
	copy_as(capture, path, name, path);
}

static void visit_cpu_or_node(struct capture *capture, const char *path, const char *name)
{
	static const char *const files[] = { "topology/core_id",
					     "topology/die_id",
					     "topology/physical_package_id",
					     "topology/thread_siblings_list",
					     "cache/index3/shared_cpu_list",
					     "regs/identification/midr_el1",
					     NULL };
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s/%s", path, name);
	if (is_numbered(name, "cpu"))
		copy_files(capture, folder, files);
	if (is_numbered(name, "node"))
		copy_as(capture, folder, "cpulist", folder);
}

static void visit_pmu(struct capture *capture, const char *path, const char *name)
{
	static const char *const files[] = { "type",	      "cpumask",    "cpus", "identifier",
					     "caps/pmu_name", "caps/slots", NULL };
	char folder[PATH_MAX];

	if (strpbrk(name, ":#\n"))
		return;
	snprintf(folder, sizeof(folder), "%s/%s", path, name);
	copy_files(capture, folder, files);
	visit_folder(capture, folder, "format", visit_file);
	visit_folder(capture, folder, "events", visit_file);
}

/* A path in a machine file holds no colon, so zone intel-rapl:0:1 is recorded as pmtally/powercap/0.1. */
static void visit_zone(struct capture *capture, const char *path, const char *name)
{
	static const char *const files[] = { "name", "max_energy_range_uj", "constraint_0_max_power_uw",
					     "constraint_0_min_power_uw", "constraint_1_max_power_uw" };
	char folder[PATH_MAX], recorded[PATH_MAX];

	if (!tally_starts_with(name, POWERCAP_ZONE))
		return;
	snprintf(folder, sizeof(folder), "%s/%s", path, name);
	snprintf(recorded, sizeof(recorded), "pmtally/powercap/%s", name + strlen(POWERCAP_ZONE));
	for (char *colon; (colon = strchr(recorded, ':'));)
		*colon = '.';
	for (size_t i = 0; i < TALLY_COUNT_OF(files); i++)
		copy_as(capture, folder, files[i], recorded);
}

/* Only the start, which describes the first CPU: the whole file takes long to make on a large machine. */
static void identify_cpu(struct capture *capture)
{
	char text[2048];
	int fd = openat(capture->root_fd, "../proc/cpuinfo", O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		note_failure(capture, tally_errno());
		return;
	}

	ssize_t got = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[TALLY_MAX(got, 0)] = '\0';
	tally_capture_cpu_id(text, capture->out);
}

static void identify_s390(struct capture *capture)
{
	AUTO_FREE char *sysinfo = NULL, *levels = NULL;

	note_failure(capture, tally_file_read(capture->root_fd, "../proc/sysinfo", MAX_SYSINFO_BYTES,
					      &sysinfo, NULL, NULL));
	if (!sysinfo)
		return;
	note_failure(capture, tally_file_read(capture->root_fd, "../proc/service_levels", MAX_ATTRIBUTE_BYTES,
					      &levels, NULL, NULL));
	tally_capture_s390_id(sysinfo, levels ?: "", capture->out);
}

int tally_sysfs_capture(const char *sysfs_root, struct tally_buf *out, struct tally_err *err)
{
	static const char *const cpu_lists[] = { "online", "present", "isolated", "nohz_full", NULL };
	struct capture capture = { open(sysfs_root, O_PATH | O_DIRECTORY | O_CLOEXEC), out, 0 };

	if (capture.root_fd < 0) {
		capture.failure = tally_errno();
	} else {
		tally_buf_printf(out, "pmtally/format:1\n");
		identify_cpu(&capture);
		identify_s390(&capture);
		tally_buf_printf(out, "pmtally/nmi_watchdog:0\n"); /* unless the kernel has one */
		copy_as(&capture, "../proc/sys/kernel", "nmi_watchdog", "pmtally");
		copy_files(&capture, CPU_FOLDER, cpu_lists);
		visit_folder(&capture, CPU_FOLDER, "", visit_cpu_or_node);
		visit_folder(&capture, NODE_FOLDER, "", visit_cpu_or_node);
		visit_folder(&capture, PMU_FOLDER, "", visit_pmu);
		visit_folder(&capture, "class/powercap", "", visit_zone);
		close(capture.root_fd);
	}
	if (capture.failure < 0)
		return tally_fail(err, capture.failure, "cannot read %s: %s", sysfs_root,
				  strerror(-capture.failure));
	return 0;
}
