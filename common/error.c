#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
	struct error formatted; /* The old text may be one of the arguments. */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(formatted.text, sizeof(formatted.text), format, arguments);
	va_end(arguments);
	*error = formatted;
}

int error_from_errno(struct error *error, const char *format, ...)
{
	int code = errno ? errno : EIO;
	struct error doing;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(doing.text, sizeof(doing.text), format, arguments);
	va_end(arguments);
	return error_set(error, code, "%s: %s", doing.text, strerror(code));
}
