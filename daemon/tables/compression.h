/*
 * Zstandard's contexts, one of each for a thread. Making one runs CPUID and touches fresh pages,
 * which in a VM takes longer than most of the work that it is for.
 */
#pragma once

#include <zstd.h>

/* Ready for a new frame. */
ZSTD_CCtx *compressor_of_thread(void);
ZSTD_DCtx *expander_of_thread(void);

/* Returns a compressing call's result. Only want of memory can make one fail, which aborts. */
size_t compression_checked(size_t result);
