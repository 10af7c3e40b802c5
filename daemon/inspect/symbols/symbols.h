#pragma once

#include "inspect/job/job.h"

/* INSPECT_SYMBOLS: see tables/symbol_table.h. */
int symbols_job(struct job *job);
