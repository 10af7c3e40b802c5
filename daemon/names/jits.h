/* Names for anonymous code, process by process: what its JIT says, or the file it is a copy of. */
#pragma once

#include "names/source.h"

struct jits;

struct jits *jits_create(const struct resolver_context *shared);
void jits_destroy(struct jits *jits);

/* MESSAGE_CODE_SEEN and MESSAGE_JIT_OPENED. */
void jits_take_message(struct jits *jits, struct packet *packet);
/* Looks again for files that were missing, and stops following processes that have gone quiet. */
void jits_tick(struct jits *jits);

/* Rises whenever a place of this process may have a better name; of any, for exec_id 0. */
uint64_t jits_generation(const struct jits *jits, uint64_t exec_id);

/* The place in a file if the address lies in remapped text; otherwise `place` itself. */
struct place jits_original_place(const struct jits *jits, uint64_t exec_id, struct place place);
/* The symbol at `address` in that time slot, which lasts until the next tick. Adds to `doubts`.
 */
struct symbol *jits_name(struct jits *jits, uint64_t exec_id, uint64_t address, uint32_t time_slot,
			 unsigned int *doubts);
