#pragma once

#include "inspect/job/job.h"

/* INSPECT_JIT: see tables/jit_table.h. */
int jit_follow_job(struct job *job);
