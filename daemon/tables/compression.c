#include "tables/compression.h"

#include <glib.h>

#define LEVEL 1

static void free_compressor(void *compressor)
{
	ZSTD_freeCCtx(compressor);
}

static void free_expander(void *expander)
{
	ZSTD_freeDCtx(expander);
}

ZSTD_CCtx *compressor_of_thread(void)
{
	static GPrivate kept = G_PRIVATE_INIT(free_compressor);
	ZSTD_CCtx *compressor = g_private_get(&kept) ?: ZSTD_createCCtx();

	g_assert(compressor);
	g_private_set(&kept, compressor);
	ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
	return compressor;
}

ZSTD_DCtx *expander_of_thread(void)
{
	static GPrivate kept = G_PRIVATE_INIT(free_expander);
	ZSTD_DCtx *expander = g_private_get(&kept) ?: ZSTD_createDCtx();

	g_assert(expander);
	g_private_set(&kept, expander);
	return expander;
}

size_t compression_checked(size_t result)
{
	if (ZSTD_isError(result))
		g_error("cannot compress: %s", ZSTD_getErrorName(result));
	return result;
}
