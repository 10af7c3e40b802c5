/* The daemon's settings: defaults, then the config file, then the command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/error.h"

struct config {
	/* Where the settings came from. These are borrowed, and must outlive the config. */
	int argc;
	char **argv;
	const char *file; /* it need not exist, if it is the default one */

	char *socket;
	char *state_dir;
	char *events; /* a list, or "auto" */
	char *events_origin; /* "FILE line N" if a file gave them, since they are checked later */
	unsigned int rate;
	int64_t interval; /* nanoseconds; a whole number of seconds */
	char *only_cgroup; /* NULL for the whole host */
	char *container_logs;
	char *cpus; /* as sysfs writes a list of them; NULL for all */
	bool stacks;
	uint64_t unwind_memory;
	bool runtimes;
	bool probes;
	bool count_instructions;
	bool ignore_kernel_version;
	uint64_t max_disk;
	double max_cpu; /* in percent of the host's CPUs */
	char *run_as; /* NULL for cachemon, else nobody */
	char *debuginfod; /* URLs with spaces between; NULL for off */
	char *metrics; /* as address_format() gives it; NULL for off */
	bool metrics_detail;
	char *metrics_token_file; /* NULL to ask for no token */
};

/* The words in BPF's pool of unwind tables, which must be a power of two. */
static inline uint32_t config_unwind_words(const struct config *config)
{
	return (UINT64_C(1) << (63 - __builtin_clzll(config->unwind_memory))) / sizeof(uint32_t);
}

enum config_action {
	CONFIG_RUN,
	CONFIG_CHECK,
	CONFIG_HELP,
	CONFIG_VERSION,
};

/* Returns the action that the command line asks for. Clear `config` even after a failure. */
int config_load(struct config *config, int argc, char **argv, struct error *error);
/* From the same command line, and the same file as it is now. */
int config_load_again(const struct config *old, struct config *config, struct error *error);
void config_clear(struct config *config);

/* The names of the settings that differ, with commas between, to free; NULL if none does. */
char *config_differences(const struct config *a, const struct config *b);

/* The settings in force, as a config file. */
void config_print(const struct config *config, FILE *out);
void config_print_help(FILE *out);
