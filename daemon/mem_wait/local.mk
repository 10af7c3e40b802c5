libdaemon_a_SOURCES += \
	%D%/private_cache.c %D%/recipe.c %D%/recipe_map.c

UNIT_TESTS += tests/unit/test_private_cache
