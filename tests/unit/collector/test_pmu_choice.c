/* Which event a meaning becomes, and with what attributes. */
#include "bpf/shared/ibs.h"
#include "tests/unit/fake_sysfs.h"

static const char *const all_models[] = {
	"skylake-sp",
	"icelake-sp",
	"sapphirerapids",
	"emeraldrapids",
	"graniterapids",
	"sierraforest",
	"alderlake",
	"meteorlake",
	"zen2",
	"zen3",
	"zen4",
	"zen5",
	"neoverse-n1",
	"neoverse-v1",
	"neoverse-n2",
	"neoverse-v2",
	"neoverse-n3",
	"neoverse-v3",
	"morello",
	"GenuineIntel-6-FE",
	"AuthenticAMD-26-50",
	"0x411fd070",
	"HygonGenuine-24-1",
};

TEST(each_family_gets_its_own_encoding)
{
	static const struct {
		const char *cpu, *name;
		uint64_t config, config1;
	} cases[] = {
		{ "GenuineIntel-6-55-7", "llc-miss", 0x20d1, 0 },
		{ "GenuineIntel-6-6C", "itlb-miss", 0x1c6, 0x14 },
		{ "genuineintel-6-cf", "l1i-miss", 0x1c6, 0x12 },
		{ "GenuineIntel-6-AE", "l1i-miss", 0x3c6, 0x12 },
		{ "GenuineIntel-6-AF", "llc-miss", 0xffd3, 0 },
		{ "GenuineIntel-6-AF", "l1i-miss", 0x20c6, 0 },
		{ "AuthenticAMD-23-31", "llc-miss", 0x5843, 0 },
		{ "AuthenticAMD-25-1", "llc-miss", 0x5c43, 0 },
		{ "AuthenticAMD-25-A0", "llc-miss", 0xdc43, 0 },
		{ "AuthenticAMD-26-2", "itlb-miss", 0xf85, 0 },
		{ "0x00000000413fd0c1", "llc-miss", 0x37, 0 },
		{ "0x410fd840", "dtlb-miss", 0x34, 0 },
		{ "0x3f0f4120", "L1D_CACHE_REFILL_RD_CTAG", 0x21f, 0 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		AUTO(pmu_host) *host = model_host(cases[i].cpu);
		struct pmu_event event = counted(host, cases[i].name);

		assert_int_equal(event.variants[0].attr.config, cases[i].config);
		assert_int_equal(event.variants[0].attr.config1, cases[i].config1);
		assert_false(event.event.generic);
	}
}

static void assert_follows_the_kernels_rules(const struct pmu_event *event,
					     const struct pmu_variant *variant)
{
	const struct perf_event_attr *attr = &variant->attr;

	assert_int_equal(attr->size, sizeof(*attr));
	assert_false(attr->freq || attr->pinned || attr->exclusive || attr->watermark);
	assert_int_equal(attr->wakeup_events, 1);
	assert_int_equal(attr->read_format,
			 PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	assert_false(attr->sample_type & PERF_SAMPLE_PERIOD);
	assert_int_equal(!!attr->precise_ip, !!(attr->sample_type & PERF_SAMPLE_CALLCHAIN));
	assert_in_range(attr->precise_ip, 0, 2);
	assert_true(event->first_period >= event->min_period && event->min_period);
	assert_int_equal(event->min_period % event->period_step, 0);
	if (variant->ibs_filter)
		assert_false(attr->exclude_guest || attr->exclude_hv || attr->exclude_idle);
}

TEST(every_event_of_every_model_follows_the_kernels_rules)
{
	for (size_t i = 0; i < G_N_ELEMENTS(all_models); i++) {
		AUTO(pmu_host) *host = model_host(all_models[i]);
		g_auto(GStrv) names = pmu_list_names(host);
		struct pmu_event event;
		struct error error;

		assert_int_equal(sampled(host, "llc-miss").event.generic, !pmu_host_model(host));
		assert_int_equal(sampled(host, "l1i-miss").event.generic, !pmu_host_model(host));
		for (char **name = names; *name; name++) {
			int result = pmu_resolve(host, *name, &event, &error);

			assert_true(!result || result == -EOPNOTSUPP);
			for (unsigned int j = 0; !result && j < event.variant_count; j++)
				assert_follows_the_kernels_rules(&event, &event.variants[j]);
		}
	}
}

TEST(pebs_loads_are_precise_and_have_an_address)
{
	char *root = fake_intel(0x8f);
	AUTO(pmu_host) *host = NULL;
	struct pmu_event event;

	fake_file(root, "proc/sys/kernel/perf_event_max_stack", "16");
	host = fake_host(root);
	event = sampled(host, "llc-miss");
	assert_string_equal(event.event.cpu, "GenuineIntel-6-8F");
	assert_string_equal(event.event.native, "MEM_LOAD_RETIRED.L3_MISS");
	assert_true(event.event.precise);
	assert_true(event.variants[0].attr.sample_type & PERF_SAMPLE_ADDR);
	assert_int_equal(event.variants[0].attr.sample_max_stack, 16);
	assert_false(sampled(host, "l1i-miss").variants[0].attr.sample_type & PERF_SAMPLE_ADDR);
	assert_int_equal(counted(host, "llc-miss").variants[0].attr.precise_ip, 0);
}

TEST(a_guest_without_pebs_gets_events_that_skid)
{
	char *root = fake_intel(0x8f);
	AUTO(pmu_host) *host = NULL;

	fake_device_file(root, "cpu", "caps/max_precise", "0");
	host = fake_host(root);
	assert_false(sampled(host, "llc-miss").event.precise);
	assert_int_equal(sampled(host, "llc-miss").variants[0].attr.precise_ip, 0);
	assert_string_equal(sampled(host, "l1i-miss").event.native, "L2_RQSTS.ALL_CODE_RD");
	assert_refused(host, "cycles:pp", EOPNOTSUPP, "not that precise");
}

TEST(a_kernel_older_than_its_cpu_gets_no_event_that_needs_config1)
{
	char *root = fake_x86("GenuineIntel", 6, 0xad);
	AUTO(pmu_host) *host = NULL;

	fake_intel_pmu(root, "cpu", "4");
	host = fake_host(root);
	assert_int_equal(sampled(host, "itlb-miss").event.config, 0xe11);
	assert_refused(host, "FRONTEND_RETIRED.L1I_MISS", EOPNOTSUPP, "Granite Rapids");
}

TEST(cache_misses_stands_in_only_for_the_level_that_it_counts)
{
	AUTO(pmu_host) *intel = fake_host(fake_intel(0xfe));
	AUTO(pmu_host) *amd = fake_host(fake_amd(0x1a, 0x50, true));
	AUTO(pmu_host) *arm = model_host("0x411fd070");

	assert_string_equal(sampled(intel, "llc-miss").event.native, "cache-misses");
	assert_int_equal(sampled(intel, "llc-miss").variants[0].attr.type, PERF_TYPE_HARDWARE);
	assert_contains(sampled(intel, "llc-miss").event.description, "generic");
	assert_string_equal(sampled(amd, "l2-miss").event.native, "cache-misses");
	assert_string_equal(sampled(amd, "llc-miss").event.native, "LLC-load-misses");
	assert_string_equal(sampled(arm, "llc-miss").event.native, "LLC-load-misses");
	assert_refused(intel, "hitm", EOPNOTSUPP, "GenuineIntel-6-FE");
}

TEST(amd_samples_with_ibs_only_on_request_and_never_counts_with_it)
{
	AUTO(pmu_host) *metal = fake_host(fake_amd(0x19, 0x11, true));
	AUTO(pmu_host) *guest = fake_host(fake_amd(0x19, 0x11, false));
	struct pmu_event op = sampled(metal, "llc-miss:p/period=100001/");

	assert_true(op.event.precise);
	assert_int_equal(op.variants[0].attr.type, 11);
	assert_int_equal(op.variants[0].attr.config, 1 << 19);
	assert_int_equal(op.variants[0].attr.sample_type &
				 (PERF_SAMPLE_RAW | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT),
			 PERF_SAMPLE_RAW | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT);
	assert_int_equal(op.variants[0].ibs_filter, IBS_OP_L3_MISS_ZEN4);
	assert_int_equal(op.fixed_period, 100000);
	assert_int_equal(sampled(metal, "l1i-miss:pp").variants[0].attr.type, 12);
	assert_int_equal(sampled(metal, "ibs_op/cnt_ctl=1/").variants[0].ibs_filter, IBS_OP_ANY);
	assert_int_equal(sampled(metal, "IBS_OP.L2_MISS").variants[0].ibs_filter, IBS_OP_L2_MISS);
	assert_refused(metal, "llc-miss/period=16/p", EINVAL, "144 or more");

	assert_int_equal(counted(metal, "llc-miss:p").event.config, 0xdc43);
	assert_int_equal(sampled(metal, "llc-miss").event.config, 0xdc43);
	assert_false(sampled(metal, "llc-miss").event.precise);
	assert_int_equal(sampled(metal, "llc-miss:u").event.config, 0xdc43);
	assert_int_equal(sampled(guest, "llc-miss").event.config, 0xdc43);
	assert_refused(guest, "llc-miss:p", EOPNOTSUPP, "not that precise");
}

TEST(only_servers_have_the_events_of_remote_memory)
{
	static const char *const servers[] = { "skylake-sp",	 "icelake-sp",	  "icelake-d",
					       "sapphirerapids", "emeraldrapids", "graniterapids" };
	static const char *const others[] = { "skylake",    "tigerlake",    "alderlake",
					      "meteorlake", "sierraforest", "GenuineIntel-6-FE",
					      "neoverse-v2" };

	for (size_t i = 0; i < G_N_ELEMENTS(servers); i++) {
		AUTO(pmu_host) *host = model_host(servers[i]);

		assert_int_equal(sampled(host, "local-dram").event.config, 0x1d3);
		assert_int_equal(sampled(host, "remote-dram").event.config, 0x2d3);
		assert_int_equal(sampled(host, "remote-hitm").event.config, 0x4d3);
		assert_true(sampled(host, "MEM_LOAD_L3_MISS_RETIRED.REMOTE_DRAM").event.precise);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		AUTO(pmu_host) *host = model_host(others[i]);

		assert_refused(host, "remote-dram", EOPNOTSUPP, "no such event");
		assert_refused(host, "MEM_LOAD_L3_MISS_RETIRED.REMOTE_HITM", EOPNOTSUPP,
			       "no such event");
	}
}

TEST(zen3_does_not_trust_ibs_for_the_icache)
{
	AUTO(pmu_host) *host = fake_host(fake_amd(0x19, 0x01, true));

	assert_int_equal(sampled(host, "l1i-miss").event.config, 0x1060);
	assert_refused(host, "l1i-miss:p", EOPNOTSUPP, "not that precise");
	assert_int_equal(sampled(host, "llc-miss:p").variants[0].ibs_filter, IBS_OP_L3_MISS_ZEN2);
}

TEST(each_half_of_a_hybrid_has_its_own_encoding_and_cpus)
{
	AUTO(pmu_host) *host = fake_host(fake_alder_lake());
	struct pmu_event miss = sampled(host, "llc-miss"), code = sampled(host, "l1i-miss");

	assert_int_equal(miss.variant_count, 2);
	assert_string_equal(miss.variants[0].cpus, "0-15");
	assert_int_equal(miss.variants[0].attr.config, 0x20d1);
	assert_string_equal(miss.variants[1].cpus, "16-23");
	assert_int_equal(miss.variants[1].attr.type, 10);
	assert_int_equal(miss.variants[1].attr.config, 0x80d1);
	assert_int_equal(code.variant_count, 1);
	assert_contains(code.event.description, "not on the cpu_atom cores");
	assert_int_equal(sampled(host, "cache-misses").variants[1].attr.config,
			 10ULL << 32 | PERF_COUNT_HW_CACHE_MISSES);
	assert_refused(host, "r20d1", EOPNOTSUPP, "cpu_core/config=0x20d1/");
}

TEST(unlike_events_of_a_hybrid_are_not_added_up)
{
	char *root = fake_alder_lake();
	AUTO(pmu_host) *host = NULL;

	/* Without PEBS the big cores count all code reads, and the small ones retired misses. */
	fake_file(root, "proc/cpuinfo", "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 170");
	fake_device_file(root, "cpu_core", "caps/max_precise", "0");
	host = fake_host(root);
	assert_int_equal(sampled(host, "l1i-miss").variant_count, 1);
	assert_int_equal(sampled(host, "l2-miss").variant_count, 2);
	assert_false(sampled(host, "l2-miss").event.precise);
}

TEST(a_guest_of_a_hybrid_gets_generic_events)
{
	AUTO(pmu_host) *host = fake_host(fake_intel(0x97));

	assert_true(sampled(host, "llc-miss").event.generic);
}

TEST(arm_offers_only_the_common_events_that_sysfs_lists)
{
	char *root = fake_root();
	AUTO(pmu_host) *host = NULL;

	fake_arm_pmu(root, "armv8_pmuv3_0", "8", "0-7", 2, "0x00000000413fd0c1");
	host = fake_host(root);
	assert_string_equal(pmu_host_model(host), "Neoverse N1");
	assert_int_equal(sampled(host, "l1d-miss").variants[0].attr.type, 8);
	assert_string_equal(sampled(host, "l1d-miss").variants[0].cpus, "");
	assert_false(sampled(host, "l1d-miss").event.precise);
	assert_int_equal(sampled(host, "BUS_ACCESS").event.config, 0x19);
	assert_int_equal(sampled(host, "L2D_CACHE_REFILL_RD").event.config, 0x52);
	assert_refused(host, "llc-miss", EOPNOTSUPP, "Neoverse N1");
	assert_refused(host, "CAP_LD_SPEC", EOPNOTSUPP, "CAP_LD_SPEC");
	assert_refused(host, "l1d-miss:p", EOPNOTSUPP, "not that precise");
}

TEST(big_and_little_arm_cores_sample_without_an_extended_type)
{
	char *root = fake_root();
	AUTO(pmu_host) *host = NULL;

	fake_arm_pmu(root, "armv8_cortex_a55", "8", "0-3", 0, "0x410fd050");
	fake_arm_pmu(root, "armv8_cortex_a76", "9", "4-7", 4, "0x410fd0b0");
	host = fake_host(root);
	assert_int_equal(sampled(host, "cycles").variants[1].attr.config, PERF_COUNT_HW_CPU_CYCLES);
	assert_string_equal(sampled(host, "cycles").variants[1].cpus, "4-7");
	assert_int_equal(counted(host, "cycles").variants[1].attr.config, 9ULL << 32);
	assert_int_equal(sampled(host, "L1D_CACHE_REFILL").variant_count, 2);
}

TEST(no_pmu_names_the_event_the_cause_and_the_remedy)
{
	static const char *const specs[] = { "l1i-miss", "cache-misses",    "LL_CACHE_MISS_RD",
					     "r20d1",	 "cpu/event=0xd1/", "LLC-load-misses" };
	AUTO(pmu_host) *host = fake_host(fake_x86("GenuineIntel", 6, 0x8f));

	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
		assert_refused(host, specs[i], EOPNOTSUPP, specs[i]);
		assert_refused(host, specs[i], EOPNOTSUPP, "no PMU");
		assert_refused(host, specs[i], EOPNOTSUPP, "mem-wait");
	}
	assert_int_equal(sampled(host, "mem-wait").kind, PMU_ESTIMATE);
	assert_int_equal(sampled(host, "mem-wait").event.source, EVENT_ESTIMATE);
	assert_int_equal(sampled(host, "cpu-clock").kind, PMU_CLOCK);
	assert_int_equal(sampled(host, "page-faults").kind, PMU_SOFTWARE);
}

static uint32_t traits_on(const char *model, const char *spec)
{
	AUTO(pmu_host) *host = pmu_host_create_for_cpu(model, &(struct error){ "" });

	return sampled(host, spec).event.traits;
}

TEST(an_event_has_the_same_traits_however_it_is_spelled)
{
	static const char *const contention[] = { "hitm", "HITM:u",
						  "mem_load_l3_hit_retired.xsnp_fwd", "r4d2:pp",
						  "cpu/config=0x4d2/" };

	for (size_t i = 0; i < G_N_ELEMENTS(contention); i++)
		assert_int_equal(traits_on("sapphirerapids", contention[i]),
				 EVENT_ABOUT_DATA | EVENT_PRIVATE_MISSES | EVENT_CONTENTION);
	assert_int_equal(traits_on("zen4", "hitm:p"),
			 EVENT_ABOUT_DATA | EVENT_PRIVATE_MISSES | EVENT_CONTENTION);
	assert_int_equal(traits_on("zen4", "r4d2"), EVENT_ABOUT_DATA);
	assert_int_equal(traits_on("alderlake", "cpu_atom/config=0x4d2/"), EVENT_ABOUT_DATA);
	assert_int_equal(traits_on("alderlake", "cpu_atom/config=0x20d1/"),
			 EVENT_ABOUT_DATA | EVENT_PRIVATE_MISSES | EVENT_CONTENTION);
	assert_int_equal(traits_on("alderlake", "cpu_core/config=0x4d2/"),
			 EVENT_ABOUT_DATA | EVENT_PRIVATE_MISSES | EVENT_CONTENTION);
	assert_int_equal(traits_on("alderlake", "cpu_core/config=0x20d1/"),
			 EVENT_ABOUT_DATA | EVENT_PRIVATE_MISSES);
	assert_int_equal(traits_on("skylake", "L1-dcache-stores"), EVENT_ABOUT_DATA | EVENT_STORES);
	assert_int_equal(traits_on("sapphirerapids", "FRONTEND_RETIRED.L2_MISS"), EVENT_ABOUT_CODE);
	assert_int_equal(traits_on("zen4", "L1-icache-load-misses"),
			 EVENT_ABOUT_CODE | EVENT_CODE_MISSES);
	assert_int_equal(traits_on("zen4", "mem-wait"), EVENT_ABOUT_DATA | EVENT_MEMORY_WAIT);
	assert_int_equal(traits_on("zen4", "cpu-clock"), EVENT_EXECUTION | EVENT_TIMER);
	assert_int_equal(traits_on("zen4", "faults"), EVENT_ABOUT_DATA);
	assert_int_equal(traits_on("zen4", "cs"), 0);
}

TEST(reports_prefer_the_outermost_cache_and_whole_counts)
{
	static const char *const falling[] = { "llc-miss", "llc-miss:p", "l2-miss",
					       "mem-wait", "l1i-miss",	 "llc-miss:u" };
	AUTO(pmu_host) *host = pmu_host_create_for_cpu("zen4", &(struct error){ "" });

	for (size_t i = 1; i < G_N_ELEMENTS(falling); i++)
		assert_true(sampled(host, falling[i - 1]).event.preference >
			    sampled(host, falling[i]).event.preference);
	assert_int_equal(sampled(host, "llc-miss:u").event.preference, 0);
}

TEST(what_is_not_a_cpu_id_is_refused)
{
	static const char *const ids[] = {
		"",   "Intel",	    "GenuineIntel-6", "GenuineIntel-6-XY", "GenuineIntel-6-8F-4-1",
		"0x", "0x1410fd0c0"
	};
	struct error error;

	for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
		assert_null(pmu_host_create_for_cpu(ids[i], &error));
		assert_contains(error.text, "GenuineIntel-6-8F");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_family_gets_its_own_encoding),
		cmocka_unit_test(every_event_of_every_model_follows_the_kernels_rules),
		cmocka_unit_test(pebs_loads_are_precise_and_have_an_address),
		cmocka_unit_test(a_guest_without_pebs_gets_events_that_skid),
		cmocka_unit_test(a_kernel_older_than_its_cpu_gets_no_event_that_needs_config1),
		cmocka_unit_test(cache_misses_stands_in_only_for_the_level_that_it_counts),
		cmocka_unit_test(amd_samples_with_ibs_only_on_request_and_never_counts_with_it),
		cmocka_unit_test(only_servers_have_the_events_of_remote_memory),
		cmocka_unit_test(zen3_does_not_trust_ibs_for_the_icache),
		cmocka_unit_test(each_half_of_a_hybrid_has_its_own_encoding_and_cpus),
		cmocka_unit_test(unlike_events_of_a_hybrid_are_not_added_up),
		cmocka_unit_test(a_guest_of_a_hybrid_gets_generic_events),
		cmocka_unit_test(arm_offers_only_the_common_events_that_sysfs_lists),
		cmocka_unit_test(big_and_little_arm_cores_sample_without_an_extended_type),
		cmocka_unit_test(no_pmu_names_the_event_the_cause_and_the_remedy),
		cmocka_unit_test(an_event_has_the_same_traits_however_it_is_spelled),
		cmocka_unit_test(reports_prefer_the_outermost_cache_and_whole_counts),
		cmocka_unit_test(what_is_not_a_cpu_id_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
