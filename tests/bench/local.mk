EXTRA_PROGRAMS += tests/bench/store_scale
tests_bench_store_scale_SOURCES = tests/bench/store_scale.c $(HISTORY_RIG)
CLEANFILES += tests/bench/store_scale

# As root, on a machine that is doing nothing else. The other scripts here are run by hand.
.PHONY: bench
bench: all
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/store_scale
	CACHEMON_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/cost.py $(BENCHFLAGS)
	CACHEMON_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/probes.py
	CACHEMON_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/big_programs.py
	tests/bench/store_scale
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/request_scale
	tests/bench/request_scale
	CACHEMON_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/request_memory.py
	CACHEMON_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/large_files.py

EXTRA_DIST += tests/bench
