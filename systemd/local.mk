systemdunitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d

dist_systemdunit_DATA = systemd/cachemon.socket systemd/cachemon-ship.timer
systemdunit_DATA = systemd/cachemon.service systemd/cachemon-ship.service \
	systemd/cachemon-ship-last.service
dist_bin_SCRIPTS = systemd/cachemon-ship
dist_sysusers_DATA = systemd/cachemon.conf

systemd/%.service: systemd/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && \
		sed -e 's|@sbindir[@]|$(sbindir)|' -e 's|@bindir[@]|$(bindir)|' $< >$@

EXTRA_DIST += systemd/cachemon.service.in systemd/cachemon-ship.service.in \
	systemd/cachemon-ship-last.service.in
CLEANFILES += $(systemdunit_DATA)
