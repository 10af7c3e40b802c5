/* The disk under the state directory, which is the working directory. Any thread. */
#pragma once

#include "store/store.h"

#define SET_ASIDE_PREFIX STORE_FILE ".corrupt-"

enum disk_state {
	DISK_WRITABLE,
	DISK_FULL,
	DISK_READ_ONLY,
};

enum disk_state disk_state(void);
/* Whether the database's one file is all of it, and cannot change. */
bool disk_is_frozen(void);
uint64_t disk_set_aside_bytes(void);
/* Every file in the state directory. */
uint64_t disk_used_bytes(void);
