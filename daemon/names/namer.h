/* From BPF's places to frames and stacks, through whichever source has each one's name. */
#pragma once

#include "model/batch.h"
#include "names/files.h"
#include "names/jits.h"
#include "names/kernel_names.h"

struct namer {
	struct files *files;
	struct jits *jits;
	struct kernel_names *kernel;
	struct symbol *unknown;
};

/* A stack as BPF announced it, with the best names found so far. Counted by reference. */
struct raw_stack {
	uint32_t epoch;
	bool skidded; /* as in struct stack_record */
	struct stack *walked; /* a frame for each place */
	struct stack *named; /* the leaf's callers among those */
	struct place *places; /* NULL once the names are final */
};

/* A sample with what is needed to name it again. It holds references to all that it points to. */
struct raw_sample {
	struct sample named;
	uint64_t exec_id; /* BPF's id for the process */
	struct place place;
	struct raw_stack *stack;
	uint32_t time_slot;
};

void namer_init(struct namer *namer, const struct resolver_context *shared);
void namer_clear(struct namer *namer);

struct raw_stack *raw_stack_create(struct namer *namer, const struct stack_record *record);
void raw_stack_unref(struct raw_stack *stack);

struct raw_sample raw_sample_copy(const struct raw_sample *sample);
void raw_sample_clear(struct raw_sample *sample);

struct doubts {
	unsigned int leaf; /* enum doubt */
	unsigned int callers;
};

/* Sets the sample's leaf and stack, or improves on those that it has. */
struct doubts namer_name(struct namer *namer, struct raw_sample *sample);
