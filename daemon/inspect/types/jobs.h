#pragma once

#include "inspect/job.h"

/* INSPECT_TYPES: see model/site_types.h. */
int types_job(struct job *job);

/* INSPECT_LAYOUT: see model/type_layout.h. */
int layout_job(struct job *job);
