/* SPDX-License-Identifier: GPL-2.0-or-later */

/* For LD_PRELOAD: fails allocation number $FAIL_ALLOCATION. With none named, prints their number at exit. */

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size), *__libc_calloc(size_t n, size_t size),
	*__libc_realloc(void *old, size_t size);

static long count;

static bool fails(void)
{
	const char *chosen = getenv("FAIL_ALLOCATION");

	if (++count != (chosen ? strtol(chosen, NULL, 10) : 0))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : __libc_realloc(ptr, size);
}

static __attribute__((destructor)) void report(void)
{
	if (!getenv("FAIL_ALLOCATION"))
		fprintf(stderr, "%ld\n", count);
}
