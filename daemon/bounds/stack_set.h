/*
 * One copy of each distinct stack of a profile. The copies are not counted by reference and hold
 * none: they last until the set is pruned or destroyed, and their symbols must too.
 */
#pragma once

#include "model/batch.h"

struct stack_set;

/* Unless `with_offsets`, each caller's offset becomes NO_OFFSET. */
struct stack_set *stack_set_create(bool with_offsets);
void stack_set_destroy(struct stack_set *set);

struct stack *stack_set_add(struct stack_set *set, const struct stack *stack);

size_t stack_set_bytes(const struct stack_set *set);
/* The part of that which shortening could free. */
size_t stack_set_outer_bytes(const struct stack_set *set);

/*
 * Drops the stacks that none of `entries` has, and shortens the rarest from the outer end until
 * stack_set_outer_bytes() is at most `room`. An entry whose stack is shortened gets `flag` in its
 * `folded`.
 */
void stack_set_prune(struct stack_set *set, struct sample *entries, size_t count, size_t room,
		     uint32_t flag);
