libdaemon_a_SOURCES += \
	%D%/bolt.c %D%/callgrind.c %D%/closed.c %D%/export.c %D%/flamegraph.c %D%/fleet_rows.c \
	%D%/folded.c %D%/frames.c %D%/label_sets.c %D%/perf_script.c %D%/pprof.c \
	%D%/pprof_for_servers.c %D%/pprof_writer.c %D%/record_tree.c %D%/rows.c

generated/flamegraph.inc: daemon/export/flamegraph.html
	$(AM_V_GEN)$(MKDIR_P) generated && \
	$(TEXT_TO_C) $(srcdir)/daemon/export/flamegraph.html > $@.new && mv $@.new $@

BUILT_SOURCES += generated/flamegraph.inc
CLEANFILES += generated/flamegraph.inc
EXTRA_DIST += daemon/export/flamegraph.html
