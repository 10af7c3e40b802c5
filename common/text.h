/* Names come from other people's programs and may hold any bytes. The caller frees the results. */
#pragma once

/* Valid UTF-8: each byte that is not becomes the four characters \xNN. */
char *text_valid(const char *bytes);

/* As text_valid(), and whatever a terminal would act on rather than show is escaped too. */
char *text_printable(const char *bytes);
