/* Recordings in the database, and each owner's share of it. In the caller's transaction. */
#pragma once

#include "model/recording.h"
#include "store/cell_blob.h"
#include "store/dictionary.h"

#define MOMENT_MEMBERS 4

/* What a recording has for each sample besides its cell. The order of the members is stored. */
union moment {
	struct {
		int64_t time;
		int64_t tid;
		int64_t cpu;
		int64_t process;
	};
	uint64_t members[MOMENT_MEMBERS];
};

/* Moves on from the sample before. */
bool moment_read(struct wire columns[MOMENT_MEMBERS], union moment *moment);

/*
 * Replaces one of the same name and owner, and shortens its rarest stacks if it must. -EFBIG if it
 * still does not fit in its owner's share of `room`; the transaction must then be rolled back.
 */
int recordings_write(struct dictionary *dictionary, const struct recording *recording, int64_t room,
		     struct error *error);
/* If the owner has more than a share of `room` in several recordings, deletes the oldest. */
bool recordings_delete_owners_excess(struct db *db, uint32_t owner, int64_t room);
/* If anyone has more than a share, or all users have together, deletes one of whoever has most. */
bool recordings_delete_excess(struct db *db, int64_t room);

#define RECORDING_PART_SAMPLES 8192

/* Adds a row of samples: `cells` in their order, and a union moment for each. Returns its bytes. */
int64_t recordings_write_part(struct db *db, int64_t recording, const struct cells *cells,
			      const GArray *moments, struct id_usage *usage);
