libdaemon_a_SOURCES += \
	daemon/collect/armed_sites.c daemon/collect/armed_sites.h \
	daemon/collect/bpf_load.c daemon/collect/bpf_load.h \
	daemon/collect/collector.c daemon/collect/collector.h \
	daemon/collect/cpu_list.c daemon/collect/cpu_list.h \
	daemon/collect/event_plan.c daemon/collect/event_plan.h \
	daemon/collect/jit_sightings.c daemon/collect/jit_sightings.h \
	daemon/collect/kernel_version.c daemon/collect/kernel_version.h \
	daemon/collect/open_debug.c daemon/collect/open_debug.h \
	daemon/collect/open_jit.c daemon/collect/open_jit.h \
	daemon/collect/open_mapped.c daemon/collect/open_mapped.h \
	daemon/collect/opener.c daemon/collect/opener.h \
	daemon/collect/perf_events.c daemon/collect/perf_events.h \
	daemon/collect/private_cache.c daemon/collect/private_cache.h \
	daemon/collect/remapped.c daemon/collect/remapped.h \
	daemon/collect/sampling.c daemon/collect/sampling.h \
	daemon/collect/target.c daemon/collect/target.h \
	daemon/collect/tuning.c daemon/collect/tuning.h
UNIT_TESTS += tests/unit/test_bpf_load tests/unit/test_private_cache
libdaemon_a_SOURCES += daemon/collect/record_session.c daemon/collect/record_session.h

libdaemon_a_SOURCES += \
	daemon/collect/activity.c daemon/collect/activity.h \
	daemon/collect/counter.c daemon/collect/counter.h \
	daemon/collect/event_probe.c daemon/collect/event_probe.h \
	daemon/collect/ledger.c daemon/collect/ledger.h \
	daemon/collect/liveness.c daemon/collect/liveness.h \
	daemon/collect/open_event.c daemon/collect/open_event.h \
	daemon/collect/throttle.c daemon/collect/throttle.h \
	daemon/model/event_state.h
UNIT_TESTS += tests/unit/test_event_probe tests/unit/test_ledger tests/unit/test_slice_rules \
	tests/unit/test_throttle tests/unit/test_tuning
libdaemon_a_SOURCES += daemon/collect/unwind_pool.c daemon/collect/unwind_pool.h
