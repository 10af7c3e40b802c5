#include "mem_wait/judge/hardware.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/procfs.h"
#include "model/cpu_cache.h"

#define HUGE_PAGES_SETTING "/sys/kernel/mm/transparent_hugepage/enabled"
/* The largest of today's first caches: a guess that is too high only hides a conflict. */
#define USUAL_L1_SIZE (64 << 10)
#define USUAL_L1_WAYS 4
#define MULTIPLICATIONS 10000
#define CYCLES_A_MULTIPLICATION 3

/* Only x86 gives latencies, and a multiplication takes the same cycles on all its server cores. */
static double measure_cycles_a_ns(void)
{
	int64_t quickest = INT64_MAX;

	for (int attempt = 0; attempt < 3; attempt++) {
		int64_t start = clock_monotonic();
		uint64_t product = start | 1;

		for (int i = 0; i < MULTIPLICATIONS; i++) {
			product *= product;
			__asm__ volatile("" : "+r"(product));
		}
		quickest = MIN(quickest, MAX(clock_monotonic() - start, 1));
	}
	return (double)MULTIPLICATIONS * CYCLES_A_MULTIPLICATION / (double)quickest;
}

struct hardware hardware_read(void)
{
	struct cpu_cache l1 = cpu_cache_read(FIRST_CPU_CACHES, CACHE_L1_DATA);
	g_autofree char *huge_pages = procfs_read(AT_FDCWD, HUGE_PAGES_SETTING);
	uint64_t l1_size = l1.size ?: USUAL_L1_SIZE;

	return (struct hardware){
		.l1_size = l1_size,
		.l1_way_size = l1_size / (l1.ways ?: USUAL_L1_WAYS),
		.private_size = cpu_cache_private_size(FIRST_CPU_CACHES),
		.page_size = getpagesize(),
		.huge_pages_always = huge_pages && strstr(huge_pages, "[always]"),
		.huge_pages_if_advised = huge_pages && strstr(huge_pages, "[madvise]"),
		.is_known_of_huge_pages = huge_pages,
		.cycles_a_ns = measure_cycles_a_ns(),
	};
}

enum level hardware_level_of(uint64_t data_source)
{
	union perf_mem_data_src source = { .val = data_source };

	if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
		return LEVEL_OTHER_CORE;
	/* Linux 6.1 fills in only the older field for IBS, and later ones fill in both. */
	if (!(source.mem_lvl & PERF_MEM_LVL_HIT))
		return LEVEL_UNSURE;
	if (source.mem_lvl & (PERF_MEM_LVL_LOC_RAM | PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
		return LEVEL_MEMORY;
	/* Zen 2 and 3 set both bits for any cache on the chip. */
	if (source.mem_lvl & PERF_MEM_LVL_L3)
		return LEVEL_SHARED_CACHE;
	return source.mem_lvl & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2) ? LEVEL_OTHER_CORE
										: LEVEL_UNSURE;
}

bool hardware_says_store(uint64_t data_source)
{
	return (union perf_mem_data_src){ .val = data_source }.mem_op & PERF_MEM_OP_STORE;
}
