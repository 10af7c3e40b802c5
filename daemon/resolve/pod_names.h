/* From a cgroup to its pod's names, by the kubelet's links. Event-loop thread only. */
#pragma once

#include "ipc/messages.h"
#include "ipc/problems.h"
#include "model/pod.h"

struct pod_names;

/* Both arguments must outlive it. */
struct pod_names *pod_names_create(const char *folder, struct problems *problems);
void pod_names_destroy(struct pod_names *names);

void pod_names_take_link(struct pod_names *names, const struct pod_link_message *link);
void pod_names_take_folder(struct pod_names *names, int32_t state);

/* Borrowed until the next call; NULL if it has none yet. */
struct pod *pod_names_find(struct pod_names *names, const char *cgroup);
/* The pods that were asked for too early and are known now, by cgroup; else NULL. A new table. */
GHashTable *pod_names_tick(struct pod_names *names, int64_t now);
