#pragma once

/* Writes "program: message" as one line of stderr, with control bytes escaped. Any thread. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
