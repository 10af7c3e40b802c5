#include "server/scrapes.h"

#include "common/containers.h"
#include "export/export.h"
#include "metrics/tally.h"
#include "metrics/vitals.h"
#include "server/calls.h"
#include "server/http.h"

#define PROFILE_PATH "/debug/pprof/profile"
#define SERVERS_PATH "/profiles/" /* and an event */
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
	struct scrape_windows windows;
};

struct pending_profile {
	struct scrapes *scrapes;
	struct evhttp_request *request;
	struct scrape_window window; /* for a server's scrape; else zeros */
};

static void serve_metrics(struct scrapes *scrapes, struct evhttp_request *request)
{
	const struct server *server = scrapes->server;
	g_autoptr(GString) page = g_string_new(NULL);

	tally_write(scrapes->tally, &server->health, page);
	vitals_write(&server->context, &server->health, page);
	http_reply_compressible(scrapes->http, request, "text/plain; version=0.0.4; charset=utf-8",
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
				       .only_recent = range <= SCRAPES_EXACT_SECONDS * NS_PER_S,
				       .limit = SIZE_MAX };

	query->body = spool_create(&query->allowance, SPOOL_FILE);
	return export_pprof(query, &selection, query->body);
}

/* Likewise. */
static int window_report(struct query *query)
{
	struct selection selection = { .caller = &query->caller,
				       .event = json_get_text(query->params, "event"),
				       .since = json_get_int(query->params, "since"),
				       .until = json_get_int(query->params, "until"),
				       .only_recent = true,
				       .limit = SIZE_MAX };

	query->body = spool_create(&query->allowance, SPOOL_FILE);
	return export_pprof_for_servers(query, &selection, query->body);
}

static void send_profile(void *context, int result, const struct query *query)
{
	g_autofree struct pending_profile *pending = context;
	struct http *http = pending->scrapes->http;

	pending->scrapes->pending--;
	if (result != 0) {
		http_refuse(http, pending->request,
			    result == -EINVAL ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL,
			    query->error.text);
	} else if (http_unread(http) > MAX_UNREAD_PROFILES) {
		http_refuse(http, pending->request, HTTP_SERVUNAVAIL,
			    "earlier profiles are still being read: ask again shortly");
	} else {
		if (pending->window.until &&
		    evhttp_request_get_command(pending->request) == EVHTTP_REQ_GET)
			scrape_windows_remember(&pending->scrapes->windows, &pending->window);
		http_reply_file(http, pending->request, "application/octet-stream", query->body);
	}
}

/* Of a parameter that is repeated, the last counts. NULL if the query string is malformed. */
static GHashTable *parameters_of(struct evhttp_request *request)
{
	return g_uri_parse_params(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request))
					  ?: "",
				  -1, "&", 0, NULL);
}

/* 0 unless it is a whole number from 1 to `most`. */
static int64_t seconds_in(GHashTable *given, unsigned int most)
{
	guint64 seconds = 0;

	g_ascii_string_to_unsigned(g_hash_table_lookup(given, "seconds") ?: DEFAULT_SECONDS, 10, 1,
				   most, &seconds, NULL);
	return (int64_t)seconds;
}

/* Takes `params`. */
static void start_profile(const struct pending_profile *pending, json_object *params,
			  int (*report)(struct query *query))
{
	struct scrapes *scrapes = pending->scrapes;

	if (scrapes->pending == MAX_PENDING_PROFILES) {
		json_object_put(params);
		http_refuse(scrapes->http, pending->request, HTTP_SERVUNAVAIL,
			    "too many profiles are being made: ask again shortly");
		return;
	}
	scrapes->pending++;
	calls_start_own(scrapes->server->calls,
			&(struct own_report){ params, report, send_profile,
					      g_memdup2(pending, sizeof(*pending)) });
}

/* These two return what is wrong with the request, or else NULL and see that it is answered. */
static const char *serve_latest(struct scrapes *scrapes, struct evhttp_request *request)
{
	g_autoptr(GHashTable) given = parameters_of(request);
	int64_t seconds = given ? seconds_in(given, MAX_SECONDS) : 0;
	json_object *params;

	if (!given)
		return "the query string is malformed: try ?seconds=10&event=cpu-clock";
	if ((int)g_hash_table_size(given) >
	    g_hash_table_contains(given, "seconds") + g_hash_table_contains(given, "event"))
		return "the only parameters are seconds and event";
	if (!seconds)
		return "seconds must be a whole number from 1 to " G_STRINGIFY(MAX_SECONDS);
	params = json_object_new_object();
	json_set_int(params, "seconds", seconds);
	json_set_text(params, "event", g_hash_table_lookup(given, "event"));
	start_profile(&(struct pending_profile){ .scrapes = scrapes, .request = request }, params,
		      profile_report);
	return NULL;
}

static const char *serve_window(struct scrapes *scrapes, struct evhttp_request *request,
				const char *escaped_event)
{
	g_autoptr(GHashTable) given = parameters_of(request);
	g_autofree char *event = g_uri_unescape_string(escaped_event, NULL);
	g_autoptr(GPtrArray) batches = history_snapshot(scrapes->server->history);
	struct pending_profile pending = { .scrapes = scrapes, .request = request };
	json_object *params;
	int64_t seconds;

	if (!event || !*event)
		return "the path must end in an event: try " SERVERS_PATH CLOCK_EVENT;
	if (!given || (int)g_hash_table_size(given) > g_hash_table_contains(given, "seconds"))
		return "the only parameter is seconds: try ?seconds=15";
	seconds = seconds_in(given, SCRAPES_EXACT_SECONDS);
	if (!seconds)
		return "seconds must be a whole number from 1 to " G_STRINGIFY(
			SCRAPES_EXACT_SECONDS) ": scrape at least that often";
	pending.window = scrape_windows_choose(
		&scrapes->windows, batches,
		hash_mix(hash_mix(http_client_hash(request), g_str_hash(event)), seconds),
		seconds * NS_PER_S);
	params = json_object_new_object();
	json_set_text(params, "event", event);
	json_set_int(params, "since", pending.window.since);
	json_set_int(params, "until", pending.window.until);
	start_profile(&pending, params, window_report);
	return NULL;
}

static void route(void *context, struct evhttp_request *request)
{
	struct scrapes *scrapes = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	bool is_for_servers = g_str_has_prefix(path, SERVERS_PATH);
	const char *fault = NULL;

	if (g_str_equal(path, "/metrics"))
		serve_metrics(scrapes, request);
	else if (g_str_equal(path, HTTP_HEALTH_PATH))
		serve_health(scrapes, request);
	else if (!is_for_servers && !g_str_equal(path, PROFILE_PATH))
		http_refuse(scrapes->http, request, HTTP_NOTFOUND,
			    "cachemond serves /metrics, " HTTP_HEALTH_PATH ", " SERVERS_PATH
			    "EVENT and " PROFILE_PATH);
	else if (!scrapes->gives_detail)
		http_refuse(scrapes->http, request, HTTP_FORBIDDEN,
			    "profiles are off: start cachemond with --metrics-detail on");
	else if (is_for_servers)
		fault = serve_window(scrapes, request, path + strlen(SERVERS_PATH));
	else
		fault = serve_latest(scrapes, request);
	if (fault)
		http_refuse(scrapes->http, request, HTTP_BADREQUEST, fault);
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
	history_keep_for(scrapes->server->history, scrapes->gives_detail ? SCRAPES_KEPT_FOR : 0);
	http_set_token(scrapes->http, settings->token[0] ? settings->token : NULL);
}

void scrapes_tick(struct scrapes *scrapes, const struct batch *batch)
{
	tally_add(scrapes->tally, batch);
}
