#include "export/frames.h"

#include "common/containers.h"
#include "common/text.h"

struct labels {
	GStringChunk *texts;
	GHashTable *by_symbol;
};

const char *frames_gap(const struct sample *sample)
{
	if (sample->folded & DETAIL_STACK)
		return OTHER_LABEL;
	return !sample->stack || sample->stack->truncated ? TRUNCATED_LABEL : NULL;
}

struct labels *labels_create(void)
{
	struct labels *labels = g_new(struct labels, 1);

	labels->texts = g_string_chunk_new(1 << 16);
	labels->by_symbol = id_table_create(NULL);
	return labels;
}

void labels_destroy(struct labels *labels)
{
	g_string_chunk_free(labels->texts);
	g_hash_table_unref(labels->by_symbol);
	g_free(labels);
}

const char *labels_text(struct labels *labels, const char *text)
{
	g_autofree char *printable = text_printable(text);

	return g_string_chunk_insert_const(labels->texts, printable);
}

const char *labels_symbol(struct labels *labels, const struct symbol *symbol)
{
	const char *label = g_hash_table_lookup(labels->by_symbol, symbol);
	g_autofree char *file = NULL, *bracketed = NULL;

	if (label)
		return label;
	file = g_path_get_basename(symbol->object->path);
	bracketed = symbol->object->kind == OBJECT_FILE ? g_strdup_printf("[%s]", file)
							: g_strdup(file);
	label = labels_text(labels, symbol->folded ? OTHER_LABEL : symbol->name ?: bracketed);
	g_hash_table_insert(labels->by_symbol, (void *)symbol, (void *)label);
	return label;
}

void labels_path(struct labels *labels, const struct sample *sample, GPtrArray *path)
{
	g_ptr_array_set_size(path, 0);
	g_ptr_array_add(path,
			(void *)labels_text(labels, *sample->process->comm ? sample->process->comm
									   : "[unnamed]"));
	if (frames_gap(sample) && !sample->leaf.symbol->folded)
		g_ptr_array_add(path, (void *)labels_text(labels, frames_gap(sample)));
	for (uint32_t i = frames_count(sample); i--;)
		g_ptr_array_add(path, (void *)labels_symbol(labels, frames_at(sample, i)->symbol));
}
