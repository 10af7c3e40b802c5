/*
 * Loads the BPF programs as the daemon would on a host with counters, and holds them until it is
 * killed. The verifier skips what the settings turn off, and the x86 emulator has no counters.
 */
#include <stdio.h>
#include <unistd.h>

#include "bpf/shared/samples.h"
#include "mem_wait/probe_setup.h"
#include "sampler.skel.h"
#include "sampler/bpf_load.h"

int main(void)
{
	struct sampler *bpf = sampler__open();
	struct settings *settings;

	if (!bpf)
		return 1;
	settings = (struct settings *)&bpf->rodata->settings;
	*settings = (struct settings){ .seed = 1,
				       .kernel_text = 1,
				       .wake_bytes = 1,
				       .page_shift = 12,
				       .only_cgroup = true,
				       .stacks = true,
				       .hardware_events = MAX_EVENTS - 2,
				       .counts_activity = true,
				       .cycles_event = MAX_EVENTS - 2,
				       .instructions_event = MAX_EVENTS - 1 };
	probe_setup(bpf, 0, 1, true);
	if (bpf_load_size_unwind_pool(bpf, 1 << 20) || sampler__load(bpf))
		return 1;
	puts("loaded");
	fflush(stdout);
	return pause();
}
