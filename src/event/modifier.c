/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/modifier.h"

#include "base/text.h"
#include "event/event.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What follows "key=" in word, "" for the bare key, or NULL for another word. */
static const char *value_of(const char *word, const char *key)
{
	size_t length = strlen(key);

	if (strncasecmp(word, key, length) != 0 || (word[length] && word[length] != '='))
		return NULL;
	return word[length] ? word + length + 1 : "";
}

/* As libpfm4 reads a switch. */
static MUST_CHECK int take_switch(const char *word, const char *key, unsigned bit, unsigned *named,
				  unsigned *on, struct tally_err *err)
{
	const char *value = value_of(word, key);

	if (!value)
		return 0;
	if (*value && (value[1] || !strchr("1yYtT0nNfF", *value)))
		return tally_fail(err, -EINVAL, "modifier '%s' takes 0 or 1", word);
	*named |= bit;
	*on |= strchr("1yYtT", *value) ? bit : 0;
	return 1;
}

static MUST_CHECK int take_mode(struct tally_modifiers *modifiers, const char *word, const char *key,
				unsigned mode, struct tally_err *err)
{
	return take_switch(word, key, mode, &modifiers->named, &modifiers->wanted, err);
}

int tally_modifier_place(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	const char *value = value_of(word, "cpu");
	char *end;

	if (!value || !strchr(word, '='))
		return take_switch(word, "pinned", TALLY_PINNED, &(unsigned){ 0 }, &modifiers->flags, err);
	errno = 0;

	uint64_t cpu = strtoull(value, &end, 0); /* any base, as in libpfm4 */

	if (!isdigit((unsigned char)*value) || *end || errno)
		return tally_fail(err, -EINVAL, "'%s' is not a CPU number: cpu= takes one from 0 to %d",
				  value, TALLY_MAX_CPUS - 1);
	if (modifiers->bound && modifiers->cpu != cpu)
		return tally_fail(err, -EINVAL, "cpu= is given twice; name the event once for each CPU");
	modifiers->bound = true;
	modifiers->cpu = cpu;
	return 1;
}

int tally_modifier_os(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	/* These shape samples, and leave a count as it is. */
	const char *sampling = value_of(word, "period") ?: value_of(word, "freq") ?: value_of(word, "precise") ?: value_of(word, "hw_smpl");

	if (sampling)
		return !*sampling || tally_parse_u64(sampling, &(uint64_t){ 0 }) == 0;
	return take_switch(word, "excl", TALLY_EXCLUSIVE, &(unsigned){ 0 }, &modifiers->flags, err)
	       ?: take_mode(modifiers, word, "mg", TALLY_MODE_GUEST, err) ?: take_mode(modifiers, word, "mh", TALLY_MODE_HOST, err);
}

/* libpfm4's u, k and h, in either case and with =0 or =1. */
static MUST_CHECK int take_level(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	return take_mode(modifiers, word, "u", TALLY_MODE_USER, err) ?: take_mode(modifiers, word, "k", TALLY_MODE_KERNEL, err) ?: take_mode(modifiers, word, "h", TALLY_MODE_HYPERVISOR, err);
}

int tally_modifier_letters(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	static const char modes[] = "ukhHG"; /* in the order of enum tally_mode */

	/* p, P, S, W and b concern sampling and perf's own grouping. */
	if (!*word || word[strspn(word, "ukhHGIDepPSWb")])
		return 0;
	for (const char *letter = word; *letter; letter++) {
		const char *mode = strchr(modes, *letter);

		if (mode) {
			modifiers->named |= 1U << (mode - modes);
			modifiers->wanted |= 1U << (mode - modes);
		}
		modifiers->flags |= *letter == 'I' ? TALLY_EXCLUDE_IDLE : 0U;
		modifiers->flags |= *letter == 'D' ? TALLY_PINNED : 0U;
		modifiers->flags |= *letter == 'e' ? TALLY_EXCLUSIVE : 0U;
	}
	return 1;
}

int tally_modifier_any(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	return tally_modifier_place(modifiers, word, err) ?: tally_modifier_os(modifiers, word, err) ?: tally_modifier_letters(modifiers, word, err) ?: take_level(modifiers, word, err);
}

int tally_modifier_host(struct tally_modifiers *modifiers, const char *word, struct tally_err *err)
{
	return strcmp(word, "H") == 0 ? tally_modifier_letters(modifiers, word, err) : 0;
}

int tally_modifiers_extract(struct tally_modifiers *modifiers, char *name, tally_modifier_fn *take,
			    struct tally_err *err)
{
	char *prefix_end = strstr(name, "::"), *at = prefix_end ? prefix_end + 2 : name;

	while ((at = strpbrk(at, ":."))) {
		char word[TALLY_MAX_EVENT_NAME + 1];
		size_t length = strcspn(at + 1, ":.");

		snprintf(word, sizeof(word), "%.*s", (int)length, at + 1);

		int rc = take(modifiers, word, err);

		if (rc < 0)
			return rc;
		if (rc > 0)
			memmove(at, at + 1 + length, strlen(at + 1 + length) + 1);
		else
			at++;
	}
	return 0;
}

int tally_modifiers_parse(struct tally_modifiers *modifiers, char *list, tally_modifier_fn *take,
			  struct tally_err *err)
{
	for (char *word; (word = strsep(&list, ":."));) {
		int rc = *word ? take(modifiers, word, err) : 1;

		if (rc == 0)
			return tally_fail(err, -EINVAL,
					  "unknown modifier '%s'; this event takes u, k, h, G, H, I, D, "
					  "pinned and cpu=N",
					  word);
		if (rc < 0)
			return rc;
	}
	return 0;
}

/* These drivers refuse every exclude_* bit. */
static bool counts_all_modes(const struct tally_pmu *pmu)
{
	return pmu->class == TALLY_PMU_FREE || pmu->class == TALLY_PMU_UNCORE ||
	       strcmp(pmu->name, "cpum_cf") == 0 || fnmatch("armv6*", pmu->name, 0) == 0 ||
	       fnmatch("armv7_cortex_a[589]", pmu->name, 0) == 0;
}

static bool has_hypervisor_mode(const struct tally_machine *machine)
{
	enum tally_vendor vendor = tally_machine_cpu_model(machine).vendor;

	return vendor == TALLY_VENDOR_ARM || vendor == TALLY_VENDOR_POWER;
}

int tally_modifiers_apply(const struct tally_modifiers *modifiers, const struct tally_machine *machine,
			  const struct tally_pmu *pmu, struct tally_encoding *event, struct tally_err *err)
{
	unsigned modes = modifiers->wanted;
	uint32_t flags = modifiers->flags;

	/* The defaults are libpfm4's: user and kernel, on the host. */
	if (!(modifiers->named & TALLY_MODES_LEVEL))
		modes |= TALLY_MODE_USER | TALLY_MODE_KERNEL;
	if (!(modifiers->named & TALLY_MODES_VM))
		modes |= TALLY_MODE_HOST;
	flags |= modes & TALLY_MODE_USER ? 0U : TALLY_EXCLUDE_USER;
	flags |= modes & TALLY_MODE_KERNEL ? 0U : TALLY_EXCLUDE_KERNEL;
	if (counts_all_modes(pmu)) {
		uint32_t allowed = TALLY_PINNED | TALLY_EXCLUSIVE;

		/* s390 has counters of their own for cycles and instructions in user mode. */
		if (strcmp(pmu->name, "cpum_cf") == 0 && event->config <= PERF_COUNT_HW_INSTRUCTIONS &&
		    event->type != PERF_TYPE_HW_CACHE)
			allowed |= TALLY_EXCLUDE_KERNEL;
		if (!(modes & TALLY_MODE_HOST) || (flags & ~allowed))
			return tally_fail(err, -EINVAL,
					  "PMU %s cannot count user, kernel, guest or idle time separately; "
					  "remove that modifier",
					  pmu->name);
	} else if (pmu->class == TALLY_PMU_CORE) {
		flags |= modes & TALLY_MODE_HOST ? 0U : TALLY_EXCLUDE_HOST;
		flags |= modes & TALLY_MODE_GUEST ? 0U : TALLY_EXCLUDE_GUEST;
		flags |= modes & TALLY_MODE_HYPERVISOR || !has_hypervisor_mode(machine) ? 0U
											: TALLY_EXCLUDE_HV;
	}
	event->flags = flags;
	return 0;
}
