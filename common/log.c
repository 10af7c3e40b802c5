#include "common/log.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "common/text.h"

void log_line(const char *format, ...)
{
	g_autofree char *message = NULL;
	g_autofree char *printable = NULL;
	va_list arguments;

	va_start(arguments, format);
	message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	printable = text_printable(message);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}
