libdaemon_a_SOURCES += \
	%D%/catalogue.c %D%/cpu.c %D%/host.c %D%/names.c %D%/resolve.c %D%/spec.c %D%/topdown.c \
	%D%/topdown_plan.c

UNIT_TESTS += tests/unit/collector/test_ibs tests/unit/collector/test_pmu_choice \
	tests/unit/collector/test_pmu_libpfm tests/unit/collector/test_pmu_spec \
	tests/unit/collector/test_topdown
tests_unit_collector_test_pmu_libpfm_LDADD = $(LDADD) $(PFM_LIBS)
