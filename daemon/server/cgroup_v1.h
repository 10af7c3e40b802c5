/* BPF reads only a process's cgroup v2 path. What does its /proc/PID/cgroup say that this misses?
 */
#pragma once

enum cgroup_v1_loss {
	CGROUP_V1_ABSENT, /* the host has no v1 hierarchy */
	CGROUP_V1_ADDS_NOTHING,
	CGROUP_V1_HIDES_UNIT,
	CGROUP_V1_HIDES_CONTAINER,
};

enum cgroup_v1_loss cgroup_v1_judge(const char *text);
