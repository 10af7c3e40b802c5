libdaemon_a_SOURCES += \
	bpf/ibs.h \
	daemon/pmu/catalogue.c daemon/pmu/catalogue.h \
	daemon/pmu/choose.c daemon/pmu/choose.h \
	daemon/pmu/cpu.c daemon/pmu/cpu.h \
	daemon/pmu/host.c daemon/pmu/host.h \
	daemon/pmu/names.c daemon/pmu/names.h \
	daemon/pmu/pmu.h \
	daemon/pmu/resolve.c \
	daemon/pmu/spec.c daemon/pmu/spec.h \
	daemon/pmu/topdown.c daemon/pmu/topdown.h \
	daemon/pmu/topdown_input.h \
	daemon/pmu/topdown_plan.c

UNIT_TESTS += tests/unit/test_ibs tests/unit/test_pmu_choice tests/unit/test_pmu_libpfm \
	tests/unit/test_event_plan tests/unit/test_pmu_spec tests/unit/test_topdown
tests_unit_test_pmu_libpfm_LDADD = $(LDADD) $(PFM_LIBS)
EXTRA_DIST += tests/unit/fake_sysfs.h

# Exact counts, which pass through every role.
libdaemon_a_SOURCES += \
	daemon/collect/count_plan.c daemon/collect/count_plan.h \
	daemon/collect/count_quota.c daemon/collect/count_quota.h \
	daemon/collect/count_rights.c daemon/collect/count_rights.h \
	daemon/collect/count_session.c daemon/collect/count_session.h \
	daemon/collect/count_target.c daemon/collect/count_target.h \
	daemon/collect/counter_set.c daemon/collect/counter_set.h \
	daemon/collect/counting.c daemon/collect/counting.h \
	daemon/model/reading.c daemon/model/reading.h \
	daemon/server/count_report.c daemon/server/count_report.h \
	daemon/server/counts.c daemon/server/counts.h \
	daemon/ipc/counting.h
UNIT_TESTS += tests/unit/test_counts tests/unit/test_count_rights
