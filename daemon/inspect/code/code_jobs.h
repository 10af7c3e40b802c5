#pragma once

#include "inspect/job/job.h"

/* INSPECT_SURVEY: see tables/elf_survey.h. */
int survey_job(struct job *job);
/* INSPECT_LINES: see tables/line_table.h. */
int lines_job(struct job *job);
/* INSPECT_LISTING: see tables/listing.h. */
int listing_job(struct job *job);
