libdaemon_a_SOURCES += \
	daemon/store/buckets.c daemon/store/buckets.h \
	daemon/store/cells.c daemon/store/cells.h \
	daemon/store/db.c daemon/store/db.h \
	daemon/store/dictionary.c daemon/store/dictionary.h \
	daemon/store/entities.c daemon/store/entities.h \
	daemon/store/fold.c daemon/store/fold.h \
	daemon/store/reader.c daemon/store/reader.h \
	daemon/store/retention.c daemon/store/retention.h \
	daemon/store/rollup.c daemon/store/rollup.h \
	daemon/store/schema.c daemon/store/schema.h \
	daemon/store/store.c daemon/store/store.h \
	daemon/store/tiers.h

libdaemon_a_SOURCES += daemon/store/object_cache.c daemon/store/object_cache.h
UNIT_TESTS += tests/unit/test_object_cache
libdaemon_a_SOURCES += daemon/store/recordings.c daemon/store/recordings.h
