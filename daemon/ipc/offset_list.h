/* Rising file offsets, packed to be the arguments of an inspector job. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/wire.h"

/* Sorts an array of uint64_t and drops repeats. */
void offset_list_sort(GArray *offsets);
/* The index of the first of these sorted offsets that is `offset` or more. */
size_t offset_list_search(const GArray *offsets, uint64_t offset);

/* Appends as many as keep `out` within one packet, and returns how many that is. */
size_t offset_list_write(GByteArray *out, const uint64_t *offsets, size_t count);
/* Reads to the end of `wire`, into a new array of uint64_t. */
GArray *offset_list_read(struct wire *wire);
