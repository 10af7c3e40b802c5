/* The keys that say who was sampled. */
#include "common/clock.h"
#include "common/wire.h"
#include "keys/key.h"

static void identify_process(void *state G_GNUC_UNUSED, const struct sample *sample,
			     GByteArray *identity)
{
	wire_put_varint(identity, sample->process->id);
}

static void identify_comm(void *state G_GNUC_UNUSED, const struct sample *sample,
			  GByteArray *identity)
{
	wire_put_string(identity, sample->process->comm);
}

static void describe_process(void *state, const struct sample *sample, json_object *row)
{
	const struct profile *profile = state;
	const struct process *process = sample->process;
	g_autofree char *id = g_strdup_printf("%016" G_GINT64_MODIFIER "x", process->id);
	uint32_t pid = selection_pid_of(&profile->selection, process);

	if (pid)
		json_set_int(row, "pid", pid);
	else
		json_set_null(row, "pid");
	json_set_text(row, "comm", process->comm);
	json_set_int(row, "started", process->started / NS_PER_S);
	json_set_int(row, "uid", process->uid);
	json_set_text(row, "process_id", id);
}

const struct key process_key = {
	.name = "process",
	.details = DETAIL_PROCESS | DETAIL_PID,
	.members = (const char *const[]){ "pid", "comm", "started", "uid", "process_id", NULL },
	.identify = identify_process,
	.identify_loosely = identify_comm,
	.describe = describe_process,
};

static void describe_comm(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_text(row, "comm", sample->process->comm);
}

const struct key comm_key = {
	.name = "comm",
	.details = DETAIL_PROCESS,
	.members = (const char *const[]){ "comm", NULL },
	.identify = identify_comm,
	.describe = describe_comm,
};

static void identify_cgroup(void *state G_GNUC_UNUSED, const struct sample *sample,
			    GByteArray *identity)
{
	wire_put_string(identity, sample->process->cgroup);
}

static void describe_cgroup(void *state G_GNUC_UNUSED, const struct sample *sample,
			    json_object *row)
{
	g_autofree char *name = cgroup_name(sample->process->cgroup);

	json_set_text(row, "cgroup", sample->process->cgroup);
	json_set_text(row, "cgroup_name", name);
}

const struct key cgroup_key = {
	.name = "cgroup",
	.details = DETAIL_PROCESS,
	.members = (const char *const[]){ "cgroup", "cgroup_name", NULL },
	.identify = identify_cgroup,
	.describe = describe_cgroup,
};
