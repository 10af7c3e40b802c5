/* Reading /proc, always below a directory descriptor that the caller supplies. Any thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum procfs_stat {
	PROCFS_STAT_USER_TIME = 14,
	PROCFS_STAT_CHILDREN_SYSTEM_TIME = 17,
	PROCFS_STAT_STARTED = 22,
};

struct procfs_mapping {
	uint64_t start;
	uint64_t end;
	char link[64]; /* "map_files/START-END" */
	char path[PATH_MAX + 128]; /* "" if it is anonymous */
};

/* NULL on failure. */
FILE *procfs_open(int directory, const char *path);
/* The whole of a small file, which the caller frees; NULL on failure. */
char *procfs_read(int directory, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The number on the line "name: number"; 0 if there is none or `text` is NULL. */
uint64_t procfs_field(const char *text, const char *name);
uint64_t procfs_stat_field(const char *text, int number);
bool procfs_next_mapping(FILE *maps, struct procfs_mapping *mapping);
