#pragma once

#include "inspect/job/job.h"

/* INSPECT_COPY: see tables/file_copy.h. */
int copy_job(struct job *job);
