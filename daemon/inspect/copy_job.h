#pragma once

#include "inspect/job.h"

/* INSPECT_COPY: see model/file_copy.h. */
int copy_job(struct job *job);
