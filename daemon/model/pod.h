/* A container of a Kubernetes pod, by name. Shared as the things of model/code.h are. */
#pragma once

#include "model/code.h"

struct pod {
	const char *namespace;
	const char *name;
	const char *container; /* NULL for the pod's sandbox, or for the runtime's own helpers */
	const char *workload; /* NAMESPACE/NAME */
};

struct pod *pod_create(const struct pod *model);
void pod_unref(struct pod *pod);
DEFINE_AUTO(pod, pod_unref)

/* Either may be NULL. */
bool pod_is_same(const struct pod *a, const struct pod *b);

/* Whether it gives a name that `than` lacks. Either may be NULL. */
static inline bool pod_says_more(const struct pod *pod, const struct pod *than)
{
	return pod && (!than || (pod->container && !than->container));
}

/*
 * A pod's name less what its controller added, to free. `node` is this node's name, or NULL if the
 * pod is known not to be a static one.
 */
char *pod_name_of_owner(const char *name, const char *node);
