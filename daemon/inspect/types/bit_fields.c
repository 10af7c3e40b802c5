#include "inspect/types/bit_fields.h"

#define WINDOW 16

static bool same_operand(const struct op *a, const struct op *b)
{
	return a->memory == MEMORY_AT_SUM && b->memory == MEMORY_AT_SUM &&
	       a->sum.base == b->sum.base && a->sum.index == b->sum.index &&
	       a->sum.offset == b->sum.offset;
}

/*
 * The nearest op in the block, in `direction`, with the same operand, provided that one of the two
 * loads and the other stores.
 */
static int find_partner(const struct routine *routine, int at, int direction)
{
	for (int other = at + direction;
	     other >= 0 && other < routine->op_count && ABS(other - at) < WINDOW;
	     other += direction) {
		if (routine->starts_block[direction > 0 ? other : other + 1])
			break;
		if (same_operand(&routine->ops[at], &routine->ops[other]))
			return routine->ops[other].writes != routine->ops[at].writes ? other
										     : NO_INDEX;
	}
	return NO_INDEX;
}

/* The registers that hold the loaded word once `op` has run. */
static uint32_t follow(const struct op *op, uint32_t holders)
{
	bool copies = op->kind == OP_SUM && op->sum.index == NO_REGISTER && !op->sum.offset &&
		      holders & register_bit(op->sum.base);

	return copies ? holders | op->clobbers : holders & ~op->clobbers;
}

/* The constant that op `at` masks its memory operand with; all bits if it is not one. */
static uint64_t loaded_mask(const struct routine *routine, int at)
{
	for (int before = at; before > at - WINDOW && !routine->starts_block[before]; before--) {
		const struct op *op = &routine->ops[before - 1];

		if (!(op->clobbers & register_bit(routine->ops[at].bits_of)))
			continue;
		if (op->kind == OP_SUM && op->sum.base == NO_REGISTER &&
		    op->sum.index == NO_REGISTER)
			return op->sum.offset;
		break;
	}
	return UINT64_MAX;
}

/* Between a load and the store that puts the word back: the bits that are replaced. */
static uint64_t bits_changed(const struct routine *routine, int load, int store)
{
	uint32_t holders = register_bit(routine->ops[load].data[0]);
	uint64_t width = low_bits(routine->ops[load].size * 8ULL), changed = 0;

	if (routine->ops[load].bits == BITS_AND_LOADED)
		return ~loaded_mask(routine, load) & width;
	for (int at = load + 1; at < store; at++) {
		const struct op *op = &routine->ops[at];

		/* If the old value is also read, its mask is added too, and no one field fits. */
		if (holders & register_bit(op->bits_of) && op->bits == BITS_AND)
			changed |= ~op->mask;
		if (holders & register_bit(op->bits_of) && op->bits == BITS_CHANGE)
			changed |= op->mask;
		holders = follow(op, holders);
	}
	return changed & width;
}

static uint64_t bits_read(const struct routine *routine, int load)
{
	uint32_t holders = register_bit(routine->ops[load].data[0]);
	uint64_t width = low_bits(routine->ops[load].size * 8ULL), shift = 0;

	if (routine->ops[load].bits == BITS_AND_LOADED)
		return loaded_mask(routine, load) & width;
	for (int at = load + 1; at < routine->op_count && at < load + WINDOW; at++) {
		const struct op *op = &routine->ops[at];
		bool on_word = holders & register_bit(op->bits_of);

		if (routine->starts_block[at] || op->control == CONTROL_CALL)
			break;
		/* Clang shifts a word only to store it back in pieces. */
		if (shift && op->writes && op->size == 1 && holders & register_bit(op->data[0]))
			return 0;
		if (on_word && (op->bits == BITS_AND || op->bits == BITS_READ))
			return op->mask << shift & width;
		if (on_word && op->bits == BITS_SHIFT_RIGHT && !shift) {
			shift = op->mask & 63;
			holders = op->clobbers;
		} else if (on_word) {
			return 0;
		} else {
			holders = follow(op, holders);
		}
	}
	return shift ? width >> shift << shift : 0;
}

uint64_t bit_fields_used(const struct routine *routine, int at)
{
	const struct op *op = &routine->ops[at];
	int partner;

	if (op->size > 8 || op->pair)
		return 0;
	if (op->bits == BITS_AND && op->bits_of == NO_REGISTER)
		return ~op->mask & low_bits(op->size * 8ULL);
	if (op->bits == BITS_READ || op->bits == BITS_CHANGE)
		return op->mask;
	if (op->kind == OP_STORE) {
		partner = find_partner(routine, at, -1);
		return partner == NO_INDEX ? 0 : bits_changed(routine, partner, at);
	}
	if (op->kind != OP_LOAD && op->bits != BITS_AND_LOADED)
		return 0;
	partner = find_partner(routine, at, 1);
	return partner == NO_INDEX ? bits_read(routine, at) : bits_changed(routine, at, partner);
}
