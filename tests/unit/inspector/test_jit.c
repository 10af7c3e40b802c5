#include <poll.h>
#include <sys/syscall.h>

#include "common/wire.h"
#include "tables/jit_table.h"
#include "tests/unit/inspection.h"

/* A file that the test writes and a real inspector follows. */
struct jit {
	int file;
	int conversation;
	struct jit_job job;
	struct jit_table *table;
};

static const char *name_at(const struct jit_table *table, uint64_t address, int64_t first,
			   int64_t last)
{
	struct jit_function function;
	enum jit_answer answer = jit_table_find(table, address, first, last, &function);

	return answer == JIT_NAMED     ? function.name
	       : answer == JIT_NOT_YET ? "not yet"
				       : "ambiguous";
}

static const char *name_now(const struct jit *jit, uint64_t address)
{
	int64_t now = clock_monotonic();

	return name_at(jit->table, address, now, now);
}

static struct jit jit_open(void **state, enum jit_format format)
{
	g_autofree char *path = rig_path(*state, "jit");
	int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600);

	return (struct jit){ file, -1, { .format = format }, jit_table_create() };
}

static void jit_close(struct jit *jit)
{
	close(jit->file);
	close(jit->conversation);
	jit_table_destroy(jit->table);
}

static void follow(void **state, struct jit *jit)
{
	const struct inspection_rig *rig = *state;
	AUTO_FD int process = (int)syscall(SYS_pidfd_open, getpid(), 0);
	AUTO_FD int file_envelope = envelope_seal(jit->file);
	AUTO_FD int process_envelope = envelope_seal(process);
	struct packet_out job = { INSPECT_JIT, &jit->job, sizeof(jit->job),
				  (int[]){ file_envelope, process_envelope }, 2 };

	fd_close(&jit->conversation);
	jit->conversation = inspection_start(rig->inspector, &job);
}

/* Takes replies until one reaches `position`. */
static int read_to(struct jit *jit, uint64_t position)
{
	do {
		g_autoptr(GByteArray) reply = g_byte_array_new();
		struct pollfd readable = { .fd = jit->conversation, .events = POLLIN };
		struct error error;
		int result;

		while ((result = inspection_read(jit->conversation, reply, &error)) == -EAGAIN)
			assert_int_equal(poll(&readable, 1, 30000), 1);
		if (result < 0)
			return result;
		assert_true(jit_table_add(jit->table, reply->data, reply->len, &jit->job));
	} while (jit->job.position != position);
	return 0;
}

static void catch_up(struct jit *jit)
{
	assert_int_equal(read_to(jit, lseek(jit->file, 0, SEEK_END)), 0);
}

static void put(struct jit *jit, const void *bytes, size_t size)
{
	assert_int_equal(write(jit->file, bytes, size), size);
}

static void put_text(struct jit *jit, const char *text)
{
	put(jit, text, strlen(text));
}

TEST(a_perf_map_is_followed_through_partial_lines_and_rewrites)
{
	struct jit jit = jit_open(state, JIT_PERF_MAP);

	put_text(&jit, "junk\n0x1000 0x10 one two\r\n2000 10 thr");
	follow(state, &jit);
	assert_int_equal(read_to(&jit, 26), 0);
	assert_string_equal(name_now(&jit, 0x100f), "one two");
	assert_string_equal(name_now(&jit, 0x1010), "not yet");
	assert_string_equal(name_now(&jit, 0x2000), "not yet");
	put_text(&jit, "ee\n");
	catch_up(&jit);
	assert_string_equal(name_now(&jit, 0x2000), "three");
	put_text(&jit, "3000 10 after a restart\n");
	follow(state, &jit);
	catch_up(&jit);
	assert_string_equal(name_now(&jit, 0x3000), "after a restart");
	assert_int_equal(ftruncate(jit.file, 0), 0);
	put_text(&jit,
		 "1000 10 a new file that is already longer than the old one ever was to be\n");
	catch_up(&jit);
	assert_contains(name_now(&jit, 0x1000), "a new file");
	assert_string_equal(name_now(&jit, 0x2000), "not yet");
	jit_close(&jit);
}

TEST(a_reused_address_is_named_only_when_its_owner_is_certain)
{
	struct jit jit = jit_open(state, JIT_PERF_MAP);
	int64_t before;

	put_text(&jit, "1000 10 old\n1000 20 first\n");
	follow(state, &jit);
	catch_up(&jit);
	assert_string_equal(name_at(jit.table, 0x1000, 1, 1), "ambiguous");
	before = clock_monotonic();
	put_text(&jit, "2000 10 elsewhere\n");
	catch_up(&jit);
	put_text(&jit, "3000 10 elsewhere\n");
	catch_up(&jit);
	put_text(&jit, "1000 10 second\n");
	catch_up(&jit);
	assert_string_equal(name_at(jit.table, 0x1000, before, before), "first");
	assert_string_equal(name_at(jit.table, 0x1000, before, clock_monotonic()), "ambiguous");
	assert_string_equal(name_now(&jit, 0x1000), "second");
	assert_string_equal(name_now(&jit, 0x1018), "not yet");
	jit_table_forget(jit.table, clock_monotonic());
	assert_string_equal(name_at(jit.table, 0x1000, before, before), "ambiguous");
	jit_close(&jit);
}

static void put_record(struct jit *jit, uint32_t kind, uint64_t time, const uint64_t *fields,
		       size_t count, const char *name, size_t code_size)
{
	size_t rest = name ? strlen(name) + 1 + code_size : 0;
	g_autofree char *tail = g_malloc0(rest + 1);

	g_strlcpy(tail, name ? name : "", rest + 1);
	put(jit, (uint32_t[]){ kind, 16 + 8 * count + rest }, 8);
	put(jit, &time, 8);
	put(jit, fields, 8 * count);
	put(jit, tail, rest);
}

static void put_load(struct jit *jit, int64_t time, uint64_t address, size_t size, const char *name)
{
	put_record(jit, 0, time, (uint64_t[]){ 0, address, address, size, 0 }, 5, name, size);
}

TEST(a_jitdump_places_loads_and_moves_by_their_times)
{
	struct jit jit = jit_open(state, JIT_DUMP);
	const int64_t s = NS_PER_S;

	put(&jit, (uint32_t[10]){ 0x4a695444, 1, 40 }, 40);
	put_load(&jit, 1 * s, 0x1000, 16, "first");
	put_load(&jit, 1 * s, 0x100000, 600000, "_ZN4much6largerEv");
	put_record(&jit, 1, 2 * s, (uint64_t[]){ 0, 0x2000, 0x1000, 0x2000, 16, 0 }, 6, NULL, 0);
	put_load(&jit, 3 * s, 0x1000, 16, "second");
	follow(state, &jit);
	catch_up(&jit);
	assert_string_equal(name_at(jit.table, 0x1000, 1, 2), "ambiguous");
	assert_string_equal(name_at(jit.table, 0x1000, s, 2 * s - 1), "first");
	assert_string_equal(name_at(jit.table, 0x1000, s, 3 * s), "ambiguous");
	assert_string_equal(name_at(jit.table, 0x2000, 2 * s, 9 * s), "first");
	assert_string_equal(name_now(&jit, 0x1000), "second");
	assert_string_equal(name_now(&jit, 0x100000), "much::larger");
	put(&jit, (uint32_t[4]){ 0, 1 }, 16);
	assert_true(read_to(&jit, 0) < 0);
	jit_close(&jit);
}

TEST(a_huge_map_costs_bounded_memory_and_keeps_its_newest_names)
{
	struct jit jit = jit_open(state, JIT_PERF_MAP);
	g_autoptr(GString) lines = g_string_new("\n");

	assert_int_equal(ftruncate(jit.file, INT64_C(1) << 36), 0);
	for (int i = 1; i <= 100000; i++)
		g_string_append_printf(lines, "%x0 10 function %d\n", i, i);
	put_text(&jit, lines->str);
	follow(state, &jit);
	catch_up(&jit);
	assert_string_equal(name_now(&jit, 100000 * 16), "function 100000");
	assert_string_equal(name_now(&jit, 16), "not yet");
	assert_true(jit_table_bytes(jit.table) < JIT_TABLE_MAX_BYTES + 1024);
	jit_close(&jit);
}

/* Against a model that notes the owner of each address at each time. */
TEST(no_history_of_loads_gives_a_wrong_name)
{
	enum {
		STEPS = 300,
		SPACE = 64
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct jit_table *table = jit_table_create();
	int owners[STEPS][SPACE] = { 0 };
	struct jit_job job = { 0 };

	for (int step = 1; step < STEPS; step++) {
		g_autofree char *name = g_strdup_printf("%d", step);
		int size = g_rand_int_range(random, 1, 9);
		int start = g_rand_int_range(random, 0, SPACE - size);

		jit_reply_add(reply,
			      &(struct jit_change){ JIT_LOAD, step, step, start, size, 0, name });
		memcpy(owners[step], owners[step - 1], sizeof(owners[0]));
		for (int at = 0; at < SPACE; at++)
			for (int taken = start; taken < start + size; taken++)
				if (owners[step - 1][taken] == owners[step][at])
					owners[step][at] = 0;
		for (int at = start; at < start + size; at++)
			owners[step][at] = step;
	}
	jit_reply_end(reply, &(struct jit_job){ .read_until = STEPS }, true);
	assert_false(jit_table_add(table, reply->data, 3, &job));
	assert_true(jit_table_add(table, reply->data, reply->len, &job));
	for (int step = 1; step < STEPS; step++)
		for (int at = 0; at < SPACE; at++)
			if (owners[step][at])
				assert_int_equal(strtol(name_at(table, at, step, step), NULL, 10),
						 owners[step][at]);
	jit_table_destroy(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_perf_map_is_followed_through_partial_lines_and_rewrites),
		cmocka_unit_test(a_reused_address_is_named_only_when_its_owner_is_certain),
		cmocka_unit_test(a_jitdump_places_loads_and_moves_by_their_times),
		cmocka_unit_test(a_huge_map_costs_bounded_memory_and_keeps_its_newest_names),
		cmocka_unit_test(no_history_of_loads_gives_a_wrong_name),
	};

	return cmocka_run_group_tests(tests, rig_setup, rig_teardown);
}
