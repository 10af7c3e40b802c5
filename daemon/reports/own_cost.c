#include "reports/own_cost.h"

#include "common/procfs.h"

/* The processes share their code, so only the largest set of file pages is counted. */
struct own_cost own_cost_measure(int proc, const struct health *health)
{
	uint64_t ticks = 0, private_kib = 0, shared_kib = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(health->pids); i++) {
		g_autofree char *stat = procfs_read(proc, "%d/stat", health->pids[i]);
		g_autofree char *status = procfs_read(proc, "%d/status", health->pids[i]);

		for (int field = PROCFS_STAT_USER_TIME; field <= PROCFS_STAT_CHILDREN_SYSTEM_TIME;
		     field++)
			ticks += procfs_stat_field(stat, field);
		private_kib += procfs_field(status, "RssAnon");
		shared_kib = MAX(shared_kib, procfs_field(status, "RssFile"));
	}
	return (struct own_cost){ (double)ticks / sysconf(_SC_CLK_TCK),
				  (private_kib + shared_kib) * 1024 + health->bpf_bytes };
}
