/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "batch.bpf.h"

#include <linux/bpf.h>
/* It needs the types above. */
#include <bpf/bpf_helpers.h>

/* An event's index is its descriptor. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(int));
	__uint(value_size, sizeof(int));
} pmtally_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(int));
	__uint(value_size, sizeof(struct tally_batch_exchange));
} pmtally_batch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(int));
	__uint(value_size, sizeof(int));
} pmtally_then SEC(".maps");

SEC("raw_tp/never_attached")
int pmtally_read(void *context)
{
	struct tally_batch_exchange *batch = bpf_map_lookup_elem(&pmtally_batch, &(int){ 0 });

	for (int i = 0; batch && i < TALLY_MAX_READ_MANY && i < batch->n; i++) {
		struct tally_event_read *read = &batch->reads[i];

		read->status = bpf_perf_event_read_value(&pmtally_events, (uint32_t)read->fd, (void *)read,
							 sizeof(struct bpf_perf_event_value));
	}
	if (batch && batch->goes_on)
		bpf_tail_call(context, &pmtally_then, 0);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
