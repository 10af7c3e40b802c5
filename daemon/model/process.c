#include "model/process.h"

#include <glib.h>
#include <string.h>

#include "bpf/shared/samples.h"

static void process_clear(void *element)
{
	struct process *process = element;

	g_free((char *)process->cgroup);
	pod_unref(process->pod);
}

struct process *process_create(const struct process *model)
{
	struct process *process = g_atomic_rc_box_dup(sizeof(*model), (void *)model);

	process->comm[COMM_SIZE - 1] = '\0';
	process->cgroup = g_strdup(model->cgroup ?: "/");
	model_ref(process->pod);
	return process;
}

void process_unref(struct process *process)
{
	if (process)
		g_atomic_rc_box_release_full(process, process_clear);
}

uint32_t process_pid_in(const struct process *process, uint32_t namespace)
{
	if (!namespace)
		return process->pid;
	for (int i = 0; i < INNER_PID_LEVELS; i++)
		if (process->inner[i].namespace == namespace)
			return process->inner[i].pid;
	return 0;
}

char *process_workload(const struct process *process)
{
	if (process->pod)
		return g_strdup(process->pod->workload);
	/* A kernel thread's name goes on with its CPU, as in "kworker/3:1". */
	return cgroup_workload(process->cgroup)
		       ?: g_strndup(process->comm, strcspn(process->comm, "/") ?: COMM_SIZE);
}

char *process_workload_label(const struct process *process)
{
	if (process->pod || process_is_rest_of_user(process))
		return process_workload(process);
	/* Its container's id would be a new series at each start. */
	if (cgroup_ids(process->cgroup).is_kubernetes)
		return g_strdup("[unnamed pod]");
	/* Any user can make up names without end, and those of NFS's threads hold an address. */
	return cgroup_workload(process->cgroup) ?: g_strdup(NO_UNIT);
}

char *path_parts_join(const char *parts, size_t size)
{
	GString *path = g_string_new(NULL);

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(parts + at, size - at);
		/* The root of a filesystem that is not mounted is named "/". */
		if (!length || parts[at] == '/')
			continue;
		g_string_prepend_len(path, parts + at, length);
		g_string_prepend_c(path, '/');
	}
	if (size >= PATH_PARTS_SIZE)
		g_string_prepend(path, "...");
	return g_string_free(path->len ? path : g_string_append_c(path, '/'), FALSE);
}
