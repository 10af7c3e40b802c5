libdaemon_a_SOURCES += \
	daemon/ipc/envelope.c daemon/ipc/envelope.h \
	daemon/ipc/inspection.c daemon/ipc/inspection.h \
	daemon/ipc/packet.c daemon/ipc/packet.h
