# One Makefile; each folder's local.mk adds its files to the variables set here.
AM_CPPFLAGS = -include config.h -I$(srcdir) -I$(srcdir)/daemon -Igenerated \
	-DSYSCONFDIR='"$(sysconfdir)"' \
	$(GLIB_CFLAGS) $(JSON_CFLAGS) $(BPF_CFLAGS) $(EVENT_CFLAGS) $(SQLITE_CFLAGS) \
	$(CAPSTONE_CFLAGS) $(CURSES_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-fstack-protector-strong $(WERROR) $(SANITIZE)
ARFLAGS = cr
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now

COMMON_LIBS = libcommon.a $(GLIB_LIBS) $(JSON_LIBS) -lm
CLIENT_LIBS = libclient.a $(COMMON_LIBS) $(CURSES_LIBS) $(EVENT_LIBS)
DAEMON_LIBS = libdaemon.a $(COMMON_LIBS) $(BPF_LIBS) $(EVENT_LIBS) $(SQLITE_LIBS) $(DW_LIBS) \
	$(ELF_LIBS) $(CAPSTONE_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) $(LZMA_LIBS) $(ZSTD_LIBS) \
	$(SECCOMP_LIBS) \
	$(CAP_LIBS) $(SYSTEMD_LIBS)

# Turns a file into one C string. The ? is for trigraphs.
TEXT_TO_C = sed 's/[\\"?]/\\&/g; s/^/"/; s/$$/\\n"/'

# libcommon.a is all that the client shares with the daemon.
noinst_LIBRARIES = libcommon.a libclient.a libdaemon.a
libcommon_a_SOURCES =
libclient_a_SOURCES =
libdaemon_a_SOURCES =
bin_PROGRAMS =
sbin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
UNIT_TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = README.md debian deploy docs packages.txt quickstart \
	$(wildcard $(foreach top, common client daemon, $(addprefix $(srcdir)/$(top)/, *.h */*.h */*/*.h)))

include bpf/local.mk
include client/local.mk
include client/annotate/local.mk
include client/commands/local.mk
include client/completion/local.mk
include client/top/local.mk
include client/web/local.mk
include common/local.mk
include common/protocol/local.mk
include daemon/local.mk
include daemon/analysis/local.mk
include daemon/bounds/local.mk
include daemon/collect/local.mk
include daemon/config/local.mk
include daemon/count/local.mk
include daemon/export/local.mk
include daemon/inspect/local.mk
include daemon/inspect/code/local.mk
include daemon/inspect/hotspot/local.mk
include daemon/inspect/jit/local.mk
include daemon/inspect/job/local.mk
include daemon/inspect/machine/local.mk
include daemon/inspect/symbols/local.mk
include daemon/inspect/types/local.mk
include daemon/inspect/unwind/local.mk
include daemon/ipc/local.mk
include daemon/keys/local.mk
include daemon/mem_wait/local.mk
include daemon/mem_wait/decode/local.mk
include daemon/mem_wait/judge/local.mk
include daemon/metrics/local.mk
include daemon/model/local.mk
include daemon/names/local.mk
include daemon/objects/local.mk
include daemon/opener/local.mk
include daemon/perf/local.mk
include daemon/pmu/local.mk
include daemon/query/local.mk
include daemon/ranking/local.mk
include daemon/reports/local.mk
include daemon/resolve/local.mk
include daemon/sampler/local.mk
include daemon/series/local.mk
include daemon/server/local.mk
include daemon/service/local.mk
include daemon/cells/local.mk
include daemon/spans/local.mk
include daemon/store/local.mk
include daemon/tables/local.mk
include docs/local.mk
include examples/local.mk
include schema/local.mk
include systemd/local.mk
include tests/local.mk
include tests/fleet/local.mk
include tests/fuzz/local.mk
include tests/package/local.mk
include tests/bench/local.mk
include tests/vm/local.mk
