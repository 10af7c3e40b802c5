libdaemon_a_SOURCES += \
	%D%/counter.c %D%/counter_set.c %D%/cpu_list.c %D%/event_probe.c %D%/loss_accounting.c \
	%D%/tuning.c

UNIT_TESTS += tests/unit/test_event_probe tests/unit/test_loss_accounting \
	tests/unit/test_throttle tests/unit/test_tuning
