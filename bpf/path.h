/* Paths of files and cgroups, read while they still exist, into the scratch area's `path`. */
#pragma once

#include "bpf/state.h"

#define MAX_PATH_STEPS 64

struct path_walk {
	void *at;
	struct mount *mount;
	__u32 size;
};

/* Returns the new size, which is PATH_PARTS_SIZE or more once the path no longer fits. */
__noinline __u32 path_append(__u32 size, __u64 name)
{
	struct scratch *scratch = scratch_get();
	long length;

	if (!scratch || size >= PATH_PARTS_SIZE)
		return PATH_PARTS_SIZE;
	barrier_var(size);
	length = bpf_probe_read_kernel_str(&scratch->path[size & (PATH_PARTS_SIZE - 1)],
					   MAX_NAME_PART, (void *)name);
	return length > 0 ? size + length : size;
}

static __always_inline struct mount *mount_of(struct vfsmount *mount)
{
	return (void *)mount - bpf_core_field_offset(struct mount, mnt);
}

static long path_step_dentry(__u32 index, struct path_walk *walk)
{
	struct dentry *dentry = walk->at;
	struct mount *mount = walk->mount;
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->at = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		return loop_ends_if(walk->mount == mount);
	}
	walk->size = path_append(walk->size, (__u64)BPF_CORE_READ(dentry, d_name.name));
	walk->at = parent;
	return loop_ends_if(parent == dentry);
}

static long path_step_cgroup(__u32 index, struct path_walk *walk)
{
	struct cgroup *cgroup = walk->at;
	struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);

	if (!parent)
		return 1;
	walk->size = path_append(walk->size, (__u64)BPF_CORE_READ(cgroup, kn, name));
	walk->at = BPF_CORE_READ(parent, cgroup);
	return 0;
}

/* Copies the path to `out`, which holds PATH_PARTS_SIZE bytes, and returns its size. */
static __always_inline __u32 path_finish(struct scratch *scratch, char *out, __u64 size)
{
	barrier_var(size);
	if (size > PATH_PARTS_SIZE)
		size = PATH_PARTS_SIZE;
	bpf_probe_read_kernel(out, size, scratch->path);
	return size;
}

static __always_inline __u32 path_of_file(struct scratch *scratch, struct file *file, char *out)
{
	struct path_walk walk = { .at = BPF_CORE_READ(file, f_path.dentry),
				  .mount = mount_of(BPF_CORE_READ(file, f_path.mnt)),
				  .size = path_append(0, 0) };

	bpf_loop(MAX_PATH_STEPS, path_step_dentry, &walk, 0);
	return path_finish(scratch, out, walk.size);
}

static __always_inline __u32 path_of_cgroup(struct scratch *scratch, struct cgroup *cgroup,
					    char *out)
{
	/* path_append(0, 0) is 0, but the verifier cannot tell, so does not track each size. */
	struct path_walk walk = { .at = cgroup, .size = path_append(0, 0) };

	bpf_loop(MAX_PATH_STEPS, path_step_cgroup, &walk, 0);
	return path_finish(scratch, out, walk.size);
}
