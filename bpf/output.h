/*
 * The two ways to hand data to user space: counts in a hash map, and records in a ring buffer.
 * Counts hold only ids. To announce an id is to send the record that says what it stands for, which
 * is done once in each epoch.
 */
#pragma once

#include "bpf/state.h"

static __always_inline bool count_into(void *counts, const struct count_key *key, __u64 weight)
{
	struct count_value *value = bpf_map_lookup_elem(counts, key);

	if (!value) {
		struct count_value first = { 1, weight };

		if (!bpf_map_update_elem(counts, key, &first, BPF_NOEXIST))
			return true;
		value = bpf_map_lookup_elem(counts, key); /* another CPU may have just added it */
		if (!value)
			return false;
	}
	__sync_fetch_and_add(&value->samples, 1);
	__sync_fetch_and_add(&value->value, weight);
	return true;
}

static __always_inline bool announce_find(__u64 id)
{
	__u64 key = id + control.epoch;

	return bpf_map_lookup_elem(&announced, &key);
}

static __always_inline void announce_remember(__u64 id)
{
	__u64 key = id + control.epoch;
	__u32 unused = 0;

	bpf_map_update_elem(&announced, &key, &unused, BPF_ANY);
	announcements++;
}

static __always_inline void record_begin(struct record *record, __u16 type, __u64 id, __u32 size)
{
	record->type = type;
	record->size = size;
	record->epoch = control.epoch;
	record->id = id;
}

/* The collector reads its ring each second anyway, so it is woken only when the ring fills. */
static __always_inline bool record_send(struct record *record, __u16 type, __u64 id, __u32 size)
{
	bool filling = bpf_ringbuf_query(&collector_ring, BPF_RB_AVAIL_DATA) > settings.wake_bytes;
	__u64 wake = filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	record_begin(record, type, id, size);
	/* In an NMI this fails if another CPU holds the ring's lock, so try twice. */
	if (!bpf_ringbuf_output(&collector_ring, record, size, wake))
		return true;
	return !bpf_ringbuf_output(&collector_ring, record, size, wake);
}

/* If the ring refuses the record, the next sample tries again. */
static __always_inline bool announce(struct record *record, __u16 type, __u64 id, __u32 size)
{
	if (!record_send(record, type, id, size))
		return false;
	announce_remember(id);
	return true;
}
