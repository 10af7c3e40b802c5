/* Machine code in, and the address that its recipe gives for chosen registers out. */
#include <glib.h>

#include "bpf/shared/mem_wait/recipe_follow.h"
#include "mem_wait/decode/site_code.h"
#include "tests/unit/unit.h"

enum {
	R9 = 8,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	RBP = X86_FRAME_POINTER,
	RBX,
	RIP = X86_INSTRUCTION_POINTER
};

#define REGISTERS(...) (&(struct recipe_registers){ .value = { __VA_ARGS__ } })
#define WORD_AT(address) ((address)*1000)

static inline __u64 recipe_read(__u64 address, __u32 width)
{
	return WORD_AT(address) + sizeof(__u64) - width;
}

static int64_t stride_of(const struct recipe *recipe, const struct recipe_registers *registers)
{
	return (int64_t)recipe_operand(&recipe->stride, registers);
}

static struct recipe recipe_of_window(struct decoder *decoder, const struct site_window *window)
{
	struct recipe recipe = site_recipe(decoder, window);

	assert_true(recipe_is_valid(&recipe));
	return recipe;
}

/* `hex` has a '>' where the sample landed. */
static struct recipe recipe_for(enum machine machine, const char *hex)
{
	struct site_window window = { .before = strcspn(hex, ">") / 2 };
	AUTO_DECODER decoder = { 0 };
	uint8_t *byte = &window.bytes[SITE_WINDOW_REACH - window.before];

	assert_int_equal(decoder_open(&decoder, machine), CS_ERR_OK);
	window.after = strlen(hex) / 2 - window.before;
	for (; *hex; hex += 2) {
		hex += *hex == '>';
		*byte++ = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
	}
	return recipe_of_window(&decoder, &window);
}

TEST(the_load_before_the_sample_is_found)
{
	struct recipe recipe = recipe_for(
		MACHINE_X86_64, "48ba488b07488b07488b" /* movabs $0x8b48078b48078b48,%rdx */
				"4c0344cf10" /* add 16(%rdi,%rcx,8),%r8 */
				">c3" /* ret */
	);

	assert_int_equal(recipe.shape.start, -5);
	assert_int_equal(recipe_address(&recipe, REGISTERS([RDI] = 1000, [RCX] = 3)), 1040);
}

TEST(what_cannot_wait_gets_no_recipe)
{
	const struct recipe recipes[] = {
		recipe_for(MACHINE_X86_64,
			   "48ba8b07488b07488b07" /* movabs $0x078b48078b48078b,%rdx */
			   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "488d4708" /* lea 8(%rdi),%rax */
					   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "0f1f440008" /* nopl 8(%rax,%rax) */
					   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "488b442408" /* mov 8(%rsp),%rax */
					   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "e800000000" /* call, so %rax could be anything */
					   "8b4004" /* mov 4(%rax),%eax */
					   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "64488b10" /* mov %fs:(%rax),%rdx */
					   ">c3" /* ret */
			   ),
		recipe_for(MACHINE_X86_64, "ff5008" /* call *8(%rax) */
					   ">c3" /* ret */
			   ),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++)
		assert_int_equal(recipes[i].step_count, 0);
}

TEST(a_chase_uses_the_pointer_loaded_and_not_the_loops_first)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "4889f8" /* mov %rdi,%rax */
							  "488b4008" /* 1: mov 8(%rax),%rax */
							  ">4885c0" /* test %rax,%rax */
							  "75f7" /* jne 1b */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RAX] = 5000, [RDI] = 1)), 5008);
	assert_int_equal(recipe.shape.traits, ACCESS_SUBSTITUTE | ACCESS_ROAMS | ACCESS_DEPENDENT);
}

TEST(an_overwritten_index_is_computed_again)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "4889d0" /* mov %rdx,%rax */
							  "48c1e804" /* shr $4,%rax */
							  "4821f0" /* and %rsi,%rax */
							  "488b04c7" /* mov (%rdi,%rax,8),%rax */
							  ">c3" /* ret */
	);

	assert_int_equal(
		recipe_address(&recipe,
			       REGISTERS([RDX] = 0x1230, [RSI] = 0xff, [RDI] = 0x1000, [RAX] = 1)),
		0x1000 + 0x23 * 8);
}

TEST(an_index_from_the_last_iteration_is_computed_again)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "8b0487" /* 1: mov (%rdi,%rax,4),%eax */
							  ">01c2" /* add %eax,%edx */
							  "4889d0" /* mov %rdx,%rax */
							  "25ff000000" /* and $255,%eax */
							  "ffc9" /* dec %ecx */
							  "75ef" /* jne 1b */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RDX] = 0x102, [RDI] = 100)), 108);
}

TEST(a_source_that_has_moved_on_still_serves)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "4889d0" /* mov %rdx,%rax */
							  "4883c201" /* add $1,%rdx */
							  "4821f0" /* and %rsi,%rax */
							  "0fb60407" /* movzbl (%rdi,%rax),%eax */
							  ">c3" /* ret */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RDX] = 0x112, [RSI] = 0xff)), 0x12);
	assert_int_equal(recipe.shape.traits, ACCESS_SUBSTITUTE);
}

TEST(an_unknown_index_falls_anywhere_in_its_table)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "48f7f6" /* div %rsi */
							  "488b14d7" /* mov (%rdi,%rdx,8),%rdx */
							  ">c3" /* ret */
	);
	struct recipe_registers *registers = REGISTERS([RDX] = 1, [RSI] = 10);
	uint64_t slots = 0;

	for (; registers->random < 200; registers->random++)
		slots |= UINT64_C(1) << recipe_address(&recipe, registers) / 8;
	assert_int_equal(slots, (1 << 10) - 1);
}

TEST(a_chase_through_indexes_is_not_guessed_at)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "4821f0" /* 1: and %rsi,%rax */
							  "488b04c7" /* mov (%rdi,%rax,8),%rax */
							  ">ffc9" /* dec %ecx */
							  "75f5" /* jne 1b */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RAX] = 0x105, [RSI] = 0xff)), 5 * 8);
}

TEST(an_overwritten_base_is_read_back_from_the_stack)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "488b45f8" /* mov -8(%rbp),%rax */
							  "488b4004" /* mov 4(%rax),%rax */
							  ">c3" /* ret */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RBP] = 50)), WORD_AT(42) + 4);
}

TEST(an_overwritten_base_is_loaded_again)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "488b04cb" /* mov (%rbx,%rcx,8),%rax */
							  "488b4010" /* mov 16(%rax),%rax */
							  "8b4008" /* mov 8(%rax),%eax */
							  ">c3" /* ret */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RBX] = 100, [RCX] = 2)),
			 WORD_AT(WORD_AT(116) + 16) + 8);
	assert_int_equal(recipe.shape.traits, 0);
}

TEST(an_overwritten_base_is_found_in_a_copy)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "488d5810" /* lea 16(%rax),%rbx */
							  "8b4008" /* mov 8(%rax),%eax */
							  ">c3" /* ret */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RBX] = 116, [RAX] = 1)), 108);
}

TEST(an_atomic_update_of_a_global_has_its_address)
{
	struct recipe recipe =
		recipe_for(MACHINE_X86_64, "f04883050001000001" /* lock addq $1,256(%rip) */
					   ">c3" /* ret */
		);

	assert_int_equal(recipe_address(&recipe, REGISTERS([RIP] = 1000)), 1256);
	assert_int_equal(recipe.shape.traits, ACCESS_WRITES | ACCESS_ATOMIC);
	assert_int_equal(recipe.shape.width, 8);
}

TEST(a_load_whose_value_is_stored_back_is_a_write)
{
	struct recipe same = recipe_for(MACHINE_X86_64, "488b4708" /* mov 8(%rdi),%rax */
							">48ffc0" /* inc %rax */
							"48894708" /* mov %rax,8(%rdi) */
	);
	struct recipe beside = recipe_for(MACHINE_X86_64, "488b4708" /* mov 8(%rdi),%rax */
							  ">48894710" /* mov %rax,16(%rdi) */
	);

	assert_int_equal(same.shape.traits, ACCESS_WRITES);
	assert_int_equal(beside.shape.traits, 0);
}

TEST(a_fence_waits_for_the_store_before_it)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "48894718" /* mov %rax,24(%rdi) */
							  "f048830c2400" /* lock orq $0,(%rsp) */
							  ">c3" /* ret */
	);

	assert_int_equal(recipe.shape.start, -10);
	assert_int_equal(recipe.shape.traits, ACCESS_WRITES);
	assert_int_equal(recipe_address(&recipe, REGISTERS([RDI] = 100)), 124);
}

TEST(a_loops_branch_waits_for_a_store_at_its_head_but_not_for_a_load)
{
	struct recipe store = recipe_for(MACHINE_X86_64, "880a" /* 1: mov %cl,(%rdx) */
							 "4801f2" /* add %rsi,%rdx */
							 "83e801" /* sub $1,%eax */
							 ">75f6" /* jne 1b */
	);
	struct recipe load = recipe_for(MACHINE_X86_64, "020a" /* 1: add (%rdx),%cl */
							"4801f2" /* add %rsi,%rdx */
							"83e801" /* sub $1,%eax */
							">75f6" /* jne 1b */
	);

	assert_int_equal(store.shape.start, -8);
	assert_int_equal(recipe_address(&store, REGISTERS([RDX] = 9000, [RSI] = 8192)), 9000);
	assert_int_equal(stride_of(&store, REGISTERS([RSI] = 8192)), 8192);
	assert_int_equal(load.step_count, 0);
}

TEST(a_gather_is_independent_but_a_search_is_not_known_to_be)
{
	struct recipe gather = recipe_for(MACHINE_X86_64, "8b148e" /* 1: mov (%rsi,%rcx,4),%edx */
							  "030497" /* add (%rdi,%rdx,4),%eax */
							  ">ffc9" /* dec %ecx */
							  "75f6" /* jne 1b */
	);
	struct recipe search = recipe_for(MACHINE_X86_64, "3b0497" /* 1: cmp (%rdi,%rdx,4),%eax */
							  ">480f4fd6" /* cmovg %rsi,%rdx */
							  "4839ca" /* cmp %rcx,%rdx */
							  "75f4" /* jne 1b */
	);

	assert_int_equal(gather.shape.traits, ACCESS_ROAMS | ACCESS_INDEPENDENT);
	assert_int_equal(search.shape.traits, ACCESS_ROAMS);
}

TEST(a_fused_compare_is_found_from_either_side_of_its_branch)
{
	struct recipe taken = recipe_for(MACHINE_X86_64, "488b3e" /* mov (%rsi),%rdi */
							 ">4801d7" /* 1: add %rdx,%rdi */
							 "48394708" /* cmp %rax,8(%rdi) */
							 "75f7" /* jne 1b */
	);
	struct recipe fallen = recipe_for(MACHINE_X86_64, "854708" /* test %eax,8(%rdi) */
							  "7502" /* jne 1f */
							  ">ffc0" /* inc %eax */
							  "c3" /* 1: ret */
	);
	struct recipe skipped = recipe_for(MACHINE_X86_64, "394708" /* cmp %eax,8(%rdi) */
							   "7502" /* jne 1f */
							   "ffc0" /* inc %eax */
							   ">c3" /* 1: ret */
	);

	assert_int_equal(taken.shape.start, 3);
	assert_int_equal(fallen.shape.start, -5);
	assert_int_equal(skipped.shape.start, -7);
	assert_int_equal(recipe_address(&taken, REGISTERS([RDI] = 100)), 108);
	assert_int_equal(recipe_address(&fallen, REGISTERS([RDI] = 100, [RAX] = 1)), 108);
}

TEST(a_string_copy_is_charged_where_it_stands)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "488b0a" /* mov (%rdx),%rcx */
							  ">f3a4" /* rep movsb */
							  "c3" /* ret */
	);
	struct recipe_registers *registers = REGISTERS([RSI] = 100, [RDI] = 20);

	assert_int_equal(recipe.shape.start, 0);
	assert_int_equal(stride_of(&recipe, registers), CACHE_LINE);
	assert_int_equal(recipe_address(&recipe, registers), 20);
	registers->random = UINT64_MAX;
	assert_int_equal(recipe_address(&recipe, registers), 100);
}

TEST(avx_512_is_understood)
{
	struct recipe recipe = recipe_for(
		MACHINE_X86_64, "c5fb93c0" /* 1: kmovd %k0,%eax */
				"62937d203e44080204" /* vpcmpub $4,64(%r8,%r9),%ymm16,%k0 */
				">4983e880" /* sub $-128,%r8 */
				"c4e1f998c8" /* kortestd %k0,%k1 */
				"74e8" /* je 1b */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS([R8] = 1000, [R9] = 1)), 1065);
	assert_int_equal(stride_of(&recipe, REGISTERS(0)), 128);
}

TEST(a_scan_gives_its_stride)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "03048f" /* 1: add (%rdi,%rcx,4),%eax */
							  ">48ffc1" /* inc %rcx */
							  "4839ce" /* cmp %rcx,%rsi */
							  "75f5" /* jne 1b */
	);

	assert_int_equal(stride_of(&recipe, REGISTERS(0)), 4);
	assert_int_equal(recipe.shape.loop_length, 4);
	assert_int_equal(recipe_rounds_left(&recipe, REGISTERS([RCX] = 990, [RSI] = 1000)), 11);
}

TEST(a_scan_may_go_down)
{
	struct recipe recipe = recipe_for(MACHINE_X86_64, "0fb607" /* 1: movzbl (%rdi),%eax */
							  ">4883ef01" /* sub $1,%rdi */
							  "84c0" /* test %al,%al */
							  "75f5" /* jne 1b */
	);

	assert_int_equal(stride_of(&recipe, REGISTERS(0)), -1);
	assert_int_equal(recipe_rounds_left(&recipe, REGISTERS([RDI] = 1000)), 0);
}

TEST(a_stride_may_be_in_a_register_or_pass_through_one)
{
	struct recipe column = recipe_for(MACHINE_X86_64, "03048f" /* 1: add (%rdi,%rcx,4),%eax */
							  ">4801d1" /* add %rdx,%rcx */
							  "75f8" /* jne 1b */
	);
	struct recipe unrolled = recipe_for(MACHINE_X86_64, "030f" /* 1: add (%rdi),%ecx */
							    ">488d4710" /* lea 16(%rdi),%rax */
							    "488d7830" /* lea 48(%rax),%rdi */
							    "75f4" /* jne 1b */
	);

	assert_int_equal(stride_of(&column, REGISTERS([RDX] = 1024)), 4096);
	assert_int_equal(stride_of(&unrolled, REGISTERS(0)), 64);
}

TEST(arm64_knows_its_atomics)
{
	struct recipe add = recipe_for(MACHINE_ARM64, "2000e2f8" /* ldaddal x2,x0,[x1] */
						      ">c0035fd6" /* ret */
	);
	struct recipe swap = recipe_for(MACHINE_ARM64, "41fce088" /* casal w0,w1,[x2] */
						       ">c0035fd6" /* ret */
	);

	assert_int_equal(recipe_address(&add, REGISTERS(1, 1000, 3)), 1000);
	assert_int_equal(recipe_address(&swap, REGISTERS(1, 2, 3000)), 3000);
	assert_int_equal(add.shape.traits & swap.shape.traits, ACCESS_WRITES | ACCESS_ATOMIC);
	assert_int_equal(swap.shape.width, 4);
}

TEST(arm64_finds_a_load_behind_at_or_feeding_the_sample)
{
	struct recipe behind = recipe_for(MACHINE_ARM64, "03d861f8" /* ldr x3,[x0,w1,sxtw 3] */
							 ">c0035fd6" /* ret */
	);
	struct recipe at = recipe_for(MACHINE_ARM64, "84040091" /* add x4,x4,1 */
						     ">000840f9" /* ldr x0,[x0,16] */
	);
	struct recipe feeding = recipe_for(MACHINE_ARM64, "020c42a9" /* ldp x2,x3,[x0,32] */
							  "84040091" /* add x4,x4,1 */
							  ">030000b4" /* cbz x3,. */
	);

	assert_int_equal(recipe_address(&behind, REGISTERS(1000, UINT32_MAX)), 992);
	assert_int_equal(behind.shape.start, -4);
	assert_int_equal(recipe_address(&at, REGISTERS(1000)), 1016);
	assert_int_equal(at.shape.start, 0);
	assert_int_equal(recipe_address(&feeding, REGISTERS(1000)), 1032);
	assert_int_equal(feeding.shape.start, -8);
}

TEST(arm64_computes_an_overwritten_index_again)
{
	struct recipe recipe = recipe_for(MACHINE_ARM64, "62fc44d3" /* lsr x2,x3,4 */
							 "4200018a" /* and x2,x2,x1 */
							 "027862f8" /* ldr x2,[x0,x2,lsl 3] */
							 ">c0035fd6" /* ret */
	);

	assert_int_equal(recipe_address(&recipe, REGISTERS(0x1000, 0xff, 1, 0x1230)),
			 0x1000 + 0x23 * 8);
}

TEST(arm64_undoes_a_write_back)
{
	struct recipe after = recipe_for(MACHINE_ARM64, "028440f8" /* 1: ldr x2,[x0],8 */
							">6300028b" /* add x3,x3,x2 */
							"1f0001eb" /* cmp x0,x1 */
							"a1ffff54" /* b.ne 1b */
	);
	struct recipe before = recipe_for(MACHINE_ARM64, "02fc5f38" /* 1: ldrb w2,[x0,-1]! */
							 ">e2ffff35" /* cbnz w2,1b */
	);

	assert_int_equal(recipe_address(&after, REGISTERS(1008)), 1000);
	assert_int_equal(stride_of(&after, REGISTERS(0)), 8);
	assert_int_equal(recipe_address(&before, REGISTERS(1000)), 1000);
	assert_int_equal(stride_of(&before, REGISTERS(0)), -1);
}

TEST(any_bytes_give_a_valid_recipe)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (enum machine machine = MACHINE_X86_64; machine <= MACHINE_ARM64; machine++) {
		AUTO_DECODER decoder = { 0 };
		int found = 0;

		assert_int_equal(decoder_open(&decoder, machine), CS_ERR_OK);
		for (int round = 0; round < 2000; round++) {
			struct site_window window = {
				.before = g_rand_int_range(random, 0, SITE_WINDOW_REACH + 3),
				.after = g_rand_int_range(random, 0, SITE_WINDOW_REACH + 3),
			};

			for (size_t i = 0; i < sizeof(window.bytes); i++)
				window.bytes[i] = g_rand_int(random);
			found += recipe_of_window(&decoder, &window).step_count > 0;
		}
		assert_true(found > 100);
	}
}

TEST(recipes_out_of_range_are_refused)
{
	assert_false(recipe_is_valid(&(struct recipe){ .step_count = RECIPE_STEPS + 1 }));
	assert_false(recipe_is_valid(&(struct recipe){ .stride.shift = 64 }));
	assert_false(
		recipe_is_valid(&(struct recipe){ .step_count = 1, .steps[0].op = RECIPE_OPS }));
	assert_false(recipe_is_valid(
		&(struct recipe){ .step_count = 1, .steps[0].reg = RECIPE_REGISTERS }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_load_before_the_sample_is_found),
		cmocka_unit_test(what_cannot_wait_gets_no_recipe),
		cmocka_unit_test(a_chase_uses_the_pointer_loaded_and_not_the_loops_first),
		cmocka_unit_test(an_overwritten_index_is_computed_again),
		cmocka_unit_test(an_index_from_the_last_iteration_is_computed_again),
		cmocka_unit_test(a_source_that_has_moved_on_still_serves),
		cmocka_unit_test(an_unknown_index_falls_anywhere_in_its_table),
		cmocka_unit_test(a_chase_through_indexes_is_not_guessed_at),
		cmocka_unit_test(an_overwritten_base_is_read_back_from_the_stack),
		cmocka_unit_test(an_overwritten_base_is_loaded_again),
		cmocka_unit_test(an_overwritten_base_is_found_in_a_copy),
		cmocka_unit_test(an_atomic_update_of_a_global_has_its_address),
		cmocka_unit_test(a_load_whose_value_is_stored_back_is_a_write),
		cmocka_unit_test(a_fence_waits_for_the_store_before_it),
		cmocka_unit_test(a_loops_branch_waits_for_a_store_at_its_head_but_not_for_a_load),
		cmocka_unit_test(a_gather_is_independent_but_a_search_is_not_known_to_be),
		cmocka_unit_test(a_fused_compare_is_found_from_either_side_of_its_branch),
		cmocka_unit_test(a_string_copy_is_charged_where_it_stands),
		cmocka_unit_test(avx_512_is_understood),
		cmocka_unit_test(a_scan_gives_its_stride),
		cmocka_unit_test(a_scan_may_go_down),
		cmocka_unit_test(a_stride_may_be_in_a_register_or_pass_through_one),
		cmocka_unit_test(arm64_knows_its_atomics),
		cmocka_unit_test(arm64_finds_a_load_behind_at_or_feeding_the_sample),
		cmocka_unit_test(arm64_computes_an_overwritten_index_again),
		cmocka_unit_test(arm64_undoes_a_write_back),
		cmocka_unit_test(any_bytes_give_a_valid_recipe),
		cmocka_unit_test(recipes_out_of_range_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
