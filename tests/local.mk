# A unit test is tests/unit/test_NAME.c, added to UNIT_TESTS by the local.mk of the code it tests.
LDADD = $(DAEMON_LIBS) $(CMOCKA_LIBS)

if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
endif
TESTS = $(check_PROGRAMS)
EXTRA_DIST += tests/unit/unit.h
