/* The profile that the reports about the layout of code start from. */
#pragma once

#include "query/profile.h"

/*
 * Loads the event that was asked for; else l1i-miss if it has samples, else samples of execution.
 * Adds the report's head, with `basis` and a note on what the event can show.
 */
int code_profile_load(struct query *query, unsigned int details, struct profile **profile);
/* Loads the best samples of execution, whatever event the selection names. Adds no head. */
int code_profile_load_execution(struct query *query, const struct selection *selection,
				unsigned int details, struct profile **profile);

/*
 * The path of the file with the most samples, all its builds together; the kernel, which few people
 * link, only if no file has any; else NULL. A note says that `what` ("An order") is for that one.
 */
const char *code_profile_choose_file(struct query *query, const struct profile *profile,
				     const char *what);
