AC_INIT([cachemon], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([common/error.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign serial-tests subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AS_CASE([$host_cpu],
	[x86_64], [BPF_ARCH=x86],
	[aarch64], [BPF_ARCH=arm64],
	[AC_MSG_ERROR([cachemon runs on x86-64 and arm64, not on $host_cpu])])
AC_SUBST([BPF_ARCH])

dnl Every problem is gathered first, so that one message names them all.
missing=
unfit=
dnl UNFIT(sentence)
AC_DEFUN([UNFIT], [unfit="$unfit
  $1"])
dnl NEED_LIBRARY(variable prefix, pkg-config module, Debian package, oldest version, first too new)
AC_DEFUN([NEED_LIBRARY], [
	PKG_CHECK_MODULES([$1], [$2[]m4_ifval([$4], [ >= $4])m4_ifval([$5], [ $2 < $5])], [], [
		AS_IF([$PKG_CONFIG --exists $2 2>/dev/null],
			[found=$($PKG_CONFIG --modversion $2)
			UNFIT([$2 is version $found, but $4 or later is needed[]m4_ifval([$5],
				[[, and older than $5]]) ($3)])],
			[missing="$missing $3"])])])
dnl NEED_PROGRAM(variable, name unless the variable gives one, Debian package, further checks)
AC_DEFUN([NEED_PROGRAM], [
	AC_ARG_VAR([$1], [path of $3])
	AC_PATH_PROGS([$1], [${$1:-$2}], [], [$PATH:/usr/sbin:/sbin])
	AS_IF([test -z "$$1"], [missing="$missing $3"], [$4])])

NEED_PROGRAM([CLANG], [clang], [clang], [
	found=$($CLANG -dM -E -x c /dev/null 2>&AS_MESSAGE_LOG_FD | sed -n 's/.* __clang_major__ //p')
	AS_IF([test -z "$found"], [UNFIT([$CLANG does not run as clang; set CLANG to one that does])],
		[test "$found" -lt 14],
		[UNFIT([$CLANG is version $found, but 14 or later is needed; set CLANG to a newer one])],
		[! $CLANG -target bpf -S -o - -x c /dev/null >&AS_MESSAGE_LOG_FD 2>&1],
		[UNFIT([$CLANG was built without the BPF target; set CLANG to one that has it])])])
NEED_PROGRAM([BPFTOOL], [bpftool], [bpftool], [
	AS_IF([! $BPFTOOL gen help 2>&1 | grep -q 'gen object'],
		[found=$($BPFTOOL version 2>&1 | sed -n '/./{p;q;}')
		UNFIT([$BPFTOOL ($found) has no 'gen object'; 5.13 or later is needed])])])
NEED_PROGRAM([PYTHON3], [python3], [python3], [
	AS_IF([! $PYTHON3 -c 'import sys; sys.exit(sys.version_info < (3, 9))'],
		[UNFIT([$PYTHON3 is $($PYTHON3 --version 2>&1), but 3.9 or later is needed])])])
NEED_LIBRARY([GLIB], [glib-2.0], [libglib2.0-dev], [2.68])
NEED_LIBRARY([JSON], [json-c], [libjson-c-dev], [0.14])
NEED_LIBRARY([CURSES], [ncursesw], [libncurses-dev])
NEED_LIBRARY([BPF], [libbpf], [libbpf-dev], [1.1])
NEED_LIBRARY([EVENT], [libevent], [libevent-dev], [2.1])
NEED_LIBRARY([SQLITE], [sqlite3], [libsqlite3-dev], [3.34])
NEED_LIBRARY([ELF], [libelf], [libelf-dev])
NEED_LIBRARY([DW], [libdw], [libdw-dev], [0.171])
NEED_LIBRARY([CAPSTONE], [capstone], [libcapstone-dev], [4], [6])
NEED_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
NEED_LIBRARY([LZMA], [liblzma], [liblzma-dev])
NEED_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
NEED_LIBRARY([SECCOMP], [libseccomp], [libseccomp-dev])
NEED_LIBRARY([CAP], [libcap], [libcap-dev])
NEED_LIBRARY([SYSTEMD], [libsystemd], [libsystemd-dev])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
	[missing="$missing libiberty-dev"])
AC_COMPUTE_INT([glibc], [__GLIBC__ * 1000 + __GLIBC_MINOR__], [#include <features.h>], [glibc=])
AS_IF([test -z "$glibc"], [UNFIT([the C library is not glibc, but glibc 2.34 or later is needed])],
	[test "$glibc" -lt 2034],
	[UNFIT([glibc is version $((glibc / 1000)).$((glibc % 1000)), but 2.34 or later is needed])])
AS_IF([test -n "$missing"], [UNFIT([missing packages (as Debian names them):$missing])])
AS_IF([test -n "$unfit"], [AC_MSG_ERROR([cachemon cannot be built here:$unfit])])

dnl So that the compiler warns of a call that the oldest GLib lacks.
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_68], [The oldest GLib that will do])
AC_DEFINE([GLIB_VERSION_MAX_ALLOWED], [GLIB_VERSION_2_68], [The newest GLib whose calls are used])

AM_CONDITIONAL([NATIVE_BUILD], [test "$cross_compiling" != yes])

dnl Only the tests need these.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_CHECK_LIB([pfm], [pfm_initialize], [
	AC_SUBST([PFM_LIBS], [-lpfm])
	AC_DEFINE([HAVE_LIBPFM], [1], [Whether libpfm4 is there to check encodings against])])

AC_ARG_ENABLE([system-tests],
	[AS_HELP_STRING([--disable-system-tests], [let make check run only the unit tests])])
AM_CONDITIONAL([SYSTEM_TESTS], [test "$enable_system_tests" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers=LIST],
	[for testing only: address,undefined or thread])], [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])
AS_IF([test "$enable_sanitizers" != no], [
	AC_SUBST([SANITIZE],
		["-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"])
	saved_CFLAGS=$CFLAGS
	CFLAGS="$CFLAGS $SANITIZE"
	AC_LINK_IFELSE([AC_LANG_PROGRAM()], [],
		[AC_MSG_ERROR([$CC cannot build with -fsanitize=$enable_sanitizers; see config.log])])
	CFLAGS=$saved_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
