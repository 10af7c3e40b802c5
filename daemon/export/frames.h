/* A sample's stack as the exports show it. */
#pragma once

#include "model/batch.h"

#define TRUNCATED_LABEL "[truncated]"
#define OTHER_LABEL "[other]"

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

/* Labels, each made once. Equal ones are the same pointer, and last as long as this does. */
struct labels;

struct labels *labels_create(void);
void labels_destroy(struct labels *labels);
DEFINE_AUTO(labels, labels_destroy)

/* With control bytes escaped. */
const char *labels_text(struct labels *labels, const char *text);
/* Its name; for code that has none, its object's file name in brackets. */
const char *labels_symbol(struct labels *labels, const struct symbol *symbol);
/* Fills `path` with the process's name, then the frames from the outermost. */
void labels_path(struct labels *labels, const struct sample *sample, GPtrArray *path);
