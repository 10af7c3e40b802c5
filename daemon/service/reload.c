#include "service/reload.h"

#include "common/log.h"
#include "service/scrape_port.h"

static int read_settings(const struct config *in_force, struct config *wanted, struct error *error)
{
	g_autofree char *events_in_force = NULL;
	g_autofree char *events_wanted = NULL;
	int result = config_load_again(in_force, wanted, error);

	if (result < 0)
		return result;
	result = event_plan_check(wanted->events, error);
	if (result < 0)
		return error_set(error, -result, "%s: %s", wanted->events_origin ?: "events",
				 error->text);
	/* Another spelling of the same events needs no restart. */
	events_in_force = event_plan_respell(in_force->events);
	events_wanted = event_plan_respell(wanted->events);
	if (g_str_equal(events_in_force, events_wanted)) {
		g_free(wanted->events);
		wanted->events = g_strdup(in_force->events);
	}
	return 0;
}

/* `in_force` with those of the wanted values that can take effect now. It owns no text. */
static struct config choose(const struct config *in_force, const struct config *wanted,
			    unsigned int fastest_rate)
{
	/* A new address needs a restart. Until then its settings must not loosen the old one's. */
	bool same_listener = g_strcmp0(in_force->metrics, wanted->metrics) == 0;
	struct config chosen = *in_force;

	chosen.max_cpu = wanted->max_cpu;
	if (wanted->rate <= fastest_rate)
		chosen.rate = wanted->rate;
	if (same_listener || !wanted->metrics_detail)
		chosen.metrics_detail = wanted->metrics_detail;
	if (same_listener || wanted->metrics_token_file)
		chosen.metrics_token_file = wanted->metrics_token_file;
	return chosen;
}

/* Fails, and changes nothing, if the token cannot be read. */
static int put_in_force(const struct config *chosen, struct collector *collector, const char *news,
			struct error *error)
{
	struct settings_message message = { .rate = chosen->rate,
					    .metrics_detail = chosen->metrics_detail };
	g_autofree char *token = NULL;
	int result = scrape_port_reread_token(chosen, &token, error);

	if (result < 0)
		return result;
	g_strlcpy(message.token, token ?: "", sizeof(message.token));
	g_strlcpy(message.news, news, sizeof(message.news));
	cpu_budget_configure(&collector->budget, chosen);
	outbox_post(&collector->outbox, MESSAGE_SETTINGS, &message, sizeof(message));
	return 0;
}

static bool has_token(const struct config *config)
{
	return config->metrics && config->metrics_token_file;
}

static const char *token_news(const struct config *before, const struct config *after)
{
	if (has_token(after))
		return " and the token";
	return has_token(before) ? ", and scrapers now need no token" : "";
}

static int apply(struct config *in_force, const struct config *wanted, struct collector *collector,
		 struct error *error)
{
	unsigned int fastest_rate = collector->sampling.fastest_rate;
	struct config chosen = choose(in_force, wanted, fastest_rate);
	g_autofree char *applied = config_differences(in_force, &chosen);
	g_autofree char *waiting = config_differences(&chosen, wanted);
	g_autofree char *news =
		g_strdup_printf("reloaded the settings%s; changed: %s",
				token_news(in_force, &chosen), applied ?: "nothing");
	int result = put_in_force(&chosen, collector, news, error);

	if (result < 0)
		return result;
	chosen.metrics_token_file = g_strdup(chosen.metrics_token_file);
	g_free(in_force->metrics_token_file);
	*in_force = chosen;
	if (wanted->rate > fastest_rate)
		log_line("without a restart, the maps have room for a rate of %u at most",
			 fastest_rate);
	if (waiting)
		problems_raise(&collector->problems, PROBLEM_RESTART_NEEDED, "", 0,
			       "These settings have changed, and take effect only when the daemon "
			       "is restarted: %s.",
			       waiting);
	else
		problems_clear(&collector->problems, PROBLEM_RESTART_NEEDED, "",
			       "no setting waits for a restart any more");
	return 0;
}

void reload_settings(struct config *in_force, struct collector *collector)
{
	struct config wanted = { 0 };
	struct error error, of_token;
	int result = read_settings(in_force, &wanted, &error);

	/* A mistake in the config file must not keep a revoked token valid. */
	if (result < 0 && has_token(in_force) &&
	    put_in_force(in_force, collector, "reloaded the token", &of_token) < 0)
		error_format(&error, "%s; and the old token stays, since %s", error.text,
			     of_token.text);
	result = result ?: apply(in_force, &wanted, collector, &error);
	/* Cleared first, so that every reload that fails is logged. */
	problems_clear(&collector->problems, PROBLEM_RELOAD_FAILED, "", NULL);
	if (result < 0)
		problems_raise(
			&collector->problems, PROBLEM_RELOAD_FAILED, "", 0,
			"The daemon could not reload its settings, and keeps the old ones: %s",
			error.text);
	config_clear(&wanted);
}
