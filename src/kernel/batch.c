/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "kernel/bpf.h"

#include "base/array.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef BPF_F_TEST_RUN_ON_CPU

/* The memory that we and the program share. */
struct exchange {
	uint64_t n;
	struct tally_event_read reads[TALLY_MAX_READ_MANY];
};

struct tally_bpf_program {
	int fd, events_fd, exchange_fd;
	struct exchange *exchange;
	size_t fd_limit; /* an event's index in the map is its descriptor */
	bool enrolled[];
};

static MUST_CHECK int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	long result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	return result < 0 ? tally_errno() : (int)result;
}

static MUST_CHECK int new_map(enum bpf_map_type type, size_t value_size, size_t n, uint32_t flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = (uint32_t)value_size;
	attr.max_entries = (uint32_t)n;
	attr.map_flags = flags;
	strcpy(attr.map_name, "pmtally");
	return call_bpf(BPF_MAP_CREATE, &attr);
}

#define OP(opcode, dst, src, offset, value)                                                                  \
	{                                                                                                    \
		.code = (opcode), .dst_reg = (dst), .src_reg = (src), .off = (offset), .imm = (value)        \
	}
#define FIELD(name) ((int16_t)offsetof(struct tally_event_read, name))

static MUST_CHECK int load(const struct tally_bpf_program *program)
{
	enum {
		RESULT,
		ARG1,
		ARG2,
		ARG3,
		ARG4,
		READ = 6,
		LEFT
	};
	const struct bpf_insn code[] = {
		/* READ = exchange; LEFT = exchange->n; READ = exchange->reads */
		OP(BPF_LD | BPF_DW, READ, BPF_PSEUDO_MAP_VALUE, 0, program->exchange_fd),
		OP(0, 0, 0, 0, 0),
		OP(BPF_LDX | BPF_MEM | BPF_DW, LEFT, READ, 0, 0),
		OP(BPF_ALU64 | BPF_ADD, READ, 0, 0, offsetof(struct exchange, reads)),
		/* The bound is for the verifier. */
		OP(BPF_JMP | BPF_JGT, LEFT, 0, 12, TALLY_MAX_READ_MANY),
		/* while (LEFT) { READ->status = bpf_perf_event_read_value(events, READ->fd, READ, 24);
		   READ++; LEFT--; } */
		OP(BPF_JMP | BPF_JLT, LEFT, 0, 11, 1),
		OP(BPF_LD | BPF_DW, ARG1, BPF_PSEUDO_MAP_FD, 0, program->events_fd),
		OP(0, 0, 0, 0, 0),
		OP(BPF_LDX | BPF_MEM | BPF_W, ARG2, READ, FIELD(fd), 0),
		OP(BPF_ALU64 | BPF_MOV | BPF_X, ARG3, READ, 0, 0),
		OP(BPF_ALU64 | BPF_MOV, ARG4, 0, 0, sizeof(struct bpf_perf_event_value)),
		OP(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_perf_event_read_value),
		OP(BPF_STX | BPF_MEM | BPF_W, READ, RESULT, FIELD(status), 0),
		OP(BPF_ALU64 | BPF_ADD, READ, 0, 0, sizeof(struct tally_event_read)),
		OP(BPF_ALU64 | BPF_ADD, LEFT, 0, 0, -1),
		OP(BPF_ALU64 | BPF_MOV, RESULT, 0, 0, 0),
		OP(BPF_JMP | BPF_JA, 0, 0, -12, 0),
		OP(BPF_ALU64 | BPF_MOV, RESULT, 0, 0, 0),
		OP(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = TALLY_COUNT_OF(code);
	attr.license = (uintptr_t) "GPL";
	strcpy(attr.prog_name, "pmtally_read");
	return call_bpf(BPF_PROG_LOAD, &attr);
}

static MUST_CHECK int run(const struct tally_bpf_program *program, int cpu)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = (uint32_t)program->fd;
	attr.test.flags = BPF_F_TEST_RUN_ON_CPU;
	attr.test.cpu = (uint32_t)cpu;
	return call_bpf(BPF_PROG_TEST_RUN, &attr);
}

static MUST_CHECK int set_enrolled(struct tally_bpf_program *program, int fd, bool enrolled)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)program->events_fd;
	attr.key = (uintptr_t)&fd;
	attr.value = enrolled ? (uintptr_t)&fd : 0;

	int rc = call_bpf(enrolled ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, &attr);

	program->enrolled[fd] = enrolled && rc == 0;
	return rc;
}

static void program_free(struct tally_bpf_program *program)
{
	const int fds[] = { program->fd, program->events_fd, program->exchange_fd };

	if (program->exchange)
		munmap(program->exchange, sizeof(*program->exchange));
	for (size_t i = 0; i < TALLY_COUNT_OF(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	free(program);
}

static MUST_CHECK int program_start(struct tally_bpf_program *program)
{
	program->events_fd = new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), program->fd_limit, 0);
	program->exchange_fd = new_map(BPF_MAP_TYPE_ARRAY, sizeof(struct exchange), 1, BPF_F_MMAPABLE);
	if (program->events_fd < 0)
		return program->events_fd;
	if (program->exchange_fd < 0)
		return program->exchange_fd;

	void *shared = mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE, MAP_SHARED,
			    program->exchange_fd, 0);

	if (shared == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
		return tally_errno();
	program->exchange = shared;
	program->fd = load(program);
	return TALLY_MIN(program->fd, 0);
}

static MUST_CHECK int make_room(struct tally_bpf *bpf, int highest_fd)
{
	if (bpf->program && (size_t)highest_fd < bpf->program->fd_limit)
		return 0;

	size_t fd_limit = 2 * (size_t)highest_fd + 256;
	struct tally_bpf_program *program = calloc(1, sizeof(*program) + fd_limit);

	if (!program)
		return -ENOMEM;
	program->fd = -1;
	program->fd_limit = fd_limit;

	int rc = program_start(program);

	if (rc < 0) {
		program_free(program);
		return rc;
	}
	tally_bpf_free(bpf);
	bpf->program = program;
	return 0;
}

int tally_bpf_read(struct tally_bpf *bpf, int cpu, const int *fds, size_t n,
		   const struct tally_event_read **out)
{
	int highest_fd = 0, rc = 0;

	for (size_t i = 0; i < n; i++)
		highest_fd = TALLY_MAX(highest_fd, fds[i]);
	if (bpf->error == 0)
		bpf->error = make_room(bpf, highest_fd);
	if (bpf->error != 0)
		return -EOPNOTSUPP;

	struct tally_bpf_program *program = bpf->program;

	program->exchange->n = n;
	for (size_t i = 0; i < n && rc == 0; i++) {
		program->exchange->reads[i].fd = fds[i];
		if (!program->enrolled[fds[i]])
			rc = set_enrolled(program, fds[i], true);
	}
	if (rc == 0)
		rc = run(program, cpu);
	if (rc < 0 && rc != -ENXIO) /* -ENXIO: that CPU is offline */
		bpf->error = rc;
	*out = program->exchange->reads;
	return rc;
}

void tally_bpf_forget(struct tally_bpf *bpf, int fd)
{
	if (!bpf->program || (size_t)fd >= bpf->program->fd_limit || !bpf->program->enrolled[fd])
		return;
	/* The map lets go of the event only after an RCU grace period, and it must not hold a counter until
	 * then. */
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	tally_ignore(set_enrolled(bpf->program, fd, false));
}

void tally_bpf_free(struct tally_bpf *bpf)
{
	if (bpf->program)
		program_free(bpf->program);
	bpf->program = NULL;
}

#else /* kernel headers before 5.10 */

int tally_bpf_read(struct tally_bpf *bpf, int cpu, const int *fds, size_t n,
		   const struct tally_event_read **out)
{
	return -EOPNOTSUPP;
}

void tally_bpf_forget(struct tally_bpf *bpf, int fd)
{
}

void tally_bpf_free(struct tally_bpf *bpf)
{
}

#endif
