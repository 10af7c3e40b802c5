/* Whether an address is in ordinary memory, which is safe to read. A device's may not be. */
#pragma once

#include "bpf/vma.h"
#include "bpf/wait_state.h"

/* What one page of 8-byte entries maps. */
#define HUGE_PAGE_SIZE (1ULL << (2 * settings.page_shift - 3))

/* A secret number of pages. A sum, since one id_mix() could be undone from a known address. */
static __always_inline __u64 data_disguise(__u64 space)
{
	return (id_mix(wait_settings.secrets[0], space) + id_mix(wait_settings.secrets[1], space)) &
	       -(__u64)SMALLEST_PAGE;
}

/* An inode's place in memory is soon used again. */
static __always_inline __u64 shared_file_id(struct inode *inode)
{
	__u64 id = id_mix((__u64)inode, BPF_CORE_READ(inode, i_ino));

	return id_mix(id, (__u64)BPF_CORE_READ(inode, i_generation) << 32 |
				  process_owner(bpf_get_current_task_btf()));
}

static __always_inline bool data_region_read(struct data_region *region, __u64 address,
					     __u64 exec_id)
{
	struct vm_area_struct *vma = (void *)vma_walk(address);
	struct inode *inode;
	__u64 flags;

	if (!vma)
		return false;
	flags = BPF_CORE_READ(vma, vm_flags);
	inode = BPF_CORE_READ(vma, vm_file) ? BPF_CORE_READ(vma, vm_file, f_inode) : NULL;
	if (!(flags & VM_READ) || flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP) ||
	    (inode && (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG))
		return false;
	region->start = BPF_CORE_READ(vma, vm_start);
	region->end = BPF_CORE_READ(vma, vm_end);
	region->flags = (inode ? ACCESS_IN_FILE : 0) |
			(flags & VM_HUGETLB ? ACCESS_IN_HUGETLB : 0) |
			(flags & VM_HUGEPAGE ? ACCESS_HUGE_ADVISED : 0);
	if (flags & VM_NOHUGEPAGE || region->end - region->start < HUGE_PAGE_SIZE)
		region->flags |= ACCESS_HUGE_REFUSED;
	region->disguise = data_disguise(exec_id);
	/* Processes that share a file's pages get the same positions, if they have one owner. */
	if (inode && flags & VM_MAYSHARE)
		region->disguise = data_disguise(shared_file_id(inode)) +
				   (BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift) -
				   region->start;
	return true;
}

/* Sets the scratch area's `region` to the one that holds `address`, if that is ordinary memory. */
__noinline int data_region_find(__u64 address)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct scratch *scratch = wait ? scratch_get() : NULL;

	if (!scratch || address < SMALLEST_PAGE || (__s64)address < 0)
		return false;
	if (wait->regions_owner != scratch->mappings_version)
		wait->regions_used = 0;
	wait->regions_owner = scratch->mappings_version;
	for (__u32 i = 0; i < REGION_CACHE_SIZE && i < wait->regions_used; i++) {
		if (address >= wait->regions[i].start && address < wait->regions[i].end) {
			wait->region = wait->regions[i];
			return true;
		}
	}
	if (!data_region_read(&wait->region, address, scratch->exec_id))
		return false;
	wait->regions[wait->regions_used++ % REGION_CACHE_SIZE] = wait->region;
	return true;
}
