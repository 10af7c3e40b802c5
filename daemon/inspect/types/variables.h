/* Where a function's variables live at each of its instructions. */
#pragma once

#include "inspect/types/routine.h"

enum binding_kind {
	BINDING_POINTER, /* `reg` points `offset` bytes into a `type` */
	BINDING_INTEGER, /* `reg` holds one */
	BINDING_HOME, /* as BINDING_POINTER, but only while live, and that is not known */
	BINDING_MEMORY, /* a `type` lies at `reg` + `offset`; with NO_REGISTER, in the frame */
};

struct var_binding {
	struct type *type;
	int64_t offset;
	int reg;
	enum binding_kind kind;
	bool derived; /* the variable is not in `reg`, but at a known distance from it */
};

/*
 * For each op, a GPtrArray of the bindings that hold just before it. The bindings are added to
 * `owner`, for the caller to g_free().
 */
GPtrArray *variables_read(struct debug_program *program, const struct routine *routine,
			  GPtrArray *owner);
