libclient_a_SOURCES += \
	%D%/annotate.c %D%/changes.c %D%/diff.c %D%/events.c %D%/export.c %D%/icache.c %D%/layout.c %D%/mark.c \
	%D%/order.c %D%/pause.c %D%/query.c %D%/record.c %D%/seal.c %D%/stat.c %D%/status.c \
	%D%/top.c %D%/topdown.c %D%/types.c %D%/web.c %D%/why.c
