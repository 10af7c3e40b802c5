#include "export/origin.h"

#include <sys/utsname.h>

#include "pmu/pmu.h"

int origin_init(struct origin *origin, struct query *query)
{
	const char *name = json_get_text(query->params, "host");
	AUTO(pmu_host) *machine = NULL;
	struct utsname system;

	if (name && (!*name || strlen(name) > MAX_HOST_NAME))
		return error_set(&query->error, EINVAL, "host: give a name of 1 to %d bytes",
				 MAX_HOST_NAME);
	uname(&system);
	machine = pmu_host_create("/");
	g_strlcpy(origin->host, name ?: system.nodename, sizeof(origin->host));
	g_strlcpy(origin->cpu, pmu_host_cpu(machine), sizeof(origin->cpu));
	return 0;
}

void origin_describe(const struct origin *origin, const struct event *event, json_object *row)
{
	json_set_text(row, "host", origin->host);
	/* A hardware event remembers the CPU that counted it, which a VM may since have left. */
	json_set_text(row, "cpu_model", event->cpu[0] ? event->cpu : origin->cpu);
}
