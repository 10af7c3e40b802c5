#include "cells/packed.h"

/* More than the cells of one process that are ever in memory together. */
#define MAX_UNPACKED_BYTES (32 << 20)
#define COMPRESSION_LEVEL 1
/* A column this long is worth a table of codes of its own. */
#define OWN_BLOCK_BYTES 256

void packer_clear(struct packer *packer)
{
	ZSTD_freeCCtx(g_steal_pointer(&packer->compressor));
	ZSTD_freeDCtx(g_steal_pointer(&packer->expander));
}

/* Only want of memory can make zstd fail on input of our own. */
static size_t checked(size_t result)
{
	if (ZSTD_isError(result))
		g_error("cannot compress: %s", ZSTD_getErrorName(result));
	return result;
}

static void compress(ZSTD_CCtx *compressor, const GByteArray *bytes, ZSTD_EndDirective then,
		     GByteArray *blob)
{
	ZSTD_inBuffer in = { bytes->data, bytes->len, 0 };
	size_t unwritten = 0;

	do {
		ZSTD_outBuffer out = { .pos = blob->len };

		out.size = blob->len + ZSTD_compressBound(in.size - in.pos + unwritten);
		out.dst = g_byte_array_set_size(blob, out.size)->data;
		unwritten = checked(ZSTD_compressStream2(compressor, &out, &in, then));
		blob->len = out.pos;
	} while (in.pos < in.size || (then != ZSTD_e_continue && unwritten));
}

GByteArray *packer_pack(struct packer *packer, GByteArray *const *columns, size_t count)
{
	g_autoptr(GByteArray) sizes = g_byte_array_new(), blob = g_byte_array_new();
	size_t total = 0;

	if (!packer->compressor) {
		packer->compressor = ZSTD_createCCtx();
		g_assert(packer->compressor);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel,
				       COMPRESSION_LEVEL);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
	}
	for (size_t i = 0; i < count; i++) {
		wire_put_varint(sizes, columns[i]->len);
		total += columns[i]->len;
	}
	checked(ZSTD_CCtx_setPledgedSrcSize(packer->compressor, sizes->len + total));
	compress(packer->compressor, sizes, ZSTD_e_continue, blob);
	for (size_t i = 0; i < count; i++)
		compress(packer->compressor, columns[i],
			 i + 1 == count			      ? ZSTD_e_end
			 : columns[i]->len >= OWN_BLOCK_BYTES ? ZSTD_e_flush
							      : ZSTD_e_continue,
			 blob);
	/* A copy, since many wait in memory together and `blob` has grown far past its length. */
	return g_byte_array_new_take(g_memdup2(blob->data, blob->len), blob->len);
}

bool packer_unpack(struct packer *packer, struct wire blob, GByteArray *room, struct wire *columns,
		   size_t count)
{
	unsigned long long size = ZSTD_getFrameContentSize(blob.at, blob.left);
	struct wire all;

	if (!size || size > MAX_UNPACKED_BYTES)
		return false;
	packer->expander = packer->expander ?: ZSTD_createDCtx();
	g_assert(packer->expander);
	g_byte_array_set_size(room, size);
	if (ZSTD_decompressDCtx(packer->expander, room->data, size, blob.at, blob.left) != size)
		return false;
	all = wire_over(room->data, size);
	for (size_t i = 0; i < count; i++)
		columns[i] = wire_over(NULL, wire_varint(&all));
	for (size_t i = 0; i < count; i++)
		columns[i].at = wire_bytes(&all, columns[i].left);
	return !all.failed && !all.left;
}
