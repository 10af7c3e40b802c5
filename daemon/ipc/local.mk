libdaemon_a_SOURCES += \
	daemon/ipc/envelope.c daemon/ipc/envelope.h \
	daemon/ipc/inspection.c daemon/ipc/inspection.h \
	daemon/ipc/packet.c daemon/ipc/packet.h
libdaemon_a_SOURCES += \
	daemon/ipc/messages.h \
	daemon/ipc/outbox.c daemon/ipc/outbox.h
libdaemon_a_SOURCES += daemon/ipc/recording.h
UNIT_TESTS += tests/unit/test_packet
libdaemon_a_SOURCES += daemon/ipc/problems.c daemon/ipc/problems.h
libdaemon_a_SOURCES += daemon/ipc/stall_watch.c daemon/ipc/stall_watch.h
libdaemon_a_SOURCES += daemon/ipc/watchdog.c daemon/ipc/watchdog.h
