# The kernel's headers are the same for BPF on either target, so the build machine's will do.
# From clang 21, libbpf's BPF_CORE_READ() of a const member would draw a warning.
BPF_COMPILE_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) \
	-Wall -Wextra -Wno-unused-parameter -Wno-unknown-warning-option \
	-Wno-default-const-init-var-unsafe $(WERROR) -I$(srcdir) $(BPF_CFLAGS) \
	-idirafter /usr/include/$$(uname -m)-linux-gnu
BPF_INCLUDED = $(wildcard $(srcdir)/bpf/*.h $(srcdir)/bpf/shared/*.h $(srcdir)/bpf/shared/*/*.h)

# Linking drops the DWARF and keeps the BTF.
generated/sampler.skel.h: bpf/sampler.bpf.c $(BPF_INCLUDED)
	$(AM_V_GEN)$(MKDIR_P) generated && \
	$(CLANG) $(BPF_COMPILE_FLAGS) -c $(srcdir)/bpf/sampler.bpf.c -o generated/sampler.full.o && \
	$(BPFTOOL) gen object generated/sampler.o generated/sampler.full.o && \
	$(BPFTOOL) gen skeleton generated/sampler.o name sampler > $@.new && mv $@.new $@

BUILT_SOURCES += generated/sampler.skel.h
CLEANFILES += generated/sampler.skel.h generated/sampler.o generated/sampler.full.o
EXTRA_DIST += bpf/sampler.bpf.c $(BPF_INCLUDED)
