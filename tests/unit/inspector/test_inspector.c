#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <zlib.h>

#include "common/sanitizer.h"
#include "inspect/job/job_memory.h"
#include "inspect/sandbox.h"
#include "tables/elf_identity.h"
#include "tests/unit/inspection.h"

static int identify(void **state, const char *name, struct file_stamp stamp,
		    struct elf_identity *identity, struct error *error)
{
	struct packet_out job = { .type = INSPECT_IDENTITY, .data = &stamp, .size = sizeof(stamp) };
	g_autoptr(GByteArray) reply = g_byte_array_new();
	int result = rig_run(*state, job, name, reply, error);

	if (result == 0)
		assert_true(elf_identity_parse(reply->data, reply->len, identity));
	return result;
}

static struct elf_identity identity_of(void **state, const char *name)
{
	struct elf_identity identity = { 0 };
	struct error error;

	if (identify(state, name, (struct file_stamp){ 0 }, &identity, &error) < 0)
		fail_msg("%s: %s", name, error.text);
	return identity;
}

static bool same_digest(void **state, const char *one, const char *other)
{
	struct elf_identity first = identity_of(state, one);
	struct elf_identity second = identity_of(state, other);

	return !strcmp(first.digest, second.digest);
}

TEST(a_file_is_known_by_more_than_its_build_id)
{
	struct elf_identity identity;

	rig_write(*state, "a.c", "int one(void) { return 1; }");
	assert_true(rig_shell(*state,
			      "gcc -g -shared -Wl,--build-id=0xabcd0123 a.c -o a; cp a copy;"
			      "sed s/one/two/g a >renamed; strip a -o bare;"
			      "objcopy --add-gnu-debuglink=a bare"));
	identity = identity_of(state, "a");
	assert_string_equal(identity.build_id, "abcd0123");
	assert_true(identity.has_symtab && identity.has_dwarf);
	identity = identity_of(state, "bare");
	assert_string_equal(identity.debug_link, "a");
	assert_false(identity.has_symtab || identity.has_dwarf);
	assert_true(same_digest(state, "a", "copy"));
	assert_false(same_digest(state, "a", "renamed"));
	if (geteuid() == 0) {
		assert_true(rig_shell(*state, "chown 4242 copy"));
		assert_false(same_digest(state, "a", "copy"));
	}
}

TEST(a_failed_job_says_why)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct elf_identity identity;
	struct error error;

	rig_write(*state, "text", "#!/bin/sh\n");
	assert_true(identify(state, "text", (struct file_stamp){ 0 }, &identity, &error) < 0);
	assert_contains(error.text, "not an ELF file");
	assert_true(identify(state, "/bin/sh", (struct file_stamp){ 1, 1 }, &identity, &error) < 0);
	assert_contains(error.text, "rewritten");
	assert_true(rig_run(*state, (struct packet_out){ .type = 999 }, "", reply, &error) < 0);
	assert_contains(error.text, "no such job");
}

static void write_inflating_section(const struct inspection_rig *rig, uint32_t size)
{
	g_autofree char *path = rig_path(rig, "section");
	g_autofree uint8_t *zeros = g_malloc0(size);
	uLongf packed = size / 100;
	g_autofree uint32_t *section = g_malloc0(12 + packed);

	memcpy(section, "ZLIB", 4);
	section[2] = GUINT32_TO_BE(size);
	assert_int_equal(compress2((uint8_t *)&section[3], &packed, zeros, size, 1), Z_OK);
	assert_true(g_file_set_contents(path, (char *)section, 12 + packed, NULL));
}

/* Each section inflates to 200 MB. Lines need one of them, and types both. */
TEST(jobs_take_turns_at_memory_and_one_that_can_never_fit_says_so)
{
	struct file_stamp stamp = { 0 };
	struct packet_out job = { INSPECT_LINES, &stamp, sizeof(stamp), .fd_count = 1 };
	g_autoptr(GByteArray) reply = NULL;
	const struct inspection_rig *rig = *state;
	AUTO_FD int envelope = -1;
	struct error error;
	int conversations[3];

	if (SANITIZED)
		skip();
	reply = g_byte_array_new();
	write_inflating_section(rig, 200 << 20);
	assert_true(rig_shell(rig, "echo 'int one(void) { return 1; }' >a.c;"
				   "gcc -g -shared a.c -o inflating; objcopy inflating "
				   "--add-section .zdebug_addr=section "
				   "--add-section .zdebug_loc=section"));
	envelope = rig_envelope(rig, "inflating");
	job.fds = &envelope;
	for (size_t i = 0; i < G_N_ELEMENTS(conversations); i++)
		conversations[i] = inspection_start(rig->inspector, &job);
	job.type = INSPECT_TYPES;
	assert_true(rig_run(rig, job, "inflating", reply, &error) < 0);
	assert_contains(error.text, "more than the 376 MB of memory");
	for (size_t i = 0; i < G_N_ELEMENTS(conversations); i++) {
		if (inspection_wait(conversations[i], clock_monotonic() + 60 * NS_PER_S, -1, reply,
				    &error) < 0)
			fail_msg("%s", error.text);
		close(conversations[i]);
	}
}

/* Counts the things that a confined process should not be able to do, and can. */
static int count_escapes(void)
{
	int escapes = 0;

	escapes += open("/dev/null", O_RDONLY) >= 0;
	escapes += socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
	escapes += kill(getpid(), 0) == 0;
	escapes += fork() >= 0;
	escapes += ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0;
	escapes += execl("/bin/false", "false", NULL) == 0;
	escapes += mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
#if !SANITIZED
	escapes += sandbox_limit_heap(0, 1 << 30) == 0;
	escapes +=
		mmap(NULL, 65 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
#endif
	return escapes;
}

TEST(the_sandbox_allows_nothing_but_reading_and_computing)
{
	struct sandbox sandbox;
	pid_t parent = getpid();
	struct error error;
	int status;
	pid_t child;

	assert_int_equal(sandbox_init(&sandbox, &error), 0);
	child = fork();
	if (child == 0)
		_exit(sandbox_enter(&sandbox, parent, 64 << 20) < 0 ? 100 : count_escapes());
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	close(sandbox.null);
}

TEST(a_wait_ends_at_its_deadline_or_when_abandoned)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	AUTO_FD int abandon = eventfd(0, EFD_CLOEXEC);
	int64_t now = clock_monotonic();
	struct error error;
	int ends[2];

	assert_int_equal(packet_socketpair(ends), 0);
	assert_int_equal(inspection_wait(ends[0], now + NS_PER_MS, abandon, reply, &error),
			 -ETIMEDOUT);
	eventfd_write(abandon, 1);
	assert_int_equal(inspection_wait(ends[0], now + 60 * NS_PER_S, abandon, reply, &error),
			 -ECANCELED);
	close(ends[0]);
	close(ends[1]);
}

TEST(a_streams_alarm_stops_while_it_waits_for_memory)
{
	struct memory_request request;
	int ends[2], status;
	pid_t child;

	assert_int_equal(packet_socketpair(ends), 0);
	child = fork();
	if (child == 0) {
		job_memory_connect(ends[1]);
		alarm(1);
		job_memory_grow(1);
		_exit(alarm(0) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	close(ends[1]);
	assert_int_equal(read(ends[0], &request, sizeof(request)), sizeof(request));
	g_usleep(1100000);
	assert_int_equal(send(ends[0], "", 1, MSG_NOSIGNAL), 1);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	close(ends[0]);
}

/* This one ends the program at its first malloc(). */
TEST(a_preloaded_allocator_is_the_one_that_allocates)
{
	if (SANITIZED)
		skip();
	rig_write(*state, "own.c", "#include <unistd.h>\nvoid *malloc(size_t size) { _exit(42); }");
	assert_true(rig_shell(*state,
			      "gcc -shared -fPIC own.c -o own.so;"
			      "LD_PRELOAD=./own.so /proc/%d/exe allocate || status=$?;"
			      "test \"$status\" = 42",
			      getpid()));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_known_by_more_than_its_build_id),
		cmocka_unit_test(a_failed_job_says_why),
		cmocka_unit_test(jobs_take_turns_at_memory_and_one_that_can_never_fit_says_so),
		cmocka_unit_test(a_wait_ends_at_its_deadline_or_when_abandoned),
		cmocka_unit_test(the_sandbox_allows_nothing_but_reading_and_computing),
		cmocka_unit_test(a_streams_alarm_stops_while_it_waits_for_memory),
		cmocka_unit_test(a_preloaded_allocator_is_the_one_that_allocates),
	};

	if (argc > 1) {
		g_free(g_strdup(argv[1]));
		return EXIT_SUCCESS;
	}
	return cmocka_run_group_tests(tests, rig_setup, rig_teardown);
}
