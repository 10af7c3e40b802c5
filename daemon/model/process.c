#include "model/process.h"

#include <glib.h>
#include <string.h>

#include "bpf/shared/samples.h"

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12

static void process_clear(void *element)
{
	g_free((char *)((struct process *)element)->cgroup);
}

struct process *process_create(const struct process *model)
{
	struct process *process = g_atomic_rc_box_dup(sizeof(*model), (void *)model);

	process->comm[COMM_SIZE - 1] = '\0';
	process->cgroup = g_strdup(model->cgroup ?: "/");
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

/* "docker-ID.scope" under systemd; otherwise a bare ID below a folder that may name the runtime. */
static char *container_name(const char *part, const char *parent)
{
	const char *dash = strrchr(part, '-');
	const char *id = dash ? dash + 1 : part;

	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_LENGTH)
		return NULL;
	if (!dash)
		return g_strdup_printf("%s:%.*s",
				       g_str_equal(parent, "docker") ? parent : "container",
				       SHORT_ID_LENGTH, id);
	if (g_str_has_prefix(part, "libpod-") && !g_str_has_prefix(part, "libpod-conmon-"))
		return g_strdup_printf("podman:%.*s", SHORT_ID_LENGTH, id);
	return g_strdup_printf("%.*s:%.*s", (int)(dash - part), part, SHORT_ID_LENGTH, id);
}

char *cgroup_name(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	const char *unit = NULL;

	for (int i = 0; parts[i]; i++) {
		char *container = container_name(parts[i], i ? parts[i - 1] : "");

		if (container)
			return container;
		if (g_str_has_prefix(parts[i], "lxc.payload."))
			return g_strconcat("lxc:", parts[i] + strlen("lxc.payload."), NULL);
		if (g_str_has_suffix(parts[i], ".service") || g_str_has_suffix(parts[i], ".scope"))
			unit = parts[i];
	}
	return g_strdup(unit ?: path);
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
