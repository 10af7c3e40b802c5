/* A load or store of bit-fields covers several; the masks and shifts near it say which is meant. */
#pragma once

#include "inspect/types/routine.h"

/* The bits that matter to op `at`, from the first byte of its operand up; 0 if that is not clear.
 */
uint64_t bit_fields_used(const struct routine *routine, int at);
