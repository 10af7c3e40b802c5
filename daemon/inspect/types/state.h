/* What is known of the registers and the stack frame at one point in a function. */
#pragma once

#include "inspect/types/value.h"

#define MAX_SLOTS 48

struct slot {
	int64_t offset; /* of eight bytes, from the frame's address */
	struct value value;
};

struct state {
	struct value registers[REGISTER_COUNT];
	struct slot slots[MAX_SLOTS];
	int slot_count;
	int64_t exposed; /* other code may have the address of any slot from here up */
};

void state_init(struct state *state);

struct value state_register(const struct state *state, int reg);
struct value state_sum(struct program *program, const struct state *state, const struct sum *sum);

struct value state_slot(const struct state *state, int64_t offset);
/* Forgets the slots that overlap [start, end). */
void state_forget(struct state *state, int64_t start, int64_t end);
void state_spill(struct state *state, int64_t offset, struct value value);

/* Leaves in `state` what is true of both. */
void state_join(struct program *program, struct state *state, const struct state *other,
		bool around);
bool state_equal(const struct state *a, const struct state *b);
