#pragma once

#include "inspect/job.h"

/* INSPECT_SYMBOLS: see model/symbol_table.h. */
int symbols_job(struct job *job);
