/*
 * A process under one owner and in one cgroup. Several of these share an `id` if it changed user,
 * cgroup or name; reports show the name that it had last. Shared as those of model/code.h are.
 */
#pragma once

#include <stddef.h>

#include "bpf/shared/samples.h"
#include "model/cgroup_path.h"
#include "model/code.h"
#include "model/pod.h"

#define INNER_PID_LEVELS (MAX_PID_LEVELS - 1)
#define NO_UNIT "[no unit]"

struct process {
	uint64_t id; /* one boot, pid, start and exec; below 2^63 */
	uint64_t life; /* the same without the exec */
	int64_t started; /* on the wall clock */
	int64_t named; /* when it had `comm`, on CLOCK_BOOTTIME */
	uint32_t pid; /* in the daemon's namespace; 0 for small processes folded together */
	uint32_t uid;
	struct namespace_pid inner[INNER_PID_LEVELS]; /* its pids in namespaces within that one */
	char comm[COMM_SIZE];
	const char *cgroup;
	struct pod *pod; /* NULL if it is in none, or if that has no name yet */
	int64_t folded_at; /* the end of the last bucket in which it was folded away; else 0 */
};

struct process *process_create(const struct process *model);
void process_unref(struct process *process);
DEFINE_AUTO(process, process_unref)

/* It stands for all of a user's programs that were too small to keep apart. */
static inline bool process_is_rest_of_user(const struct process *process)
{
	return !process->pid && !*process->cgroup;
}

/* Its pid in the namespace with this inode number, 0 being the daemon's; 0 if it is outside. */
uint32_t process_pid_in(const struct process *process, uint32_t namespace);

/*
 * What stays the same across its restarts and replicas: its pod's owner, or its unit less any
 * instance or serial, or its container, or else its own name. The caller frees it.
 */
char *process_workload(const struct process *process);
/* The same for a server that makes a series of each value, so it is never a process's name. */
char *process_workload_label(const struct process *process);

/* Joins the names that BPF sent, the innermost first. A path that was cut starts with "...". */
char *path_parts_join(const char *parts, size_t size);
