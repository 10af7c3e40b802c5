libdaemon_a_SOURCES += \
	%D%/collector.c %D%/perf_events.c %D%/sampled_event.c
