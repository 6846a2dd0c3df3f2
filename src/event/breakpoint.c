/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]. */
#include "base/text.h"
#include "event/resolver.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>

/* 0 if word is not made of r, w and x. */
static uint32_t parse_access(const char *word, size_t length)
{
	uint32_t access = 0;

	if (strspn(word, "rwx") != length)
		return 0;
	for (size_t i = 0; i < length; i++)
		access |= word[i] == 'r'   ? HW_BREAKPOINT_R
			  : word[i] == 'w' ? HW_BREAKPOINT_W
					   : HW_BREAKPOINT_X;
	return access;
}

/* An instruction breakpoint has the one length that the architecture wants. */
static uint64_t usual_length(const struct tally_machine *machine, uint32_t access)
{
	bool is_arm = tally_machine_cpu_model(machine).vendor == TALLY_VENDOR_ARM;

	return access == HW_BREAKPOINT_X && !is_arm ? sizeof(long) : HW_BREAKPOINT_LEN_4;
}

int tally_resolve_breakpoint(struct lookup *lookup, char *name)
{
	struct tally_encoding encoding = { .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_RW };

	if (strncasecmp(name, "mem:", strlen("mem:")) != 0 || name[strlen("mem:")] == ':')
		return NOT_MINE;

	char *rest = name + strlen("mem:"), *length = strsep(&rest, ":"), *address = strsep(&length, "/");
	uint32_t access = rest ? parse_access(rest, strcspn(rest, ":")) : 0;

	if (tally_parse_u64(address, &encoding.config1) < 0)
		return tally_fail(lookup->err, -EINVAL,
				  "'%s' is not an address; write mem:0xADDRESS[/LENGTH][:r|w|rw|x]", address);
	if (access) {
		encoding.bp_type = access;
		strsep(&rest, ":");
	}
	if ((access & HW_BREAKPOINT_X) && access != HW_BREAKPOINT_X)
		return tally_fail(lookup->err, -EINVAL,
				  "one breakpoint cannot watch both execution (x) and data (r, w)");
	encoding.config2 = usual_length(lookup->machine, encoding.bp_type);
	if (length && (tally_parse_u64(length, &encoding.config2) < 0 || encoding.config2 == 0))
		return tally_fail(lookup->err, -EINVAL,
				  "'%s' is not a breakpoint's length, such as 1, 2, 4 or 8", length);

	if (tally_modifiers_parse(&lookup->modifiers, rest, tally_modifier_any, lookup->err) < 0)
		return -EINVAL;

	int rc = tally_lookup_add(lookup, tally_machine_find_pmu(lookup->machine, "breakpoint"), encoding, 1);

	return rc < 0 ? rc : tally_lookup_describe(lookup, "Hits of a hardware breakpoint");
}
