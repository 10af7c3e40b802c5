libdaemon_a_SOURCES += \
	%D%/jit_search.c %D%/jit_survey.c %D%/lineage.c \
	%D%/open_debug.c %D%/open_jit.c %D%/open_jvm.c %D%/open_mapped.c %D%/opener.c \
	%D%/pod_links.c %D%/target.c
