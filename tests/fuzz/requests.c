/* A line from a client, through to the report on a small history. Every reply is one JSON line. */
#include <stdlib.h>

#include "../unit/history_rig.h"
#include "base/clock.h"
#include "fuzz.h"
#include "query/stored_path.h"
#include "server/rpc.h"
#include "store/object_cache.h"

#define MAX_DISK (16 << 20)

static const struct rig_load load = { .samples = 4, .services = 2, .functions = 5, .newcomers = 1 };
static struct rig rig;
static GPtrArray *unstored;

static void finish(void)
{
	path_opener_destroy(rig.context.paths);
	object_cache_destroy(rig.context.objects);
	rmdir("objects");
	rig_clear(&rig);
}

static void seed(const char *method, const char *params)
{
	g_autofree char *line = g_strdup_printf(
		"{'jsonrpc':'2.0','id':1,'method':'%s','params':{%s}}", method, params);

	fuzz_seed(g_strdelimit(line, "'", '"'), strlen(line));
}

static void prepare(void)
{
	seed("query", "'by':'process,symbol,time','since':'2h','until':'now','limit':5");
	seed("query", "'by':'stack,address','pid':1,'user':true,'event':'cpu-clock'");
	seed("query", "'by':'cgroup,comm,object,line,type','comm':'serv*','symbol':'function_*'");
	seed("query", "'callers':true,'object':'/srv/app','since':'@1767225600','kernel':false");
	seed("query", "'calltree':true,'process_id':'1','pid_namespace':1,'record':null");
	seed("top", "'by':'symbol','pid':1,'pid_namespace':4026531836,'pid_namespace_since':5");
	seed("diff", "'base':'@1767225600..@1767225900','target':'5m..now','fail_above':1.5");
	seed("export", "'format':'pprof','since':'boot'");
	seed("export", "'format':'csv','by':'time,symbol'");
	seed("layout", "'type':'struct node','suggest':true");
	seed("annotate", "'symbol':'function_0'");
	seed("order", "'object':'app','limit':9223372036854775807");
	seed("stat", "'for':0.5,'all':true");

	rig_init(&rig, MAX_DISK);
	rig_run(&rig, 4, 150 * NS_PER_S, &load);
	unstored = g_ptr_array_new();
	g_ptr_array_add(unstored, rig_batch(&rig, NS_PER_S, &load));
	rig.context.state_path = rig.folder;
	rig.context.objects = object_cache_create(".", MAX_DISK, -1);
	rig.context.paths = path_opener_create();
	atexit(finish);
}

static GString *answer(const struct rpc_request *request, bool sees_all)
{
	g_autoptr(json_object) report = json_object_new_object();
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
	struct query query = { .context = &rig.context,
			       .caller = { .uid = 1000, .groups = groups, .sees_all = sees_all },
			       .params = request->params,
			       .batches = unstored,
			       .now = rig.now,
			       .deadline = INT64_MAX,
			       .result = report };
	int result = query_run(&query, request->method->report);

	if (query.body)
		g_string_free(query.body, TRUE);
	g_assert(result >= 0 || query.error.text[0]);
	return result < 0 ? rpc_failure(request->id, rpc_error_for(result), query.error.text)
			  : rpc_result(request->id, report);
}

static void run(struct wire input)
{
	g_autoptr(json_object) parsed = NULL;
	g_autoptr(GString) reply = NULL;
	struct rpc_request request;
	struct error error;
	int code = rpc_parse((const char *)input.at, input.left, &request, &error);

	if (code)
		reply = rpc_failure(request.id, code, error.text);
	else if (request.method->report)
		reply = answer(&request, input.left % 2);
	rpc_request_clear(&request);
	if (!reply)
		return;
	g_assert(g_utf8_validate_len(reply->str, reply->len, NULL));
	g_assert(strchr(reply->str, '\n') == reply->str + reply->len - 1);
	parsed = json_tokener_parse(reply->str);
	g_assert(!json_get(parsed, "result") != !json_get(parsed, "error"));
}

const struct fuzz_target fuzz_requests = { "requests", prepare, run };
