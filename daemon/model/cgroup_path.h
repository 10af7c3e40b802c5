/* What a cgroup's path says of the unit, the container and the pod that it stands for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64
/* A pod's UID is spelt in several ways, so it is compared by its hex digits alone. */
#define POD_UID_LENGTH 32

struct cgroup_ids {
	char container[CONTAINER_ID_LENGTH + 1]; /* empty if it is in none */
	char pod[POD_UID_LENGTH + 1]; /* likewise */
	bool is_monitor; /* it holds the runtime's helper for that container */
	bool is_kubernetes;
};

struct cgroup_ids cgroup_ids(const char *path);
/* Where its pod's node runs, such as in a container. To free; NULL if it is in no pod. */
char *cgroup_above_pod(const char *path);
/* False if these bytes are no UID. */
bool pod_uid_parse(const char *text, size_t length, char uid[POD_UID_LENGTH + 1]);

/* Its unit or container, else the path, to free: "nginx.service", "docker:0123456789ab". */
char *cgroup_name(const char *path);
/* The same less any instance or serial number, to free; NULL if it is in neither. */
char *cgroup_workload(const char *path);
