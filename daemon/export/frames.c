#include "export/frames.h"

#include "common/containers.h"
#include "common/text.h"

struct frame_names {
	GStringChunk *texts;
	GHashTable *by_symbol;
};

const char *frames_gap(const struct sample *sample)
{
	if (sample->folded & DETAIL_STACK)
		return OTHER_LABEL;
	return !sample->stack || sample->stack->truncated ? TRUNCATED_LABEL : NULL;
}

struct frame_names *frame_names_create(void)
{
	struct frame_names *names = g_new(struct frame_names, 1);

	names->texts = g_string_chunk_new(1 << 16);
	names->by_symbol = id_table_create(NULL);
	return names;
}

void frame_names_destroy(struct frame_names *names)
{
	g_string_chunk_free(names->texts);
	g_hash_table_unref(names->by_symbol);
	g_free(names);
}

const char *frame_names_text(struct frame_names *names, const char *text)
{
	g_autofree char *printable = text_printable(text);

	return g_string_chunk_insert_const(names->texts, printable);
}

const char *frame_names_symbol(struct frame_names *names, const struct symbol *symbol)
{
	const char *label = g_hash_table_lookup(names->by_symbol, symbol);
	g_autofree char *file = NULL, *bracketed = NULL;

	if (label)
		return label;
	file = g_path_get_basename(symbol->object->path);
	bracketed = symbol->object->kind == OBJECT_FILE ? g_strdup_printf("[%s]", file)
							: g_strdup(file);
	label = frame_names_text(names, symbol->folded ? OTHER_LABEL : symbol->name ?: bracketed);
	g_hash_table_insert(names->by_symbol, (void *)symbol, (void *)label);
	return label;
}

void frame_names_path(struct frame_names *names, const struct sample *sample, GPtrArray *path)
{
	g_ptr_array_set_size(path, 0);
	g_ptr_array_add(path, (void *)frame_names_text(names, *sample->process->comm
								      ? sample->process->comm
								      : "[unnamed]"));
	if (frames_gap(sample) && !sample->leaf.symbol->folded)
		g_ptr_array_add(path, (void *)frame_names_text(names, frames_gap(sample)));
	for (uint32_t i = frames_count(sample); i--;)
		g_ptr_array_add(path,
				(void *)frame_names_symbol(names, frames_at(sample, i)->symbol));
}
