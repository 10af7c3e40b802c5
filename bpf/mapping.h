/* From a user address to a place, behind a small cache of the current process's mappings. */
#pragma once

#include "bpf/anonymous.h"

/* Empties the cache unless it is this process's and no mapping can have changed. */
static __always_inline void mapping_begin_sample(struct scratch *scratch, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct mm_struct___6_13 *newer = (void *)mm;
	__u64 changes, owner;

	if (mm && bpf_core_field_exists(newer->mm_lock_seq))
		changes = newer->mm_lock_seq.sequence;
	else if (mm && bpf_core_field_exists(mm->mm_lock_seq))
		changes = (__u32)mm->mm_lock_seq;
	else /* The kernel has no change counter, so the cache lasts for one sample. */
		changes = scratch->cache_owner;
	owner = id_mix(scratch->exec_id + control.tick,
		       changes ^ (__u64)control.files_forgotten << 32);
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
		/* The server has only the 64-bit vDSO to take names from. */
		mapping->file = scratch->is_32_bit ? PLACE_UNKNOWN : PLACE_VDSO;
		mapping->bias = mapping->start;
	} else {
		mapping->file = PLACE_ANONYMOUS;
		mapping->bias = 0;
	}
	/* A return address found by guessing may point at data. */
	return BPF_CORE_READ(vma, vm_flags) & VM_EXEC;
}

/* Copies the cached entry to the scratch area's `mapping` and returns it; NULL on a miss. */
static __always_inline struct mapping *mapping_from_cache(struct scratch *scratch, __u64 address)
{
	for (__u32 i = 0; i < MAPPING_CACHE_SIZE && i < scratch->cache_used; i++) {
		struct mapping *cached = &scratch->cache[i];

		if (address >= cached->start && address < cached->end) {
			scratch->mapping = *cached;
			return cached;
		}
	}
	return NULL;
}

/*
 * Sets the scratch area's `mapping` to the executable one that holds `address`, if there is one.
 * Call mapping_announce() before the sample ends.
 */
__noinline int mapping_find(__u64 address)
{
	struct scratch *scratch = scratch_get();
	struct file_state *known;
	struct mapping *cached;

	if (!scratch)
		return 0;
	cached = mapping_from_cache(scratch, address);
	if (!cached) {
		if (!mapping_read(scratch, address))
			return 0;
		cached = &scratch->cache[scratch->cache_used++ % MAPPING_CACHE_SIZE];
		*cached = scratch->mapping;
		cached->unannounced = cached->file == PLACE_ANONYMOUS ? address : 0;
		cached->is_known = false;
	}
	if (cached->is_known && !settings.stacks) /* only stacks need the latest table */
		return 1;
	known = bpf_map_lookup_elem(&files, &cached->file);
	cached->is_known = known != NULL;
	scratch->mapping.table = known ? known->table : 0;
	if (cached->file == PLACE_ANONYMOUS)
		scratch->saw_anonymous = true;
	else if (cached->file >= PLACE_FIRST_FILE && !known)
		cached->unannounced = address;
	if (cached->unannounced)
		scratch->cache_has_unannounced = true;
	return 1;
}

static long mapping_announce_one(__u32 index, void *unused)
{
	struct scratch *scratch = scratch_get();
	struct mapping *cached;
	__u64 address;

	if (!scratch)
		return 1;
	cached = &scratch->cache[index % MAPPING_CACHE_SIZE];
	address = cached->unannounced;
	cached->unannounced = 0;
	if (address && cached->file == PLACE_ANONYMOUS)
		anonymous_announce(address, cached->start, cached->end);
	else if (address)
		file_announce(cached->file, (__u64)cached->kernel_file, cached->start, cached->end);
	return 0;
}

/* Announcing takes most of the stack that BPF has, so call this only from a program's own frame. */
static __always_inline void mapping_announce(struct scratch *scratch)
{
	if (scratch->cache_has_unannounced)
		bpf_loop(MAPPING_CACHE_SIZE, mapping_announce_one, NULL, 0);
	scratch->cache_has_unannounced = false;
}

/* For use at any depth: it leaves the announcing to its caller. */
static __always_inline struct place mapping_locate(struct scratch *scratch, __u64 address)
{
	if (!mapping_find(address))
		return (struct place){ PLACE_UNKNOWN, 0 };
	return (struct place){ scratch->mapping.file, address - scratch->mapping.bias };
}

static __always_inline struct place mapping_place(struct scratch *scratch, __u64 address)
{
	struct place place = mapping_locate(scratch, address);

	mapping_announce(scratch);
	return place;
}
