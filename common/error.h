/*
 * A function that can fail returns a negative errno. Where a person needs more than that, it also
 * takes a `struct error` and fills it with one line that gives the cause and the remedy.
 * Running out of memory aborts, as it does throughout GLib.
 */
#pragma once

struct error {
	char text[512];
};

void error_format(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds ": " and errno's text, and returns -errno. */
int error_from_errno(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Sets the text and gives -code. A macro, so that analysers see that the result is a failure. */
#define error_set(error, code, ...) (error_format((error), __VA_ARGS__), -(code))
