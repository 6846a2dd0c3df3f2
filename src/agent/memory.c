/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives back the memory that only set-up needs. */
#include "agent/internal.h"

#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * Read-only pages come back from the file when they are next used. libpfm4's are its tables of events. Those
 * of libcrypto, which libpcp brings, are mostly what the dynamic linker read.
 */
static int unmap_read_only(struct dl_phdr_info *library, size_t size, void *data)
{
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

	if (!strstr(library->dlpi_name, "/libpfm.so") && !strstr(library->dlpi_name, "/libcrypto.so"))
		return 0;
	for (size_t i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		uintptr_t start = library->dlpi_addr + segment->p_vaddr;
		uintptr_t first = (start + page - 1) & ~(page - 1),
			  end = (start + segment->p_filesz) & ~(page - 1);
		void *pages = (void *)first; /* NOLINT(performance-no-int-to-ptr) */

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise(pages, end - first, MADV_DONTNEED);
	}
	return 0;
}

void agent_shed_memory(void)
{
	malloc_trim(0);
	dl_iterate_phdr(unmap_read_only, NULL);
}
