/* From a user address to a place, behind a small cache of the current process's mappings. */
#pragma once

#include "bpf/anonymous.h"

/* Empties the cache unless it is this process's and no mapping can have changed. */
static __always_inline void mapping_begin_sample(struct scratch *scratch, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct mm_struct___6_13 *newer = (void *)mm;
	__u64 changes, owner;

	if (bpf_core_field_exists(newer->mm_lock_seq))
		changes = newer->mm_lock_seq.sequence;
	else if (bpf_core_field_exists(mm->mm_lock_seq))
		changes = (__u32)mm->mm_lock_seq;
	else /* Nothing tells of changes, so the cache serves the frames of one sample. */
		changes = scratch->cache_owner;
	owner = id_mix(scratch->image + control.tick, changes);
	if (owner != scratch->cache_owner)
		scratch->cache_used = 0;
	scratch->cache_owner = owner;
}

static __always_inline bool mapping_read(struct scratch *scratch, __u64 address)
{
	struct vm_area_struct *vma = vma_find(address);
	struct mapping *mapping = &scratch->mapping;

	if (!vma)
		return false;
	mapping->start = BPF_CORE_READ(vma, vm_start);
	mapping->end = BPF_CORE_READ(vma, vm_end);
	mapping->kernel_file = vma_file(vma);
	if (mapping->kernel_file) {
		mapping->file = file_id((__u64)mapping->kernel_file);
		mapping->bias =
			mapping->start - (BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift);
	} else if (mapping->start == (__u64)BPF_CORE_READ(vma, vm_mm, context.vdso)) {
		/* The server has only the 64-bit image to take names from. */
		mapping->file = scratch->is_32_bit ? PLACE_UNKNOWN : PLACE_VDSO;
		mapping->bias = mapping->start;
	} else {
		mapping->file = PLACE_ANONYMOUS;
		mapping->bias = 0;
	}
	/* A return address found by guessing may point at data. */
	return BPF_CORE_READ(vma, vm_flags) & VM_EXEC;
}

/* Sets the scratch area's `mapping` to the executable one that holds `address`, if there is one. */
__noinline int mapping_find(__u64 address)
{
	struct scratch *scratch = scratch_get();
	struct mapping *mapping;

	if (!scratch)
		return 0;
	mapping = &scratch->mapping;
	for (__u32 i = 0; i < MAPPING_CACHE_SIZE && i < scratch->cache_used; i++) {
		if (address >= scratch->cache[i].start && address < scratch->cache[i].end) {
			*mapping = scratch->cache[i];
			goto found;
		}
	}
	if (!mapping_read(scratch, address))
		return 0;
	scratch->cache[scratch->cache_used++ % MAPPING_CACHE_SIZE] = *mapping;
	if (mapping->file == PLACE_ANONYMOUS)
		anonymous_announce(address, mapping->start, mapping->end);
found:
	if (mapping->file == PLACE_ANONYMOUS)
		scratch->saw_anonymous = true;
	else if (mapping->file >= PLACE_FIRST_FILE && !bpf_map_lookup_elem(&files, &mapping->file))
		file_announce(mapping->file, (__u64)mapping->kernel_file, mapping->start,
			      mapping->end);
	return 1;
}

static __always_inline struct place mapping_place(struct scratch *scratch, __u64 address)
{
	if (!mapping_find(address))
		return (struct place){ PLACE_UNKNOWN, 0 };
	return (struct place){ scratch->mapping.file, address - scratch->mapping.bias };
}
