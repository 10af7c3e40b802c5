libdaemon_a_SOURCES += \
	daemon/store/buckets.c daemon/store/buckets.h \
	daemon/store/cells.c daemon/store/cells.h \
	daemon/store/db.c daemon/store/db.h \
	daemon/store/db_files.c daemon/store/db_files.h \
	daemon/store/dictionary.c daemon/store/dictionary.h \
	daemon/store/disk.c daemon/store/disk.h \
	daemon/store/early_losses.c daemon/store/early_losses.h \
	daemon/store/entities.c daemon/store/entities.h \
	daemon/store/fold.c daemon/store/fold.h \
	daemon/store/reader.c daemon/store/reader.h \
	daemon/store/retention.c daemon/store/retention.h \
	daemon/store/rollup.c daemon/store/rollup.h \
	daemon/store/schema.c daemon/store/schema.h \
	daemon/store/shrink.c daemon/store/shrink.h \
	daemon/store/state_files.c daemon/store/state_files.h \
	daemon/store/state_folder.c daemon/store/state_folder.h \
	daemon/store/store.c daemon/store/store.h \
	daemon/store/sweep.c daemon/store/sweep.h \
	daemon/store/tiers.h

libdaemon_a_SOURCES += daemon/store/object_cache.c daemon/store/object_cache.h
libdaemon_a_SOURCES += daemon/store/object_folder.c daemon/store/object_folder.h
UNIT_TESTS += tests/unit/test_object_cache
libdaemon_a_SOURCES += daemon/store/recordings.c daemon/store/recordings.h

HISTORY_RIG = tests/unit/history_rig.c tests/unit/history_rig.h
UNIT_TESTS += tests/unit/test_history tests/unit/test_shrink tests/unit/test_store_faults
tests_unit_test_history_SOURCES = tests/unit/test_history.c $(HISTORY_RIG)
tests_unit_test_shrink_SOURCES = tests/unit/test_shrink.c $(HISTORY_RIG)
tests_unit_test_store_faults_SOURCES = tests/unit/test_store_faults.c $(HISTORY_RIG)
