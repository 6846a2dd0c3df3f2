/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A floating-point kernel for each vector width and precision. A round is an add, a multiply and, if the CPU
 * has it, a fused multiply-add. They are in assembly, so that the compiler can neither change nor drop them.
 */
#include "cli/verify/kernels.h"

#include <float.h>
#include <stdio.h>

#if defined(__x86_64__) || defined(__aarch64__)

#define WIDEST_BYTES 256 /* SVE's limit */
/* Under 2^22, up to which each product in single precision rounds to one more epsilon. */
#define ROUNDS UINT64_C(1000000)

union vector {
	double doubles[WIDEST_BYTES / sizeof(double)];
	float floats[WIDEST_BYTES / sizeof(float)];
};

/* A round is: sum += one, product *= step, fused += one * one. They are in registers 0 to 4. */
struct verify_lanes {
	union vector sum, product, fused, one, step;
};

#define OPERANDS                                                                                             \
	[rounds] "+&r"(rounds)                                                                               \
	    : [fuse] "r"(fuse), [v0] "r"(&lanes->sum), [v1] "r"(&lanes->product), [v2] "r"(&lanes->fused),   \
	      [v3] "r"(&lanes->one), [v4] "r"(&lanes->step)

/* NOLINTBEGIN(bugprone-macro-parentheses): asm takes a bare string */
#define KERNEL(name, code)                                                                                   \
	static void name(struct verify_lanes *lanes, uint64_t rounds, uint64_t fuse)                         \
	{                                                                                                    \
		__asm__ volatile(code:OPERANDS : "cc", "memory", REGISTERS);                                 \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

// clang-format off
#define LOAD_ALL(how, reg) LOAD(how, reg, 0) LOAD(how, reg, 1) LOAD(how, reg, 2) LOAD(how, reg, 3) LOAD(how, reg, 4)
#define STORE_ALL(how, reg) STORE(how, reg, 0) STORE(how, reg, 1) STORE(how, reg, 2)

#if defined(__x86_64__)

#define REGISTERS "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
	"xmm11", "xmm12", "xmm13", "xmm14", "xmm15" /* vzeroupper changes all */
#define LOAD(move, reg, n) move " (%[v" #n "]), %%" reg #n "\n"
#define STORE(move, reg, n) move " %%" reg #n ", (%[v" #n "])\n"
#define X86(move, reg, type, add, multiply) \
	LOAD_ALL(move, reg) \
	"1: " add "\n" \
	multiply "\n" \
	"test %[fuse], %[fuse]; jz 2f\n" \
	"vfmadd231" type " %%" reg "3, %%" reg "3, %%" reg "2\n" \
	"2: sub $1, %[rounds]; jnz 1b\n" \
	STORE_ALL(move, reg)
#define SSE(type) X86("movups", "xmm", type, "add" type " %%xmm3, %%xmm0", "mul" type " %%xmm4, %%xmm1")
#define AVX(reg, type) X86("vmovups", reg, type, \
	"vadd" type " %%" reg "3, %%" reg "0, %%" reg "0", \
	"vmul" type " %%" reg "4, %%" reg "1, %%" reg "1") "vzeroupper"

KERNEL(scalar_double, SSE("sd"))
KERNEL(scalar_single, SSE("ss"))
KERNEL(sse_double, SSE("pd"))
KERNEL(sse_single, SSE("ps"))
KERNEL(avx_double, AVX("ymm", "pd"))
KERNEL(avx_single, AVX("ymm", "ps"))
KERNEL(avx512_double, AVX("zmm", "pd"))
KERNEL(avx512_single, AVX("zmm", "ps"))

#else

#include <sys/auxv.h>
#include <sys/prctl.h>

#define REGISTERS "v0", "v1", "v2", "v3", "v4"
#define LOAD(unused, reg, n) "ldr " reg #n ", [%[v" #n "]]\n"
#define STORE(unused, reg, n) "str " reg #n ", [%[v" #n "]]\n"
#define ARM(whole, reg, type, fused) \
	LOAD_ALL(, whole) \
	"1: fadd " reg "0" type ", " reg "0" type ", " reg "3" type "\n" \
	"fmul " reg "1" type ", " reg "1" type ", " reg "4" type "\n" \
	fused "\n" \
	"subs %[rounds], %[rounds], #1; bne 1b\n" \
	STORE_ALL(, whole)
#define SCALAR(reg) ARM(reg, reg, "", "fmadd " reg "2, " reg "3, " reg "3, " reg "2")
#define NEON(type) ARM("q", "v", type, "fmla v2" type ", v3" type ", v3" type)
/* p0 is not among the clobbers, which only an SVE build would accept. A call may change it anyway. */
#define SVE(type) ".arch_extension sve\n ptrue p0.b\n" \
	ARM("z", "z", type, "fmla z2" type ", p0/m, z3" type ", z3" type)

KERNEL(scalar_double, SCALAR("d"))
KERNEL(scalar_single, SCALAR("s"))
KERNEL(neon_double, NEON(".2d"))
KERNEL(neon_single, NEON(".4s"))
KERNEL(sve_double, SVE(".d"))
KERNEL(sve_single, SVE(".s"))

#endif
// clang-format on

static bool has_fused(void)
{
#if defined(__x86_64__)
	return __builtin_cpu_supports("fma");
#else
	return true;
#endif
}

static void set_lane(union vector *vector, bool is_double, size_t lane, double value)
{
	if (is_double)
		vector->doubles[lane] = value;
	else
		vector->floats[lane] = (float)value;
}

static double get_lane(const union vector *vector, bool is_double, size_t lane)
{
	return is_double ? vector->doubles[lane] : (double)vector->floats[lane];
}

/* Each lane's results tell how often each operation reached it. Those past the vector's width stay as set. */
static uint64_t run_arithmetic(const struct verify_kernel *kernel, void *memory)
{
	bool is_double = kernel->is_double;
	double epsilon = is_double ? DBL_EPSILON : (double)FLT_EPSILON, operations = 0;
	size_t n = WIDEST_BYTES / (is_double ? sizeof(double) : sizeof(float));
	struct verify_lanes lanes = { 0 };

	for (size_t i = 0; i < n; i++) {
		set_lane(&lanes.product, is_double, i, 1);
		set_lane(&lanes.one, is_double, i, 1);
		set_lane(&lanes.step, is_double, i, 1 + epsilon);
	}
	kernel->arithmetic(&lanes, ROUNDS, has_fused());
	for (size_t i = 0; i < n; i++)
		operations += get_lane(&lanes.sum, is_double, i) + 2 * get_lane(&lanes.fused, is_double, i) +
			      (get_lane(&lanes.product, is_double, i) - 1) / epsilon;
	return (uint64_t)operations;
}

typedef void arithmetic_fn(struct verify_lanes *lanes, uint64_t rounds, uint64_t fuse);

/* bits is 0 for scalars. */
static struct verify_kernel *add_width(struct verify_kernel *end, const char *name, unsigned bits,
				       arithmetic_fn *in_double, arithmetic_fn *in_single)
{
	for (int is_double = 1; is_double >= 0; is_double--, end++) {
		uint64_t lanes = bits ? bits / (is_double ? 64 : 32) : 1;
		uint64_t flops = ROUNDS * lanes * (has_fused() ? 4 : 2);
		const char *precision = is_double ? "double" : "single";

		*end = (struct verify_kernel){
			.answers = { { "cpu.flops", flops },
				     { "cpu.flops_dp", is_double ? flops : 0 },
				     { "cpu.flops_sp", is_double ? 0 : flops } },
			.tolerance = 0.02,
			.run = run_arithmetic,
			.work = flops,
			.arithmetic = is_double ? in_double : in_single,
			.is_double = is_double,
		};
		if (bits)
			snprintf(end->name, sizeof(end->name), "%u-bit %s %s", bits, name, precision);
		else
			snprintf(end->name, sizeof(end->name), "%s %s", name, precision);
	}
	return end;
}

struct verify_kernel *verify_add_flop_kernels(struct verify_kernel *end)
{
	end = add_width(end, "scalar", 0, scalar_double, scalar_single);
#if defined(__x86_64__)
	end = add_width(end, "SSE", 128, sse_double, sse_single);
	if (__builtin_cpu_supports("avx"))
		end = add_width(end, "AVX", 256, avx_double, avx_single);
	if (__builtin_cpu_supports("avx512f"))
		end = add_width(end, "AVX", 512, avx512_double, avx512_single);
#else
	int length = getauxval(AT_HWCAP) & HWCAP_SVE ? prctl(PR_SVE_GET_VL) : -1;

	end = add_width(end, "NEON", 128, neon_double, neon_single);
	if (length > 0)
		end = add_width(end, "SVE", 8 * (unsigned)(length & PR_SVE_VL_LEN_MASK), sve_double,
				sve_single);
#endif
	return end;
}

#else

struct verify_kernel *verify_add_flop_kernels(struct verify_kernel *end)
{
	return end;
}

#endif
