# Not part of `make check`: the first run downloads a kernel and libraries for the guest.
.PHONY: check-vm
check-vm:
	CACHEMON_VM_DIR=$(abs_builddir)/vm $(PYTEST) -n 2 --dist loadfile $(srcdir)/tests/vm $(PYTESTFLAGS)

EXTRA_DIST += tests/vm
