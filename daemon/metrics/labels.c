#include "metrics/labels.h"

#include "metrics/exposition.h"

/* Were the label empty or missing, a scraper would put its target's `container` there. */
#define NO_CONTAINER "[none]"

#define UUID "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
#define IPV4 "\\d+(\\.\\d+){3}"

/*
 * The part of a transient unit's name that is new at each run. These are narrower than a workload's
 * rules, since a lasting instance such as postgresql@15-main.service keeps its own series.
 */
static const char *const serials[] = {
	/* A socket's connection: its number, then both addresses, or the peer's pid and uid. */
	"@\\K\\d+-(([^:]*+:){2}.*|" IPV4 "-\\d+-" IPV4 "-\\d+|(\\d+-)?(\\d+(_\\d+)?-\\d+|unknown))"
	"(?=\\.service$)",
	/* systemd-run */
	"^run-\\K([ur]?\\d+|r[0-9a-f]{16,}|p\\d+-i\\d+)(?=\\.(service|scope)$)",
	/* A session's number, or a pid. */
	"(^session-\\Kc|-\\K)\\d+(?=\\.scope$)",
	/* What desktops, terminals and snaps start. */
	"[-.]\\K(" UUID "|[0-9a-f]{32})(?=\\.scope$)",
	"^app-.*@\\K(" UUID "|[0-9a-f]{32})(?=\\.service$)",
	"^dbus-:.*@\\K\\d+(?=\\.service$)",
};

struct labeller {
	GRegex *serial;
};

struct labeller *labeller_create(void)
{
	struct labeller *labeller = g_new(struct labeller, 1);
	g_autoptr(GString) pattern = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(serials); i++)
		g_string_append_printf(pattern, "%s%s", i ? "|" : "", serials[i]);
	/* A cgroup's name need not be UTF-8. */
	labeller->serial = g_regex_new(pattern->str, G_REGEX_RAW, 0, NULL);
	return labeller;
}

void labeller_destroy(struct labeller *labeller)
{
	g_regex_unref(labeller->serial);
	g_free(labeller);
}

static char *one_label(const char *name, const char *value)
{
	GString *label = g_string_new(NULL);

	exposition_label(label, name, value);
	return g_string_free(label, FALSE);
}

char *labels_of_service(const struct labeller *labeller, const struct process *process)
{
	g_autofree char *name = cgroup_name(process->cgroup);
	g_autofree char *lasting =
		g_regex_replace_literal(labeller->serial, name, -1, 0, "*", 0, NULL);

	return one_label("service", lasting ?: NO_UNIT);
}

char *labels_of_workload(const struct process *process)
{
	g_autofree char *workload = process_workload_label(process);

	return one_label("workload", workload);
}

char *labels_of_pod(const struct process *process)
{
	const struct pod *pod = process->pod;
	g_autofree char *workload = NULL;
	GString *labels;

	if (!pod)
		return NULL;
	workload = labels_of_workload(process);
	labels = g_string_new(workload);
	exposition_label(labels, "namespace", pod->namespace);
	exposition_label(labels, "pod", pod->name);
	exposition_label(labels, "container", pod->container ?: NO_CONTAINER);
	return g_string_free(labels, FALSE);
}

bool labels_are_same(const struct process *a, const struct process *b)
{
	return g_str_equal(a->cgroup, b->cgroup) && pod_is_same(a->pod, b->pod);
}
