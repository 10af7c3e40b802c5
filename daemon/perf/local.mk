libdaemon_a_SOURCES += \
	%D%/counter.c %D%/counter_set.c %D%/cpu_list.c %D%/event_probe.c %D%/loss_accounting.c \
	%D%/tuning.c

UNIT_TESTS += tests/unit/collector/test_event_probe tests/unit/collector/test_loss_accounting \
	tests/unit/collector/test_throttle tests/unit/collector/test_tuning
