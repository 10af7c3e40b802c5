#include "sampler/activity.h"

#include <bpf/bpf.h>
#include <glib.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "sampler.skel.h"

/* Two for each process that runs on a CPU within a second. */
#define ENTRIES_A_CPU 256
#define MIN_ENTRIES 4096

/* arm64 has no flag that tells. */
static bool is_in_virtual_machine(void)
{
#ifdef __x86_64__
	unsigned int eax, ebx, ecx = 0, edx;

	__get_cpuid(1, &eax, &ebx, &ecx, &edx);
	return ecx >> 31;
#else
	return false;
#endif
}

int activity_prepare(struct sampler *bpf, const struct event_list *events, int cpus)
{
	struct settings *settings = (struct settings *)&bpf->rodata->settings;
	uint32_t entries = MAX(cpus * ENTRIES_A_CPU, MIN_ENTRIES);

	settings->counts_activity = true;
	settings->in_virtual_machine = is_in_virtual_machine();
	settings->cycles_event = event_list_cycles(events);
	settings->instructions_event = event_list_instructions(events);
	return bpf_map__set_max_entries(bpf->maps.activity_even, entries)
		       ?: bpf_map__set_max_entries(bpf->maps.activity_odd, entries);
}

int activity_start(struct sampler *bpf)
{
	if (!bpf->rodata->settings.counts_activity)
		return 0;
	bpf->links.on_task_change = bpf_program__attach(bpf->progs.on_task_change);
	return bpf->links.on_task_change ? 0 : -errno;
}

int activity_lend_counter(struct sampler *bpf, unsigned int event, int cpu, int counter)
{
	bool cycles = event == bpf->rodata->settings.cycles_event;
	int map = bpf_map__fd(cycles ? bpf->maps.cycle_counters : bpf->maps.instruction_counters);

	return counter < 0 ? bpf_map_delete_elem(map, &cpu)
			   : bpf_map_update_elem(map, &cpu, &counter, BPF_ANY);
}
