/*
 * One file's samples as llvm-bolt reads them where there are no branch records: "no_lbr EVENT",
 * and then "1 FUNCTION OFFSET COUNT" for each instruction.
 */
#include <inttypes.h>
#include <math.h>

#include "common/containers.h"
#include "common/text.h"
#include "common/units.h"
#include "export/export.h"
#include "ipc/offset_list.h"
#include "query/object_files.h"
#include "reports/code_profile.h"
#include "tables/symtab_places.h"

/* Each place in a reply repeats its function's name, and a reply has a limit. */
#define OFFSETS_PER_JOB 10000

struct bolt_profile {
	const struct object *object;
	GArray *offsets; /* sorted */
	int64_t *values; /* for each of those */
	int64_t value, written; /* of the whole file, and of its lines so far */
	double period; /* the value of an average sample */
};

static int load(struct query *query, const struct selection *selection, struct profile **profile)
{
	unsigned int details = DETAIL_SYMBOL | DETAIL_OFFSET;
	/* Never l1i-miss by default: BOLT would take code that always hits for cold. */
	int result = selection->event
			     ? profile_load(query, selection, details, profile)
			     : code_profile_load_execution(query, selection, details, profile);

	if (result < 0)
		return result;
	profile_describe(query, *profile, query->result);
	if (!event_is(&(*profile)->event, EVENT_EXECUTION))
		query_note(
			query,
			"BOLT takes samples for a measure of how often code runs, which those of "
			"%s are not.",
			(*profile)->event.name);
	return 0;
}

static const char *build_of(const struct object *object)
{
	return object->build_id ?: object->digest;
}

static int choose_object(struct query *query, const struct profile *profile,
			 const struct object **chosen)
{
	const char *path = code_profile_choose_file(query, profile, "A profile for BOLT");

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		const struct object *object = entry->leaf.symbol->object;

		if (g_strcmp0(object->path, path))
			continue;
		if (!*chosen || !*build_of(*chosen))
			*chosen = object;
		if (*build_of(object) && !g_str_equal(build_of(object), build_of(*chosen)))
			return error_set(
				&query->error, EINVAL,
				"several builds of %.200s ran, and BOLT needs the samples of "
				"one: choose it with --since, --until or --pid",
				path);
	}
	if (!profile->samples)
		return error_set(&query->error, ENODATA,
				 "no samples of %s match, and BOLT refuses an empty profile",
				 profile->event.name);
	if (!*chosen)
		return error_set(&query->error, ENODATA,
				 "these samples are in JIT code or other code that has no file, "
				 "which BOLT cannot rewrite");
	if ((*chosen)->kind == OBJECT_KERNEL)
		return error_set(&query->error, ENODATA,
				 "these samples are in the kernel, and a profile for BOLT is of a "
				 "program or library");
	return 0;
}

/* Those of a file that could not be read when it ran may be of any build. */
static bool is_placed_in(const struct sample *entry, const struct object *object)
{
	const struct object *its = entry->leaf.symbol->object;

	return entry->leaf.offset != NO_OFFSET && g_str_equal(its->path, object->path) &&
	       g_str_equal(build_of(its), build_of(object));
}

static void gather(struct bolt_profile *bolt, const struct profile *profile)
{
	int64_t samples = 0;

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		if (!g_str_equal(entry->leaf.symbol->object->path, bolt->object->path))
			continue;
		samples += entry->samples;
		bolt->value += entry->value;
		if (is_placed_in(entry, bolt->object))
			g_array_append_val(bolt->offsets, entry->leaf.offset);
	}
	bolt->period = MAX((double)bolt->value / MAX(samples, 1), 1);
	offset_list_sort(bolt->offsets);
	bolt->values = g_new0(int64_t, bolt->offsets->len);
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries)
		if (is_placed_in(entry, bolt->object))
			bolt->values[offset_list_search(bolt->offsets, entry->leaf.offset)] +=
				entry->value;
}

static void write_place(struct bolt_profile *bolt, const struct symtab_place *place, int64_t value,
			GString *out)
{
	g_autofree char *printable = text_printable(place->name);

	/* The format could hold control bytes only as they are. */
	if (!*place->name || !g_str_equal(printable, place->name))
		return;
	g_string_append(out, "1 ");
	for (const char *at = place->name; *at; at++) {
		if (*at == ' ' || *at == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *at);
	}
	if (place->local_rank)
		g_string_append_printf(out, "/%" PRIu64, place->local_rank);
	/* Samples may differ in weight, so this counts in average ones. */
	g_string_append_printf(out, " %" PRIx64 " %lld\n", place->offset,
			       MAX(llround(value / bolt->period), 1));
	bolt->written += value;
}

static bool write_places(struct query *query, struct bolt_profile *bolt, struct spool *file,
			 struct error *why)
{
	AUTO(object_files) *files = object_files_open(query, bolt->object, why);

	for (size_t done = 0; files && done < bolt->offsets->len;) {
		g_autoptr(GByteArray) arguments = object_job_arguments();
		size_t count =
			offset_list_write(arguments, &g_array_index(bolt->offsets, uint64_t, done),
					  MIN(bolt->offsets->len - done, OFFSETS_PER_JOB));
		g_autoptr(GByteArray) reply =
			object_files_run(files, INSPECT_SYMTAB_PLACES, arguments, why);
		g_autofree struct symtab_place *places =
			reply ? symtab_places_parse(reply, count) : NULL;

		if (reply && !places)
			error_format(why, "its symbol table is malformed");
		if (!places)
			return false;
		for (size_t i = 0; i < count; i++) {
			write_place(bolt, &places[i], bolt->values[done++], file->text);
			if (!spool_settle(file, done, bolt->offsets->len))
				return true;
		}
	}
	if (files && !bolt->written)
		error_format(why, "none of its samples has an offset in a function");
	return bolt->written;
}

int export_bolt(struct query *query, const struct selection *selection, struct spool *file)
{
	g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct bolt_profile bolt = { .offsets = offsets };
	AUTO(profile) *profile = NULL;
	g_autofree char *event = NULL;
	struct error why;
	bool is_written;
	int result = load(query, selection, &profile);

	result = result ?: choose_object(query, profile, &bolt.object);
	if (result != 0)
		return result;
	gather(&bolt, profile);
	event = text_printable(profile->event.name);
	g_string_append_printf(file->text, "no_lbr %s\n", g_strdelimit(event, " \\", '_'));
	is_written = write_places(query, &bolt, file, &why);
	g_free(bolt.values);
	if (!is_written)
		return error_set(&query->error, ENODATA, "no profile for BOLT of %.200s: %s",
				 bolt.object->path, why.text);
	json_set_text(query->result, "object", bolt.object->path);
	json_set_text(query->result, "build_id", bolt.object->build_id);
	if (bolt.written < bolt.value)
		query_note(query,
			   "Left out: %s of this file's samples, which have no function or whose "
			   "offsets the history does not have.",
			   units_percent(1 - (double)bolt.written / bolt.value).text);
	return 0;
}
