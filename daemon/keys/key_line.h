/* The source lines of a profile's instructions. */
#pragma once

#include "query/offset_answers.h"
#include "tables/line_table.h"

extern const struct offset_job line_answers_job;

/* From answers made with that job. NULL unless both the file and the line are known. */
const struct source_place *line_of(const struct offset_answers *answers,
				   const struct sample *sample);
