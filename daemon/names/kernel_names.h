/* Names for kernel addresses, from the text that the kernel gave for each (bpf/kernel_name.h). */
#pragma once

#include "names/source.h"

struct kernel_names;

struct kernel_names *kernel_names_create(void);
void kernel_names_destroy(struct kernel_names *names);

void kernel_names_take(struct kernel_names *names, const struct kernel_name_record *record);
/* Forgets the records of epochs before this one. */
void kernel_names_expire(struct kernel_names *names, uint32_t epoch);

/* The symbol lasts until the next expiry. */
struct frame kernel_names_find(const struct kernel_names *names, uint64_t id);
