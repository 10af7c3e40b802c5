#include "inspect/code/code_jobs.h"
#include "inspect/jit/jit.h"
#include "inspect/jit/jit_code.h"
#include "inspect/job/copy_job.h"
#include "inspect/job/identity.h"
#include "inspect/job/job.h"
#include "inspect/symbols/symbols.h"
#include "inspect/types/jobs.h"
#include "inspect/unwind/unwind.h"
#include "ipc/inspection.h"
#include "mem_wait/decode/site_job.h"

/* Function, seconds, megabytes, workers, streams. */
static const struct job_kind kinds[] = {
	[INSPECT_IDENTITY] = { identity_job, 20, 256, 32, false },
	[INSPECT_SYMBOLS] = { symbols_job, 30, 512, 32, false },
	[INSPECT_JIT] = { jit_follow_job, 10, 64, 128, true },
	[INSPECT_UNWIND] = { unwind_job, 20, 512, 4, false },
	[INSPECT_LINES] = { lines_job, 30, 2048, 2, false },
	[INSPECT_LISTING] = { listing_job, 30, 2048, 2, false },
	[INSPECT_COPY] = { copy_job, 10, 64, 2, false },
	[INSPECT_SITES] = { site_job, 5, 64, 2, true },
	[INSPECT_TYPES] = { types_job, 30, 2048, 2, false },
	[INSPECT_LAYOUT] = { layout_job, 30, 2048, 2, false },
	[INSPECT_SURVEY] = { survey_job, 20, 256, 4, false },
	[INSPECT_JIT_LINES] = { jit_lines_job, 20, 512, 2, false },
	[INSPECT_JIT_LISTING] = { jit_listing_job, 20, 512, 2, false },
};

const struct job_kind *job_kind_find(uint32_t type)
{
	return type < G_N_ELEMENTS(kinds) && kinds[type].run ? &kinds[type] : NULL;
}
