#pragma once

#include "inspect/job.h"

/* INSPECT_SURVEY: see model/elf_survey.h. */
int survey_job(struct job *job);
/* INSPECT_LINES: see model/line_table.h. */
int lines_job(struct job *job);
/* INSPECT_LISTING: see model/listing.h. */
int listing_job(struct job *job);
