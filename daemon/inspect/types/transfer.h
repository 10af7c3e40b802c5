/* What one instruction does to what is known. */
#pragma once

#include "inspect/types/evidence.h"

/* Moves evidence->state from before op `at` to after it. */
void transfer_apply(const struct evidence *evidence, const struct routine *routine, int at);
