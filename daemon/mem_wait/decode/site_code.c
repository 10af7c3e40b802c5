#include "mem_wait/decode/site_code.h"

#include <glib.h>

#define X86_LONGEST 15
/* x86 decoded from a wrong start usually rejoins the true instructions within this many bytes. */
#define RESYNC_BYTES 16

struct site_decoder {
	enum machine machine;
	struct decoder reader;
	/* By position in the window. A size of 0 means not decoded yet, and -1 undecodable. */
	struct site_instruction decoded[SITE_WINDOW_SIZE];
};

struct site_decoder *site_decoder_create(enum machine machine)
{
	struct site_decoder *decoder = g_new0(struct site_decoder, 1);

	if (decoder_open(&decoder->reader, machine)) {
		g_free(decoder);
		return NULL;
	}
	decoder->machine = machine;
	return decoder;
}

void site_decoder_destroy(struct site_decoder *decoder)
{
	decoder_close(&decoder->reader);
	g_free(decoder);
}

static void describe(struct site_decoder *decoder, const uint8_t *bytes, size_t size,
		     struct site_instruction *out)
{
	/* Targets come out relative to the site; the origin keeps them positive meanwhile. */
	const uint64_t origin = UINT64_C(1) << 40;
	const cs_insn *instruction;
	bool x86 = decoder->machine == MACHINE_X86_64;

	if (x86 && site_describe_evex(bytes, size, out))
		return;
	instruction = decoder_read(&decoder->reader, bytes, size, origin + out->start);
	if (!instruction) {
		out->size = !x86 && size >= 4 ? 4 : -1;
		out->writes = UINT32_MAX;
		return;
	}
	out->size = instruction->size;
	if (x86)
		site_describe_x86(decoder->reader.capstone, instruction, out);
	else
		site_describe_arm64(instruction, out);
	out->target = (int64_t)((uint64_t)out->target - origin);
}

static const struct site_instruction *instruction_at(struct site_decoder *decoder,
						     const struct site_window *window, int start)
{
	struct site_instruction *slot;

	if (start >= window->after)
		return NULL;
	slot = &decoder->decoded[SITE_WINDOW_REACH + start];
	if (!slot->size) {
		*slot = (struct site_instruction){ .start = start };
		describe(decoder, &window->bytes[SITE_WINDOW_REACH + start], window->after - start,
			 slot);
	}
	return slot->size > 0 ? slot : NULL;
}

/* The start of the last instruction on the way from `start` to the site; 0 if that misses it. */
static int last_before_site(struct site_decoder *decoder, const struct site_window *window,
			    int start)
{
	const struct site_instruction *instruction;

	while ((instruction = instruction_at(decoder, window, start)) &&
	       start + instruction->size < 0)
		start += instruction->size;
	return instruction && start + instruction->size == 0 ? start : 0;
}

/*
 * x86 cannot be decoded backwards, so decode forwards from each of the earliest bytes. Up to five
 * starts that reach the site exactly each vote for the length of the instruction before it. Returns
 * the earliest start that voted for the winning length.
 */
static int find_x86_start(struct site_decoder *decoder, const struct site_window *window)
{
	int votes[X86_LONGEST + 1] = { 0 }, first_voter[X86_LONGEST + 1] = { 0 };
	int winner = 0, voters = 0;

	for (int start = -window->before; start < 0 && voters < 5; start++) {
		int size = -last_before_site(decoder, window, start);

		if (!size || size > X86_LONGEST)
			continue;
		/*
		 * A start near the site may still be out of step; use it only if it is the first.
		 */
		if (voters++ && start > -RESYNC_BYTES)
			break;
		if (!votes[size]++)
			first_voter[size] = start;
		if (votes[size] > votes[winner])
			winner = size;
	}
	return first_voter[winner];
}

bool site_decode(struct site_decoder *decoder, const struct site_window *window,
		 struct site_code *code)
{
	bool x86 = decoder->machine == MACHINE_X86_64;
	const struct site_instruction *instruction;
	int start;

	if (window->before > SITE_WINDOW_REACH || window->after > SITE_WINDOW_REACH)
		return false;
	for (int i = 0; i < SITE_WINDOW_SIZE; i++)
		decoder->decoded[i].size = 0;
	code->machine = decoder->machine;
	code->stack_pointer = x86 ? X86_STACK_POINTER : ARM64_STACK_POINTER;
	code->frame_pointer = x86 ? X86_FRAME_POINTER : ARM64_FRAME_POINTER;
	code->count = 0;
	code->sampled = -1;
	start = x86 ? find_x86_start(decoder, window) : -(window->before & ~3);
	for (; (instruction = instruction_at(decoder, window, start)); start += instruction->size) {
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
