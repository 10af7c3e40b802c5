libdaemon_a_SOURCES += \
	%D%/arm64.c %D%/loop.c %D%/site_code.c %D%/site_recipe.c %D%/trace.c %D%/x86.c

UNIT_TESTS += tests/unit/inspector/test_glance tests/unit/inspector/test_site_recipe
