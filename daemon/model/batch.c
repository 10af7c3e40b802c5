#include "model/batch.h"

#include "common/containers.h"

void sample_hold(const struct sample *sample)
{
	model_ref(sample->process);
	model_ref(sample->leaf.symbol);
	model_ref(sample->stack);
	model_ref(sample->diagnosis);
}

void sample_clear(struct sample *sample)
{
	process_unref(sample->process);
	symbol_unref(sample->leaf.symbol);
	stack_unref(sample->stack);
	diagnosis_unref(sample->diagnosis);
}

struct batch *batch_create(uint64_t sequence)
{
	struct batch *batch = g_atomic_rc_box_new0(struct batch);

	batch->sequence = sequence;
	batch->samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	g_array_set_clear_func(batch->samples, (GDestroyNotify)sample_clear);
	return batch;
}

static void batch_clear(void *element)
{
	struct batch *batch = element;

	g_array_unref(batch->samples);
	g_clear_pointer(&batch->late_pods, g_hash_table_unref);
	g_free(batch->mark);
}

void batch_unref(struct batch *batch)
{
	if (batch)
		g_atomic_rc_box_release_full(batch, batch_clear);
}

void batch_add(struct batch *batch, const struct sample *sample)
{
	sample_hold(sample);
	g_array_append_vals(batch->samples, sample, 1);
}

void batch_reserve(struct batch *batch, guint samples)
{
	guint length = batch->samples->len;

	g_array_set_size(batch->samples, length + samples)->len = length;
}

size_t batch_bytes(const struct batch *batch)
{
	return batch->samples->len * sizeof(struct sample) + batch->stack_bytes;
}

struct batch *batch_without_stacks(const struct batch *batch)
{
	struct batch *copy = g_atomic_rc_box_dup(sizeof(*batch), (struct batch *)batch);

	copy->mark = g_strdup(batch->mark);
	copy->late_pods = batch->late_pods ? g_hash_table_ref(batch->late_pods) : NULL;
	copy->stack_bytes = 0;
	copy->samples = g_array_copy(batch->samples);
	g_array_set_clear_func(copy->samples, (GDestroyNotify)sample_clear);
	STRUCTS_FOR_EACH(struct sample, sample, i, copy->samples) {
		sample->folded |= sample->stack ? DETAIL_STACK : 0;
		sample->stack = NULL;
		sample_hold(sample);
	}
	return copy;
}
