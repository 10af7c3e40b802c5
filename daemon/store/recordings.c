#include "store/recordings.h"

#include <errno.h>

#include "common/containers.h"
#include "common/units.h"

#define KEPT_FOR_EACH_OWNER 50
/* Parts of the room: for trusted callers, for any other user, and for all of those together. */
#define TRUSTED_SHARE 4
#define USERS_SHARE 16
#define ALL_USERS_SHARE 8
/* A stack is rare if fewer samples in its part of the recording have it. */
#define COMMON_STACK 4

static const uint32_t rare_depths[] = { UINT32_MAX, 256, 64, 16, 4 };

bool moment_read(struct wire columns[MOMENT_MEMBERS], union moment *moment)
{
	bool is_sound = true;

	for (int member = 0; member < MOMENT_MEMBERS; member++) {
		moment->members[member] += wire_signed(&columns[member]);
		is_sound &= !columns[member].failed;
	}
	return is_sound;
}

static GByteArray *pack_moments(const GArray *moments, struct id_usage *usage)
{
	GByteArray *columns[MOMENT_MEMBERS], *blob;

	for (int member = 0; member < MOMENT_MEMBERS; member++) {
		columns[member] = g_byte_array_new();
		STRUCTS_FOR_EACH(const union moment, moment, i, moments)
			wire_put_signed(columns[member],
					moment->members[member] -
						(i ? moment[-1].members[member] : 0));
	}
	STRUCTS_FOR_EACH(const union moment, moment, i, moments)
		usage_note_process(usage, moment->process);
	blob = columns_pack(columns, MOMENT_MEMBERS);
	for (int member = 0; member < MOMENT_MEMBERS; member++)
		g_byte_array_unref(columns[member]);
	return blob;
}

int64_t recordings_write_part(struct db *db, int64_t recording, const struct cells *cells,
			      const GArray *moments, struct id_usage *usage)
{
	g_autoptr(GByteArray) packed_moments = pack_moments(moments, usage);
	g_autoptr(GByteArray) packed_cells = cell_blob_write(cells, usage);

	db_value(db, "INSERT INTO recording_part VALUES (NULL, ?, ?, ?)", recording, packed_moments,
		 packed_cells);
	return db_row_bytes(packed_moments->len + packed_cells->len);
}

/* Returns how many of the part's `samples` have a shortened stack by now. */
static int64_t shorten_rare_stacks(struct cells *cells, uint32_t depth,
				   const struct sample *samples)
{
	g_autofree guint *uses = g_new0(guint, cells->string_ends->len + CELL_FIRST_STRING);
	int64_t shortened = 0;

	STRUCTS_FOR_EACH(const struct cell, cell, i, cells->list)
		uses[cell->stack]++;
	STRUCTS_FOR_EACH(struct cell, cell, i, cells->list) {
		uint32_t whole = cell->stack;

		if (whole >= CELL_FIRST_STRING && uses[whole] < COMMON_STACK)
			cell->stack = cells_shorten_stack(cells, whole, depth);
		shortened += cell->stack != whole || samples[i].folded & DETAIL_STACK;
	}
	return shortened;
}

struct attempt {
	uint32_t rare_depth;
	int64_t bytes;
	int64_t shortened;
};

static void gather_part(struct dictionary *dictionary, const struct recording *recording,
			guint first, struct cells *cells, GArray *moments)
{
	cells_clear(cells);
	dictionary_forget_strings(dictionary);
	g_array_set_size(moments, 0);
	for (guint i = first; i < MIN(first + RECORDING_PART_SAMPLES, recording->samples->len);
	     i++) {
		const struct sample *sample = &g_array_index(recording->samples, struct sample, i);
		int64_t event = dictionary_event(dictionary, &recording->events[sample->event]);
		struct cell cell = dictionary_cell(dictionary, cells, event, sample);
		union moment moment = { { sample->time, sample->tid, sample->cpu,
					  dictionary_process(dictionary, sample->process) } };

		g_array_append_val(cells->list, cell);
		g_array_append_val(moments, moment);
	}
}

/* Once it is past `most` bytes it writes no more, and only guesses at the rest. */
static void write_parts(struct dictionary *dictionary, const struct recording *recording,
			int64_t id, int64_t most, struct attempt *attempt)
{
	g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(union moment));
	AUTO(cells) *cells = cells_create();
	AUTO(id_usage) *usage = usage_create();
	guint done = 0;

	for (; done < recording->samples->len && attempt->bytes + dictionary->added_bytes <= most;
	     done += moments->len) {
		gather_part(dictionary, recording, done, cells, moments);
		attempt->shortened += shorten_rare_stacks(
			cells, attempt->rare_depth,
			&g_array_index(recording->samples, struct sample, done));
		attempt->bytes += recordings_write_part(dictionary->db, id, cells, moments, usage);
	}
	attempt->bytes = (double)attempt->bytes * recording->samples->len / MAX(done, 1);
	attempt->bytes += usage_write(dictionary->db, usage_user_of_recording(id), usage);
}

static void delete_recording(struct db *db, int64_t id)
{
	if (!id)
		return;
	db_value(db, "DELETE FROM recording_part WHERE recording_id = ?", id);
	db_value(db, "DELETE FROM recording_event WHERE recording_id = ?", id);
	db_value(db, "DELETE FROM recording WHERE id = ?", id);
	usage_delete(db, usage_user_of_recording(id));
}

static int64_t share_of(int64_t owner, int64_t room)
{
	return room / (owner ? USERS_SHARE : TRUSTED_SHARE);
}

static int64_t add_recording(struct dictionary *dictionary, const struct recording *recording)
{
	struct db *db = dictionary->db;
	int64_t owner = recording->owner, id;

	delete_recording(db, db_value(db, "SELECT id FROM recording WHERE owner = ? AND name = ?",
				      owner, recording->name));
	delete_recording(db, db_value(db,
				      "SELECT id FROM recording WHERE owner = ? ORDER BY id DESC "
				      "LIMIT 1 OFFSET ?",
				      owner, KEPT_FOR_EACH_OWNER - 1));
	id = db_insert(db, "INSERT INTO recording VALUES (NULL, ?, ?, ?, ?, ?, 0, 0, 0)", owner,
		       recording->name, recording->start, recording->end, recording->rate);
	for (unsigned int i = 0; i < recording->event_count; i++)
		db_value(db, "INSERT INTO recording_event VALUES (?, ?, ?, ?)", id, i,
			 dictionary_event(dictionary, &recording->events[i]), recording->lost[i]);
	return id;
}

int recordings_write(struct dictionary *dictionary, const struct recording *recording, int64_t room,
		     struct error *error)
{
	int64_t id = add_recording(dictionary, recording), most = share_of(recording->owner, room);
	struct db *db = dictionary->db;
	struct attempt attempt = { 0 };

	dictionary->max_added_bytes = most;
	for (size_t i = 0; i < G_N_ELEMENTS(rare_depths); i++) {
		attempt = (struct attempt){ .rare_depth = rare_depths[i] };
		write_parts(dictionary, recording, id, most, &attempt);
		attempt.bytes += dictionary->added_bytes;
		if (attempt.bytes <= most) {
			db_value(db,
				 "UPDATE recording SET bytes = ?1 - ?2, name_bytes = ?2, shortened "
				 "= ?3 WHERE id = ?4",
				 attempt.bytes, dictionary->added_bytes, attempt.shortened, id);
			return 0;
		}
		db_value(db, "DELETE FROM recording_part WHERE recording_id = ?", id);
		usage_delete(db, usage_user_of_recording(id));
	}
	return error_set(error, EFBIG,
			 "it needs about %s even with its stacks shortened, and --max-disk leaves "
			 "it %s: record for less time or at a lower --rate, or raise --max-disk",
			 units_size(attempt.bytes).text, units_size(most).text);
}

bool recordings_delete_owners_excess(struct db *db, uint32_t owner, int64_t room)
{
	int64_t oldest = db_value(db,
				  "SELECT min(id) FROM recording WHERE owner = ? GROUP BY owner "
				  "HAVING count(*) > 1 AND sum(bytes + name_bytes) > ?",
				  owner, share_of(owner, room));

	delete_recording(db, oldest);
	return oldest;
}

bool recordings_delete_excess(struct db *db, int64_t room)
{
	int64_t users_bytes =
		db_value(db, "SELECT sum(bytes + name_bytes) FROM recording WHERE owner");
	int64_t most_for_a_user = users_bytes > room / ALL_USERS_SHARE ? 0 : room / USERS_SHARE;
	int64_t oldest =
		db_value(db,
			 "SELECT min(id) FROM recording GROUP BY owner "
			 "HAVING sum(bytes + name_bytes) > CASE WHEN owner THEN ? ELSE ? END "
			 "ORDER BY owner = 0, sum(bytes + name_bytes) DESC",
			 most_for_a_user, room / TRUSTED_SHARE);

	delete_recording(db, oldest);
	return oldest;
}
