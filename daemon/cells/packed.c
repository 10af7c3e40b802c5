#include "cells/packed.h"

#include "tables/compression.h"

/* More than the cells of one process that are ever in memory together. */
#define MAX_UNPACKED_BYTES (32 << 20)
/* A column this long is worth a table of codes of its own. */
#define OWN_BLOCK_BYTES 256

static void compress(ZSTD_CCtx *compressor, const GByteArray *bytes, ZSTD_EndDirective then,
		     GByteArray *blob)
{
	ZSTD_inBuffer in = { bytes->data, bytes->len, 0 };
	size_t unwritten = 0;

	do {
		ZSTD_outBuffer out = { .pos = blob->len };

		out.size = blob->len + ZSTD_compressBound(in.size - in.pos + unwritten);
		out.dst = g_byte_array_set_size(blob, out.size)->data;
		unwritten = compression_checked(ZSTD_compressStream2(compressor, &out, &in, then));
		blob->len = out.pos;
	} while (in.pos < in.size || (then != ZSTD_e_continue && unwritten));
}

GByteArray *columns_pack(GByteArray *const *columns, size_t count)
{
	g_autoptr(GByteArray) sizes = g_byte_array_new(), blob = g_byte_array_new();
	ZSTD_CCtx *compressor = compressor_of_thread();
	size_t total = 0;

	ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
	for (size_t i = 0; i < count; i++) {
		wire_put_varint(sizes, columns[i]->len);
		total += columns[i]->len;
	}
	compression_checked(ZSTD_CCtx_setPledgedSrcSize(compressor, sizes->len + total));
	compress(compressor, sizes, ZSTD_e_continue, blob);
	for (size_t i = 0; i < count; i++)
		compress(compressor, columns[i],
			 i + 1 == count			      ? ZSTD_e_end
			 : columns[i]->len >= OWN_BLOCK_BYTES ? ZSTD_e_flush
							      : ZSTD_e_continue,
			 blob);
	/* A copy, since many wait in memory together and `blob` has grown far past its length. */
	return g_byte_array_new_take(g_memdup2(blob->data, blob->len), blob->len);
}

bool columns_unpack(struct wire blob, GByteArray *room, struct wire *columns, size_t count)
{
	unsigned long long size = ZSTD_getFrameContentSize(blob.at, blob.left);
	struct wire all;

	if (!size || size > MAX_UNPACKED_BYTES)
		return false;
	g_byte_array_set_size(room, size);
	if (ZSTD_decompressDCtx(expander_of_thread(), room->data, size, blob.at, blob.left) != size)
		return false;
	all = wire_over(room->data, size);
	for (size_t i = 0; i < count; i++)
		columns[i] = wire_over(NULL, wire_varint(&all));
	for (size_t i = 0; i < count; i++)
		columns[i].at = wire_bytes(&all, columns[i].left);
	return !all.failed && !all.left;
}
