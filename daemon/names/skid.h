/* Joins an exact leaf to its callers, from the stack of the interrupt that came a little later. */
#pragma once

#include "model/code.h"

/*
 * `walked` starts with the frames of `enum skid_place` (bpf/shared/samples.h). Returns the leaf's
 * callers, or a stack that is cut at the leaf where they are in doubt.
 */
struct stack *skid_join(const struct stack *walked);
