/* What the judge needs to know of the machine, and how to read what its counters say. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/diagnosis.h"

struct hardware {
	uint64_t l1_size;
	uint64_t l1_way_size;
	uint64_t private_size;
	uint64_t page_size;
	bool huge_pages_always; /* transparent ones, for anonymous memory */
	bool huge_pages_if_advised;
	bool is_known_of_huge_pages;
	double cycles_a_ns;
};

struct hardware hardware_read(void);

/* From a union perf_mem_data_src. */
enum level hardware_level_of(uint64_t data_source);
bool hardware_says_store(uint64_t data_source);
