#include "client/sheet.h"

#include <glib/gprintf.h>

#include "client/terminal.h"
#include "common/containers.h"
#include "common/text.h"

struct sheet *sheet_create(void)
{
	struct sheet *sheet = g_new0(struct sheet, 1);

	sheet->lines = g_ptr_array_new_with_free_func(g_free);
	return sheet;
}

void sheet_destroy(struct sheet *sheet)
{
	g_ptr_array_unref(sheet->lines);
	g_free(sheet->title);
	g_free(sheet->columns);
	g_free(sheet);
}

void sheet_add(struct sheet *sheet, enum sheet_style style, const char *format, ...)
{
	g_autofree char *text = NULL;
	struct sheet_line *line;
	va_list arguments;
	size_t size;

	va_start(arguments, format);
	size = g_vasprintf(&text, format, arguments) + 1;
	va_end(arguments);
	line = g_malloc(sizeof(*line) + size);
	line->style = style;
	memcpy(line->text, text, size);
	g_ptr_array_add(sheet->lines, line);
}

void sheet_add_paragraph(struct sheet *sheet, enum sheet_style style, int width, const char *label,
			 const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_auto(GStrv) words = g_strsplit(printable, " ", -1);
	g_autoptr(GString) line = g_string_new(label);
	int indent = strlen(label), used = indent;

	for (char **word = words; *word; word++) {
		int needed = terminal_width(*word);

		if (used > indent && used + 1 + needed > width) {
			sheet_add(sheet, style, "%s", line->str);
			g_string_printf(line, "%*s", indent, "");
			used = indent;
		}
		g_string_append_printf(line, "%s%s", used > indent ? " " : "", *word);
		used += (used > indent) + needed;
	}
	sheet_add(sheet, style, "%s", line->str);
}

void sheet_print(const struct sheet *sheet)
{
	static const char *const colors[] = {
		[SHEET_SOURCE] = "36", [SHEET_HOT] = "1;31", [SHEET_ASIDE] = "2"
	};

	ARRAY_FOR_EACH(const struct sheet_line, line, i, sheet->lines) {
		g_autofree char *text = text_printable(line->text);

		if (colors[line->style] && terminal_has_color())
			printf("\033[%sm%s\033[m\n", colors[line->style], text);
		else
			puts(text);
	}
}
