/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/bpf.h"

#include "base/array.h"
#include "base/text.h"
#include "build-config.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void tally_bpf_close(struct tally_bpf_item *items, size_t n)
{
	while (n-- > 0)
		if (items[n].fd >= 0)
			close(items[n].fd);
}

static MUST_CHECK int call(enum bpf_cmd command, union bpf_attr *attr)
{
	long result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	return result < 0 ? tally_errno() : (int)result;
}

int tally_bpf_run(int program_fd, int cpu)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
#ifdef BPF_F_TEST_RUN_ON_CPU /* a build with older headers has no program to run */
	attr.test.prog_fd = (uint32_t)program_fd;
	attr.test.flags = BPF_F_TEST_RUN_ON_CPU;
	attr.test.cpu = (uint32_t)cpu;
#endif
	return call(BPF_PROG_TEST_RUN, &attr);
}

int tally_bpf_attach(int program_fd, const char *tracepoint)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = (uint32_t)program_fd;
	return call(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

static MUST_CHECK int edit(enum bpf_cmd command, int map_fd, uint32_t key, const uint32_t *value,
			   uint64_t flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)map_fd;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	attr.flags = flags;
	return call(command, &attr);
}

int tally_bpf_put(int map_fd, uint32_t key, uint32_t value, bool replace)
{
	return edit(BPF_MAP_UPDATE_ELEM, map_fd, key, &value, replace ? BPF_ANY : BPF_NOEXIST);
}

void tally_bpf_delete(int map_fd, uint32_t key)
{
	tally_ignore(
		edit(BPF_MAP_DELETE_ELEM, map_fd, key, NULL, 0)); /* it fails only if there is no such key */
}

void *tally_bpf_map(int map_fd, size_t offset, size_t bytes, bool writable)
{
	void *memory = mmap(NULL, bytes, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, map_fd,
			    (off_t)offset);

	return memory == MAP_FAILED ? NULL : memory; /* NOLINT(performance-no-int-to-ptr) */
}

#ifdef TALLY_LIBBPF
#include <bpf/libbpf.h>

/* Every libbpf since 0.1 has the functions that are called so. */
#define LIBBPF(function) ((__typeof__(function) *)dlsym(libbpf, #function))

static char reason[256]; /* libbpf passes no context to its printer */

/* The verifier's log ends with its reason, and then a line of statistics. */
static int keep_reason(enum libbpf_print_level level, const char *format, va_list arguments)
{
	AUTO_FREE char *text = NULL;

	if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0)
		return 0;

	char *statistics = strstr(text, "\nprocessed ");

	if (statistics)
		*statistics = '\0';

	const char *line = strrchr(tally_trim(text), '\n');

	if (statistics || !reason[0])
		snprintf(reason, sizeof(reason), "%s", line ? line + 1 : text);
	return 0;
}

static MUST_CHECK int load(void *libbpf, struct bpf_object *object, struct tally_bpf_item *items, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		struct bpf_map *map = LIBBPF(bpf_object__find_map_by_name)(object, items[i].name);

		if (map && items[i].max_entries)
			LIBBPF(bpf_map__set_max_entries)(map, items[i].max_entries);
	}

	int rc = LIBBPF(bpf_object__load)(object);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < n; i++) {
		struct bpf_program *program = LIBBPF(bpf_object__find_program_by_name)(object, items[i].name);
		int fd = program ? LIBBPF(bpf_program__fd)(program)
				 : LIBBPF(bpf_object__find_map_fd_by_name)(object, items[i].name);

		items[i].fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (items[i].fd < 0) {
			rc = tally_errno();
			tally_bpf_close(items, i);
			return rc;
		}
	}
	return 0;
}

int tally_bpf_load(const struct tally_bpf_image *image, struct tally_bpf_item *items, size_t n,
		   struct tally_err *err)
{
	void *libbpf = dlopen(TALLY_LIBBPF, RTLD_LAZY);

	if (!libbpf)
		return tally_fail(err, -ENOSYS, "cannot load libbpf: %s", dlerror());
	reason[0] = '\0';
	LIBBPF(libbpf_set_print)(keep_reason);

	struct bpf_object *object = LIBBPF(bpf_object__open_mem)(image->elf, image->size, NULL);
	int rc = (int)LIBBPF(libbpf_get_error)(object);

	if (rc == 0) {
		rc = load(libbpf, object, items, n);
		LIBBPF(bpf_object__close)(object);
	}
	dlclose(libbpf);
	malloc_trim(0);
	if (rc == -EPERM)
		return tally_fail(err, rc,
				  "no permission to load a BPF program: it needs CAP_BPF and CAP_PERFMON");
	if (rc == -ENOMEM || rc == -EMFILE)
		return tally_fail(err, rc, "cannot load a BPF program: %s", strerror(-rc));
	if (rc < 0)
		return tally_fail(err, -EOPNOTSUPP, "the kernel refuses the BPF program: %s",
				  reason[0] ? reason : strerror(-rc));
	return 0;
}

#else

int tally_bpf_load(const struct tally_bpf_image *image, struct tally_bpf_item *items, size_t n,
		   struct tally_err *err)
{
	return tally_fail(err, -ENOSYS, "pmtally was built without BPF, which needs clang and libbpf");
}

#endif
