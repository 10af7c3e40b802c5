/* Finds a record by name, and lists its members: see tables/type_layout.h. */
#pragma once

#include "inspect/types/program.h"

/* `name` may be a typedef's. `fingerprint` picks among definitions, unless it is 0. */
struct type *layout_find(struct program *program, const char *name, uint64_t fingerprint);

void layout_write(struct program *program, const struct type *type, GByteArray *reply);
