/* The profile that `icache` and `order` start from. */
#pragma once

#include "query/profile.h"

/*
 * Loads the event that was asked for; else l1i-miss if it has samples, else samples of execution.
 * Adds the report's head, with `basis` and a note on what the event can show.
 */
int code_profile_load(struct query *query, unsigned int details, struct profile **profile);
