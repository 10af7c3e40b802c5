libdaemon_a_SOURCES += \
	daemon/metrics/exposition.c daemon/metrics/exposition.h \
	daemon/metrics/series.c daemon/metrics/series.h \
	daemon/metrics/tally.c daemon/metrics/tally.h \
	daemon/metrics/vitals.c daemon/metrics/vitals.h

UNIT_TESTS += tests/unit/test_metrics

prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = schema/prometheus/rules.yml
EXTRA_DIST += schema/prometheus/rules_test.yml
