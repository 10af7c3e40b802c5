#include "reports/wait_explanation.h"

#include "analysis/wait_advice.h"
#include "tables/type_layout.h"

static const char *const use_names[DATA_USES] = {
	[USE_LOAD] = "load", [USE_STORE] = "store", [USE_ATOMIC] = "atomic"
};

void wait_list_frames(const struct wait_summary *summary, GPtrArray *frames)
{
	g_ptr_array_add(frames, (void *)summary->instruction);
	for (unsigned int i = 0; i < summary->diagnosis.sharer_count; i++)
		g_ptr_array_add(frames, (void *)&summary->diagnosis.sharers[i].frame);
}

static void describe_data(const struct access_holder *holder, json_object *out)
{
	json_set_text(out, "type", holder ? holder->type : NULL);
	json_set_text(out, "field", holder && *holder->field ? holder->field : NULL);
}

static void set_if_known(json_object *out, const char *member, int64_t figure)
{
	if (figure)
		json_set_int(out, member, figure);
}

static void describe_figures(const struct diagnosis *diagnosis, json_object *out)
{
	static const char *const huge_pages[HUGE_PAGE_STATES] = {
		[HUGE_PAGES_OFF] = "off", [HUGE_PAGES_ALLOWED] = "allowed", [HUGE_PAGES_ON] = "on"
	};

	if (diagnosis->use)
		json_set_text(out, "access", use_names[diagnosis->use]);
	if (diagnosis->chaining)
		json_set_bool(out, "dependent", diagnosis->chaining == CHAINING_DEPENDENT);
	set_if_known(out, "latency_ns", diagnosis->latency_ns);
	set_if_known(out, "working_set", diagnosis->working_set);
	set_if_known(out, "span", diagnosis->span);
	set_if_known(out, "stride", diagnosis->stride);
	set_if_known(out, "page_size", diagnosis->page_size);
	if (diagnosis->huge_pages)
		json_set_text(out, "huge_pages", huge_pages[diagnosis->huge_pages]);
}

static void describe_sharer(const struct sharer *sharer, const struct access_holder *holder,
			    json_object *out)
{
	json_set_text(out, "thread", sharer->thread);
	json_set_text(out, "symbol", sharer->frame.symbol->name);
	json_set_text(out, "access", use_names[sharer->use]);
	json_set_int(out, "line_offset", sharer->line_offset);
	json_set_int_if(sharer->width, out, "width", sharer->width);
	describe_data(holder, out);
}

static void add_once(json_object *list, const char *text)
{
	g_autoptr(json_object) added = json_text(text);

	JSON_FOR_EACH(known, i, list)
		if (json_object_equal(known, added))
			return;
	json_object_array_add(list, g_steal_pointer(&added));
}

/* Those in the fight. Others that use the line are only in the evidence. */
static void list_rivals(const struct diagnosis *diagnosis, const struct shared_field *fields,
			json_object *out)
{
	json_object *threads = json_add_array(out, "threads"),
		    *names = json_add_array(out, "fields");

	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		g_autofree char *bytes = sharer_describe_bytes(&diagnosis->sharers[i]);

		if (i && !sharer_is_rival(diagnosis, i))
			continue;
		add_once(threads, diagnosis->sharers[i].thread);
		add_once(names, fields[i].field ?: bytes);
	}
}

void wait_explain(const struct wait_summary *summary, const struct typed_frames *typed,
		  uint64_t line_size, json_object *out)
{
	const struct diagnosis *diagnosis = &summary->diagnosis;
	struct shared_field fields[MAX_SHARERS] = { 0 };
	json_object *evidence, *sharers = NULL;
	g_autofree char *advice = NULL;

	describe_data(typed_frames_find(typed, summary->instruction)->holders, out);
	json_set_text(out, "cause", cause_name(diagnosis->cause));
	json_set_text(out, "level", level_name(diagnosis->level));
	evidence = json_add_object(out, "evidence");
	describe_figures(diagnosis, evidence);
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		const struct sharer *sharer = &diagnosis->sharers[i];
		const struct access_holder *holder =
			typed_frames_find(typed, &sharer->frame)->holders;

		sharers = sharers ?: json_add_array(evidence, "sharers");
		describe_sharer(sharer, holder, json_append_object(sharers));
		if (holder && *holder->field)
			fields[i] = (struct shared_field){ type_name_bare(holder->type),
							   holder->field };
	}
	if (diagnosis->cause == CAUSE_FALSE_SHARING || diagnosis->cause == CAUSE_TRUE_SHARING)
		list_rivals(diagnosis, fields, out);
	advice = wait_advise(diagnosis, fields, line_size);
	json_set_text(out, "advice", advice);
}
