#include "resolve/pod_names.h"

#include <string.h>

#include "common/containers.h"
#include "model/batch.h"

#define MAX_KNOWN 32768
#define MAX_AWAITED 4096
/* After its link has gone and it was last sampled. */
#define KNOWN_FOR (3 * POD_LINKS_REPEAT)
#define SWEEP_EVERY (60 * NS_PER_S)
/* The kubelet cuts a long link's name. A shorter rest of an id might be another container's. */
#define SHORTEST_ID 8
/* A node's first container starts before the folder has a link. */
#define FOLDER_PATIENCE (2 * NS_PER_S)

struct known {
	struct pod *pod;
	int64_t seen;
};

struct awaited {
	bool is_kubernetes;
	bool has_pod; /* and lacks only its container */
	int64_t since;
	int64_t seen;
};

struct pod_names {
	const char *folder;
	int32_t folder_state;
	struct problems *problems;
	GHashTable *containers; /* struct known, by id */
	GHashTable *sandboxes; /* the same by the pod's UID, with no container */
	uint64_t cut_lengths; /* a bit for each length of an id that was cut short */
	GHashTable *awaited; /* by cgroup */
	bool has_news;
	int64_t now;
	int64_t swept_at;
};

static void known_destroy(void *element)
{
	pod_unref(((struct known *)element)->pod);
	g_free(element);
}

struct pod_names *pod_names_create(const char *folder, struct problems *problems)
{
	struct pod_names names = {
		.folder = folder,
		.problems = problems,
		.containers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_destroy),
		.sandboxes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_destroy),
		.awaited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.now = clock_monotonic(),
	};

	return g_memdup2(&names, sizeof(names));
}

void pod_names_destroy(struct pod_names *names)
{
	g_hash_table_unref(names->containers);
	g_hash_table_unref(names->sandboxes);
	g_hash_table_unref(names->awaited);
	g_free(names);
}

static struct pod *recall(const struct pod_names *names, GHashTable *table, const char *id)
{
	struct known *known = g_hash_table_lookup(table, id);

	if (!known)
		return NULL;
	known->seen = names->now;
	return known->pod;
}

static void learn(struct pod_names *names, GHashTable *table, const char *id, const struct pod *pod)
{
	if (recall(names, table, id) || g_hash_table_size(table) >= MAX_KNOWN)
		return;
	g_hash_table_insert(
		table, g_strdup(id),
		g_memdup2(&(struct known){ pod_create(pod), names->now }, sizeof(struct known)));
	names->has_news = true;
}

/* In /var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log. Returns the UID as it is spelt, or NULL. */
static const char *find_uid(const char *target, const struct pod *pod, char *uid)
{
	g_autofree char *before = g_strdup_printf("/%s_%s_", pod->namespace, pod->name);
	const char *found = strstr(target, before), *text = found ? found + strlen(before) : NULL;

	return text && pod_uid_parse(text, strcspn(text, "/"), uid) ? text : NULL;
}

static char *workload_of(const struct pod *pod, const char *uid)
{
	/* A static pod's UID is a hash of its manifest, with no dashes. */
	bool may_be_static = !uid || strcspn(uid, "/") == POD_UID_LENGTH;
	const char *node = g_getenv("CACHEMON_HOST") ?: g_get_host_name();
	g_autofree char *owner = pod_name_of_owner(pod->name, may_be_static ? node : NULL);

	return g_strconcat(pod->namespace, "/", owner, NULL);
}

/* POD_NAMESPACE_CONTAINER-ID.log. Kubernetes allows no underscore in those names. */
void pod_names_take_link(struct pod_names *names, const struct pod_link_message *link)
{
	g_auto(GStrv) parts = g_strsplit(link->name, "_", -1);
	char *dash = g_strv_length(parts) == 3 ? strrchr(parts[2], '-') : NULL;
	size_t length = dash ? strspn(dash + 1, "0123456789abcdef") : 0;
	bool is_cut = strlen(link->name) == NAME_MAX && length >= SHORTEST_ID &&
		      length < CONTAINER_ID_LENGTH;
	g_autofree char *workload = NULL;
	char uid[POD_UID_LENGTH + 1];
	const char *uid_text;
	struct pod pod;

	if ((length != CONTAINER_ID_LENGTH && !is_cut) || !g_str_equal(dash + 1 + length, ".log") ||
	    !*parts[0] || !*parts[1] || dash == parts[2])
		return;
	dash[0] = dash[1 + length] = '\0';
	pod = (struct pod){ .namespace = parts[1], .name = parts[0], .container = parts[2] };
	uid_text = find_uid(link->target, &pod, uid);
	pod.workload = workload = workload_of(&pod, uid_text);
	learn(names, names->containers, dash + 1, &pod);
	if (is_cut)
		names->cut_lengths |= UINT64_C(1) << length;
	pod.container = NULL;
	if (uid_text)
		learn(names, names->sandboxes, uid, &pod);
}

void pod_names_take_folder(struct pod_names *names, int32_t state)
{
	names->folder_state = state;
}

static struct pod *recall_ids(const struct pod_names *names, struct cgroup_ids ids)
{
	struct pod *pod = ids.is_monitor ? NULL : recall(names, names->containers, ids.container);

	for (int length = CONTAINER_ID_LENGTH - 1; !pod && !ids.is_monitor && length; length--) {
		ids.container[length] = '\0';
		if (names->cut_lengths >> length & 1)
			pod = recall(names, names->containers, ids.container);
	}
	return pod ?: recall(names, names->sandboxes, ids.pod);
}

/* A pod may hold a cluster of its own, as in CI. This node has a link only for the outer pod. */
static struct pod *look_up(const struct pod_names *names, const char *cgroup)
{
	struct pod *pod = recall_ids(names, cgroup_ids(cgroup));
	g_autofree char *above = pod ? NULL : cgroup_above_pod(cgroup);

	return above ? look_up(names, above) : pod;
}

struct pod *pod_names_find(struct pod_names *names, const char *cgroup)
{
	struct cgroup_ids ids = cgroup_ids(cgroup);
	struct awaited *awaited;
	struct pod *pod;

	if (!*ids.container && !*ids.pod)
		return NULL;
	pod = look_up(names, cgroup);
	if (pod && pod->container)
		return pod;
	awaited = g_hash_table_lookup(names->awaited, cgroup);
	if (awaited)
		awaited->seen = names->now;
	else if (g_hash_table_size(names->awaited) < MAX_AWAITED)
		g_hash_table_insert(names->awaited, g_strdup(cgroup),
				    g_memdup2(&(struct awaited){ ids.is_kubernetes, pod, names->now,
								 names->now },
					      sizeof(*awaited)));
	return pod;
}

static GHashTable *take_late_pods(struct pod_names *names)
{
	GHashTable *late = NULL;
	GHashTableIter iter;
	void *cgroup, *element;

	g_hash_table_iter_init(&iter, names->awaited);
	while (g_hash_table_iter_next(&iter, &cgroup, &element)) {
		struct awaited *awaited = element;
		struct pod *pod = look_up(names, cgroup);

		if (!pod || (awaited->has_pod && !pod->container))
			continue;
		if (!late)
			late = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						     (GDestroyNotify)pod_unref);
		g_hash_table_insert(late, g_strdup(cgroup), model_ref(pod));
		awaited->has_pod = true;
		if (pod->container)
			g_hash_table_iter_remove(&iter);
	}
	return late;
}

static void forget_old(struct pod_names *names)
{
	GHashTable *const tables[] = { names->containers, names->sandboxes };

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		HASH_FOR_EACH(const struct known, known, iter, tables[i])
			if (names->now - known->seen > KNOWN_FOR)
				g_hash_table_iter_remove(&iter);
	HASH_FOR_EACH(const struct awaited, awaited, iter, names->awaited)
		if (names->now - awaited->seen > CORRECTIONS_MAX_WAIT)
			g_hash_table_iter_remove(&iter);
}

static bool has_unnamed_pods(const struct pod_names *names)
{
	HASH_FOR_EACH(const struct awaited, awaited, iter, names->awaited)
		if (awaited->is_kubernetes && !awaited->has_pod &&
		    names->now - awaited->since > FOLDER_PATIENCE)
			return true;
	return false;
}

static void review_folder(const struct pod_names *names)
{
	if (!names->folder_state || !has_unnamed_pods(names))
		problems_clear(names->problems, PROBLEM_UNNAMED_PODS, "",
			       names->folder_state ? NULL : "pods have their names again");
	else
		problems_raise(names->problems, PROBLEM_UNNAMED_PODS, "", SPOILS_PODS,
			       "Pods run here, but go by their containers' ids, since no links can "
			       "be read in %.200s: %s. Set --container-logs to the kubelet's "
			       "folder of links, and mount that if the daemon is in a container.",
			       names->folder,
			       names->folder_state == ENODATA ? "it has none"
							      : strerror(names->folder_state));
}

GHashTable *pod_names_tick(struct pod_names *names, int64_t now)
{
	GHashTable *late = names->has_news ? take_late_pods(names) : NULL;

	names->has_news = false;
	names->now = now;
	if (now - names->swept_at > SWEEP_EVERY) {
		names->swept_at = now;
		forget_old(names);
	}
	review_folder(names);
	return late;
}
