/* Follows types forward through one function, to say what its instructions touch. */
#pragma once

#include "inspect/types/routine.h"

struct flow;

/* The arguments are those of routine_create(). NULL if that is, or if this does not converge. */
struct flow *flow_create(struct debug_program *program, Dwarf_Die *function, const struct op *only);
void flow_destroy(struct flow *flow);
DEFINE_AUTO(flow, flow_destroy)

/* What the instruction at `address` touches. */
enum typing flow_find_field(struct flow *flow, uint64_t address, struct field_path *path);
