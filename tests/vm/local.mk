# Not part of `make check`: the first run downloads a kernel and libraries for the guest.
.PHONY: check-vm
check-vm:
	CACHEMON_VM_DIR=$(abs_builddir)/vm python3 -B -m pytest $(srcdir)/tests/vm $(PYTESTFLAGS)

EXTRA_DIST += tests/vm
