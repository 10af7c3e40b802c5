libdaemon_a_SOURCES += \
	%D%/copy_job.c %D%/elf_file.c %D%/identity.c %D%/job.c

EXTRA_DIST += %D%/jobs.def
