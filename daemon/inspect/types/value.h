/* What is known of the registers and the stack frame at one point in a function. */
#pragma once

#include "inspect/types/program.h"

/* A value is offset + k * stride, for some unknown k, from one of these origins. */
enum value_kind {
	VALUE_NUMBER, /* from zero. With a stride of 1 it may be anything, even a pointer */
	VALUE_STATIC, /* from the object's base */
	VALUE_FRAME, /* from the frame's address */
	VALUE_POINTER, /* from the start of a `place.type` */
};

struct value {
	struct type_place place;
	/* Within a block, numbers with the same identity have the same k, so 9k - k is 8k. */
	uint32_t identity;
	uint8_t kind;
	bool stepped; /* last changed by adding to itself, as in a loop */
	bool disputed; /* unknown because variables or paths disagree on its type */
};

static inline struct value value_exact(enum value_kind kind, int64_t offset)
{
	return (struct value){ .kind = kind, .place.offset = offset };
}

static inline struct value value_unknown(void)
{
	return (struct value){ .place.stride = 1 };
}

static inline struct value value_pointer(struct type_place place)
{
	return (struct value){ .kind = VALUE_POINTER, .place = place };
}

static inline bool value_is_exact(const struct value *value, enum value_kind kind)
{
	return value->kind == kind && !value->place.stride;
}

static inline bool value_is_unknown(const struct value *value)
{
	return value->kind == VALUE_NUMBER && value->place.stride == 1 && !value->place.offset;
}

/* What a variable or field of this type holds. */
struct value value_of_type(struct debug_program *program, struct type *type);
/* False unless it points into a type or a global variable. */
bool value_place(struct debug_program *program, const struct value *value,
		 struct type_place *place);

struct value value_add(struct value a, struct value b);
struct value value_scale(struct value value, int64_t factor);
/* The most specific value that covers both. `back_edge`: `b` arrives from the end of a loop. */
struct value value_join(struct debug_program *program, struct value a, struct value b,
			bool back_edge);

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
struct value state_sum(struct debug_program *program, const struct state *state,
		       const struct sum *sum);

struct value state_slot(const struct state *state, int64_t offset);
/* Forgets the slots that overlap [start, end). */
void state_forget(struct state *state, int64_t start, int64_t end);
void state_spill(struct state *state, int64_t offset, struct value value);

/* Leaves in `state` what is true of both. */
void state_join(struct debug_program *program, struct state *state, const struct state *other,
		bool back_edge);
bool state_equal(const struct state *a, const struct state *b);
