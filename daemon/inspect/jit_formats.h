/* Parsers for what JITs write, as the kernel's tools/perf/Documentation describes it. */
#pragma once

#include "base/wire.h"
#include "model/jit_table.h"

struct jit_output {
	GByteArray *reply;
	/* What is being read was written between these times, on the monotonic clock. */
	int64_t earliest;
	int64_t latest;
};

/*
 * Each reads the one line or record at the start of `bytes` and returns its size in the file,
 * which may be more than `bytes` holds; 0 if more is needed, or a negative errno if it is corrupt.
 */
int64_t perf_map_read_line(struct wire bytes, struct jit_output *output);
int64_t jitdump_read_record(struct wire bytes, bool timed, struct jit_output *output);

/* The same for a jitdump's header. `timed` says whether records are on the monotonic clock. */
int64_t jitdump_read_header(struct wire bytes, bool *timed);
