# Not part of `make check`: it builds the project again, from a clone of the tracked files.
.PHONY: check-package
check-package:
	$(PYTEST) $(srcdir)/tests/package $(PYTESTFLAGS)

EXTRA_DIST += tests

# distcheck needs no root.
AM_DISTCHECK_CONFIGURE_FLAGS = --disable-system-tests

# A folder in EXTRA_DIST brings along whatever has been built in it.
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir) && rm -f $(noinst_PROGRAMS) $(check_PROGRAMS) $(EXTRA_PROGRAMS) && find . \
		\( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
		-prune -exec rm -r {} +
