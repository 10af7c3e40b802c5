/* The mean and the spread of several runs' counts. */
#pragma once

#include "common/cleanup.h"
#include "common/json.h"

struct repeats;

struct repeats *repeats_create(void);
void repeats_destroy(struct repeats *repeats);
DEFINE_AUTO(repeats, repeats_destroy)

/* `run` is a result of count_stop, and stays the caller's. */
void repeats_add(struct repeats *repeats, json_object *run);
/* Like one run, with means for values, and `runs`, `stddev`, `min` and `max`. Still owned. */
json_object *repeats_summary(const struct repeats *repeats);
