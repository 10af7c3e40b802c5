sbin_PROGRAMS += cachemond
cachemond_SOURCES = daemon/main.c
cachemond_LDADD = $(DAEMON_LIBS)
cachemond_DEPENDENCIES = libdaemon.a libcommon.a
