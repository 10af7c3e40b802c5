/*
 * A depth-first walk over the instructions finds each loop by the edges that lead back to its head.
 * Without those edges the graph has no cycles, so the heaviest way round is a longest path.
 */
#include "analysis/hot_loop.h"

#include <inttypes.h>

#define NONE UINT32_MAX

struct node {
	uint32_t first_out, first_in; /* edges */
	uint32_t entered, left; /* the walk's clock; 0 until then */
	uint32_t outermost; /* leads to the head of the widest loop found so far around it */
	bool is_head;
	uint64_t loop_weight; /* for a head */
	uint64_t onward_weight; /* of the best way from here to the hottest head */
	uint32_t onward_length; /* 0 if there is none */
	uint32_t onward;
};

struct edge {
	uint32_t from, to;
	uint32_t next_out, next_in;
};

/* A node for each instruction, and a last one that stands for wherever indirect jumps go. */
struct graph {
	struct node *nodes;
	uint32_t anywhere;
	GArray *edges;
	GArray *by_entering, *by_leaving; /* of nodes */
	uint32_t clock;
	const uint64_t *weights;
};

static struct edge *edge_at(const struct graph *graph, uint32_t index)
{
	return index == NONE ? NULL : &g_array_index(graph->edges, struct edge, index);
}

static uint64_t weight_of(const struct graph *graph, uint32_t node)
{
	return node == graph->anywhere ? 0 : graph->weights[node];
}

static void connect_nodes(struct graph *graph, uint32_t from, uint32_t to)
{
	struct edge edge = { from, to, graph->nodes[from].first_out, graph->nodes[to].first_in };

	graph->nodes[from].first_out = graph->nodes[to].first_in = graph->edges->len;
	g_array_append_val(graph->edges, edge);
}

static void connect_all(struct graph *graph, const struct listing *listing)
{
	bool reached = true;

	for (uint32_t i = 0; i < listing->count; i++) {
		const struct instruction *instruction = &listing->instructions[i];
		int64_t target = listing_jump(listing, instruction);

		if (target >= 0)
			connect_nodes(graph, i, target);
		else if (instruction->flags & INSTRUCTION_JUMPS &&
			 !(instruction->flags & INSTRUCTION_HAS_TARGET))
			connect_nodes(graph, i, graph->anywhere);
	}
	for (uint32_t i = 0; i < listing->count; i++) {
		uint32_t flags = listing->instructions[i].flags;

		reached |= graph->nodes[i].first_in != NONE;
		if (!reached && flags & INSTRUCTION_PADS)
			continue;
		/* What nothing else leads to is taken for a case of a switch. */
		if (!reached)
			connect_nodes(graph, graph->anywhere, i);
		reached = !(flags & INSTRUCTION_ENDS_FLOW);
		if (reached && i + 1 < listing->count)
			connect_nodes(graph, i, i + 1);
	}
}

static void walk_from(struct graph *graph, uint32_t root)
{
	struct step {
		uint32_t node, edge;
	};
	g_autofree struct step *stack = g_new(struct step, graph->anywhere + 1);
	size_t depth = 0;

	for (uint32_t next = root;;) {
		const struct edge *edge;

		if (!graph->nodes[next].entered) {
			graph->nodes[next].entered = ++graph->clock;
			g_array_append_val(graph->by_entering, next);
			stack[depth++] = (struct step){ next, graph->nodes[next].first_out };
		}
		for (; depth && stack[depth - 1].edge == NONE; depth--) {
			graph->nodes[stack[depth - 1].node].left = ++graph->clock;
			g_array_append_val(graph->by_leaving, stack[depth - 1].node);
		}
		if (!depth)
			return;
		edge = edge_at(graph, stack[depth - 1].edge);
		stack[depth - 1].edge = edge->next_out;
		next = edge->to;
	}
}

/* Whether the walk came to `node` by way of `head`. */
static bool is_below(const struct graph *graph, uint32_t node, uint32_t head)
{
	return graph->nodes[node].entered >= graph->nodes[head].entered &&
	       graph->nodes[node].left <= graph->nodes[head].left;
}

static uint32_t outermost(struct graph *graph, uint32_t node)
{
	while (graph->nodes[node].outermost != node)
		node = graph->nodes[node].outermost =
			graph->nodes[graph->nodes[node].outermost].outermost;
	return node;
}

static void push_sources(const struct graph *graph, uint32_t node, uint32_t head, GArray *stack)
{
	for (const struct edge *edge = edge_at(graph, graph->nodes[node].first_in); edge;
	     edge = edge_at(graph, edge->next_in))
		if (is_below(graph, edge->from, head))
			g_array_append_val(stack, edge->from);
}

/* Goes backwards from the edges that return to `head`. Inner loops must have been gathered. */
static void gather_loop(struct graph *graph, uint32_t head, GArray *stack)
{
	struct node *nodes = graph->nodes;

	push_sources(graph, head, head, stack);
	if (!stack->len)
		return;
	nodes[head].is_head = true;
	nodes[head].loop_weight = weight_of(graph, head);
	while (stack->len) {
		uint32_t member = outermost(graph, g_array_index(stack, uint32_t, stack->len - 1));

		g_array_set_size(stack, stack->len - 1);
		if (member == head)
			continue;
		nodes[member].outermost = head;
		if (!nodes[member].is_head)
			nodes[head].loop_weight += weight_of(graph, member);
		push_sources(graph, member, head, stack);
	}
}

static uint32_t hottest_head(struct graph *graph)
{
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint64_t most = 0;
	uint32_t hottest = NONE;

	for (size_t i = graph->by_entering->len; i-- > 0;) {
		uint32_t head = g_array_index(graph->by_entering, uint32_t, i);

		gather_loop(graph, head, stack);
		if (graph->nodes[head].loop_weight > most) {
			most = graph->nodes[head].loop_weight;
			hottest = head;
		}
	}
	return hottest;
}

/* Picks the heaviest way on from `at` to `head`, and of equals the shortest. */
static void choose_onward(struct graph *graph, uint32_t at, uint32_t head)
{
	struct node *node = &graph->nodes[at];

	for (const struct edge *edge = edge_at(graph, node->first_out); edge;
	     edge = edge_at(graph, edge->next_out)) {
		const struct node *next = &graph->nodes[edge->to];
		bool closes = edge->to == head;
		uint64_t weight = weight_of(graph, at) + (closes ? 0 : next->onward_weight);
		uint32_t length = 1 + (closes ? 0 : next->onward_length);

		if (!closes && (!next->onward_length || edge->to == at))
			continue;
		if (!node->onward_length || weight > node->onward_weight ||
		    (weight == node->onward_weight && length < node->onward_length)) {
			node->onward_weight = weight;
			node->onward_length = length;
			node->onward = edge->to;
		}
	}
}

static struct hot_loop *go_round(struct graph *graph, uint32_t head)
{
	struct hot_loop *loop = g_new0(struct hot_loop, 1);
	uint32_t at = head;

	for (size_t i = 0; i < graph->by_leaving->len; i++) {
		uint32_t node = g_array_index(graph->by_leaving, uint32_t, i);

		if (is_below(graph, node, head))
			choose_onward(graph, node, head);
		loop->left_out += node != graph->anywhere && graph->nodes[node].onward_length;
	}
	loop->path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	loop->weight = graph->nodes[head].onward_weight;
	do {
		if (at != graph->anywhere)
			g_array_append_val(loop->path, at);
		at = graph->nodes[at].onward;
	} while (at != head);
	loop->left_out -= loop->path->len;
	return loop;
}

struct hot_loop *hot_loop_find(const struct listing *listing, const uint64_t *weights)
{
	g_autofree struct node *nodes = g_new(struct node, listing->count + 1);
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
	g_autoptr(GArray) by_entering = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autoptr(GArray) by_leaving = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct graph graph = { nodes, listing->count, edges, by_entering, by_leaving, 0, weights };
	uint32_t head;

	for (uint32_t i = 0; i <= listing->count; i++)
		nodes[i] = (struct node){ .first_out = NONE, .first_in = NONE, .outermost = i };
	connect_all(&graph, listing);
	walk_from(&graph, 0);
	walk_from(&graph, graph.anywhere);
	head = hottest_head(&graph);
	return head == NONE ? NULL : go_round(&graph, head);
}

void hot_loop_destroy(struct hot_loop *loop)
{
	g_array_unref(loop->path);
	g_free(loop);
}

/* llvm-mca runs the instructions in the order given, so other labels need no definition. */
char *hot_loop_assembly(const struct hot_loop *loop, const struct listing *listing)
{
	const char *comment = listing->machine == MACHINE_X86_64 ? "#" : "//";
	uint32_t head = g_array_index(loop->path, uint32_t, 0);
	GString *text = g_string_new(".Lloop:\n");

	for (size_t i = 0; i < loop->path->len; i++) {
		const struct instruction *instruction =
			&listing->instructions[g_array_index(loop->path, uint32_t, i)];

		if (instruction->flags & INSTRUCTION_UNDECODED)
			g_string_append_printf(text, "\t%s not decoded: %s", comment,
					       instruction->text);
		else
			g_string_append_printf(text, "\t%s", instruction->text);
		if (listing_jump(listing, instruction) == head)
			g_string_append(text, " .Lloop");
		else if (instruction->flags & INSTRUCTION_HAS_TARGET)
			g_string_append_printf(text, " .L%" PRIx64,
					       listing->address + instruction->target);
		g_string_append_c(text, '\n');
	}
	return g_string_free(text, FALSE);
}
