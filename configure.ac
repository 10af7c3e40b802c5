AC_INIT([cachemon], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([daemon/base/error.h])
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

dnl Everything missing is gathered first, so that one message names it all.
missing=
dnl NEED_LIBRARY(variable prefix, pkg-config module, Debian package)
AC_DEFUN([NEED_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
dnl NEED_PROGRAM(variable, names, Debian package)
AC_DEFUN([NEED_PROGRAM], [
	AC_ARG_VAR([$1], [path of $3])
	AC_PATH_PROGS([$1], [$2], [], [$PATH:/usr/sbin:/sbin])
	AS_IF([test -z "$$1"], [missing="$missing $3"])])

NEED_PROGRAM([CLANG], [clang], [clang])
NEED_PROGRAM([BPFTOOL], [bpftool], [bpftool])
NEED_PROGRAM([PYTHON3], [python3], [python3])
NEED_LIBRARY([GLIB], [glib-2.0 >= 2.68], [libglib2.0-dev])
NEED_LIBRARY([JSON], [json-c >= 0.15], [libjson-c-dev])
NEED_LIBRARY([CURSES], [ncursesw], [libncurses-dev])
NEED_LIBRARY([BPF], [libbpf >= 1.1], [libbpf-dev])
NEED_LIBRARY([EVENT], [libevent >= 2.1], [libevent-dev])
NEED_LIBRARY([SQLITE], [sqlite3 >= 3.35], [libsqlite3-dev])
NEED_LIBRARY([ELF], [libelf], [libelf-dev])
NEED_LIBRARY([DW], [libdw], [libdw-dev])
NEED_LIBRARY([CAPSTONE], [capstone >= 4], [libcapstone-dev])
NEED_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
NEED_LIBRARY([LZMA], [liblzma], [liblzma-dev])
NEED_LIBRARY([SECCOMP], [libseccomp], [libseccomp-dev])
NEED_LIBRARY([CAP], [libcap], [libcap-dev])
NEED_LIBRARY([SYSTEMD], [libsystemd], [libsystemd-dev])
AC_CHECK_LIB([iberty], [cplus_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
	[missing="$missing libiberty-dev"])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([missing packages (as Debian names them):$missing])])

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
