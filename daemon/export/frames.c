#include "export/frames.h"

#include "bounds/stand_ins.h"
#include "common/containers.h"
#include "common/text.h"

struct frame_names {
	GStringChunk *texts;
	GHashTable *known; /* in `texts`, or lasting */
	GHashTable *by_address; /* of a symbol or a lasting text */
};

const char *frames_gap(const struct sample *sample)
{
	if (sample->folded & DETAIL_STACK)
		return OTHER_NAME;
	return !sample->stack || sample->stack->truncated ? TRUNCATED_NAME : NULL;
}

struct frame_names *frame_names_create(void)
{
	struct frame_names *names = g_new(struct frame_names, 1);

	names->texts = g_string_chunk_new(1 << 16);
	names->known = g_hash_table_new(g_str_hash, g_str_equal);
	names->by_address = id_table_create(NULL);
	return names;
}

void frame_names_destroy(struct frame_names *names)
{
	g_string_chunk_free(names->texts);
	g_hash_table_unref(names->known);
	g_hash_table_unref(names->by_address);
	g_free(names);
}

static const char *intern(struct frame_names *names, const char *text, bool lasts)
{
	const char *known = g_hash_table_lookup(names->known, text);
	g_autofree char *printable = known ? NULL : text_printable(text);

	known = known ?: g_hash_table_lookup(names->known, printable);
	if (known)
		return known;
	known = lasts && g_str_equal(text, printable)
			? text
			: g_string_chunk_insert(names->texts, printable);
	g_hash_table_add(names->known, (void *)known);
	return known;
}

const char *frame_names_text(struct frame_names *names, const char *text)
{
	return intern(names, text, false);
}

const char *frame_names_lasting(struct frame_names *names, const char *text)
{
	const char *name = g_hash_table_lookup(names->by_address, text);

	if (!name) {
		name = intern(names, text, true);
		g_hash_table_insert(names->by_address, (void *)text, (void *)name);
	}
	return name;
}

const char *frame_names_symbol(struct frame_names *names, const struct symbol *symbol)
{
	g_autofree char *file = NULL, *bracketed = NULL;
	const char *name;

	if (symbol->folded || symbol->name)
		return frame_names_lasting(names, symbol->folded ? OTHER_NAME : symbol->name);
	name = g_hash_table_lookup(names->by_address, symbol);
	if (name)
		return name;
	file = g_path_get_basename(symbol->object->path);
	bracketed = g_strdup_printf("[%s]", file);
	name = frame_names_text(names, symbol->object->kind == OBJECT_FILE ? bracketed : file);
	g_hash_table_insert(names->by_address, (void *)symbol, (void *)name);
	return name;
}

/* NULL unless the profile tells threads apart. */
static const char *thread_of(const struct sample *sample)
{
	if (*sample->thread.text)
		return sample->thread.text;
	return sample->folded & DETAIL_THREAD ? OTHER_NAME : NULL;
}

uint32_t frames_path_length(const struct sample *sample)
{
	return 1 + !!thread_of(sample) + (frames_gap(sample) && !sample->leaf.symbol->folded) +
	       frames_count(sample);
}

const struct symbol *frames_path_symbol(const struct sample *sample, uint32_t step)
{
	uint32_t index = frames_path_length(sample) - 1 - step;

	return index < frames_count(sample) ? frames_at(sample, index)->symbol : NULL;
}

const char *frame_names_step(struct frame_names *names, const struct sample *sample, uint32_t step)
{
	const struct symbol *symbol = frames_path_symbol(sample, step);

	if (symbol)
		return frame_names_symbol(names, symbol);
	/* That name lies within the sample, which may be a passing copy. */
	if (step == 1 && thread_of(sample))
		return frame_names_text(names, thread_of(sample));
	if (step)
		return frame_names_lasting(names, frames_gap(sample));
	return frame_names_lasting(names,
				   *sample->process->comm ? sample->process->comm : "[unnamed]");
}

bool number_for(GHashTable *table, uint64_t key, uint64_t *number)
{
	key = hash_mix(0, key); /* the table hashes only the low half of a key */
	*number = (uintptr_t)g_hash_table_lookup(table, ID_KEY(key));
	if (*number)
		return false;
	*number = g_hash_table_size(table) + 1;
	return g_hash_table_insert(table, ID_KEY(key), ID_KEY(*number));
}
