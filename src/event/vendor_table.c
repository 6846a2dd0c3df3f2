/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A table from scripts/make-tables: lines of a name, a tab and the entry as JSON, sorted by the name in lower
 * case. It is mapped only for the length of a search, so the agent keeps none of it in memory.
 */
#include "base/file.h"
#include "event/vendor.h"

#include <fcntl.h>
#include <json.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define HEADER "#pmtally event table 1\n"

static const char *end_of(const char *text, const char *end, char mark)
{
	return memchr(text, mark, (size_t)(end - text)) ?: end;
}

static int lower(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : (unsigned char)letter;
}

static int compare_line(const char *line, const char *end, const char *name)
{
	for (; line < end && *line != '\t' && *name; line++, name++)
		if (lower(*line) != lower(*name))
			return lower(*line) - lower(*name);
	return *name ? -1 : line < end && *line != '\t';
}

/* The first line that does not sort before name. */
static const char *seek(const char *low, const char *end, const char *name)
{
	for (const char *high = end; low < high;) {
		const char *line = low + (high - low) / 2;

		while (line > low && line[-1] != '\n')
			line--;
		if (compare_line(line, end, name) < 0)
			low = TALLY_MIN(end_of(line, end, '\n'), end - 1) + 1;
		else
			high = line;
	}
	return low;
}

int tally_table_search_bytes(const char *bytes, size_t length, const char *name, tally_table_fn *visit,
			     void *data)
{
	const char *end = bytes + length;
	int rc = 0;

	if (length < strlen(HEADER) || memcmp(bytes, HEADER, strlen(HEADER)) != 0 || end[-1] != '\n')
		return -EINVAL;
	for (const char *line = seek(bytes + strlen(HEADER), end, name ?: "\1"), *newline;
	     rc == 0 && line < end && (!name || compare_line(line, end, name) == 0); line = newline + 1) {
		newline = end_of(line, end, '\n');

		const char *tab = end_of(line, newline, '\t');

		rc = tab == newline
			     ? -EINVAL
			     : visit(data, line, (size_t)(tab - line), tab + 1, (size_t)(newline - tab - 1));
	}
	return rc;
}

int tally_table_search(const char *path, const char *name, tally_table_fn *visit, void *data,
		       struct tally_err *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	int rc = -EINVAL;

	if (fd < 0 || fstat(fd, &status) < 0)
		return tally_fail(err, tally_errno(), "%s: %s", path, strerror(errno));
	if (status.st_size > 0) {
		char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

		if (bytes == MAP_FAILED)
			return tally_fail(err, tally_errno(), "%s: %s", path, strerror(errno));
		rc = tally_table_search_bytes(bytes, (size_t)status.st_size, name, visit, data);
		munmap(bytes, (size_t)status.st_size);
	}
	if (rc == -EINVAL)
		return tally_fail(err, rc, "%s is damaged or from another release; install pmtally again",
				  path);
	return rc == -ENOMEM ? tally_no_memory(err) : rc;
}

struct taker {
	struct tally_vendor_events *vendor;
	const struct tally_machine *machine;
	const char *core_pmu;
};

static int take_entry(void *data, const char *name, size_t name_length, const char *text, size_t length)
{
	const struct taker *taker = data;
	struct tally_vendor_events *vendor = taker->vendor;
	struct json_tokener *parser = json_tokener_new();
	size_t before = vendor->events.n;

	if (!parser)
		return -ENOMEM;

	struct json_object *entry = json_tokener_parse_ex(parser, text, (int)length);
	int rc = !entry		   ? -EINVAL
		 : name_length > 0 ? tally_vendor_add(vendor, taker->machine, entry, taker->core_pmu)
				   : tally_vendor_add_metric(vendor, taker->machine, entry);

	if (vendor->events.n > before)
		vendor->events.items[before].from_table = true;
	json_object_put(entry);
	json_tokener_free(parser);
	return rc;
}

int tally_table_take(struct tally_vendor_events *vendor, const struct tally_machine *machine,
		     const struct tally_vendor_table *table, const char *name, struct tally_err *err)
{
	return tally_table_search(table->path, name, take_entry,
				  &(struct taker){ vendor, machine, table->core_pmu }, err);
}
