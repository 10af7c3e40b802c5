libdaemon_a_SOURCES += \
	%D%/calls.c %D%/cgroup_watch.c %D%/clients.c %D%/cost_meter.c %D%/count_report.c %D%/counts.c \
	%D%/history.c %D%/http.c %D%/marks.c %D%/pause.c %D%/recordings.c %D%/role_watch.c \
	%D%/reply.c %D%/rpc.c %D%/scrape_windows.c %D%/scrapes.c %D%/seal.c %D%/server.c %D%/unread.c

UNIT_TESTS += tests/unit/server/test_cgroup_v1 tests/unit/server/test_scrape_windows \
	tests/unit/server/test_unread
