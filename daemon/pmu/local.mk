libdaemon_a_SOURCES += \
	bpf/ibs.h \
	daemon/pmu/catalogue.c daemon/pmu/catalogue.h \
	daemon/pmu/choose.c daemon/pmu/choose.h \
	daemon/pmu/cpu.c daemon/pmu/cpu.h \
	daemon/pmu/host.c daemon/pmu/host.h \
	daemon/pmu/names.c daemon/pmu/names.h \
	daemon/pmu/pmu.h \
	daemon/pmu/resolve.c \
	daemon/pmu/spec.c daemon/pmu/spec.h
