/*
 * Flat binary data: the one bounds-checked reader, and its writer. A read past the end gives zeros
 * and marks the reader as failed, so a parser checks once, after its reads.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct wire {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct wire wire_over(const void *data, size_t size)
{
	return (struct wire){ .at = data, .left = size };
}

/* True while there is more to read and nothing has failed. */
static inline bool wire_more(const struct wire *wire)
{
	return wire->left && !wire->failed;
}

/* The next `size` bytes in place, perhaps unaligned; NULL if there are fewer. */
const void *wire_bytes(struct wire *wire, size_t size);
/* Copies the next `size` bytes out; returns whether they were there. */
bool wire_copy(struct wire *wire, void *out, size_t size);
uint64_t wire_long_varint(struct wire *wire);

static inline uint64_t wire_varint(struct wire *wire)
{
	if (!wire_more(wire) || *wire->at & 0x80)
		return wire_long_varint(wire);
	wire->left--;
	return *wire->at++;
}

/* A varint that must not be above `most`; 0 on failure. */
static inline uint64_t wire_up_to(struct wire *wire, uint64_t most)
{
	uint64_t number = wire_varint(wire);

	wire->failed |= number > most;
	return wire->failed ? 0 : number;
}

static inline int64_t wire_signed(struct wire *wire)
{
	uint64_t zigzag = wire_varint(wire);

	return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

/* A NUL-terminated string in place; "" on failure. */
const char *wire_string(struct wire *wire);

#define WIRE_LONGEST_VARINT 10

/* Into room that is known to be there. Returns the end. */
static inline uint8_t *wire_write_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

static inline uint64_t wire_zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ -(uint64_t)(value < 0);
}

void wire_put_bytes(GByteArray *out, const void *data, size_t size);
void wire_put_varint(GByteArray *out, uint64_t value);
void wire_put_signed(GByteArray *out, int64_t value);
/* NULL is written as "". */
void wire_put_string(GByteArray *out, const char *text);
