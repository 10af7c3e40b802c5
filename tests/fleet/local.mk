# Not part of `make check`: the first run downloads servers and packaging tools, over a gigabyte.
.PHONY: check-fleet
check-fleet: all
	$(PYTEST) $(srcdir)/tests/fleet $(PYTESTFLAGS)
