#include "mem_wait/decode/site_code.h"

#define X86_LONGEST 15
/* x86 decoded from a wrong start usually rejoins the true instructions within this many bytes. */
#define RESYNC_BYTES 16

struct window_reader {
	struct decoder *decoder;
	const struct site_window *window;
	/* By position in the window. A size of 0 means not decoded yet, and -1 undecodable. */
	struct site_instruction decoded[SITE_WINDOW_SIZE];
};

static void describe(struct decoder *decoder, const uint8_t *bytes, size_t size,
		     struct site_instruction *out)
{
	/* Targets come out relative to the site; the origin keeps them positive meanwhile. */
	const uint64_t origin = UINT64_C(1) << 40;
	const cs_insn *instruction;
	bool x86 = decoder->machine == MACHINE_X86_64;

	if (x86 ? site_describe_evex(bytes, size, out)
		: site_describe_arm64_atomic(bytes, size, out))
		return;
	instruction = decoder_read(decoder, bytes, size, origin + out->start);
	if (!instruction) {
		out->size = !x86 && size >= 4 ? 4 : -1;
		out->writes = UINT32_MAX;
		return;
	}
	out->size = instruction->size;
	if (x86)
		site_describe_x86(decoder->capstone, instruction, out);
	else
		site_describe_arm64(instruction, out);
	out->target = (int64_t)((uint64_t)out->target - origin);
}

static const struct site_instruction *instruction_at(struct window_reader *reader, int start)
{
	const struct site_window *window = reader->window;
	struct site_instruction *slot;

	if (start >= window->after)
		return NULL;
	slot = &reader->decoded[SITE_WINDOW_REACH + start];
	if (!slot->size) {
		*slot = (struct site_instruction){ .start = start };
		describe(reader->decoder, &window->bytes[SITE_WINDOW_REACH + start],
			 window->after - start, slot);
	}
	return slot->size > 0 ? slot : NULL;
}

/* The start of the last instruction on the way from `start` to the site; 0 if that misses it. */
static int last_before_site(struct window_reader *reader, int start)
{
	const struct site_instruction *instruction;

	while ((instruction = instruction_at(reader, start)) && start + instruction->size < 0)
		start += instruction->size;
	return instruction && start + instruction->size == 0 ? start : 0;
}

/*
 * x86 cannot be decoded backwards, so decode forwards from each of the earliest bytes. Up to five
 * starts that reach the site exactly each vote for the length of the instruction before it. Returns
 * the earliest start that voted for the winning length.
 */
static int find_x86_start(struct window_reader *reader)
{
	int votes[X86_LONGEST + 1] = { 0 }, first_voter[X86_LONGEST + 1] = { 0 };
	int winner = 0, voters = 0;

	for (int start = -reader->window->before; start < 0 && voters < 5; start++) {
		int size = -last_before_site(reader, start);

		if (!size || size > X86_LONGEST)
			continue;
		/* A start near the site may be out of step; use it only if it is the first. */
		if (voters++ && start > -RESYNC_BYTES)
			break;
		if (!votes[size]++)
			first_voter[size] = start;
		if (votes[size] > votes[winner])
			winner = size;
	}
	return first_voter[winner];
}

bool site_decode(struct decoder *decoder, const struct site_window *window, struct site_code *code)
{
	bool x86 = decoder->machine == MACHINE_X86_64;
	struct window_reader reader = { .decoder = decoder, .window = window };
	const struct site_instruction *instruction;
	int start;

	if (window->before > SITE_WINDOW_REACH || window->after > SITE_WINDOW_REACH)
		return false;
	code->machine = decoder->machine;
	code->stack_pointer = x86 ? X86_STACK_POINTER : ARM64_STACK_POINTER;
	code->count = 0;
	code->sampled = -1;
	start = x86 ? find_x86_start(&reader) : -(window->before & ~3);
	for (; (instruction = instruction_at(&reader, start)); start += instruction->size) {
		if (start == 0)
			code->sampled = code->count;
		code->at[code->count++] = *instruction;
	}
	/* The instruction before the site can matter even when the one at it is unknown. */
	if (start == 0 && code->count) {
		code->sampled = code->count;
		code->at[code->count++] = (struct site_instruction){ .flow = FLOW_JUMP };
	}
	return code->sampled >= 0;
}
