#pragma once

#include "inspect/job/job.h"

/* INSPECT_IDENTITY: see tables/elf_identity.h. */
int identity_job(struct job *job);
