/* mem-wait's settings, and its own scratch area. */
#pragma once

#include "bpf/process.h"
#include "bpf/shared/mem_wait/access_record.h"
#include "bpf/shared/mem_wait/glance.h"
#include "bpf/shared/mem_wait/site_record.h"

#define REGION_CACHE_SIZE 4
#define MAX_READS 16 /* enough for probe_lines() with every TLB entry warmed */

const volatile struct wait_settings wait_settings = { 0 };

/* A mapping of ordinary memory. */
struct data_region {
	__u64 start;
	__u64 end;
	__u64 disguise; /* address + disguise = position */
	__u64 flags; /* enum access_flag */
};

struct wait_scratch {
	__u64 address; /* of the sample's data; 0 if it has none */
	__u64 site; /* 0 if the sample can be at none */
	__u64 code_start, code_end; /* of the mapping that the site is in */
	__u32 recipe; /* its slot */
	bool has_recipe;
	__u32 lost; /* kept from sample to sample, as `lost_before` */
	union glance_code code;
	struct glanced_load load;

	struct data_region region; /* the last one found */
	__u64 regions_owner;
	__u32 regions_used;
	struct data_region regions[REGION_CACHE_SIZE];

	struct recipe_registers registers;
	struct access_record access;

	__u32 queue; /* the index of the thread's */
	__u16 context; /* a hash of the stack and the place */
	__u64 probed_lines[PROBES_AT_ONCE];
	/* Each is an address, until it has been read; then the time, or 0 if the read failed. */
	__u64 reads[MAX_READS];
	__u32 read_count;
	__u8 byte;

	struct site_record announcement;
} __attribute__((aligned(CACHE_LINE_SIZE)));

ALIGNED_ARRAY(struct wait_scratch) wait_scratches SEC(".maps"); /* by CPU */

/* NULL without mem-wait, so that the verifier skips the callers' code as dead. */
static __always_inline struct wait_scratch *wait_scratch_get(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return wait_settings.enabled ? bpf_map_lookup_elem(&wait_scratches, &cpu) : NULL;
}
