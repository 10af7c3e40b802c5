/* The jitdump format, as the kernel's tools/perf/Documentation describes it. */
#pragma once

#include <stdint.h>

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
