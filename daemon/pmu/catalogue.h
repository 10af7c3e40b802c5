/* Every event that has a name, as data. Private to this folder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What a user can ask for on any CPU. */
struct meaning {
	const char *name;
	const char *unit;
	uint64_t first_period;
	uint64_t min_period;
	uint32_t traits; /* enum event_trait */
};

enum encoding_flag {
	ENCODING_PEBS = 1 << 0, /* precise where the host has PEBS, and with skid elsewhere */
	ENCODING_ADDRESS = 1 << 1, /* PEBS also gives the data address */
	ENCODING_FRONTEND = 1 << 2, /* needs PEBS and a kernel that programs the front-end MSR */
	ENCODING_IBS = 1 << 3, /* `config` is an enum ibs_filter */
	ENCODING_GENERIC = 1 << 4, /* `native` is perf's name for it; there is no `config` */
	ENCODING_LISTED = 1 << 5, /* shown by `cachectl events` though it has no meaning */
	ENCODING_SERVER = 1 << 6, /* only the server models of those cores have it */
};

/* One event of some kinds of core. A meaning's rows go from the best to the worst. */
struct encoding {
	const char *meaning; /* NULL if it goes only by its native name */
	uint32_t cores; /* enum core_kind */
	const char *native;
	uint64_t config;
	uint64_t config1;
	uint32_t flags;
	const char *description;
};

/* An event that the kernel numbers, under perf's name; or an estimate, with its clock's number. */
struct kernel_event {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
	const char *unit;
	const char *description;
	uint32_t traits; /* enum event_trait */
};

/* Each ends with a row of zeros. */
extern const struct meaning catalogue_meanings[];
extern const struct encoding catalogue_encodings[];
extern const struct kernel_event catalogue_kernel_events[];
/* Names, the best first: for most reports, and for those about the layout of code. */
extern const char *const catalogue_preferred[], *const catalogue_preferred_for_code[];
