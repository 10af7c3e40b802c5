libdaemon_a_SOURCES += \
	%D%/recipe.c %D%/recipe_map.c
