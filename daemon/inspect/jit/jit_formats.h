/* Parsers for what JITs write, as the kernel's tools/perf/Documentation describes it. */
#pragma once

#include "common/wire.h"
#include "tables/jit_table.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_ARCH_TIMESTAMP 1

enum {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_LINES
};

struct jitdump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct jitdump_record {
	uint32_t kind, size;
	uint64_t time;
};

struct jitdump_load {
	uint32_t pid, tid;
	uint64_t mapping, address, size, index;
};

struct jitdump_move {
	uint32_t pid, tid;
	uint64_t mapping, old_address, address, size, index;
};

/* A JITDUMP_LINES record has an address, a count, and that many of these, each with a file name. */
struct jitdump_line {
	uint64_t address;
	uint32_t line, column;
};

struct jit_output {
	GByteArray *reply;
	/* What is being read was written between these times, on the monotonic clock. */
	int64_t earliest;
	int64_t latest;
	struct jit_clock clock;
};

/*
 * Each reads the one line or record at the start of `bytes` and returns its size in the file,
 * which may be more than `bytes` holds; 0 if more is needed, or a negative errno if it is corrupt.
 */
int64_t perf_map_read_line(struct wire bytes, struct jit_output *output);
int64_t jitdump_read_record(struct wire bytes, bool timed, struct jit_output *output);

/* The same for a jitdump's header. `timed` says whether records are on the monotonic clock. */
int64_t jitdump_read_header(struct wire bytes, bool *timed);
