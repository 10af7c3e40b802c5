libdaemon_a_SOURCES += \
	daemon/export/callgrind.c \
	daemon/export/closed.c \
	daemon/export/export.c daemon/export/export.h \
	daemon/export/flamegraph.c \
	daemon/export/folded.c \
	daemon/export/frames.c daemon/export/frames.h \
	daemon/export/locations.c daemon/export/locations.h \
	daemon/export/origin.c daemon/export/origin.h \
	daemon/export/perf_script.c \
	daemon/export/pprof.c \
	daemon/export/rows.c

generated/flamegraph.inc: daemon/export/flamegraph.html
	$(AM_V_GEN)$(MKDIR_P) generated && \
	$(TEXT_TO_C) $(srcdir)/daemon/export/flamegraph.html > $@.new && mv $@.new $@

BUILT_SOURCES += generated/flamegraph.inc
CLEANFILES += generated/flamegraph.inc
EXTRA_DIST += daemon/export/flamegraph.html
