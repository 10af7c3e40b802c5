/* A load or store of bit-fields covers several; the masks and shifts near it say which is meant. */
#pragma once

#include "inspect/types/routine.h"

/* The bits of its operand that op `at` uses, from the first byte up; 0 if that is unclear. */
uint64_t bit_fields_used(const struct routine *routine, int at);
