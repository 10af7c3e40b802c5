/* How profiles and the metrics' page are compressed. */
#pragma once

#define ZLIB_CONST
#include <stdbool.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)

/* If it returns true, end the stream with deflateEnd(). */
static inline bool gzip_begin(z_stream *stream)
{
	return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			    Z_DEFAULT_STRATEGY) == Z_OK;
}
