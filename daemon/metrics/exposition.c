#include "metrics/exposition.h"

#include "common/text.h"

#define MAX_LABEL_CHARACTERS 256

void exposition_label(GString *labels, const char *name, const char *value)
{
	g_autofree char *text = text_printable(value);
	const char *end =
		g_utf8_offset_to_pointer(text, MIN(g_utf8_strlen(text, -1), MAX_LABEL_CHARACTERS));

	g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
	for (const char *at = text; at < end; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	/* Names that differ only past the cut must stay apart. */
	if (*end)
		g_string_append_printf(labels, "…%08x", g_str_hash(text));
	g_string_append_c(labels, '"');
}

void exposition_sample(struct metric *metric, const char *labels, double value)
{
	GString *page = metric->page;

	if (metric->help)
		g_string_append_printf(page, "# HELP %s %s\n# TYPE %s %s\n", metric->name,
				       g_steal_pointer(&metric->help), metric->name,
				       g_str_has_suffix(metric->name, "_total") ? "counter"
										: "gauge");
	g_string_append(page, metric->name);
	if (labels && *labels)
		g_string_append_printf(page, "{%s}", labels);
	g_string_append_printf(page, " %.16g\n", value);
}
