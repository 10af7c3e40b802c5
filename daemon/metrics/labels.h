/*
 * What the metrics call a process. None of these depends on its pid or its own name, so all the
 * processes of a cgroup share them.
 */
#pragma once

#include "model/process.h"

struct labeller;

struct labeller *labeller_create(void);
void labeller_destroy(struct labeller *labeller);

/* Each returns a list of labels, such as `service="a.service"`, which the caller frees. */
char *labels_of_service(const struct labeller *labeller, const struct process *process);
char *labels_of_workload(const struct process *process);
/* NULL if it is in no pod, or the pod has no name yet. */
char *labels_of_pod(const struct process *process);

/* Whether two processes are sure to have the same labels. They are then in one cgroup. */
bool labels_are_same(const struct process *a, const struct process *b);
