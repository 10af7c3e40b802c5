#include "server/reply.h"

struct reply {
	char *id;
	struct spool *file; /* NULL once it has been sent, or if there is none */
	GQueue parts; /* the spools that make up the last line */
};

static void add_text(struct reply *reply, const char *text)
{
	struct spool *part = spool_create(NULL, SPOOL_JSON);

	g_string_append(part->text, text);
	g_queue_push_tail(&reply->parts, part);
}

/* Puts each list of rows where its marker is. */
static void add_line(struct reply *reply, const GString *line, const GPtrArray *lists)
{
	g_auto(GStrv) pieces = g_strsplit(line->str, ROW_LIST_MARKER, -1);

	for (size_t i = 0; pieces[i]; i++) {
		struct row_list *list =
			i % 2 ? lists->pdata[g_ascii_strtoull(pieces[i], NULL, 10)] : NULL;

		if (list)
			g_queue_push_tail(&reply->parts, g_steal_pointer(&list->spool));
		else
			add_text(reply, pieces[i]);
	}
}

struct reply *reply_make(struct query *query, const struct rpc_request *request)
{
	g_autoptr(GPtrArray) lists =
		g_ptr_array_new_with_free_func((GDestroyNotify)row_list_destroy);
	g_autoptr(json_object) answer = json_object_new_object();
	g_autoptr(GString) line = NULL;
	AUTO(spool) *file = NULL;
	struct reply *reply;
	int result;

	query->result = answer;
	query->spooled_lists = lists;
	result = query_run(query, request->method->report);
	query->result = NULL;
	query->spooled_lists = NULL;
	file = g_steal_pointer(&query->body);
	if (!request->id || query->allowance.needs_turn)
		return NULL;
	line = result < 0 ? rpc_failure(request->id, rpc_error_for(result), query->error.text)
			  : rpc_result(request->id, answer);
	reply = g_new0(struct reply, 1);
	reply->id = g_strdup(request->id);
	reply->file = g_steal_pointer(&file);
	add_line(reply, line, lists);
	return reply;
}

void reply_destroy(struct reply *reply)
{
	g_clear_pointer(&reply->file, spool_destroy);
	g_queue_clear_full(&reply->parts, (GDestroyNotify)spool_destroy);
	g_free(reply->id);
	g_free(reply);
}

size_t reply_bytes(const struct reply *reply)
{
	size_t bytes = reply->file ? spool_bytes(reply->file) : 0;

	for (const GList *link = reply->parts.head; link; link = link->next)
		bytes += spool_bytes(link->data);
	return bytes;
}

GString *reply_next(struct reply *reply)
{
	g_autoptr(GString) of_file = reply->file ? spool_take(reply->file) : NULL;

	if (of_file)
		return rpc_chunks(reply->id, of_file);
	g_clear_pointer(&reply->file, spool_destroy);
	while (reply->parts.length) {
		GString *piece = spool_take(g_queue_peek_head(&reply->parts));

		if (piece)
			return piece;
		spool_destroy(g_queue_pop_head(&reply->parts));
	}
	return NULL;
}
