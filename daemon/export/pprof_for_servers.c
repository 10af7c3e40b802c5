/* A profile that Pyroscope and Parca accept. docs/profile-servers.md gives each rule's reason. */
#include "common/units.h"
#include "export/export.h"
#include "export/pprof_writer.h"
#include "export/record_tree.h"

/* Pyroscope's defaults. Its burst is 2 MiB, and the target's labels count against that too. */
#define MAX_RECORDS 16000
#define MAX_BYTES 2000000
#define MAX_DEPTH 1000
#define MAX_TEXT_BYTES 65535
/* The tree only estimates bytes, so after a miss the next try aims just under the limit. */
#define NEXT_AIM 0.97
#define WORTH_FILLING 0.9

/* Both servers put it in a metric's name, between colons. The caller frees it. */
static char *type_of(const struct event *event)
{
	GString *type = g_string_new(event->source == EVENT_ESTIMATE ? "estimated_" : "");

	/* Both give CPU time its own views under this name. */
	if (g_str_equal(event->name, CLOCK_EVENT))
		return g_string_free(g_string_assign(type, "cpu"), FALSE);
	g_string_append(type, event->name);
	g_strcanon(type->str, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
	return g_string_free(type, FALSE);
}

/* Not `namespace` and `container`: a target has its own, and Pyroscope would keep those. */
static void put_labels(struct pprof_writer *writer, const struct sample *sample, void *context)
{
	const struct label_set *labels = ((const struct labelled_sample *)sample)->labels;
	const struct event *event = context;

	pprof_put_label(writer, "workload", labels->workload);
	pprof_put_label(writer, "workload_namespace", labels->namespace);
	pprof_put_label(writer, "workload_container", labels->container);
	pprof_put_label(writer, "cause", labels->cause);
	pprof_put_label(writer, "native", event->source == EVENT_HARDWARE ? event->native : NULL);
}

/* NULL if there are none. The caller frees it. */
static char *describe_losses(const struct record_losses *losses, int64_t labels, int64_t total)
{
	if (!losses->callers && !labels)
		return NULL;
	return g_strdup_printf(
		"Folded to fit a profile server, from the smallest records up: %s "
		"lost its callers, %s its function and %s a label. The total is exact.",
		units_percent((double)losses->callers / total).text,
		units_percent((double)losses->function / total).text,
		units_percent((double)labels / total).text);
}

static int write_fitted(struct query *query, struct profile *profile, struct spool *file)
{
	AUTO(label_sets) *sets = label_sets_create(query, profile);
	AUTO(record_tree) *tree = record_tree_create(query, profile, sets);
	g_autofree char *type = type_of(&profile->event);
	struct record_room room = { MAX_RECORDS, MAX_BYTES };

	/* With no room at all there is a record for each set of labels, and those always fit. */
	for (bool is_first = true; query_check(query) == 0; is_first = false) {
		struct record_losses losses;
		g_autoptr(GPtrArray) records = record_tree_fold(tree, room, &losses);
		g_autofree char *comment =
			describe_losses(&losses, label_sets_folded(sets), profile->value);
		struct pprof pprof = { .profile = profile,
				       .records = records,
				       .type = type,
				       .comment = comment,
				       .max_depth = MAX_DEPTH,
				       .max_text_bytes = MAX_TEXT_BYTES,
				       .label = put_labels,
				       .context = &profile->event };
		size_t bytes = pprof_measure(query, &pprof);
		bool has_room_left = losses.callers && records->len < MAX_RECORDS &&
				     bytes < WORTH_FILLING * MAX_BYTES;

		if (bytes <= MAX_BYTES && !(is_first && has_room_left))
			return pprof_write(query, &pprof, file);
		room.bytes = (size_t)((double)room.bytes * NEXT_AIM * MAX_BYTES / (double)bytes);
	}
	return query_check(query);
}

int export_pprof_for_servers(struct query *query, const struct selection *selection,
			     struct spool *file)
{
	AUTO(profile) *profile = NULL;

	return profile_load(query, selection,
			    DETAIL_PROCESS | DETAIL_SYMBOL | DETAIL_STACK | DETAIL_CAUSE, &profile)
		       ?: write_fitted(query, profile, file);
}
