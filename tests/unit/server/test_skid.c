#include "bpf/shared/samples.h"
#include "names/namer.h"
#include "tests/unit/unit.h"

/* A function is a letter, and `?` is code with no name. `$` ends a stack that is whole. */
static struct stack *parse(const char *text)
{
	AUTO(object) *object = object_create(&(struct object){ .path = "program" });
	struct frame frames[16];
	uint32_t depth = strcspn(text, "$");
	struct stack *stack;

	for (uint32_t i = 0; i < depth; i++) {
		char name[] = { text[i], '\0' };
		struct symbol model = { .object = object, .name = *name == '?' ? NULL : name };

		frames[i] = (struct frame){ symbol_create(&model), i };
	}
	stack = stack_create(frames, depth, !text[depth]);
	for (uint32_t i = 0; i < depth; i++)
		symbol_unref(frames[i].symbol);
	return stack;
}

static void expect(const char *walked_text, const char *callers)
{
	AUTO(stack) *walked = parse(walked_text);
	AUTO(stack) *joined = skid_join(walked);
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < joined->depth; i++)
		g_string_append(text, joined->callers[i].symbol->name ?: "?");
	g_string_append(text, joined->truncated ? "" : "$");
	assert_string_equal(text->str, callers);
}

/* In each: the leaf, the callee and the call that returned last, the landing, and its callers. */
TEST(an_interrupt_in_the_same_function_has_its_callers)
{
	expect("F??FGM$", "GM$");
	expect("FHFFGM", "GM");
	expect("FFFFFM$", "FM$");
}

TEST(functions_that_the_leaf_has_called_since_are_dropped)
{
	expect("F??HFGM$", "GM$");
	expect("F???HFGM$", "GM$");
	expect("F??HIJKFGM$", "");
}

TEST(a_leaf_that_has_returned_gets_the_call_that_it_returned_to)
{
	AUTO(stack) *walked = parse("FFGGM$");
	AUTO(stack) *joined = skid_join(walked);

	expect("FFGGM$", "GM$");
	assert_int_equal(joined->callers[0].offset, SKID_CALL);
}

TEST(a_stack_in_doubt_is_cut_at_the_leaf)
{
	expect("F??GM$", ""); /* nothing shows that G called F */
	expect("FHGGM$", ""); /* G called H, which may have called F */
	expect("FFHGM$", ""); /* the call is a stale word from another function */
	expect("FFGGFM$", ""); /* F and G call each other */
	expect("????M$", ""); /* two places with no name need not be one function */
	expect("F??", ""); /* the landing was in no mapping */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interrupt_in_the_same_function_has_its_callers),
		cmocka_unit_test(functions_that_the_leaf_has_called_since_are_dropped),
		cmocka_unit_test(a_leaf_that_has_returned_gets_the_call_that_it_returned_to),
		cmocka_unit_test(a_stack_in_doubt_is_cut_at_the_leaf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
