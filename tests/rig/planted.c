/*
 * Planted cache faults, each with a mended twin that does the same work.
 *
 *   planted NAME faulty|mended MS   runs for MS after its set-up, and prints the CPU time of a unit
 *                                   of work in nanoseconds
 *   planted --list                  prints each name, cause, kind of access and mend, with tabs
 *
 * What is timed is in functions named measured_*, and in libc's memcpy, which set-up never calls.
 * A sharing fault runs the threads "first" and "second", each on a CPU of its own.
 */
#include "workload.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#define INLINE static inline __attribute__((always_inline))
#define KEEP(value) __asm__ volatile("" : "+r"(value) : : "memory")
#define LINE 64
/* Some CPUs fetch lines in pairs. */
#define APART 128
#define PAGE 4096
#define HUGE_PAGE (UINT64_C(2) << 20)
/* The accesses in a unit of work, unless it is a whole pass. */
#define STEPS 65536

struct node {
	struct node *next;
	uint64_t value;
	uint64_t stamp;
	uint64_t references;
} __attribute__((aligned(LINE)));

/* What set-up leaves for the measured loop. Each thread has a copy. */
struct work {
	bool mended;
	int thread;
	void *data, *other;
	size_t count, pitch;
	/* The order of visits, and how far it has got. */
	uint32_t *order;
	size_t visited;
	struct node *cursor;
	uint64_t random;
} __attribute__((aligned(APART)));

INLINE uint32_t draw(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 32;
}

INLINE size_t draw_below(uint64_t *state, size_t limit)
{
	return draw(state) * limit >> 32;
}

static size_t private_cache_size(void)
{
	long size = sysconf(_SC_LEVEL2_CACHE_SIZE);

	return size > 0 ? size : 1 << 20;
}

/* A power of two. It has a limit since a guest may be told of every cache in its host. */
static size_t beyond_caches(void)
{
	return sysconf(_SC_LEVEL3_CACHE_SIZE) > 32 << 20 ? 256 << 20 : 128 << 20;
}

/* Zeroed, present and aligned to a huge page. */
static void *setup_memory(size_t size, int advice)
{
	size_t whole = (size + HUGE_PAGE - 1) & -HUGE_PAGE;
	char *start = mmap(NULL, whole + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	start += -(uintptr_t)start % HUGE_PAGE;
	if (madvise(start, whole, advice) && advice == MADV_HUGEPAGE)
		warn("no huge pages");
	for (size_t at = 0; at < size; at += PAGE)
		((volatile char *)start)[at] = 0;
	return start;
}

/* All but the faults about pages use these, so that each has one cause. */
static void *setup_huge(size_t size)
{
	return setup_memory(size, MADV_HUGEPAGE);
}

static void setup_order(struct work *work, size_t count, bool sorted)
{
	uint32_t *order = setup_huge(count * sizeof(*order));

	for (size_t i = 0; i < count; i++) {
		size_t other = sorted ? i : draw_below(&work->random, i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	work->order = order;
	work->count = count;
}

/* The next STEPS visits, of a count that is a multiple of it. */
INLINE const uint32_t *next_visits(struct work *work)
{
	work->visited = (work->visited + STEPS) % work->count;
	return &work->order[work->visited];
}

/* Links nodes that are `pitch` apart into a ring, in the order of visits. */
static void setup_ring(struct work *work)
{
	char *nodes = work->data;
	struct node *last = (void *)(nodes + work->order[work->count - 1] * work->pitch);

	for (size_t i = 0; i < work->count; i++) {
		last->next = (void *)(nodes + work->order[i] * work->pitch);
		last = last->next;
	}
	work->cursor = last;
}

/* Loops over nodes, which faults of several causes lay out in their own ways. */

INLINE struct node *any_node(const struct work *work, uint64_t *random)
{
	return (void *)((char *)work->data + draw_below(random, work->count) * work->pitch);
}

NAMED static void measured_walk(struct work *work)
{
	struct node *node = work->cursor;
	uint64_t sum = 0;

	for (int i = 0; i < STEPS; i++, node = node->next)
		sum += node->value;
	KEEP(sum);
	work->cursor = node;
}

NAMED static void measured_gather(struct work *work)
{
	uint64_t random = work->random, sum = 0;

	for (int i = 0; i < STEPS; i++)
		sum += any_node(work, &random)->value;
	KEEP(sum);
	work->random = random;
}

NAMED static void measured_stamp(struct work *work)
{
	const struct work pool = *work;
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++)
		any_node(&pool, &random)->stamp = i;
	work->random = random;
}

/* Takes a reference to each node on the way. */
NAMED static void measured_hold(struct work *work)
{
	struct node *node = work->cursor;

	for (int i = 0; i < STEPS; i++, node = node->next)
		__atomic_add_fetch(&node->references, 1, __ATOMIC_SEQ_CST);
	work->cursor = node;
}

/* Capacity */

static void setup_big_list(struct work *work, size_t size, int advice, bool sorted)
{
	work->pitch = sizeof(struct node);
	work->data = setup_memory(size, advice);
	setup_order(work, size / work->pitch, sorted);
	setup_ring(work);
}

static void setup_list(struct work *work)
{
	setup_big_list(work, beyond_caches(), MADV_HUGEPAGE, work->mended);
}

/* So large that its page tables miss too. The mend saves only that: the nodes still miss. */
static void setup_list_on_small_pages(struct work *work)
{
	setup_big_list(work, 1 << 30, work->mended ? MADV_HUGEPAGE : MADV_NOHUGEPAGE, false);
}

/* Slots that hold a whole record, or only the four bytes of it that the loop needs. */
static void setup_slots(struct work *work)
{
	work->count = private_cache_size() / 2 / sizeof(uint32_t);
	work->pitch = work->mended ? 1 : 2 * LINE / sizeof(uint32_t);
	work->data = setup_huge(work->count * work->pitch * sizeof(uint32_t));
}

INLINE size_t find_slot(const struct work *table, uint32_t key)
{
	const uint32_t *keys = table->data;
	size_t slot = (key * 2654435761U) * table->count >> 32;

	while (keys[slot * table->pitch] && keys[slot * table->pitch] != key)
		slot = slot + 1 < table->count ? slot + 1 : 0;
	return slot * table->pitch;
}

static void setup_hash_table(struct work *work)
{
	setup_slots(work);
	for (uint32_t key = 1; key <= work->count * 3 / 4; key++)
		((uint32_t *)work->data)[find_slot(work, key)] = key;
}

NAMED static void measured_probe(struct work *work)
{
	uint64_t random = work->random, sum = 0;

	for (int i = 0; i < STEPS; i++)
		sum += find_slot(work, 1 + draw_below(&random, work->count * 3 / 4));
	KEEP(sum);
	work->random = random;
}

NAMED static void measured_histogram(struct work *work)
{
	uint64_t random = work->random;
	uint32_t *bins = work->data;

	for (int i = 0; i < STEPS; i++)
		bins[draw_below(&random, work->count) * work->pitch]++;
	work->random = random;
}

struct branch {
	struct branch *children[2];
	uint64_t key, value;
};

static struct branch *setup_branches(struct branch *all, size_t from, size_t to)
{
	size_t middle = (from + to) / 2;

	if (from == to)
		return NULL;
	all[middle].key = middle;
	all[middle].children[0] = setup_branches(all, from, middle);
	all[middle].children[1] = setup_branches(all, middle + 1, to);
	return &all[middle];
}

static void setup_tree(struct work *work)
{
	/* With a power of two, the upper levels would conflict as well. */
	size_t count = (beyond_caches() / sizeof(struct branch) / STEPS - 3) * STEPS, spare = 12345;

	setup_order(work, count, work->mended);
	count += spare;
	work->data = setup_branches(setup_huge(count * sizeof(struct branch)), 0, count);
}

NAMED static void measured_search(struct work *work)
{
	const uint32_t *keys = next_visits(work);
	uint64_t sum = 0;

	for (int i = 0; i < STEPS; i++) {
		const struct branch *branch = work->data;

		while (branch->key != keys[i])
			branch = branch->children[keys[i] > branch->key];
		sum += branch->value;
	}
	KEEP(sum);
}

struct pair {
	uint64_t key, value;
};

static void setup_pairs(struct work *work)
{
	work->data = setup_huge(beyond_caches());
	setup_order(work, beyond_caches() / sizeof(struct pair), work->mended);
}

NAMED static void measured_scatter(struct work *work)
{
	const uint32_t *places = next_visits(work);
	struct pair *pairs = work->data;

	for (int i = 0; i < STEPS; i++)
		pairs[places[i]].value = i;
}

NAMED static void measured_tally(struct work *work)
{
	const uint32_t *places = next_visits(work);
	struct pair *pairs = work->data;

	for (int i = 0; i < STEPS; i++)
		__atomic_add_fetch(&pairs[places[i]].value, 1, __ATOMIC_SEQ_CST);
}

/* Conflicts. The lines of a column, or of a pool's headers, would fill a small part of the cache.
 */

#define ROWS 512
#define ROW_BYTES 8192
#define TILE 256

static void setup_matrix(struct work *work)
{
	work->pitch = ROW_BYTES + work->mended * LINE;
	work->data = setup_huge(ROWS * work->pitch);
	work->other = setup_huge(ROWS * work->pitch);
}

/* The loops keep to the first TILE columns, so that the twins' data fits the private cache. */
NAMED static void measured_column_sums(struct work *work)
{
	const uint16_t *cells = work->data;
	size_t width = work->pitch / sizeof(*cells);

	for (int column = 0; column < TILE; column++) {
		uint64_t sum = 0;

		for (int row = 0; row < ROWS; row++)
			sum += cells[row * width + column];
		KEEP(sum);
	}
}

NAMED static void measured_vertical_lines(struct work *work)
{
	uint8_t *pixels = work->data;
	size_t width = work->pitch;

	for (int column = 0; column < TILE; column++)
		for (int row = 0; row < ROWS; row++)
			pixels[row * width + column] = column;
}

NAMED static void measured_transpose(struct work *work)
{
	const uint8_t *from = work->data;
	uint8_t *to = work->other;
	size_t width = work->pitch;

	for (int column = 0; column < TILE; column++)
		for (int row = 0; row < ROWS; row++)
			to[column * width + row] = from[row * width + column];
}

/* Buffers of 64 KB, each with a node as its header. */
static void setup_pool(struct work *work)
{
	work->pitch = (64 << 10) + work->mended * LINE;
	setup_order(work, ROWS, false);
	work->data = setup_huge(work->count * work->pitch);
	setup_ring(work);
}

/* The TLB. One line of each object is hot, and together they fill half of the private cache. */

/* The odd line spreads them over the cache's sets. Some TLBs join a few adjacent pages. */
static void setup_objects(struct work *work)
{
	work->pitch = work->mended ? LINE : 8 * PAGE + LINE;
	setup_order(work, private_cache_size() / 2 / LINE, false);
	work->data = setup_memory(work->count * work->pitch, MADV_NOHUGEPAGE);
	setup_ring(work);
}

/* Bandwidth. A unit is the whole job. */

#define BLOCK (16 << 10)
#define PASSES 16

typedef uint32_t lanes __attribute__((vector_size(16)));

static void setup_array(struct work *work)
{
	work->count = beyond_caches();
	work->data = setup_huge(work->count);
	/* How much each pass covers before the next pass starts. */
	work->pitch = work->mended ? BLOCK : work->count;
}

/* One field of each record, or a column that holds only that field. */
static void setup_records(struct work *work)
{
	work->count = beyond_caches() / LINE;
	work->pitch = work->mended ? 1 : LINE / sizeof(uint32_t);
	work->data = setup_huge(work->count * work->pitch * sizeof(uint32_t));
}

NAMED static void measured_field_sum(struct work *work)
{
	const uint32_t *prices = work->data;
	uint64_t sum = 0;

	for (size_t i = 0; i < work->count; i++)
		sum += prices[i * work->pitch];
	KEEP(sum);
}

NAMED static void measured_add(lanes *values, size_t bytes, uint32_t amount)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < bytes / sizeof(*values); i++)
		values[i] += amount;
}

NAMED static void measured_passes(struct work *work)
{
	for (size_t at = 0; at < work->count; at += work->pitch)
		for (int pass = 1; pass <= PASSES; pass++)
			measured_add((lanes *)((char *)work->data + at), work->pitch, pass);
}

/* Each stage of a pipeline copies the data on: all of it at once, or a block through them all. */
NAMED static void measured_copies(struct work *work)
{
	size_t half = work->count / 2, piece = work->mended ? BLOCK : half;
	char *data = work->data;

	for (size_t at = 0; at < half; at += piece)
		for (int stage = 0; stage < PASSES; stage++) {
			char *from = data + at + stage % 2 * half,
			     *to = data + at + !(stage % 2) * half;

			memcpy(to, from, piece);
			KEEP(to);
		}
}

NAMED static void measured_fill(lanes *values, size_t bytes, uint32_t value)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < bytes / sizeof(*values); i++)
		values[i] = (lanes){ 0, 1, 2, 3 } + value;
}

/* Paints layers over each other. */
NAMED static void measured_layers(struct work *work)
{
	for (size_t at = 0; at < work->count; at += work->pitch)
		for (int layer = 0; layer < PASSES; layer++)
			measured_fill((lanes *)((char *)work->data + at), work->pitch, layer);
}

/* Sharing */

/* A request's own work, which takes a few nanoseconds and touches no memory. */
INLINE uint64_t serve(uint64_t *random)
{
	draw(random);
	KEEP(*random);
	return draw(random) >> 24;
}

struct traffic {
	uint64_t received, sent;
	uint64_t sent_apart __attribute__((aligned(APART)));
};

static struct traffic traffic;

static void setup_nothing(struct work *work)
{
	(void)work;
}

NAMED static void measured_receive(void)
{
	for (int i = 0; i < STEPS; i++)
		__atomic_add_fetch(&traffic.received, 1, __ATOMIC_SEQ_CST);
}

NAMED static void measured_send(bool apart)
{
	for (int i = 0; i < STEPS; i++)
		if (apart)
			__atomic_add_fetch(&traffic.sent_apart, 1, __ATOMIC_SEQ_CST);
		else
			__atomic_add_fetch(&traffic.sent, 1, __ATOMIC_SEQ_CST);
}

NAMED static void measured_traffic(struct work *work)
{
	if (work->thread)
		measured_send(work->mended);
	else
		measured_receive();
}

struct account {
	uint32_t lock;
	uint64_t requests, bytes, latest;
};

static void setup_accounts(struct work *work, size_t pitch)
{
	work->data = aligned_alloc(APART, 2 * APART);
	if (!work->data)
		err(1, "cannot allocate");
	work->pitch = pitch;
	*(struct account *)work->data = (struct account){ 0 };
	*(struct account *)((char *)work->data + pitch) = (struct account){ 0 };
}

static void setup_account_each(struct work *work)
{
	setup_accounts(work, work->mended ? APART : sizeof(struct account));
}

static void setup_account_to_copy(struct work *work)
{
	setup_accounts(work, work->mended ? APART : 0);
}

INLINE volatile struct account *own_account(const struct work *work)
{
	return (void *)((char *)work->data + work->thread * work->pitch);
}

NAMED static void measured_plain_counts(struct work *work)
{
	volatile struct account *account = own_account(work);
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++) {
		account->requests++;
		account->bytes += serve(&random);
	}
	work->random = random;
}

/* Publishes progress, and a fence orders that before what follows, as with hazard pointers. */
NAMED static void measured_publish(struct work *work)
{
	volatile struct account *account = own_account(work);
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++) {
		account->latest = serve(&random);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
	work->random = random;
}

NAMED static void measured_locked_counts(struct work *work)
{
	volatile struct account *account = own_account(work);
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++) {
		uint64_t bytes = serve(&random);

		while (__atomic_exchange_n(&account->lock, 1, __ATOMIC_ACQUIRE))
			while (account->lock)
				;
		account->bytes += bytes;
		__atomic_store_n(&account->lock, 0, __ATOMIC_RELEASE);
	}
	work->random = random;
}

NAMED static void measured_atomic_count(struct work *work)
{
	volatile struct account *account = own_account(work);
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++)
		__atomic_add_fetch(&account->bytes, serve(&random), __ATOMIC_SEQ_CST);
	work->random = random;
}

/* A sum that stops at its limit, which no single instruction can keep. */
NAMED static void measured_capped_sum(struct work *work)
{
	volatile struct account *account = own_account(work);
	uint64_t random = work->random;

	for (int i = 0; i < STEPS; i++) {
		uint64_t bytes = serve(&random), seen = account->bytes, sum;

		do
			sum = seen + bytes < INT64_MAX ? seen + bytes : INT64_MAX;
		while (!__atomic_compare_exchange_n(&account->bytes, &seen, sum, true,
						    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
	}
	work->random = random;
}

struct service {
	uint64_t limit, served;
	uint64_t served_apart __attribute__((aligned(APART)));
};

static void setup_service(struct work *work)
{
	struct service *service = aligned_alloc(APART, sizeof(*service));

	if (!service)
		err(1, "cannot allocate");
	service->limit = 100;
	service->served = service->served_apart = 0;
	work->data = service;
}

NAMED static void measured_check_limit(const volatile struct service *service, uint64_t random)
{
	uint64_t over = 0;

	for (int i = 0; i < STEPS; i++)
		over += serve(&random) > service->limit;
	KEEP(over);
}

NAMED static void measured_count_served(struct service *service, bool apart)
{
	for (int i = 0; i < STEPS; i++)
		if (apart)
			__atomic_add_fetch(&service->served_apart, 1, __ATOMIC_SEQ_CST);
		else
			__atomic_add_fetch(&service->served, 1, __ATOMIC_SEQ_CST);
}

NAMED static void measured_service(struct work *work)
{
	if (work->thread)
		measured_count_served(work->data, work->mended);
	else
		measured_check_limit(work->data, work->random);
}

static const struct fault {
	const char *name, *cause, *access, *mend;
	void (*setup)(struct work *work);
	void (*unit)(struct work *work);
} faults[] = {
	{ "list", "capacity", "load", "order of visits", setup_list, measured_walk },
	{ "list-small-pages", "capacity", "load", "huge pages", setup_list_on_small_pages,
	  measured_walk },
	{ "hash-probe", "capacity", "load", "shrink the data", setup_hash_table, measured_probe },
	{ "tree", "capacity", "load", "order of visits", setup_tree, measured_search },
	{ "scatter", "capacity", "store", "sort the accesses", setup_pairs, measured_scatter },
	{ "histogram", "capacity", "update", "shrink the data", setup_slots, measured_histogram },
	{ "tally", "capacity", "atomic", "sort the accesses", setup_pairs, measured_tally },

	{ "column-sums", "conflict", "load", "pad the rows", setup_matrix, measured_column_sums },
	{ "vertical-lines", "conflict", "store", "pad the rows", setup_matrix,
	  measured_vertical_lines },
	{ "transpose", "conflict", "load", "pad the rows", setup_matrix, measured_transpose },
	{ "pool-walk", "conflict", "load", "pad the objects", setup_pool, measured_walk },
	{ "pool-references", "conflict", "atomic", "pad the objects", setup_pool, measured_hold },

	{ "page-walk", "tlb", "load", "pack the lines", setup_objects, measured_walk },
	{ "page-gather", "tlb", "load", "pack the lines", setup_objects, measured_gather },
	{ "page-stamps", "tlb", "store", "pack the lines", setup_objects, measured_stamp },
	{ "page-references", "tlb", "atomic", "pack the lines", setup_objects, measured_hold },

	{ "field-sum", "bandwidth", "load", "move fewer bytes", setup_records, measured_field_sum },
	{ "passes", "bandwidth", "update", "work in blocks", setup_array, measured_passes },
	{ "copies", "bandwidth", "memcpy", "work in blocks", setup_array, measured_copies },
	{ "fills", "bandwidth", "store", "work in blocks", setup_array, measured_layers },

	{ "adjacent-atomics", "false-sharing", "atomic", "pad apart", setup_nothing,
	  measured_traffic },
	{ "adjacent-counters", "false-sharing", "update", "pad apart", setup_account_each,
	  measured_plain_counts },
	{ "adjacent-slots", "false-sharing", "store", "pad apart", setup_account_each,
	  measured_publish },
	{ "adjacent-locks", "false-sharing", "atomic", "pad apart", setup_account_each,
	  measured_locked_counts },
	{ "read-mostly", "false-sharing", "load", "pad apart", setup_service, measured_service },

	{ "shared-counter", "true-sharing", "atomic", "a copy per thread", setup_account_to_copy,
	  measured_atomic_count },
	{ "spinlock", "true-sharing", "atomic", "a copy per thread", setup_account_to_copy,
	  measured_locked_counts },
	{ "cas-loop", "true-sharing", "atomic", "a copy per thread", setup_account_to_copy,
	  measured_capped_sum },
};

#define FAULTS (sizeof(faults) / sizeof(*faults))

struct runner {
	struct work work;
	const struct fault *fault;
	long ms;
	double unit_ns;
};

static int64_t wall_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* By the wall clock, so that two threads end together. */
static void *repeat_unit(void *argument)
{
	struct runner *runner = argument;
	int64_t until = wall_ms() + runner->ms, started_us = thread_cpu_us(), units = 0;

	do {
		runner->fault->unit(&runner->work);
		units++;
	} while (wall_ms() < until);
	runner->unit_ns = 1000.0 * (thread_cpu_us() - started_us) / units;
	return NULL;
}

/* Returns the mean of their times. They get the first and last CPU, seldom one core's threads. */
static double run_two_threads(const struct runner *model)
{
	struct runner runners[2] = { *model, *model };
	int cpus[2] = { -1, -1 };
	pthread_t threads[2];
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set) || CPU_COUNT(&set) < 2)
		errx(1, "%s needs two CPUs", model->fault->name);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &set))
			cpus[cpus[0] >= 0] = cpu;
	for (int i = 0; i < 2; i++) {
		runners[i].work.thread = i;
		CPU_ZERO(&set);
		CPU_SET(cpus[i], &set);
		/* A thread starts with its parent's CPUs and name. */
		prctl(PR_SET_NAME, i ? "second" : "first");
		if (sched_setaffinity(0, sizeof(set), &set) ||
		    pthread_create(&threads[i], NULL, repeat_unit, &runners[i]))
			errx(1, "cannot start a thread on CPU %d", cpus[i]);
	}
	prctl(PR_SET_NAME, program_invocation_short_name);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return (runners[0].unit_ns + runners[1].unit_ns) / 2;
}

static const struct fault *find_fault(const char *name)
{
	for (size_t i = 0; i < FAULTS; i++)
		if (!strcmp(faults[i].name, name))
			return &faults[i];
	errx(2, "no fault is named %s; see --list", name);
}

int main(int argc, char **argv)
{
	struct runner runner = { .work.random = 1 };
	char *end;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (size_t i = 0; i < FAULTS; i++)
			printf("%s\t%s\t%s\t%s\n", faults[i].name, faults[i].cause,
			       faults[i].access, faults[i].mend);
		return 0;
	}
	if (argc != 4)
		errx(2, "usage: planted NAME faulty|mended MS, or planted --list");
	runner.fault = find_fault(argv[1]);
	runner.work.mended = strcmp(argv[2], "mended") == 0;
	if (!runner.work.mended && strcmp(argv[2], "faulty") != 0)
		errx(2, "%s is neither faulty nor mended", argv[2]);
	runner.ms = strtol(argv[3], &end, 10);
	if (*end || runner.ms < 1 || runner.ms > INT32_MAX)
		errx(2, "%s is not a number of milliseconds", argv[3]);

	runner.fault->setup(&runner.work);
	if (strstr(runner.fault->cause, "sharing"))
		runner.unit_ns = run_two_threads(&runner);
	else
		repeat_unit(&runner);
	printf("%.0f\n", runner.unit_ns);
	return 0;
}
