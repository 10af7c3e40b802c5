/*
 * From a timer sample's registers to the address of the data that it was waiting for. A site that
 * is hot is announced, and the collector then stores a recipe for it. Until then a glance must do.
 */
#pragma once

#include "bpf/data_region.h"

#define HITS_TO_ANNOUNCE 3
#define HITS_WHEN_BUSY 12
#define HITS_LAST_TICKS 30
/* Decoding a site costs as much as dozens of samples, so announcements are rate-limited. */
#define ANNOUNCEMENT_SPACING_NS (1000000000 / 32)
#define ANNOUNCEMENT_BURST 512

/* The rate limiter's state: each announcement moves this time on by the spacing. */
__u64 rate_limit_until;

struct site_hits {
	__u32 tag;
	__u16 count;
	__u16 tick;
};

/* The collector sizes these two. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct site_hits);
} site_hits SEC(".maps");

ALIGNED_ARRAY(struct site_recipe_message) recipes SEC(".maps");

static __always_inline long read_user_or_kernel(void *to, __u32 size, __u64 from)
{
	if ((__s64)from < 0)
		return bpf_probe_read_kernel(to, size, (void *)from);
	return bpf_probe_read_user(to, size, (void *)from);
}

/* Reads up to `room` bytes before `ip`, or after it; fewer if the next page is not in memory. */
__noinline int site_read_side(__u64 ip, __u64 room, int before)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 in_page = before ? ip % SMALLEST_PAGE : SMALLEST_PAGE - ip % SMALLEST_PAGE;

	if (!wait)
		return 0;
	for (int attempt = 0; attempt < 2; attempt++, room = in_page < room ? in_page : room) {
		__u64 size = room, at;

		barrier_var(size);
		if (size > SITE_WINDOW_REACH)
			size = SITE_WINDOW_REACH;
		at = SITE_WINDOW_REACH - (before ? size : 0);
		/* Linux 6.1 loses the bounds of a pointer that is subtracted from. */
		barrier_var(at);
		if (!read_user_or_kernel(&wait->announcement.window.bytes[at], size,
					 ip + at - SITE_WINDOW_REACH))
			return size;
	}
	return 0;
}

static __always_inline struct site_hits *site_hits_of(__u64 site)
{
	__u32 index = site % SITE_HIT_SLOTS;

	return bpf_map_lookup_elem(&site_hits, &index);
}

static __always_inline struct site_recipe_message *recipe_at(__u32 slot)
{
	return bpf_map_lookup_elem(&recipes, &slot);
}

/*
 * Returns the site's hits, if it has enough to be announced. Sites that hash to one slot compete by
 * majority vote, so the most frequent keeps it.
 */
static __always_inline struct site_hits *site_add_hit(__u64 site)
{
	struct site_hits *hits = site_hits_of(site);
	__u16 tick = control.tick;
	__u32 tag = site >> 32;

	if (!hits)
		return NULL;
	if (!hits->count || (__u16)(tick - hits->tick) > HITS_LAST_TICKS) {
		*hits = (struct site_hits){ .tag = tag, .count = 1, .tick = tick };
		return NULL;
	}
	if (hits->tag != tag) {
		hits->count--;
		return NULL;
	}
	hits->count += hits->count < HITS_WHEN_BUSY;
	return hits->count >= HITS_TO_ANNOUNCE ? hits : NULL;
}

__noinline int site_announce(__u64 ip)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct site_hits *hits = wait ? site_hits_of(wait->site) : NULL;
	__u64 now = bpf_ktime_get_ns(), until = rate_limit_until;
	__u64 burst_used = until > now ? (until - now) / ANNOUNCEMENT_SPACING_NS : 0;
	struct site_record *record;
	bool is_hot;

	if (!hits || burst_used >= ANNOUNCEMENT_BURST ||
	    (burst_used >= ANNOUNCEMENT_BURST / 2 && hits->count < HITS_WHEN_BUSY))
		return 0;
	is_hot = (__u16)(control.tick - hits->tick) <= 1;
	/* Start again, so that the site is announced again if this record is lost. */
	hits->count = 0;
	rate_limit_until = (until > now ? until : now) + ANNOUNCEMENT_SPACING_NS;
	record = &wait->announcement;
	__builtin_memset(&record->window, 0, sizeof(record->window));
	record->window.before = site_read_side(ip, ip - wait->code_start, true);
	record->window.after = site_read_side(ip, wait->code_end - ip, false);
	record_begin(&record->head, RECORD_SITE, wait->site, sizeof(*record));
	/* A hot site's process may exit soon. A warm one is not worth waking three processes. */
	bpf_ringbuf_output(&collector_ring, record, sizeof(*record),
			   is_hot ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}

/*
 * The id includes the user, who can rewrite a private mapping of a file's code and must not affect
 * others' recipes. A JIT reuses addresses, so for anonymous code it includes the code's bytes.
 */
static __always_inline __u64 site_id(struct scratch *scratch, struct task_struct *task,
				     const struct place *place, __u64 ip)
{
	__u64 id = id_mix(id_mix(settings.seed, place->file), place->offset);
	__u64 code = 0;

	if (usually(place->file != PLACE_ANONYMOUS))
		return id_mix(id, process_owner(task));
	if (ip - scratch->mapping.start >= sizeof(code))
		bpf_probe_read_user(&code, sizeof(code), (void *)(ip - sizeof(code)));
	return id_mix(id_mix(id, scratch->exec_id), code);
}

__noinline __u64 site_read_data(__u64 address, __u32 width)
{
	__u64 word = 0, size = width;

	barrier_var(size);
	if (size <= sizeof(word) && address % SMALLEST_PAGE + size <= SMALLEST_PAGE &&
	    data_region_find(address))
		bpf_probe_read_user(&word, size, (void *)address);
	return word;
}

static inline __u64 recipe_read(__u64 address, __u32 width)
{
	return site_read_data(address, width);
}

/* Sets the address, shape and stride of the scratch area's access. */
static __always_inline void site_follow(struct wait_scratch *wait, const struct recipe *recipe)
{
	__s64 stride = recipe_operand(&recipe->stride, &wait->registers);

	wait->access.shape = recipe->shape;
	wait->access.stride = stride == (__s32)stride ? stride : 0;
	wait->access.rounds_left = recipe_rounds_left(recipe, &wait->registers);
	wait->address = recipe_address(recipe, &wait->registers);
}

__noinline int site_follow_recipe(void)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct site_recipe_message *held = wait ? recipe_at(wait->recipe) : NULL;

	if (!held)
		return 0;
	site_follow(wait, &held->recipe);
	/* The collector may have given the slot to another site meanwhile. */
	if (*(volatile __u64 *)&held->site != wait->site)
		wait->address = 0;
	return 0;
}

__noinline int site_glance(__u64 ip)
{
	struct wait_scratch *wait = wait_scratch_get();

	return wait && !read_user_or_kernel(&wait->code, GLANCE_BYTES, ip - GLANCE_BYTES) &&
	       glance(THIS_MACHINE, &wait->code, &wait->load);
}

__noinline int site_follow_glance(void)
{
	struct wait_scratch *wait = wait_scratch_get();

	if (wait)
		wait->address = glance_address(&wait->load, &wait->registers, &wait->access.shape);
	return 0;
}

/* Call while the main scratch area's `mapping` is still that of the sampled address. */
static __always_inline void site_identify(struct bpf_perf_event_data *context,
					  struct scratch *scratch, struct wait_scratch *wait,
					  const struct place *place)
{
	bool in_kernel = place->file == PLACE_KERNEL;
	const void *entry;

	wait->site = 0;
	if (place->file == PLACE_UNKNOWN || (in_kernel ? !place->offset : scratch->is_32_bit))
		return;
	wait->site = site_id(scratch, bpf_get_current_task_btf(), place, context->regs.ip);
	wait->code_start = in_kernel ? 0 : scratch->mapping.start;
	wait->code_end = in_kernel ? ~0ULL : scratch->mapping.end;
	for (int choice = 0; choice < RECIPE_CHOICES; choice++) {
		entry = recipe_at(recipe_slot(wait->site, choice));
		if (entry)
			prefetch(entry);
	}
	entry = site_hits_of(wait->site);
	if (entry)
		prefetch(entry);
}

/* Sets the scratch area's `recipe` too. */
static __always_inline const struct recipe *site_find_recipe(struct wait_scratch *wait)
{
	for (int choice = 0; choice < RECIPE_CHOICES; choice++) {
		const struct site_recipe_message *held;

		wait->recipe = recipe_slot(wait->site, choice);
		held = recipe_at(wait->recipe);
		if (held && held->site == wait->site)
			return &held->recipe;
	}
	return NULL;
}

/* Sets the scratch area's `address`, unless the sample is at no access that could wait. */
static __always_inline void site_find_address(struct bpf_perf_event_data *context,
					      struct wait_scratch *wait, bool in_kernel)
{
	const volatile __u64 *words = (const volatile __u64 *)&context->regs;
	const struct recipe *recipe = site_find_recipe(wait);
	__u64 ip = context->regs.ip;

	if (recipe && !recipe->step_count)
		return;
	wait->has_recipe = recipe;
	if (!recipe) {
		if (seldom(site_add_hit(wait->site)))
			site_announce(ip);
		/* The kernel's accesses are not probed, so a lone one tells nothing. */
		if (in_kernel || ip - wait->code_start < GLANCE_BYTES || !site_glance(ip))
			return;
	}
	wait->access.time = bpf_ktime_get_ns();
#pragma unroll
	for (__u32 i = 0; i < RECIPE_REGISTERS; i++)
		if (i < sizeof(context->regs) / sizeof(__u64))
			wait->registers.value[i] = words[i];
	wait->registers.random = id_mix(wait->site, wait->access.time);
	wait->access.stride = 0;
	wait->access.rounds_left = 0;
	if (wait->has_recipe)
		site_follow_recipe();
	else
		site_follow_glance();
}
