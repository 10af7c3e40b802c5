#include "client/top/view.h"

#include "client/annotate/code_sheet.h"
#include "client/time_columns.h"
#include "client/why_sheet.h"
#include "common/containers.h"
#include "common/protocol/protocol.h"

/* Enough to scroll and filter through, without a large reply every second. */
#define DEFAULT_ROWS 500

/* Narrows the request for `list` to `row`, which may be NULL. */
static struct pager *pager_create(struct pager kind, json_object *list, const json_object *row,
				  const struct travel *travel)
{
	static const char *const narrowing[] = {
		PARAM_NAME(process_id),
#define FILTER(key, ...) #key,
#include "common/protocol/tables.def"
	};
	struct pager *pager = g_memdup2(&kind, sizeof(kind));

	pager->params = json_copy(list);
	json_object_object_del(pager->params, PARAM_NAME(by));
	json_object_object_del(pager->params, PARAM_NAME(inline));
	json_object_object_del(pager->params, PARAM_NAME(limit));
	for (size_t i = 0; i < G_N_ELEMENTS(narrowing); i++)
		if (json_get_text(row, narrowing[i]))
			json_set_text(pager->params, narrowing[i],
				      json_get_text(row, narrowing[i]));
	travel_request_range(travel, pager->params);
	return pager;
}

static void pager_destroy(struct pager *pager)
{
	g_clear_pointer(&pager->sheet, sheet_destroy);
	json_object_put(pager->params);
	g_free(pager);
}

void pager_move(struct pager *pager, int lines, int page)
{
	int64_t last = pager->sheet ? MAX((int64_t)pager->sheet->lines->len - page, 0) : 0;

	pager->first = CLAMP((int64_t)pager->first + lines, 0, last);
}

void pager_show(struct pager *pager, const json_object *report, int page, int width)
{
	g_clear_pointer(&pager->sheet, sheet_destroy);
	pager->sheet = pager->write(report, width);
	pager->first = 0;
	pager_move(pager, (int)pager->sheet->hottest - page / 2, page);
}

static struct view_list *add_level(struct view *view, json_object *params)
{
	struct view_list *level = g_new0(struct view_list, 1);

	level->params = json_copy(params);
	level->filter = g_string_new(NULL);
	g_ptr_array_add(view->levels, level);
	return level;
}

static void destroy_level(void *pointer)
{
	struct view_list *level = pointer;

	json_object_put(level->params);
	g_string_free(level->filter, TRUE);
	g_free(level->title);
	g_free(level->chosen);
	g_free(level);
}

struct view *view_create(json_object *params)
{
	struct view *view = g_new0(struct view, 1);
	json_object *first;

	view->levels = g_ptr_array_new_with_free_func(destroy_level);
	view->events = g_ptr_array_new_with_free_func(g_free);
	view->rows = g_ptr_array_new();
	view->event = g_strdup(param_get(params, event));
	if (param_given(params, user))
		view->mode = MODE_USER;
	if (param_given(params, kernel))
		view->mode = view->mode ? MODE_BOTH : MODE_KERNEL;
	first = add_level(view, params)->params;
	travel_init(&view->travel, first);
	json_object_object_del(first, PARAM_NAME(event));
	json_object_object_del(first, PARAM_NAME(user));
	json_object_object_del(first, PARAM_NAME(kernel));
	if (!param_given(first, limit))
		param_set(first, limit, DEFAULT_ROWS);
	return view;
}

static void forget_report(struct view *view)
{
	g_ptr_array_set_size(view->rows, 0);
	g_clear_pointer(&view->keys, keys_destroy);
	g_clear_pointer(&view->report, json_object_put);
}

void view_destroy(struct view *view)
{
	forget_report(view);
	g_clear_pointer(&view->pager, pager_destroy);
	g_ptr_array_unref(view->levels);
	g_ptr_array_unref(view->events);
	g_ptr_array_unref(view->rows);
	travel_clear(&view->travel);
	g_free(view->event);
	g_free(view);
}

struct view_list *view_level(const struct view *view)
{
	return view->levels->pdata[view->levels->len - 1];
}

/* The row under the cursor, or NULL. */
static json_object *view_row(const struct view *view)
{
	return view->rows->len ? view->rows->pdata[view_level(view)->cursor] : NULL;
}

json_object *view_request(const struct view *view)
{
	json_object *params = json_copy(view_level(view)->params);

	travel_request(&view->travel, params);
	if (view->event)
		param_set(params, event, view->event);
	if (view->mode != MODE_BOTH)
		json_set_bool(params,
			      view->mode == MODE_USER ? PARAM_NAME(user) : PARAM_NAME(kernel),
			      true);
	return params;
}

/* Drops the old rows at once, since they would be shown under the new heading. */
static void ask_again(struct view *view)
{
	forget_report(view);
	view->outdated = true;
}

void view_show(struct view *view, json_object *report)
{
	forget_report(view);
	view->report = json_object_get(report);
	view->keys = keys_create(report);
	view->trouble.text[0] = 0;
	travel_arrive(&view->travel, report);
	g_ptr_array_set_size(view->events, 0);
	JSON_FOR_EACH(name, i, json_get(report, "events"))
		g_ptr_array_add(view->events, g_strdup(json_object_get_string(name)));
	g_free(view->event);
	view->event = g_strdup(json_get_text(json_get(report, "event"), "name"));
	view_arrange(view);
}

static const char *row_name(const json_object *row)
{
	static const char *const members[] = { "symbol",   "thread",	  "comm",   "pod",
					       "workload", "cgroup_name", "cgroup", "object" };

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		if (json_get_text(row, members[i]))
			return json_get_text(row, members[i]);
	return "";
}

static char *row_identity(const struct view *view, const json_object *row)
{
	const char *process = json_get_text(row, "process_id");
	g_autofree char *text = keys_text(view->keys, row);

	return g_strconcat(text, process, NULL);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const json_object *left = *(json_object *const *)a, *right = *(json_object *const *)b;
	const struct view *view = context;
	int64_t order = 0;

	if (view->sort == SORT_NAME)
		order = g_ascii_strcasecmp(row_name(left), row_name(right));
	else if (view->sort == SORT_PID)
		order = json_get_int(left, "pid") - json_get_int(right, "pid");
	else if (view->sort == SORT_CPU)
		order = json_get_int(right, "cpu") - json_get_int(left, "cpu");
	if (!order)
		order = json_get_int(right, "value") - json_get_int(left, "value");
	return COMPARE(order, 0) * (view->reversed ? -1 : 1);
}

void view_arrange(struct view *view)
{
	struct view_list *level = view_level(view);
	json_object *rows = json_get(view->report, "rows");
	g_autofree char *wanted = g_utf8_casefold(level->filter->str, -1);

	g_ptr_array_set_size(view->rows, 0);
	JSON_FOR_EACH(row, i, rows) {
		g_autofree char *text = keys_text(view->keys, row);
		g_autofree char *folded = g_utf8_casefold(text, -1);

		if (strstr(folded, wanted))
			g_ptr_array_add(view->rows, row);
	}
	g_ptr_array_sort_with_data(view->rows, compare_rows, view);
	level->cursor = MAX(MIN(level->cursor, (int)view->rows->len - 1), 0);
	for (guint i = 0; level->chosen && i < view->rows->len; i++) {
		g_autofree char *identity = row_identity(view, view->rows->pdata[i]);

		if (g_str_equal(identity, level->chosen))
			level->cursor = i;
	}
}

void view_move(struct view *view, int rows)
{
	struct view_list *level = view_level(view);

	if (view->pager)
		pager_move(view->pager, rows, view->page);
	if (view->pager || !view->rows->len)
		return;
	level->cursor = CLAMP((int64_t)level->cursor + rows, 0, (int64_t)view->rows->len - 1);
	g_free(level->chosen);
	level->chosen = row_identity(view, view_row(view));
}

/* Narrows `params` to the row. False if it has no name to narrow by, or nothing lies below it. */
static bool narrow(json_object *params, const json_object *report, const json_object *row)
{
	static const struct {
		enum key_id key;
		const char *name; /* of a row's member, and of the parameter that filters by it */
	} filters[] = {
		{ KEY_process, PARAM_NAME(process_id) },
		{ KEY_symbol, PARAM_NAME(object) },
#define FILTER(key, ...) { KEY_##key, #key },
#include "common/protocol/tables.def"
	};
	const char *by = keys_include(report, KEY_symbol) ? "address" : "symbol";
	bool narrowed = false;

	for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
		const char *value = json_get_text(row, filters[i].name);

		if (!keys_include(report, filters[i].key))
			continue;
		if (!value)
			return false;
		json_set_text(params, filters[i].name, value);
		narrowed = true;
	}
	if (keys_include(report, KEY_pod)) {
		g_autofree char *container =
			g_strjoin("/", json_get_text(row, "namespace"), json_get_text(row, "pod"),
				  json_get_text(row, "container") ?: "", NULL);

		param_set(params, pod, container);
	}
	if (json_length(json_get(report, "by")) == 1 &&
	    (keys_include(report, KEY_cgroup) || keys_include(report, KEY_pod)))
		by = "process";
	param_set(params, by, by);
	return narrowed && !keys_include(report, KEY_address);
}

void view_open(struct view *view)
{
	json_object *row = view_row(view);
	g_autoptr(json_object) params = json_copy(view_level(view)->params);
	struct view_list *level;

	if (!row || !narrow(params, view->report, row))
		return;
	view_move(view, 0);
	level = add_level(view, params);
	if (json_get(row, "pid") && !json_get(row, "symbol"))
		level->title =
			g_strdup_printf("%s (%d)", row_name(row), (int)json_get_int(row, "pid"));
	else
		level->title = g_strdup(row_name(row));
	ask_again(view);
}

static struct sheet *write_code(const json_object *report, int width G_GNUC_UNUSED)
{
	return code_sheet_create(report, NULL, true);
}

void view_annotate(struct view *view)
{
	g_autoptr(json_object) list = view_request(view);

	view_move(view, 0);
	if (!json_get_text(view_row(view), "symbol") && !param_get(list, symbol))
		return;
	view->pager = pager_create((struct pager){ "annotate", .write = write_code }, list,
				   view_row(view), &view->travel);
	view->outdated = true;
}

void view_explain(struct view *view)
{
	g_autoptr(json_object) list = view_request(view);

	view_move(view, 0);
	/* The list's event may have no causes. */
	json_object_object_del(list, PARAM_NAME(event));
	view->pager = pager_create((struct pager){ "why", .write = why_sheet_create }, list,
				   view_row(view), &view->travel);
	view->outdated = true;
}

void view_back(struct view *view)
{
	if (view->pager) {
		g_clear_pointer(&view->pager, pager_destroy);
		view->outdated = true;
		return;
	}
	if (view->levels->len == 1)
		return;
	g_ptr_array_set_size(view->levels, view->levels->len - 1);
	ask_again(view);
}

void view_step_event(struct view *view, int step)
{
	guint count = view->events->len, at = 0;

	if (count && view->event)
		g_ptr_array_find_with_equal_func(view->events, view->event, g_str_equal, &at);
	g_clear_pointer(&view->event, g_free);
	/* A daemon that has been restarted may sample other events; let it choose. */
	if (count && !view->trouble.text[0])
		view->event = g_strdup(view->events->pdata[(at + count + step) % count]);
	ask_again(view);
}

void view_step_grouping(struct view *view)
{
	static const char *const groupings[] = { "process", "symbol", "object",	  "comm",
						 "cgroup",  "thread", "workload", "pod" };
	struct view_list *level = view_level(view);
	const char *by = param_get(level->params, by);
	size_t next = by ? 0 : 1;

	for (size_t i = 0; by && i < G_N_ELEMENTS(groupings); i++)
		if (g_str_equal(by, groupings[i]))
			next = (i + 1) % G_N_ELEMENTS(groupings);
	param_set(level->params, by, groupings[next]);
	g_clear_pointer(&level->chosen, g_free);
	level->cursor = 0;
	ask_again(view);
}

void view_step_mode(struct view *view)
{
	view->mode = (view->mode + 1) % MODE_COUNT;
	ask_again(view);
}

void view_step_sort(struct view *view)
{
	view->sort = (view->sort + 1) % SORT_COUNT;
	if (view->sort == SORT_PID && !keys_include(view->report, KEY_process))
		view->sort = SORT_CPU;
	if (view->sort == SORT_CPU && !time_columns_choose(view->report, true).cpu)
		view->sort = SORT_RATE;
	view->reversed = false;
	view_arrange(view);
}

void view_step_time(struct view *view, int by)
{
	if (travel_move(&view->travel, by))
		ask_again(view);
}

void view_zoom(struct view *view, int by)
{
	if (travel_zoom(&view->travel, by))
		ask_again(view);
}

void view_go_live(struct view *view)
{
	view->paused = false;
	view->outdated = true;
	if (travel_return(&view->travel))
		ask_again(view);
}
