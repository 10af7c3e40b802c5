/* What `diff` compares: a range of time, a recording, a process, a build or a boot. */
#pragma once

#include "query/selection.h"

/* Narrows `selection` to what the parameter called `what` names. */
int side_parse(struct query *query, const char *what, struct selection *selection);
/* Whether a side that was read is one run: a recording, a process, or from a mark to a mark. */
bool side_is_run(struct query *query, const char *what);
/* For a message: "from T to T", or "for 'pid:7'". The caller frees it. */
char *side_describe(struct query *query, const char *what, const struct selection *selection);
