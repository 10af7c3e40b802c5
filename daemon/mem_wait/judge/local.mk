libdaemon_a_SOURCES += \
	%D%/accesses.c %D%/cause.c %D%/evidence.c %D%/hardware.c %D%/mem_wait.c \
	%D%/recipe_loader.c %D%/sharing.c %D%/sites.c %D%/spread.c %D%/verdict.c

UNIT_TESTS += tests/unit/server/test_accesses tests/unit/server/test_recipe_loader \
	tests/unit/server/test_spread
