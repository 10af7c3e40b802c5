/* The `mark` method: has the collector end a batch now, and names that moment. */
#pragma once

#include "server/calls.h"

struct marks;

struct marks *marks_create(void);
void marks_destroy(struct marks *marks);

/* For the batch of a tick that was asked for, before anyone else sees it. */
void marks_take_batch(struct marks *marks, struct batch *batch);
