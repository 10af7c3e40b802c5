/* One object for all the diagnoses that are equal as far as a profile's details go. */
#pragma once

#include "model/batch.h"

struct diagnosis_set;

/* `details` are enum detail. Unless `with_kernel`, sharers in the kernel are left out. */
struct diagnosis_set *diagnosis_set_create(unsigned int details, bool with_kernel);
void diagnosis_set_destroy(struct diagnosis_set *set);
DEFINE_AUTO(diagnosis_set, diagnosis_set_destroy)

/* The set holds the reference. NULL if nothing is left of it, or if it is NULL. */
struct diagnosis *diagnosis_set_add(struct diagnosis_set *set, const struct diagnosis *diagnosis);

/* By their names, since the database's symbols are not those in memory. */
bool frame_is_same(const struct frame *a, const struct frame *b);
