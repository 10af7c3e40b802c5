#include "ipc/unwind_store.h"

#include "bpf/shared/unwind_table.h"

const uint32_t *unwind_store_read(struct wire *message, uint32_t pool_words,
				  struct unwind_store *store)
{
	if (!wire_copy(message, store, sizeof(*store)) || store->at < UNWIND_POOL_RESERVED ||
	    !store->count || (uint64_t)store->at + store->count > pool_words ||
	    store->overwrites > 1)
		return NULL;
	return wire_bytes(message, store->count * sizeof(uint32_t));
}
