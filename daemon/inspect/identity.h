#pragma once

#include "inspect/job.h"

/* INSPECT_IDENTITY: see model/elf_identity.h. */
int identity_job(struct job *job);
