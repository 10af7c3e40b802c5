/*
 * The workload that ./quickstart shows. Two functions run the same loop, one over a list that
 * fits in any cache and one over a list that fits in none. It runs until it is stopped.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SMALL_LIST (16 << 10)
#define LARGE_LIST (512 << 20)
#define STEPS 20000

/* Without this, the compiler would merge the twins. */
#if __has_attribute(noipa)
#define DISTINCT __attribute__((noipa))
#else
#define DISTINCT __attribute__((noinline))
#endif

struct node {
	struct node *next;
	char payload[120];
};

static DISTINCT struct node *cache_friendly(struct node *node)
{
	for (int i = 0; i < STEPS; i++)
		node = node->next;
	return node;
}

static DISTINCT struct node *cache_hostile(struct node *node)
{
	for (int i = 0; i < STEPS; i++)
		node = node->next;
	return node;
}

/* One ring through all the nodes, in an order that no prefetcher can guess. */
static struct node *create_list(size_t bytes)
{
	size_t count = bytes / sizeof(struct node);
	struct node *nodes = calloc(count, sizeof(*nodes));

	if (!nodes) {
		perror("cache_demo: cannot allocate its lists");
		exit(EXIT_FAILURE);
	}
	nodes[0].next = &nodes[0];
	for (size_t i = 1; i < count; i++) {
		struct node *before = &nodes[random() % i];

		nodes[i].next = before->next;
		before->next = &nodes[i];
	}
	return nodes;
}

static struct node *walk_for(int milliseconds, struct node *(*walk)(struct node *),
			     struct node *node)
{
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		node = walk(node);
	return node;
}

int main(void)
{
	struct node *small = create_list(SMALL_LIST), *large = create_list(LARGE_LIST);

	puts("ready");
	fflush(stdout);
	for (;;) {
		large = walk_for(120, cache_hostile, large);
		small = walk_for(60, cache_friendly, small);
	}
}
