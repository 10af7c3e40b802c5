#include "service/surroundings.h"

#include <sys/stat.h>

/* The kernel's PROC_PID_INIT_INO. */
#define HOST_PID_NAMESPACE 0xeffffffcU

static void check_pid_namespace(int proc, struct problems *problems)
{
	struct stat namespace;

	if (fstatat(proc, "self/ns/pid", &namespace, 0) == 0 &&
	    namespace.st_ino != HOST_PID_NAMESPACE)
		problems_raise(problems, PROBLEM_HOST_HIDDEN, "", SPOILS_PROCESSES,
			       "The daemon is in a PID namespace of its own, and samples only the "
			       "processes inside it. To sample the host, start it with "
			       "--pid=host (Docker, Podman) or hostPID: true (Kubernetes).");
}

static void check_shortfall(const struct sampling *sampling, const struct config *config,
			    struct problems *problems)
{
	const char *shortfall = sampling_shortfall(sampling);
	bool lost_stacks = config->stacks && !sampling_has_stacks(sampling);

	if (shortfall)
		problems_raise(problems, PROBLEM_BPF_PART_REFUSED, "",
			       lost_stacks ? SPOILS_STACKS : 0, "%s", shortfall);
}

void surroundings_check(int proc, const struct sampling *sampling, const struct config *config,
			struct problems *problems)
{
	check_pid_namespace(proc, problems);
	check_shortfall(sampling, config, problems);
}

void surroundings_follow_cgroup(struct sampling *sampling, const struct config *config,
				struct problems *problems)
{
	struct error error;

	if (config->only_cgroup &&
	    sampling_follow_cgroup(sampling, config->only_cgroup, &error) < 0)
		problems_raise(problems, PROBLEM_CGROUP_LOST, "", SPOILS_SAMPLES,
			       "Nothing is sampled until the cgroup is made again (%s).",
			       error.text);
	else
		problems_clear(problems, PROBLEM_CGROUP_LOST, "",
			       "the cgroup is back, and is sampled");
}
