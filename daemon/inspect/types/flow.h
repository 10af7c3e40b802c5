/* Follows types forward through one function, to say what its instructions touch. */
#pragma once

#include "inspect/types/routine.h"

struct flow;

/* Borrows both. NULL if the analysis does not converge. */
struct flow *flow_create(struct debug_program *program, const struct routine *routine);
void flow_destroy(struct flow *flow);
DEFINE_AUTO(flow, flow_destroy)

/* What op `at` touches. */
enum typing flow_find_field(struct flow *flow, int at, struct field_path *path);
