/* Config files. One is refused with a reason, or its settings can be printed. */
#include "config/config.h"

#include "common/cleanup.h"
#include "fuzz.h"

static void prepare(void)
{
	static const char utf16[] = "\xff\xfer\0a\0t\0e\0=\0009\0";

	fuzz_seed(utf16, sizeof(utf16) - 1);
	fuzz_seed_texts((const char *[]){
		"\ufeff# comment\r\nRate = 997 Hz\r\nMAX_DISK: 64 MiB ; why\r\nstacks = off\r\n",
		"events = \"cpu-clock, page-faults/period=1/\"\ninterval = 1m\nrun-as = 'nobody'\n",
		"socket=/run/x\nstate-dir=\u201c/a b\u201d\nonly-cgroup=/c\ndebuginfod=off\n",
		NULL });
}

static void run(struct wire input)
{
	AUTO_FD int file = fuzz_file(input);
	g_autofree char *option = g_strdup_printf("--config=/proc/self/fd/%d", file);
	struct error error = { "" };
	struct config config;

	if (config_load(&config, 2, (char *[]){ "cachemond", option }, &error) < 0) {
		g_assert(error.text[0]);
	} else {
		g_autoptr(FILE) nowhere = fopen("/dev/null", "we");

		g_assert(config.rate && config.interval > 0 && config.max_disk);
		g_assert(*config.socket && *config.state_dir && *config.events);
		config_print(&config, nowhere);
	}
	config_clear(&config);
}

const struct fuzz_target fuzz_config = { "config", prepare, run };
