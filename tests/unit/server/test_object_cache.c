#include <sched.h>
#include <sys/mount.h>

#include "objects/lru.h"
#include "objects/object_cache.h"
#include "tests/unit/inspection.h"

#define CAPACITY (1 << 20)
#define LATER (OBJECT_CACHE_GRACE_SECONDS + 1)

/* With this much room for whole copies. */
static struct object_cache *reopen(const struct inspection_rig *rig, uint64_t room)
{
	return object_cache_create(rig->folder, room * 4 / 3 + 1, rig->inspector);
}

static struct object_cache *empty_cache(const struct inspection_rig *rig)
{
	assert_true(rig_shell(
		rig, "rm -rf objects; head -c 300000 /dev/urandom >third; chmod 644 third"));
	return reopen(rig, CAPACITY);
}

static void offer_with(const struct inspection_rig *rig, struct object_cache *cache,
		       const char *files, struct object_offer offer, int64_t now)
{
	g_auto(GStrv) names = g_strsplit(files, " ", PACKET_MAX_FDS);

	for (; names[offer.count]; offer.count++)
		offer.envelopes[offer.count] = rig_envelope(rig, names[offer.count]);
	assert_true(object_cache_offer(cache, &offer, now));
	object_offer_release(&offer);
	while (!object_cache_idle(cache))
		g_usleep(1000);
}

static void offer(const struct inspection_rig *rig, struct object_cache *cache, const char *files,
		  const char *digest, int64_t now)
{
	struct object_offer plain = { 0 };

	g_strlcpy(plain.digest, digest, sizeof(plain.digest));
	offer_with(rig, cache, files, plain, now);
}

static bool holds(struct object_cache *cache, const char *digest)
{
	struct file_facts facts;
	AUTO_FD int file = object_cache_open(cache, digest, CACHED_CODE, &facts);

	return file >= 0;
}

/* Whether the cache counts this much as free: it takes two files of half as much, evicting none. */
static bool has_room_for(const struct inspection_rig *rig, struct object_cache *cache, int bytes)
{
	assert_true(rig_shell(rig, "truncate -s %d filler", bytes / 2 - 1));
	offer(rig, cache, "filler", "ee", 1000);
	offer(rig, cache, "filler", "ff", 1000);
	return holds(cache, "ee") && holds(cache, "ff");
}

static void a_copy_outlasts_its_file_and_the_daemon(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache = empty_cache(rig);

	assert_true(rig_shell(rig, "echo 'int main(void) { return 0; }' >a.c; cc -g a.c -o whole;"
				   "cc -g -O2 a.c -o other; strip whole -o stripped"));
	offer(rig, cache, "stripped other whole", "aa", 1000);
	object_cache_destroy(cache);
	assert_true(rig_shell(rig, "cmp stripped objects/aa*.code; cmp whole objects/aa*.debug;"
				   "rm stripped; echo half >objects/incoming"));
	cache = reopen(rig, CAPACITY);
	assert_true(holds(cache, "aa"));
	assert_false(holds(cache, "bb"));
	assert_true(rig_shell(rig, "test ! -e objects/incoming"));
	object_cache_destroy(cache);
}

static void a_growing_file_replaces_its_last_copy(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache = empty_cache(rig);

	for (int i = 0; i < 5; i++) {
		assert_true(rig_shell(rig, "echo more >>third"));
		offer_with(rig, cache, "third",
			   (struct object_offer){ .digest = "aa", .grows = true }, 1000);
	}
	assert_true(rig_shell(rig, "cmp third objects/*"));
	assert_true(has_room_for(rig, cache, CAPACITY - (304 << 10)));
	offer(rig, cache, "third", "bb", 1000);
	assert_false(holds(cache, "bb"));
	object_cache_destroy(cache);
}

static void the_least_recently_hot_goes_first(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache = empty_cache(rig);

	offer(rig, cache, "third", "aa", 1000);
	offer(rig, cache, "third", "bb", 1001);
	offer(rig, cache, "third", "cc", 1002);
	offer(rig, cache, "third", "dd", 1003);
	assert_false(holds(cache, "dd"));
	assert_int_equal(object_cache_touch(cache, "aa", 5000), CACHE_HOLDS_ALL);
	assert_int_equal(object_cache_touch(cache, "dd", 1003), CACHE_HOLDS_EXCERPTS);
	offer(rig, cache, "third", "ee", 5000 + LATER);
	assert_true(holds(cache, "aa") && holds(cache, "cc") && holds(cache, "ee"));
	assert_false(holds(cache, "bb"));
	assert_true(rig_shell(rig, "test $(cat objects/* | wc -c) -le %d", CAPACITY));
	object_cache_destroy(cache);

	cache = reopen(rig, 525000);
	assert_true(holds(cache, "aa") && holds(cache, "ee"));
	assert_false(holds(cache, "cc"));
	object_cache_destroy(cache);
}

static void what_is_too_large_or_was_rewritten_is_left_out(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache = empty_cache(rig);

	assert_true(rig_shell(rig, "truncate -s 1T huge"));
	offer(rig, cache, "huge", "aa", 1000);
	offer_with(rig, cache, "third",
		   (struct object_offer){ .digest = "bb", .stamp = { 300000, 1 } }, 1000);
	assert_true(rig_shell(rig, "test -z \"$(cat objects/*)\""));
	assert_true(has_room_for(rig, cache, CAPACITY));
	object_cache_destroy(cache);
}

static void a_full_disk_leaves_nothing_behind(void **state)
{
	const struct inspection_rig *rig = *state;
	g_autofree char *path = rig_path(rig, "objects");
	struct object_cache *cache;

	object_cache_destroy(empty_cache(rig));
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", path, "tmpfs", 0, "size=1750k"))
		skip();
	cache = reopen(rig, CAPACITY);
	offer(rig, cache, "third", "aa", 1000);
	offer(rig, cache, "third", "bb", 1000);
	assert_true(holds(cache, "aa"));
	assert_true(rig_shell(rig, "test $(cat objects/* | wc -c) = 300000"));
	object_cache_destroy(cache);
	assert_int_equal(umount(path), 0);
}

static bool stranger_may_read(struct object_cache *cache, const char *digest)
{
	struct file_facts facts;
	AUTO_FD int file = object_cache_open(cache, digest, CACHED_CODE, &facts);

	assert_true(file >= 0);
	return file_access_allows(facts.access, 54321, NULL, 0);
}

static void a_copy_is_as_private_as_its_most_private_original(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache = empty_cache(rig);

	assert_true(rig_shell(rig, "install -m 711 third secret"));
	offer(rig, cache, "third", "aa", 1000);
	assert_true(stranger_may_read(cache, "aa"));
	offer(rig, cache, "secret", "aa", 1000);
	offer(rig, cache, "third", "aa", 1000);
	assert_false(stranger_may_read(cache, "aa"));
	object_cache_destroy(cache);
	cache = reopen(rig, CAPACITY);
	assert_false(stranger_may_read(cache, "aa"));
	object_cache_destroy(cache);
}

static void a_whole_copy_replaces_excerpts_once_it_fits_and_is_as_private(void **state)
{
	const struct inspection_rig *rig = *state;
	struct object_cache *cache;

	object_cache_destroy(empty_cache(rig));
	assert_true(rig_shell(rig, "install -m 711 third secret"));
	cache = reopen(rig, CAPACITY / 4);
	offer(rig, cache, "secret", "aa", 1000);
	assert_int_equal(object_cache_touch(cache, "aa", 1000), CACHE_HOLDS_EXCERPTS);
	object_cache_destroy(cache);

	cache = reopen(rig, CAPACITY);
	offer(rig, cache, "third", "aa", 1000);
	assert_int_equal(object_cache_touch(cache, "aa", 1000), CACHE_HOLDS_ALL);
	assert_true(rig_shell(rig, "test $(ls objects | wc -l) = 1; cmp third objects/*"));
	assert_false(stranger_may_read(cache, "aa"));
	object_cache_destroy(cache);
}

TEST(access_is_judged_as_the_kernel_does)
{
	const struct file_access all_but_group = { 10, 20, S_IRUSR | S_IROTH };
	const struct file_access group_only = { 10, 20, S_IRGRP };
	const gid_t member[] = { 5, 20 };

	assert_true(file_access_allows(all_but_group, 11, member, 1));
	assert_false(file_access_allows(all_but_group, 11, member, 2));
	assert_true(file_access_allows(group_only, 11, member, 2));
	assert_false(file_access_allows(group_only, 10, member, 2));
	assert_true(file_access_allows(group_only, 0, NULL, 0));
}

static void eviction_takes_the_oldest_entries_or_none(void **state)
{
	const struct inspection_rig *rig = *state;
	g_autofree char *path = rig_path(rig, "aged");
	g_autoptr(GArray) entries = NULL;
	AUTO_FD int folder = -1;

	assert_true(rig_shell(rig, "mkdir aged; for t in 3 1 2; do touch -d @$t aged/$t; done"));
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	entries = lru_list(folder);
	assert_true(lru_choose_evictions(entries, lru_bytes(0) + 1));
	assert_int_equal(entries->len, 2);
	assert_string_equal(g_array_index(entries, struct lru_entry, 1).name, "2");
	assert_false(lru_choose_evictions(entries, 3 * lru_bytes(0)));
	assert_int_equal(entries->len, 0);
}

/* An inspector that never answers keeps the pass behind the offer. */
TEST(a_wait_for_a_pass_ends_when_it_is_abandoned)
{
	const struct inspection_rig *rig = *state;
	struct object_offer file = { "aa", { rig_envelope(rig, "/bin/sh") }, .count = 1 };
	struct excerpt_pass *pass = excerpt_pass_create();
	atomic_bool abandoned = true;
	struct object_cache *cache;
	int silent[2];

	assert_int_equal(packet_socketpair(silent), 0);
	cache = object_cache_create(rig->folder, CAPACITY, silent[0]);
	object_cache_offer(cache, &file, 1000);
	object_cache_add(cache, &file, pass, 1000);
	object_cache_await_pass(cache, "aa", INT64_MAX, &abandoned);
	assert_false(pass->done);
	object_cache_destroy(cache);
	excerpt_pass_unref(pass);
	object_offer_release(&file);
	close(silent[0]);
	close(silent[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_outlasts_its_file_and_the_daemon),
		cmocka_unit_test(a_growing_file_replaces_its_last_copy),
		cmocka_unit_test(the_least_recently_hot_goes_first),
		cmocka_unit_test(what_is_too_large_or_was_rewritten_is_left_out),
		cmocka_unit_test(eviction_takes_the_oldest_entries_or_none),
		cmocka_unit_test(a_full_disk_leaves_nothing_behind),
		cmocka_unit_test(a_copy_is_as_private_as_its_most_private_original),
		cmocka_unit_test(access_is_judged_as_the_kernel_does),
		cmocka_unit_test(a_whole_copy_replaces_excerpts_once_it_fits_and_is_as_private),
		cmocka_unit_test(a_wait_for_a_pass_ends_when_it_is_abandoned),
	};

	return cmocka_run_group_tests(tests, rig_setup, rig_teardown);
}
