/* Writing the format needs only varints and length-prefixed fields. */
#include "export/pprof_writer.h"

#include "common/containers.h"
#include "common/text.h"
#include "common/wire.h"
#include "export/export.h"
#include "export/frames.h"
#include "export/gzip.h"

/* Objects are laid out this far apart in a made-up address space, each at its file's offsets. */
#define MAPPING_SHIFT 48
/* With its places in the table and the array, and the numbering of its function. */
#define LOCATION_BYTES (sizeof(struct location) + 96)
#define GZIP_STEP (64 << 10)

/* The fields' numbers, message by message. */
enum field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	TYPE_NAME = 1,
	TYPE_UNIT,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,
	LABEL_KEY = 1,
	LABEL_TEXT,
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINED,
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE,
	LINE_FUNCTION = 1,
	LINE_NUMBER,
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE,
	FUNCTION_FIRST_LINE,
};

/* One distinct frame. */
struct location {
	struct frame frame;
	uint32_t number; /* from 1 */
	int64_t value; /* of the samples that were taken in it */
};

struct locations {
	GPtrArray *all; /* in order of number */
	GHashTable *by_frame;
};

struct pprof_writer {
	const struct pprof *pprof;
	struct locations locations;
	GByteArray *out; /* not yet compressed */
	size_t bytes; /* that have left `out` */
	GByteArray *record; /* the one that is being labelled */
	z_stream gzip;
	struct spool *file; /* NULL to measure only */
	struct frame_names *names;
	GHashTable *strings; /* each of these numbers what it is given, in order */
	GHashTable *mappings;
	GHashTable *functions;
	GHashTable *gaps;
	const struct frame_lines *lines;
	bool with_inlined;
};

static struct location *find_location(const struct locations *locations, const struct frame *frame)
{
	return g_hash_table_lookup(locations->by_frame, frame);
}

/* Those that are kept, leaving room for what stands for the rest. */
static uint32_t frames_kept(const struct pprof *pprof, const struct sample *sample)
{
	uint32_t count = frames_count(sample);

	return pprof->max_depth && count + !!frames_gap(sample) > pprof->max_depth
		       ? pprof->max_depth - 1
		       : count;
}

static void add_locations(struct locations *locations, const struct sample *sample, uint32_t frames)
{
	for (uint32_t i = 0; i < frames; i++) {
		struct location *location = find_location(locations, frames_at(sample, i));

		if (!location) {
			location = g_new(struct location, 1);
			*location = (struct location){ *frames_at(sample, i),
						       locations->all->len + 1, 0 };
			g_ptr_array_add(locations->all, location);
			g_hash_table_add(locations->by_frame, location);
		}
		location->value += i ? 0 : sample->value;
	}
}

static int gather_locations(struct query *query, struct pprof_writer *writer)
{
	const GPtrArray *records = writer->pprof->records;
	struct locations *locations = &writer->locations;

	ARRAY_FOR_EACH(const struct sample, sample, i, records) {
		size_t before = locations->all->len;

		add_locations(locations, sample, frames_kept(writer->pprof, sample));
		/* What is only measured is freed before anything is written. */
		if (writer->file && !allowance_take(&query->allowance,
						    (locations->all->len - before) * LOCATION_BYTES,
						    (i + 1.0) / records->len))
			break;
	}
	return query_check(query);
}

static void put_number(GByteArray *message, enum field field, uint64_t value)
{
	wire_put_varint(message, field << 3);
	wire_put_varint(message, value);
}

static void put_bytes(GByteArray *message, enum field field, const void *data, size_t size)
{
	wire_put_varint(message, field << 3 | 2);
	wire_put_varint(message, size);
	wire_put_bytes(message, data, size);
}

/* Takes `inner`. */
static void put_message(GByteArray *message, enum field field, GByteArray *inner)
{
	put_bytes(message, field, inner->data, inner->len);
	g_byte_array_unref(inner);
}

/* `shown` is one of the writer's names. */
static uint64_t shown_string(struct pprof_writer *writer, const char *shown)
{
	size_t most = writer->pprof->max_text_bytes;
	uint64_t number;

	if (number_for(writer->strings, (uintptr_t)shown, &number)) {
		g_autofree char *fitted = most ? text_fit(shown, most + 1) : NULL;

		put_bytes(writer->out, PROFILE_STRING, fitted ?: shown, strlen(fitted ?: shown));
	}
	return number - 1;
}

static uint64_t string(struct pprof_writer *writer, const char *text)
{
	return shown_string(writer, frame_names_text(writer->names, text ?: ""));
}

static uint64_t lasting_string(struct pprof_writer *writer, const char *text)
{
	return shown_string(writer, frame_names_lasting(writer->names, text ?: ""));
}

static GByteArray *two_strings(struct pprof_writer *writer, const char *first, const char *second)
{
	GByteArray *message = g_byte_array_new();

	G_STATIC_ASSERT(TYPE_NAME == LABEL_KEY && TYPE_UNIT == LABEL_TEXT);
	put_number(message, TYPE_NAME, string(writer, first));
	put_number(message, TYPE_UNIT, string(writer, second));
	return message;
}

static uint64_t mapping(struct pprof_writer *writer, const struct object *object)
{
	uint64_t path = string(writer, object->path), build_id = string(writer, object->build_id),
		 id;
	GByteArray *message;

	if (!number_for(writer->mappings, path << 32 | build_id, &id))
		return id;
	message = g_byte_array_new();
	put_number(message, MAPPING_ID, id);
	if (writer->pprof->has_addresses) {
		put_number(message, MAPPING_START, id << MAPPING_SHIFT);
		put_number(message, MAPPING_LIMIT, (id + 1) << MAPPING_SHIFT);
	}
	put_number(message, MAPPING_FILE, path);
	put_number(message, MAPPING_BUILD_ID, build_id);
	/* Otherwise pprof would look for names in whatever file is at that path now. */
	for (enum field has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_LINES; has++)
		put_number(message, has, true);
	put_number(message, MAPPING_HAS_INLINED, writer->with_inlined);
	put_message(writer->out, PROFILE_MAPPING, message);
	return id;
}

static GByteArray *line(struct pprof_writer *writer, const char *shown, const char *linkage_name,
			const struct source_place *place)
{
	uint64_t name = lasting_string(writer, shown), file = lasting_string(writer, place->file),
		 id;
	GByteArray *message = g_byte_array_new();

	if (number_for(writer->functions,
		       hash_mix(hash_mix(0, name << 32 | file), place->first_line), &id)) {
		GByteArray *function = g_byte_array_new();

		put_number(function, FUNCTION_ID, id);
		put_number(function, FUNCTION_NAME, name);
		/* If the two names were equal, pprof would try to demangle and shorten them. */
		put_number(function, FUNCTION_SYSTEM_NAME, lasting_string(writer, linkage_name));
		put_number(function, FUNCTION_FILE, file);
		put_number(function, FUNCTION_FIRST_LINE, place->first_line);
		put_message(writer->out, PROFILE_FUNCTION, function);
	}
	put_number(message, LINE_FUNCTION, id);
	put_number(message, LINE_NUMBER, place->line);
	return message;
}

static void put_address(struct pprof_writer *writer, GByteArray *message, const struct frame *frame)
{
	uint64_t in = mapping(writer, frame->symbol->object);

	put_number(message, LOCATION_MAPPING, in);
	if (writer->pprof->has_addresses)
		put_number(message, LOCATION_ADDRESS,
			   in << MAPPING_SHIFT |
				   (frame->offset >> MAPPING_SHIFT ? 0 : frame->offset));
}

/* Its lines go from the innermost inlined function out to the frame's own. */
static void put_location(struct pprof_writer *writer, const struct location *location)
{
	const struct symbol *symbol = location->frame.symbol;
	struct source_place place = frame_lines_find(writer->lines, &location->frame);
	GByteArray *message = g_byte_array_new();

	put_number(message, LOCATION_ID, location->number);
	if (!symbol_is_source(symbol))
		put_address(writer, message, &location->frame);
	for (; place.caller; place = *place.caller)
		if (writer->with_inlined)
			put_message(message, LOCATION_LINE,
				    line(writer, place.full_name ?: "[unknown]", NULL, &place));
	put_message(message, LOCATION_LINE,
		    line(writer, frame_names_symbol(writer->names, symbol),
			 writer->pprof->has_addresses ? symbol->linkage_name : NULL, &place));
	put_message(writer->out, PROFILE_LOCATION, message);
}

static uint64_t gap_location(struct pprof_writer *writer, const char *shown)
{
	uint64_t number;

	if (number_for(writer->gaps, string(writer, shown), &number)) {
		GByteArray *message = g_byte_array_new();

		put_number(message, LOCATION_ID, writer->locations.all->len + number);
		put_message(message, LOCATION_LINE,
			    line(writer, shown, NULL, &(struct source_place){ 0 }));
		put_message(writer->out, PROFILE_LOCATION, message);
	}
	return writer->locations.all->len + number;
}

void pprof_put_label(struct pprof_writer *writer, const char *key, const char *text)
{
	if (text)
		put_message(writer->record, SAMPLE_LABEL, two_strings(writer, key, text));
}

static void put_sample(struct pprof_writer *writer, const struct sample *sample)
{
	const struct pprof *pprof = writer->pprof;
	GByteArray *stack = g_byte_array_new(), *values = g_byte_array_new();
	uint32_t frames = frames_kept(pprof, sample);
	const char *gap = frames < frames_count(sample) ? TRUNCATED_NAME : frames_gap(sample);

	for (uint32_t i = 0; i < frames; i++)
		wire_put_varint(stack,
				find_location(&writer->locations, frames_at(sample, i))->number);
	if (gap)
		wire_put_varint(stack, gap_location(writer, gap));
	if (pprof->counts_samples)
		wire_put_varint(values, sample->samples);
	wire_put_varint(values, sample->value);
	writer->record = g_byte_array_new();
	put_message(writer->record, SAMPLE_LOCATIONS, stack);
	put_message(writer->record, SAMPLE_VALUES, values);
	pprof->label(writer, sample, pprof->context);
	put_message(writer->out, PROFILE_SAMPLE, g_steal_pointer(&writer->record));
}

static void put_heading(struct pprof_writer *writer)
{
	const struct pprof *pprof = writer->pprof;
	const struct profile *profile = pprof->profile;
	const char *unit = g_str_equal(profile->event.unit, "ns") ? "nanoseconds" : "count";
	g_autofree char *meaning = export_describe_event(&profile->event);
	const char *comments[] = { meaning, profile->pruning, pprof->comment };
	GByteArray *out = writer->out;

	string(writer, "");
	if (pprof->counts_samples)
		put_message(out, PROFILE_SAMPLE_TYPE, two_strings(writer, "samples", "count"));
	put_message(out, PROFILE_SAMPLE_TYPE, two_strings(writer, pprof->type, unit));
	put_message(out, PROFILE_PERIOD_TYPE, two_strings(writer, pprof->type, unit));
	put_number(out, PROFILE_PERIOD, profile->value / MAX(profile->samples, 1));
	put_number(out, PROFILE_TIME, profile->from);
	put_number(out, PROFILE_DURATION, profile->coverage.covered);
	for (size_t i = 0; i < G_N_ELEMENTS(comments); i++)
		if (comments[i])
			put_number(out, PROFILE_COMMENT, string(writer, comments[i]));
}

/* pprof takes the first mapping for the main program. */
static void put_heaviest_mapping(struct pprof_writer *writer)
{
	const struct location *heaviest = NULL;

	ARRAY_FOR_EACH(const struct location, location, i, writer->locations.all)
		if (location->frame.symbol->object->kind == OBJECT_FILE &&
		    (!heaviest || location->value > heaviest->value))
			heaviest = location;
	if (heaviest)
		mapping(writer, heaviest->frame.symbol->object);
}

/* `flush` is zlib's. */
static void compress_pending(struct pprof_writer *writer, int flush)
{
	GString *text = writer->file->text;
	z_stream *gzip = &writer->gzip;

	gzip->next_in = writer->out->data;
	gzip->avail_in = writer->out->len;
	do {
		g_string_set_size(text, text->len + GZIP_STEP);
		gzip->next_out = (Bytef *)text->str + text->len - GZIP_STEP;
		gzip->avail_out = GZIP_STEP;
		deflate(gzip, flush);
		g_string_truncate(text, text->len - gzip->avail_out);
	} while (!gzip->avail_out);
}

static void take_pending(struct pprof_writer *writer, int flush)
{
	if (writer->file)
		compress_pending(writer, flush);
	writer->bytes += writer->out->len;
	g_byte_array_set_size(writer->out, 0);
}

static void put_profile(struct pprof_writer *writer)
{
	const GPtrArray *locations = writer->locations.all, *records = writer->pprof->records;
	size_t count = (size_t)locations->len + records->len;

	put_heading(writer);
	put_heaviest_mapping(writer);
	for (size_t i = 0; i < count; i++) {
		if (i < locations->len)
			put_location(writer, locations->pdata[i]);
		else
			put_sample(writer, records->pdata[i - locations->len]);
		if (writer->out->len < GZIP_STEP)
			continue;
		take_pending(writer, Z_NO_FLUSH);
		if (writer->file && !spool_settle(writer->file, i + 1, count))
			return;
	}
	take_pending(writer, Z_FINISH);
}

static struct pprof_writer *pprof_writer_create(struct query *query, const struct pprof *pprof,
						struct spool *file)
{
	struct pprof_writer writer = {
		.pprof = pprof,
		.locations = { g_ptr_array_new_with_free_func(g_free),
			       g_hash_table_new(frame_hash, frames_are_identical) },
		.out = g_byte_array_new(),
		.file = file,
		.names = frame_names_create(),
		.strings = id_table_create(NULL),
		.mappings = id_table_create(NULL),
		.functions = id_table_create(NULL),
		.gaps = id_table_create(NULL),
		.lines = query_lines(query),
		.with_inlined = pprof->profile->details & DETAIL_INLINED,
	};

	return g_memdup2(&writer, sizeof(writer));
}

static void pprof_writer_destroy(struct pprof_writer *writer)
{
	g_hash_table_unref(writer->locations.by_frame);
	g_ptr_array_unref(writer->locations.all);
	g_byte_array_unref(writer->out);
	frame_names_destroy(writer->names);
	g_hash_table_unref(writer->strings);
	g_hash_table_unref(writer->mappings);
	g_hash_table_unref(writer->functions);
	g_hash_table_unref(writer->gaps);
	g_free(writer);
}

DEFINE_AUTO(pprof_writer, pprof_writer_destroy)

int pprof_write(struct query *query, const struct pprof *pprof, struct spool *file)
{
	AUTO(pprof_writer) *writer = pprof_writer_create(query, pprof, file);
	int result = gather_locations(query, writer);

	if (result != 0)
		return result;
	if (!gzip_begin(&writer->gzip))
		return error_set(&query->error, ENOMEM, "cannot compress the profile");
	put_profile(writer);
	deflateEnd(&writer->gzip);
	return query_check(query);
}

size_t pprof_measure(struct query *query, const struct pprof *pprof)
{
	AUTO(pprof_writer) *writer = pprof_writer_create(query, pprof, NULL);

	if (gather_locations(query, writer) == 0)
		put_profile(writer);
	return writer->bytes;
}
