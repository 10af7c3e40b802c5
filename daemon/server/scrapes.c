#include "server/scrapes.h"

#include "export/export.h"
#include "metrics/tally.h"
#include "metrics/vitals.h"
#include "server/calls.h"
#include "server/http.h"

#define PROFILE_PATH "/debug/pprof/profile"
#define DEFAULT_SECONDS "30"
#define MAX_SECONDS 3600
#define MAX_PENDING_PROFILES 4
#define MAX_UNREAD_PROFILES (4 << 20)

struct scrapes {
	struct server *server;
	struct http *http;
	struct tally *tally;
	bool gives_detail;
	unsigned int pending;
};

struct pending_profile {
	struct scrapes *scrapes;
	struct evhttp_request *request;
};

static void serve_metrics(struct scrapes *scrapes, struct evhttp_request *request)
{
	const struct server *server = scrapes->server;
	g_autoptr(GString) page = g_string_new(NULL);

	tally_write(scrapes->tally, &server->health, page);
	vitals_write(&server->context, &server->health, page);
	http_reply(scrapes->http, request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
		   page);
}

/* Like systemd's watchdog, it fails only on a stall: a restart would mend no other problem. */
static void serve_health(struct scrapes *scrapes, struct evhttp_request *request)
{
	bool has_stalled = problems_count(&scrapes->server->health.problems, PROBLEM_STALLED);
	g_autoptr(GString) verdict = g_string_new(has_stalled ? "stalled\n" : "ok\n");

	http_reply(scrapes->http, request, has_stalled ? HTTP_SERVUNAVAIL : HTTP_OK,
		   "text/plain; charset=utf-8", verdict);
}

/* On a query thread. */
static int profile_report(struct query *query)
{
	const struct batch *last = query_newest_batch(query);
	int64_t range = json_get_int(query->params, "seconds") * NS_PER_S;
	/* Starts half a tick late, so that jitter cannot bring in one batch too many. */
	struct selection selection = { .caller = &query->caller,
				       .event = json_get_text(query->params, "event"),
				       .since = (last ? last->end : query->now) - range +
						NS_PER_S / 2,
				       .until = INT64_MAX,
				       .only_recent = range <= SCRAPES_EXACT_RANGE,
				       .limit = SIZE_MAX };

	query->body = spool_create(&query->allowance, SPOOL_FILE);
	return export_pprof(query, &selection, query->body);
}

static void send_profile(void *context, int result, const struct query *query)
{
	g_autofree struct pending_profile *pending = context;
	struct http *http = pending->scrapes->http;

	pending->scrapes->pending--;
	if (result == 0 && http_unread(http) > MAX_UNREAD_PROFILES)
		http_refuse(http, pending->request, HTTP_SERVUNAVAIL,
			    "earlier profiles are still being read: ask again shortly");
	else if (result == 0)
		http_reply_file(http, pending->request, "application/octet-stream", query->body);
	else
		http_refuse(http, pending->request,
			    result == -EINVAL ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL,
			    query->error.text);
}

/* Returns what is wrong with the query string, or NULL. */
static const char *read_parameters(const char *text, json_object *params)
{
	g_autoptr(GHashTable) given = g_uri_parse_params(text ?: "", -1, "&", 0, NULL);
	guint64 seconds;

	if (!given)
		return "the query string is malformed: try ?seconds=10&event=cpu-clock";
	if ((int)g_hash_table_size(given) >
	    g_hash_table_contains(given, "seconds") + g_hash_table_contains(given, "event"))
		return "the only parameters are seconds and event";
	if (!g_ascii_string_to_unsigned(g_hash_table_lookup(given, "seconds") ?: DEFAULT_SECONDS,
					10, 1, MAX_SECONDS, &seconds, NULL))
		return "seconds must be a whole number from 1 to " G_STRINGIFY(MAX_SECONDS);
	json_set_int(params, "seconds", (int64_t)seconds);
	json_set_text(params, "event", g_hash_table_lookup(given, "event"));
	return NULL;
}

static void serve_profile(struct scrapes *scrapes, struct evhttp_request *request)
{
	g_autoptr(json_object) params = json_object_new_object();
	const char *fault = read_parameters(
		evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)), params);
	struct pending_profile pending = { scrapes, request };

	if (!scrapes->gives_detail) {
		http_refuse(scrapes->http, request, HTTP_FORBIDDEN,
			    "profiles are off: start cachemond with --metrics-detail on");
	} else if (fault) {
		http_refuse(scrapes->http, request, HTTP_BADREQUEST, fault);
	} else if (scrapes->pending == MAX_PENDING_PROFILES) {
		http_refuse(scrapes->http, request, HTTP_SERVUNAVAIL,
			    "too many profiles are being made: ask again shortly");
	} else {
		scrapes->pending++;
		calls_start_own(scrapes->server->calls,
				&(struct own_report){ g_steal_pointer(&params), profile_report,
						      send_profile,
						      g_memdup2(&pending, sizeof(pending)) });
	}
}

static void route(void *context, struct evhttp_request *request)
{
	struct scrapes *scrapes = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	if (g_strcmp0(path, "/metrics") == 0)
		serve_metrics(scrapes, request);
	else if (g_strcmp0(path, HTTP_HEALTH_PATH) == 0)
		serve_health(scrapes, request);
	else if (g_strcmp0(path, PROFILE_PATH) == 0)
		serve_profile(scrapes, request);
	else
		http_refuse(scrapes->http, request, HTTP_NOTFOUND,
			    "cachemond serves /metrics, " HTTP_HEALTH_PATH " and " PROFILE_PATH);
}

struct scrapes *scrapes_create(struct server *server)
{
	const struct server_setup *setup = server->setup;
	struct scrapes *scrapes = g_new0(struct scrapes, 1);

	scrapes->server = server;
	scrapes->gives_detail = setup->config->metrics_detail;
	scrapes->tally = tally_create(setup->events, scrapes->gives_detail);
	scrapes->http =
		http_create(server->base, setup->http_listener, setup->http_token, route, scrapes);
	return scrapes;
}

void scrapes_destroy(struct scrapes *scrapes)
{
	http_destroy(scrapes->http);
	tally_destroy(scrapes->tally);
	g_free(scrapes);
}

void scrapes_take_settings(struct scrapes *scrapes, const struct settings_message *settings)
{
	scrapes->gives_detail = settings->metrics_detail;
	tally_set_by_symbol(scrapes->tally, scrapes->gives_detail);
	history_keep_for(scrapes->server->history, scrapes->gives_detail ? SCRAPES_EXACT_RANGE : 0);
	http_set_token(scrapes->http, settings->token[0] ? settings->token : NULL);
}

void scrapes_tick(struct scrapes *scrapes, const struct batch *batch)
{
	tally_add(scrapes->tally, batch);
}
