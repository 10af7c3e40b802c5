pkgdata_DATA = generated/protocol.schema.json
EXTRA_DIST += schema/generate.py schema/protocol.schema.json.in
CLEANFILES += generated/protocol.schema.json

generated/protocol.schema.json: schema/generate.py schema/protocol.schema.json.in $(PROTOCOL_TABLES)
	$(AM_V_GEN)$(MKDIR_P) generated && $(PYTHON3) $< >$@.new && mv $@.new $@

clickhousedir = $(pkgdatadir)/clickhouse
dist_clickhouse_DATA = schema/clickhouse/tables.sql schema/clickhouse/upgrade.sql \
	schema/clickhouse/ttl.sql schema/clickhouse/grants.sql \
	schema/clickhouse/top_functions.sql schema/clickhouse/odd_hosts.sql \
	schema/clickhouse/build_change.sql schema/clickhouse/waits_by_cause.sql

prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = schema/prometheus/rules.yml
EXTRA_DIST += schema/prometheus/rules_test.yml schema/prometheus/workloads_test.yml

grafanadir = $(pkgdatadir)/grafana
dist_grafana_DATA = schema/grafana/dashboard.json

MIGRATIONS = schema/001_history.sql schema/002_diagnoses.sql schema/003_packed_detail.sql \
	schema/004_threads_and_sources.sql schema/005_pods.sql

# Each migration becomes one C string, followed by a comma.
generated/migrations.inc: $(MIGRATIONS)
	$(AM_V_GEN)$(MKDIR_P) generated && for name in $(MIGRATIONS); do \
		$(TEXT_TO_C) $(srcdir)/$$name && echo ,; \
	done > $@.new && mv $@.new $@

BUILT_SOURCES += generated/migrations.inc
CLEANFILES += generated/migrations.inc
EXTRA_DIST += $(MIGRATIONS)
