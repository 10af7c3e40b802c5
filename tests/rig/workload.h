/* Included before every workload that Host.compile() builds, as C or C++. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own name and code: not inlined, cloned or merged with its twin. */
#if __has_attribute(noipa)
#define NAMED __attribute__((noipa))
#else
#define NAMED __attribute__((noinline))
#endif

static inline int64_t thread_cpu_us(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * INT64_C(1000000) + used.tv_nsec / 1000;
}

/* Repeats the next statement until the thread has used this much more CPU time. */
#define WHILE_CPU_MS(ms) \
	for (int64_t until_us = thread_cpu_us() + (ms)*INT64_C(1000); thread_cpu_us() < until_us;)

/* Spends CPU time in the calling function itself. */
static inline __attribute__((always_inline)) void burn(int64_t ms)
{
	WHILE_CPU_MS(ms)
	{
		for (int turns = 500000; turns; turns--)
			__asm__ volatile("" : "+r"(turns));
	}
}
