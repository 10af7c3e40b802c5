#pragma once

#include "inspect/job/job.h"

/* INSPECT_TYPES: see tables/access_types.h. */
int types_job(struct job *job);

/* INSPECT_LAYOUT: see tables/type_layout.h. */
int layout_job(struct job *job);
