#include "common/wire.h"

#include <string.h>

const void *wire_bytes(struct wire *wire, size_t size)
{
	const void *bytes = wire->at;

	if (wire->failed || size > wire->left) {
		wire->failed = true;
		return NULL;
	}
	if (size) {
		wire->at += size;
		wire->left -= size;
	}
	return bytes;
}

bool wire_copy(struct wire *wire, void *out, size_t size)
{
	const void *bytes = wire_bytes(wire, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return !wire->failed;
}

uint64_t wire_long_varint(struct wire *wire)
{
	size_t most = wire->failed ? 0 : MIN(wire->left, WIRE_LONGEST_VARINT);
	const uint8_t *at = wire->at;
	uint64_t value = 0;

	for (size_t i = 0; i < most; i++) {
		value |= (uint64_t)(at[i] & 0x7f) << 7 * i;
		if (!(at[i] & 0x80)) {
			wire->at += i + 1;
			wire->left -= i + 1;
			return value;
		}
	}
	wire->failed = true;
	return 0;
}

const char *wire_string(struct wire *wire)
{
	size_t length = wire->left ? strnlen((const char *)wire->at, wire->left) : 0;
	const char *text = wire_bytes(wire, length + 1);

	return text ? text : "";
}

void wire_put_bytes(GByteArray *out, const void *data, size_t size)
{
	g_byte_array_append(out, data, size);
}

void wire_put_varint(GByteArray *out, uint64_t value)
{
	uint8_t bytes[WIRE_LONGEST_VARINT];

	wire_put_bytes(out, bytes, wire_write_varint(bytes, value) - bytes);
}

void wire_put_signed(GByteArray *out, int64_t value)
{
	wire_put_varint(out, wire_zigzag(value));
}

void wire_put_string(GByteArray *out, const char *text)
{
	text = text ? text : "";
	wire_put_bytes(out, text, strlen(text) + 1);
}
