libdaemon_a_SOURCES += \
	%D%/annotate.c %D%/annotation.c %D%/code_profile.c %D%/comparison.c %D%/diff.c \
	%D%/field_counts.c %D%/icache.c %D%/layout.c %D%/layout_search.c %D%/order.c \
	%D%/own_cost.c %D%/query.c %D%/ratios.c %D%/sides.c %D%/status.c %D%/top.c %D%/tree.c \
	%D%/types.c
