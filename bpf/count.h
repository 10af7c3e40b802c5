/* Adding to a map of counts. */
#pragma once

#include "bpf/state.h"

static __always_inline bool count_into(void *counts, const struct count_key *key, __u64 weight)
{
	struct count_value *value = bpf_map_lookup_elem(counts, key);

	if (!value) {
		struct count_value first = { 1, weight };

		if (!bpf_map_update_elem(counts, key, &first, BPF_NOEXIST))
			return true;
		value = bpf_map_lookup_elem(counts, key); /* another CPU may have won */
		if (!value)
			return false;
	}
	__sync_fetch_and_add(&value->samples, 1);
	__sync_fetch_and_add(&value->value, weight);
	return true;
}
