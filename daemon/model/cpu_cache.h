#pragma once

#include <stdint.h>

/*
 * The size in bytes of a core's own data cache, from a CPU's `cache` folder in sysfs. That is its
 * second level: a small guest's folder shows the third as private too.
 */
uint64_t private_cache_size(const char *folder);
