/* A sample's stack as the exports show it. */
#pragma once

#include "model/batch.h"
#include "query/frame_lines.h"

#define TRUNCATED_NAME "[truncated]"

/* Frame 0 is the sampled instruction, and the last is the outermost caller. */
static inline uint32_t frames_count(const struct sample *sample)
{
	return 1 + (sample->stack ? sample->stack->depth : 0);
}

static inline const struct frame *frames_at(const struct sample *sample, uint32_t index)
{
	return index ? &sample->stack->callers[index - 1] : &sample->leaf;
}

/* What stands for the callers that are missing; NULL if the stack is whole. */
const char *frames_gap(const struct sample *sample);

/* Names to show, each made once. Equal ones are one pointer, and last as long as this does. */
struct frame_names;

struct frame_names *frame_names_create(void);
void frame_names_destroy(struct frame_names *names);
DEFINE_AUTO(frame_names, frame_names_destroy)

/* With control bytes escaped. */
const char *frame_names_text(struct frame_names *names, const char *text);
/* The same, quicker and with no copy, for a text that outlasts the names. */
const char *frame_names_lasting(struct frame_names *names, const char *text);
/* Its name; for code that has none, its object's file name in brackets. */
const char *frame_names_symbol(struct frame_names *names, const struct symbol *symbol);

/* A sample's path is the process's name, any thread's name, then the frames outermost first. */
uint32_t frames_path_length(const struct sample *sample);
/* The function at one step of it; NULL for those names or a gap. */
const struct symbol *frames_path_symbol(const struct sample *sample, uint32_t step);
const char *frame_names_step(struct frame_names *names, const struct sample *sample, uint32_t step);

/* Numbers keys from 1 as they are first seen: sets `*number`, and returns whether it is new. */
bool number_for(GHashTable *table, uint64_t key, uint64_t *number);
