libdaemon_a_SOURCES += \
	daemon/resolve/mem_wait.c daemon/resolve/mem_wait.h \
	daemon/resolve/site_armer.c daemon/resolve/site_armer.h \
	daemon/resolve/wait_ledger.c daemon/resolve/wait_ledger.h \
	daemon/resolve/wait_verdict.c daemon/resolve/wait_verdict.h
UNIT_TESTS += tests/unit/test_wait_ledger tests/unit/test_wait_verdict

libdaemon_a_SOURCES += \
	daemon/resolve/binary.c daemon/resolve/binary.h \
	daemon/resolve/corrections.c daemon/resolve/corrections.h \
	daemon/resolve/fetcher.c daemon/resolve/fetcher.h \
	daemon/resolve/files.c daemon/resolve/files.h \
	daemon/resolve/jits.c daemon/resolve/jits.h \
	daemon/resolve/keeper.c daemon/resolve/keeper.h \
	daemon/resolve/kernel_names.c daemon/resolve/kernel_names.h \
	daemon/resolve/namer.c daemon/resolve/namer.h \
	daemon/resolve/naming.h \
	daemon/resolve/own_code.c daemon/resolve/own_code.h \
	daemon/resolve/resolver.c daemon/resolve/resolver.h \
	daemon/resolve/skid.c daemon/resolve/skid.h
UNIT_TESTS += tests/unit/test_skid
libdaemon_a_SOURCES += daemon/resolve/recorder.c daemon/resolve/recorder.h
libdaemon_a_SOURCES += \
	daemon/resolve/unwind_cache.c daemon/resolve/unwind_cache.h \
	daemon/resolve/unwind_space.c daemon/resolve/unwind_space.h
