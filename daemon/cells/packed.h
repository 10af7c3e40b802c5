/* Columns of bytes as one compressed blob. */
#pragma once

#include "common/wire.h"

/* A new blob. */
GByteArray *columns_pack(GByteArray *const *columns, size_t count);
/* Points `columns` into `room`. False if the blob is malformed. */
bool columns_unpack(struct wire blob, GByteArray *room, struct wire *columns, size_t count);
