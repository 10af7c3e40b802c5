/* The source lines of a profile's instructions. */
#pragma once

#include "query/offset_answers.h"
#include "tables/line_table.h"

extern const struct site_job line_sites_job;

/* From sites made with that job. NULL unless both the file and the line are known. */
const struct source_place *line_of(const struct sites *sites, const struct sample *sample);
