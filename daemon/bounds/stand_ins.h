/*
 * The processes and symbols that small ones are folded into, as the history's are. They last as
 * long as this does, and so must the originals.
 */
#pragma once

#include "model/process.h"

struct stand_ins;

struct stand_ins *stand_ins_create(void);
void stand_ins_destroy(struct stand_ins *stand_ins);
size_t stand_ins_bytes(const struct stand_ins *stand_ins);

/* For those with the same name, user and cgroup. NULL gives the one for any process at all. */
struct process *stand_in_for_process(struct stand_ins *stand_ins, const struct process *process);
/* For the functions of an object. NULL gives the one for those of any object. */
struct symbol *stand_in_for_functions(struct stand_ins *stand_ins, struct object *object);
