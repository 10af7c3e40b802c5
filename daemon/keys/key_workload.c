/* The keys of a fleet: pods, and workloads, which gather replicas, instances and restarts. */
#include <string.h>

#include "common/wire.h"
#include "keys/key.h"

static void identify_workload(void *state G_GNUC_UNUSED, const struct sample *sample,
			      GByteArray *identity)
{
	g_autofree char *workload = process_workload(sample->process);

	wire_put_string(identity, workload);
}

static void describe_workload(void *state G_GNUC_UNUSED, const struct sample *sample,
			      json_object *row)
{
	g_autofree char *workload = process_workload(sample->process);

	json_set_text(row, "workload", workload);
}

const struct key workload_key = {
	.id = KEY_workload,
	.subject = KEY_OF_PROCESS,
	.details = DETAIL_PROCESS,
	.spoiled_by = SPOILS_CGROUPS | SPOILS_PODS,
	.identify = identify_workload,
	.describe = describe_workload,
};

static bool matches_workload(const char *pattern, const struct process *process)
{
	g_autofree char *workload = process_workload(process);
	g_autofree char *service = g_strconcat(pattern, ".service", NULL);
	const char *slash = process->pod ? strchr(workload, '/') : NULL;

	return pattern_matches(pattern, workload) ||
	       (slash ? pattern_matches(pattern, slash + 1) : pattern_matches(service, workload));
}

const struct filter workload_filter = {
	.id = FILTER_workload,
	.spoiled_by = SPOILS_CGROUPS | SPOILS_PODS,
	.has_process = matches_workload,
};

static const struct pod *pod_of(const struct sample *sample)
{
	static const struct pod none;

	return sample->process->pod ?: &none;
}

static void identify_pod(void *state G_GNUC_UNUSED, const struct sample *sample,
			 GByteArray *identity)
{
	wire_put_string(identity, pod_of(sample)->namespace ?: "");
	wire_put_string(identity, pod_of(sample)->name ?: "");
	wire_put_string(identity, pod_of(sample)->container ?: "");
}

/* So that `diff` sets a pod beside the one that replaced it. */
static void identify_replica(void *state G_GNUC_UNUSED, const struct sample *sample,
			     GByteArray *identity)
{
	wire_put_string(identity, pod_of(sample)->workload ?: "");
	wire_put_string(identity, pod_of(sample)->container ?: "");
}

static void describe_pod(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_text(row, "namespace", pod_of(sample)->namespace);
	json_set_text(row, "pod", pod_of(sample)->name);
	json_set_text(row, "container", pod_of(sample)->container);
}

const struct key pod_key = {
	.id = KEY_pod,
	.subject = KEY_OF_PROCESS,
	.details = DETAIL_PROCESS,
	.spoiled_by = SPOILS_CGROUPS | SPOILS_PODS,
	.identify = identify_pod,
	.identify_loosely = identify_replica,
	.describe = describe_pod,
};

#define MOST_POD_PARTS 3

static int check_pod(const char *pattern, struct error *error)
{
	g_auto(GStrv) parts = g_strsplit(pattern, "/", MOST_POD_PARTS + 1);

	if (g_strv_length(parts) > MOST_POD_PARTS)
		return error_set(
			error, EINVAL,
			"pod: give NAME, NAMESPACE/NAME or NAMESPACE/NAME/CONTAINER, not '%.100s'",
			pattern);
	return 0;
}

static bool matches_pod(const char *pattern, const struct process *process)
{
	g_auto(GStrv) parts = g_strsplit(pattern, "/", MOST_POD_PARTS);
	const struct pod *pod = process->pod;

	if (!pod || !parts[0])
		return false;
	if (!parts[1])
		return pattern_matches(parts[0], pod->name);
	return pattern_matches(parts[0], pod->namespace) && pattern_matches(parts[1], pod->name) &&
	       (!parts[2] || pattern_matches(parts[2], pod->container ?: ""));
}

const struct filter pod_filter = {
	.id = FILTER_pod,
	.spoiled_by = SPOILS_CGROUPS | SPOILS_PODS,
	.check = check_pod,
	.has_process = matches_pod,
};
