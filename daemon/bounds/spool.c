#include "bounds/spool.h"

#include <zlib.h>

/* As parts of the request's limit. */
#define MOST_HELD 0.2
#define LONGEST_FILE 4
#define LONGEST_JSON 1

struct spool *spool_create(struct allowance *allowance, enum spool_kind kind)
{
	struct spool spool = { .text = g_string_new(NULL), .allowance = allowance, .kind = kind };

	return g_memdup2(&spool, sizeof(spool));
}

void spool_destroy(struct spool *spool)
{
	g_queue_clear_full(&spool->blocks, (GDestroyNotify)g_bytes_unref);
	g_string_free(spool->text, TRUE);
	g_free(spool);
}

size_t spool_length(const struct spool *spool)
{
	return (size_t)spool->blocks.length * SPOOL_BLOCK + spool->text->len;
}

size_t spool_bytes(const struct spool *spool)
{
	return spool->compressed + spool->text->len;
}

static void add_block(struct spool *spool, const char *plain)
{
	uLongf size = compressBound(SPOOL_BLOCK);
	g_autofree Bytef *packed = g_malloc(size);

	if (compress2(packed, &size, (const Bytef *)plain, SPOOL_BLOCK, Z_BEST_SPEED) != Z_OK)
		g_error("out of memory");
	g_queue_push_tail(&spool->blocks, g_bytes_new(packed, size));
	spool->compressed += size;
}

bool spool_settle(struct spool *spool, size_t done, size_t count)
{
	struct allowance *allowance = spool->allowance;
	double progress = (double)done / MAX(count, 1), limit = allowance->limit;
	size_t packed = 0, charged = spool->charged;

	for (; spool->text->len - packed >= SPOOL_BLOCK; packed += SPOOL_BLOCK)
		add_block(spool, spool->text->str + packed);
	if (packed)
		g_string_erase(spool->text, 0, packed);
	if (spool->compressed > MOST_HELD * limit ||
	    spool_length(spool) > (spool->kind == SPOOL_FILE ? LONGEST_FILE : LONGEST_JSON) * limit)
		allowance_overflow(allowance, progress);
	spool->charged = spool->compressed;
	return allowance_take(allowance, spool->charged - charged, progress);
}

GString *spool_take(struct spool *spool)
{
	g_autoptr(GBytes) block = g_queue_pop_head(&spool->blocks);
	uLongf size = SPOOL_BLOCK;
	GString *piece;

	if (!block) {
		piece = spool->text->len ? g_string_new_len(spool->text->str, spool->text->len)
					 : NULL;
		g_string_truncate(spool->text, 0);
		return piece;
	}
	piece = g_string_set_size(g_string_new(NULL), size);
	if (uncompress((Bytef *)piece->str, &size, g_bytes_get_data(block, NULL),
		       g_bytes_get_size(block)) != Z_OK)
		g_error("out of memory");
	spool->compressed -= g_bytes_get_size(block);
	return piece;
}
