/*
 * MESSAGE_UNWIND_STORE: changes to BPF's pool of unwind tables, to be made in order. Each is a
 * struct unwind_store and then its words. The server decides what lies where. No words can make a
 * look-up unsafe (unwind_find()), so what must be checked is where they go.
 */
#pragma once

#include "common/wire.h"

struct unwind_store {
	uint32_t at;
	uint32_t count;
	uint32_t overwrites; /* 1 if BPF may have been reading other words there */
};

/* Reads a change. Returns its words, or NULL unless they are there and go where tables may. */
const uint32_t *unwind_store_read(struct wire *message, uint32_t pool_words,
				  struct unwind_store *store);
