#pragma once

#include "inspect/job.h"

/* INSPECT_JIT: see model/jit_table.h. */
int jit_follow_job(struct job *job);
