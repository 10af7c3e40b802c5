/* libpfm4 as a second opinion on encodings. Only its x86 build knows these models. */
#include <stdlib.h>

#include "pmu/catalogue.h"
#include "pmu/cpu.h"
#include "pmu/topdown.h"
#include "tests/unit/fake_sysfs.h"

#ifdef HAVE_LIBPFM
#include <perfmon/pfmlib.h>

/* The bits for user mode, kernel mode, interrupts and enabling, which the kernel sets. */
#define CONTROL_BITS 0x530000ULL

static void start(const char *pmu)
{
	pfm_terminate();
	setenv("LIBPFM_FORCE_PMU", pmu, 1);
	if (pfm_initialize() != PFM_SUCCESS ||
	    pfm_find_event("RETIRED_INSTRUCTIONS") + pfm_find_event("INST_RETIRED") ==
		    2 * PFM_ERR_NOTFOUND)
		skip();
}

static bool encode(const char *name, uint64_t codes[2])
{
	/* Unqualified, a name is looked up in the models that were forced before, too. */
	g_autofree char *qualified = g_strconcat(getenv("LIBPFM_FORCE_PMU"), "::", name, NULL);
	pfm_pmu_encode_arg_t encoded = { .codes = codes, .count = 2 };
	bool known = pfm_get_os_event_encoding(qualified, PFM_PLM3, PFM_OS_NONE, &encoded) ==
		     PFM_SUCCESS;

	codes[0] &= ~CONTROL_BITS;
	return known;
}

/* 1 if libpfm knows the name, when it must agree; else 0. */
static int compare(const char *name, uint64_t config, uint64_t config1)
{
	uint64_t codes[2] = { 0 };

	/* Version 4.13 has the TOPDOWN events wrong. */
	if (g_str_has_prefix(name, "TOPDOWN.") || !encode(name, codes))
		return 0;
	if (codes[0] != config || codes[1] != config1)
		fail_msg("%s is %#lx/%#lx here, but %#lx/%#lx in libpfm", name, config, config1,
			 codes[0], codes[1]);
	return 1;
}

/* One unit mask at a time, since libpfm refuses to combine some. */
static uint64_t encode_union(const char *name)
{
	g_auto(GStrv) parts = g_strsplit(name, ":", -1);
	uint64_t config = 0, codes[2] = { 0 };

	for (char **mask = parts + 1; *mask; mask++) {
		g_autofree char *one = g_strconcat(parts[0], ":", *mask, NULL);

		assert_true(encode(one, codes));
		config |= codes[0];
	}
	return parts[1] || !encode(name, codes) ? config : codes[0];
}

static void compare_intel(const char *pmu, int model, uint32_t core)
{
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	AUTO(pmu_host) *host = fake_host(fake_intel(model));
	struct error error;
	int agreed = 0;

	assert_int_equal(topdown_plan(host, NULL, plan, &error), 0);
	start(pmu);
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->cores & core)
			agreed += compare(row->native, row->config, row->config1);
	for (const struct pmu_event *at = plan->events; at < plan->events + plan->event_count; at++)
		agreed += compare(at->event.native, at->event.config, 0);
	assert_in_range(agreed, 20, 100);
	for (const char *const *name = (const char *[]){ "llc-miss", "local-dram", "remote-dram",
							 "remote-hitm", NULL };
	     *name; name++) {
		struct event event = counted(host, *name).event;

		assert_int_equal(compare(event.native, event.config, 0), 1);
	}
}

TEST(skylake)
{
	compare_intel("skx", 0x55, CORE_SKYLAKE);
}

TEST(ice_lake)
{
	compare_intel("icx", 0x6a, CORE_SUNNY_COVE);
}

TEST(sapphire_rapids)
{
	compare_intel("spr", 0x8f, CORE_GOLDEN_COVE);
}

static void compare_amd(const char *pmu, const char *model, const char *llc_miss,
			const char *local_dram, const char *remote_dram)
{
	const char *const names[][2] = {
		{ "llc-miss", llc_miss },
		{ "local-dram", local_dram },
		{ "remote-dram", remote_dram },
		{ "l1i-miss", "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ" },
		{ "dtlb-miss", "L1_DTLB_MISS:TLB_RELOAD_1G_L2_MISS:TLB_RELOAD_2M_L2_MISS:"
			       "TLB_RELOAD_COALESCED_PAGE_MISS:TLB_RELOAD_4K_L2_MISS" },
		{ "loads", "LS_DISPATCH:LD_DISPATCH" },
		{ "stores", "LS_DISPATCH:STORE_DISPATCH" },
		{ "cycles", "CYCLES_NOT_IN_HALT" },
		{ "instructions", "RETIRED_INSTRUCTIONS" },
	};

	start(pmu);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		AUTO(pmu_host) *host = model_host(model);

		assert_int_equal(counted(host, names[i][0]).event.config,
				 encode_union(names[i][1]));
	}
}

TEST(zen2)
{
	compare_amd("amd64_fam17h_zen2", "zen2",
		    "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_CACHE:"
		    "LS_MABRESP_RMT_DRAM",
		    "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM",
		    "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_RMT_DRAM");
}

TEST(zen3)
{
	compare_amd("amd64_fam19h_zen3", "zen3",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:EXT_CACHE_LCL:MEM_IO_LCL:EXT_CACHE_RMT:"
		    "MEM_IO_RMT",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_LCL",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_RMT");
}

TEST(zen4)
{
	compare_amd("amd64_fam19h_zen4", "zen4",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:NEAR_CACHE_NEAR_FAR:DRAM_IO_NEAR:"
		    "FAR_CACHE_NEAR_FAR:DRAM_IO_FAR:ALT_MEM_NEAR_FAR",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR",
		    "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_FAR");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skylake),
		cmocka_unit_test(ice_lake),
		cmocka_unit_test(sapphire_rapids),
		cmocka_unit_test(zen2),
		cmocka_unit_test(zen3),
		cmocka_unit_test(zen4),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 77; /* Automake's status for a skip */
}
#endif
