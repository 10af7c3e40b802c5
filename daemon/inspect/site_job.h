#pragma once

#include "inspect/job.h"

/* INSPECT_SITES (model/site.h). */
int site_job(struct job *job);
