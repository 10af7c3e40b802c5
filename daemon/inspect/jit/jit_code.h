#pragma once

#include "inspect/job/job.h"

/* INSPECT_JIT_LINES and INSPECT_JIT_LISTING: see tables/jit_code.h. */
int jit_lines_job(struct job *job);
int jit_listing_job(struct job *job);
