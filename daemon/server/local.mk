libdaemon_a_SOURCES += \
	daemon/server/calls.c daemon/server/calls.h \
	daemon/server/clients.c daemon/server/clients.h \
	daemon/server/history.c daemon/server/history.h \
	daemon/server/jobs.c daemon/server/jobs.h \
	daemon/server/link.c daemon/server/link.h \
	daemon/server/loop.h \
	daemon/server/methods.c daemon/server/methods.h \
	daemon/server/peer.c daemon/server/peer.h \
	daemon/server/rpc.c daemon/server/rpc.h \
	daemon/server/server.c daemon/server/server.h \
	daemon/server/state.h
libdaemon_a_SOURCES += daemon/server/marks.c daemon/server/marks.h
libdaemon_a_SOURCES += daemon/server/recordings.c daemon/server/recordings.h
libdaemon_a_SOURCES += daemon/server/pause.c daemon/server/pause.h
libdaemon_a_SOURCES += \
	daemon/server/http.c daemon/server/http.h \
	daemon/server/scrapes.c daemon/server/scrapes.h
libdaemon_a_SOURCES += daemon/server/cgroup_watch.c daemon/server/cgroup_watch.h
libdaemon_a_SOURCES += daemon/server/role_watch.c daemon/server/role_watch.h
