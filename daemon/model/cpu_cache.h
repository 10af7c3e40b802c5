/* The geometry of the CPU's caches, from sysfs. Any thread. */
#pragma once

#include <stdint.h>

#define FIRST_CPU_CACHES "/sys/devices/system/cpu/cpu0/cache"

enum cache_name {
	CACHE_L1_CODE,
	CACHE_L1_DATA,
	CACHE_L2,
};

/* What the kernel does not say, as on many Arm guests, is 0; but there is always a line size. */
struct cpu_cache {
	uint64_t size;
	uint64_t line_size;
	unsigned int sets, ways;
};

struct cpu_cache cpu_cache_read(const char *folder, enum cache_name name);

/*
 * The bytes of data that one core keeps to itself, or a usual figure if that is not known. That is
 * L2, though a small guest's folder shows L3 as private too.
 */
uint64_t cpu_cache_private_size(const char *folder);
