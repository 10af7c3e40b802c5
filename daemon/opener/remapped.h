/* Some programs copy their text into anonymous memory at the same address, to get huge pages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/shared/samples.h"

/* Whether the sampled code is in the record's source file; if so, address - bias = offset. */
bool remapped_find_bias(int proc, const struct code_record *record, uint64_t *bias);
