/*
 * Loops that do or do not wait on memory. `waits MS NAME...` runs each for that much CPU time.
 * NAME_far and NAME_near are one loop, over far more than any private cache and over 8 KiB.
 */
#include "workload.h"

#include <fcntl.h>

#define INLINE static inline __attribute__((always_inline))
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#define FAR_WORDS (UINT64_C(8) << 20)
#define NEAR_WORDS 1024
#define LINE_WORDS 8
#define STEPS 20000

/* Each line starts with a pointer to the next in one long cycle; every other word is 1. */
struct table {
	uint64_t *words;
	uint64_t mask;
	uint64_t *cursor;
	uint64_t state;
};

INLINE uint64_t next_state(uint64_t state)
{
	return state * 6364136223846793005 + 1442695040888963407;
}

/* The next stretch of a scan, which has room for NEAR_WORDS. */
INLINE uint64_t *next_stretch(struct table *table)
{
	table->state += NEAR_WORDS;
	return &table->words[table->state & table->mask & ~(NEAR_WORDS - 1)];
}

INLINE void chase(struct table *table)
{
	uint64_t *at = table->cursor;

	for (int i = 0; i < STEPS; i++)
		at = (uint64_t *)*at;
	table->cursor = at;
}

INLINE void gather(struct table *table)
{
	uint64_t state = table->state, sum = 0;

	for (int i = 0; i < STEPS; i++) {
		state = next_state(state);
		sum += table->words[state >> 30 & table->mask];
	}
	OPAQUE(sum);
	table->state = state;
}

/* The load overwrites its own index, always with the same value. */
INLINE void equal(struct table *table)
{
	uint64_t state = table->state, mask = table->mask, *words = table->words;

	for (int i = 0; i < STEPS; i++) {
		uint64_t index = (state >> 30 & mask) | 1;

#ifdef __aarch64__
		__asm__("ldr %0, [%1, %0, lsl 3]" : "+r"(index) : "r"(words));
#else
		__asm__("mov (%1,%0,8), %0" : "+r"(index) : "r"(words));
#endif
		state = next_state(state) + index - 1;
	}
	table->state = state;
}

/* The load is part of the compare that closes the loop. */
INLINE void search(struct table *table)
{
	uint64_t state = table->state, mask = table->mask, *words = table->words, absent = 2;
	int left = STEPS;

	OPAQUE(absent);
	do
		state = next_state(state);
	while (--left && words[state >> 30 & mask] != absent);
	table->state = state;
}

INLINE void copy(struct table *table)
{
	for (int i = 0; i < 100; i++) {
		uint64_t *from = next_stretch(table), *to = from + table->mask + 1;
		size_t size = NEAR_WORDS * sizeof(*from);

#ifdef __aarch64__
		for (size_t word = 0; word < size / sizeof(*from); word++)
			((volatile uint64_t *)to)[word] = from[word];
#else
		__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#endif
	}
}

/* One word of each line: no prefetcher keeps up. */
INLINE void skim(struct table *table)
{
	for (int i = 0; i < 100; i++) {
		const volatile uint64_t *words = next_stretch(table);

		for (int word = 0; word < NEAR_WORDS; word += LINE_WORDS)
			(void)words[word];
	}
}

/* Every byte, each address depending on the last byte: the prefetcher is far ahead. */
INLINE void crawl(struct table *table)
{
	const uint8_t *bytes = (const uint8_t *)table->words;
	uint64_t at = table->state, mask = table->mask * 8 + 7, zero = 0;

	OPAQUE(zero);
	for (int i = 0; i < STEPS; i++)
		at += 1 + (bytes[at & mask] & zero);
	table->state = at;
}

/* A few hundred lines from all over the table, which stay in the cache. */
INLINE void revisit(struct table *table)
{
	uint64_t state = table->state, zero = 0;

	OPAQUE(zero);
	for (int i = 0; i < STEPS; i++)
		state = next_state(state) +
			(table->words[(state >> 56) * 524296 & table->mask] & zero);
	table->state = state;
}

#define LOOPS(X) X(chase) X(gather) X(equal) X(search) X(copy) X(skim) X(crawl) X(revisit)

#define DEFINE_TWINS(name)                                 \
	static NAMED void name##_far(struct table *table)  \
	{                                                  \
		name(table);                               \
	}                                                  \
	static NAMED void name##_near(struct table *table) \
	{                                                  \
		name(table);                               \
	}
LOOPS(DEFINE_TWINS)

/* A chase in code that has no file. */
static void generated(struct table *table)
{
#ifdef __aarch64__
	/* 1: ldr x0, [x0]; subs x1, x1, 1; b.ne 1b; ret */
	static const uint32_t code[] = { 0xf9400000, 0xf1000421, 0x54ffffc1, 0xd65f03c0 };
#else
	/* 1: mov (%rdi), %rdi; dec %esi; jne 1b; mov %rdi, %rax; ret */
	static const uint8_t code[] = { 0x48, 0x8b, 0x3f, 0xff, 0xce, 0x75,
					0xf9, 0x48, 0x89, 0xf8, 0xc3 };
#endif
	static char *page;

	if (!page) {
		page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(page, code, sizeof(code));
		__builtin___clear_cache(page, page + sizeof(code));
	}
	table->cursor = ((uint64_t * (*)(uint64_t *, long)) page)(table->cursor, STEPS);
}

/* The kernel clears one stretch of the table after another. */
static void read_zeros(struct table *table)
{
	static int zeros;
	size_t words = 64 * NEAR_WORDS;

	zeros = zeros ?: open("/dev/zero", O_RDONLY);
	table->state = (table->state + words) & table->mask & ~(words - 1);
	if (read(zeros, &table->words[table->state], words * sizeof(uint64_t)) < 0)
		exit(1);
}

/* Gives chase_far() a fifth of the time in short turns, as one function of a larger program does.
 */
static NAMED void fifth(struct table *table)
{
	int64_t start = thread_cpu_us(), end;

	chase_far(table);
	end = start + (thread_cpu_us() - start) * 5;
	while (thread_cpu_us() < end)
		for (int i = 0; i < STEPS; i++)
			OPAQUE(i);
}

static const struct loop {
	const char *name;
	void (*run)(struct table *table);
	int far;
} loops[] = {
#define LIST_TWINS(name) { #name "_far", name##_far, 1 }, { #name "_near", name##_near, 0 },
	LOOPS(LIST_TWINS){ "chase_far_over_near", chase_far, 0 },
	{ "generated", generated, 1 },
	{ "read_zeros", read_zeros, 1 },
	{ "fifth", fifth, 1 },
};

/* As much again follows the table, for copies to go to. */
static void fill(struct table *table, uint64_t words)
{
	uint64_t lines = words / LINE_WORDS;

	table->words = aligned_alloc(4096, 2 * words * sizeof(uint64_t));
	table->mask = words - 1;
	table->cursor = table->words;
	for (uint64_t i = 0; i < 2 * words; i++)
		table->words[i] = 1;
	for (uint64_t i = 0; i < lines; i++)
		table->words[i * LINE_WORDS] =
			(uintptr_t)&table->words[next_state(i) % lines * LINE_WORDS];
}

int main(int argc, char **argv)
{
	static struct table tables[2];

	for (int i = 2; i < argc; i++) {
		const struct loop *loop = loops, *end = loops + sizeof(loops) / sizeof(*loops);
		struct table *table;

		while (loop < end && strcmp(loop->name, argv[i]) != 0)
			loop++;
		if (loop == end) {
			fprintf(stderr, "no loop is called %s\n", argv[i]);
			return 2;
		}
		table = &tables[loop->far];
		if (!table->words)
			fill(table, loop->far ? FAR_WORDS : NEAR_WORDS);
		WHILE_CPU_MS(strtol(argv[1], NULL, 10))
		{
			loop->run(table);
		}
	}
	return 0;
}
