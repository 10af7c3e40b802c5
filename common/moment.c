#include "common/moment.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/clock.h"

/* Each take_ function moves the cursor past what it names, or leaves it and returns false. */

static bool take_word(const char **at, const char *word)
{
	if (!g_str_has_prefix(*at, word))
		return false;
	*at += strlen(word);
	return true;
}

static void skip_spaces(const char **at)
{
	*at += strspn(*at, " \t");
}

static bool take_number(const char **at, int fewest, int most, int *number)
{
	int digits = 0, value = 0;

	for (; digits < most && g_ascii_isdigit((*at)[digits]); digits++)
		value = value * 10 + (*at)[digits] - '0';
	if (digits < fewest)
		return false;
	*at += digits;
	*number = value;
	return true;
}

/* In integers: a double cannot hold today's time to the nanosecond. */
static int64_t read_fraction(const char **at)
{
	int64_t ns = 0, place = NS_PER_S;

	if ((**at == '.' || **at == ',') && g_ascii_isdigit((*at)[1]))
		for (++*at; g_ascii_isdigit(**at); ++*at)
			ns += (**at - '0') * (place /= 10);
	return ns;
}

static int combine(int64_t seconds, int64_t fraction, int64_t *ns)
{
	if (seconds < 0 || seconds >= INT64_MAX / NS_PER_S)
		return -EINVAL;
	*ns = seconds * NS_PER_S + fraction;
	return 0;
}

static int parse_epoch(const char *at, int64_t *ns)
{
	int64_t seconds, fraction;

	if (!g_ascii_isdigit(*at))
		return -EINVAL;
	seconds = g_ascii_strtoll(at, (char **)&at, 10);
	fraction = read_fraction(&at);
	return *at ? -EINVAL : combine(seconds, fraction, ns);
}

static int parse_ago(const char *text, int64_t now_ns, int64_t *ns)
{
	g_autofree char *span = g_strdup(text + (*text == '-'));
	int64_t duration;

	if (g_str_has_suffix(span, "ago"))
		span[strlen(span) - strlen("ago")] = 0;
	g_strchomp(span);
	if (!*span || !g_ascii_isalpha(span[strlen(span) - 1]) ||
	    units_parse_duration(span, &duration))
		return -EINVAL;
	*ns = MAX(now_ns - duration, 0);
	return 0;
}

/* `day` comes in as today. */
static bool take_day(const char **cursor, struct tm *day)
{
	const char *at = *cursor;
	int year, month, date;
	char separator[2] = { 0 };

	if (take_word(cursor, "today"))
		return true;
	if (take_word(cursor, "yesterday")) {
		day->tm_mday--;
		timegm(day);
		return true;
	}
	if (!take_number(&at, 4, 4, &year) || !*at || !strchr("-/.", *at))
		return false;
	separator[0] = *at++;
	if (!take_number(&at, 1, 2, &month) || !take_word(&at, separator) ||
	    !take_number(&at, 1, 2, &date) || !g_date_valid_dmy(date, month, year) ||
	    g_ascii_isdigit(*at))
		return false;
	*day = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = date };
	*cursor = at;
	return true;
}

static bool take_clock(const char **cursor, struct tm *day, int64_t *fraction)
{
	const char *at = *cursor;
	int hour, minute = 0, second = 0;
	bool has_minutes, afternoon;

	if (!take_number(&at, 1, 2, &hour))
		return false;
	has_minutes = take_word(&at, ":");
	if (has_minutes && !take_number(&at, 2, 2, &minute))
		return false;
	if (take_word(&at, ":")) {
		if (!take_number(&at, 2, 2, &second))
			return false;
		*fraction = read_fraction(&at);
	}
	skip_spaces(&at);
	afternoon = take_word(&at, "pm");
	if (afternoon || take_word(&at, "am")) {
		if (hour < 1 || hour > 12)
			return false;
		hour = hour % 12 + (afternoon ? 12 : 0);
	} else if (!has_minutes) {
		return false;
	}
	if (hour > 23 || minute > 59 || second > 60)
		return false;
	day->tm_hour = hour;
	day->tm_min = minute;
	day->tm_sec = MIN(second, 59); /* RFC 3339 allows a leap second; the epoch has none. */
	*cursor = at;
	return true;
}

static bool take_zone(const char **cursor, int *seconds_east)
{
	const char *at = *cursor;
	int sign, hours, minutes = 0;

	*seconds_east = 0;
	if (take_word(cursor, "z") || take_word(cursor, "utc") || take_word(cursor, "gmt"))
		return true;
	if (*at != '+' && *at != '-')
		return false;
	sign = *at++ == '-' ? -1 : 1;
	if (!take_number(&at, 2, 2, &hours))
		return false;
	if ((take_word(&at, ":") || *at) && !take_number(&at, 2, 2, &minutes))
		return false;
	if (hours > 23 || minutes > 59)
		return false;
	*seconds_east = sign * (hours * 3600 + minutes * 60);
	*cursor = at;
	return true;
}

/* The one moment at which local clocks read `wall`; -1 if they never do, or do twice. */
static int64_t local_seconds(struct tm wall)
{
	time_t reading = timegm(&wall), found = -1;

	/* The offsets in force a day before and a day after are the only candidates. */
	for (time_t near = reading - 86400; near <= reading + 86400; near += 2 * 86400) {
		struct tm there;
		time_t candidate;

		localtime_r(&near, &there);
		candidate = reading - there.tm_gmtoff;
		localtime_r(&candidate, &there);
		if (candidate + there.tm_gmtoff != reading)
			continue;
		if (found >= 0 && found != candidate)
			return -1;
		found = candidate;
	}
	return found;
}

static int parse_calendar(const char *at, int64_t now_ns, int64_t *ns)
{
	time_t now = now_ns / NS_PER_S;
	struct tm wall;
	int64_t fraction = 0;
	int east;
	bool has_day, has_zone;

	tzset();
	localtime_r(&now, &wall);
	wall.tm_hour = wall.tm_min = wall.tm_sec = 0;
	has_day = take_day(&at, &wall);
	if (has_day && !*at) {
		/* Some zones change their clocks at midnight, and the day still has a start. */
		wall.tm_isdst = -1;
		return combine(mktime(&wall), 0, ns);
	}
	if (has_day && !take_word(&at, "t"))
		skip_spaces(&at);
	if (!take_clock(&at, &wall, &fraction))
		return -EINVAL;
	skip_spaces(&at);
	has_zone = take_zone(&at, &east);
	if (*at)
		return -EINVAL;
	return combine(has_zone ? timegm(&wall) - east : local_seconds(wall), fraction, ns);
}

int moment_parse(const char *text, int64_t now_ns, int64_t *ns)
{
	g_autofree char *plain = g_strstrip(g_ascii_strdown(text, -1));

	if (g_str_equal(plain, "now")) {
		*ns = now_ns;
		return 0;
	}
	if (*plain == '@')
		return parse_epoch(plain + 1, ns);
	return parse_ago(plain, now_ns, ns) ? parse_calendar(plain, now_ns, ns) : 0;
}

const char *moment_advice(const char *text)
{
	if (g_regex_match_simple("^\\d+$", text, G_REGEX_RAW, 0))
		return "give a number its unit, as in 90s, or @ before seconds since the epoch";
	if (g_regex_match_simple("^@\\d{12}", text, G_REGEX_RAW, 0))
		return "@ takes seconds since the epoch, not milliseconds";
	if (g_regex_match_simple("^\\d\\d?[-/.]\\d\\d?[-/.]\\d", text, G_REGEX_RAW, 0))
		return "write a date as year, month and day, as in 2026-03-01";
	return "try 90s, 2h ago, yesterday, 14:30, 2026-03-01 14:30, RFC 3339 or @EPOCH";
}

__attribute__((format(strftime, 2, 0))) static struct short_text format_local(time_t seconds,
									      const char *format)
{
	struct short_text result = { "?" };
	struct tm wall;

	if (localtime_r(&seconds, &wall))
		strftime(result.text, sizeof(result.text), format, &wall);
	return result;
}

struct short_text moment_format(int64_t epoch_seconds)
{
	return format_local(epoch_seconds, "%F %T");
}

struct short_text moment_format_zoned(int64_t epoch_seconds)
{
	return format_local(epoch_seconds, "%F %T %Z");
}

struct short_text moment_format_clock(int64_t epoch_seconds)
{
	return format_local(epoch_seconds, "%T");
}
