#pragma once

#include "inspect/job/job.h"

/* INSPECT_SITES (mem_wait/recipe.h). */
int site_job(struct job *job);
