# Not part of `make check`: the first run downloads kernels, compilers and libraries for the guest.
VM_PYTEST = CACHEMON_VM_DIR=$(abs_builddir)/vm $(PYTEST) -n 2

.PHONY: check-kernels check-old-sqlite check-vm vm-images
vm-images:
	CACHEMON_VM_DIR=$(abs_builddir)/vm $(PYTHON) -B $(srcdir)/tests/vm/build_images.py

check-vm:
	$(VM_PYTEST) --dist loadfile $(srcdir)/tests/vm --ignore $(srcdir)/tests/vm/test_kernels.py \
		--ignore $(srcdir)/tests/vm/test_old_sqlite.py $(PYTESTFLAGS)

# make check-kernels ARCHES=arm64 KERNELS=6.12 CLANGS=19 runs one cell.
check-kernels:
	$(VM_PYTEST) $(srcdir)/tests/vm/test_kernels.py $(PYTESTFLAGS)

check-old-sqlite: check-programs
	$(PYTEST) $(srcdir)/tests/vm/test_old_sqlite.py $(PYTESTFLAGS)

EXTRA_PROGRAMS += tests/vm/load_counting
CLEANFILES += tests/vm/load_counting
EXTRA_DIST += tests/vm
