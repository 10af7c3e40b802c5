#include "model/cgroup_path.h"

#include <glib.h>
#include <string.h>

#define HEX "0123456789abcdef"
#define SHORT_ID_LENGTH 12
#define UUID_START_LENGTH 8

bool pod_uid_parse(const char *text, size_t length, char uid[POD_UID_LENGTH + 1])
{
	char digits[POD_UID_LENGTH + 1] = "";
	size_t count = 0;

	for (size_t i = 0; i < length; i++) {
		if (text[i] == '-' || text[i] == '_')
			continue;
		if (!g_ascii_isxdigit(text[i]) || count == POD_UID_LENGTH)
			return false;
		digits[count++] = text[i];
	}
	if (count == POD_UID_LENGTH)
		memcpy(uid, digits, sizeof(digits));
	return count == POD_UID_LENGTH;
}

/* "podUID" with the cgroupfs driver, and "kubepods-burstable-podUID.slice" with systemd's. */
static bool find_pod(const char *part, char uid[POD_UID_LENGTH + 1])
{
	const char *pod = g_str_has_prefix(part, "pod") ? part : g_strrstr(part, "-pod");
	const char *digits = pod ? strchr(pod, 'd') + 1 : NULL;

	return digits && pod_uid_parse(digits, strcspn(digits, "."), uid);
}

/*
 * "docker-ID.scope" under systemd; "SLICE:cri-containerd:ID" if the kubelet uses systemd's driver
 * and the runtime does not; otherwise the bare ID.
 */
static const char *find_container(const char *part)
{
	const char *before = strrchr(part, ':') ?: strrchr(part, '-');
	const char *id = before ? before + 1 : part;

	return strspn(id, HEX) == CONTAINER_ID_LENGTH ? id : NULL;
}

/* The innermost pod's part, or else the first. A node may itself be a container, as in kind. */
static int first_part_that_counts(char **parts, char uid[POD_UID_LENGTH + 1])
{
	int first = 0;

	for (int i = 0; parts[i]; i++)
		if (find_pod(parts[i], uid))
			first = i;
	return first;
}

struct cgroup_ids cgroup_ids(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	struct cgroup_ids ids = { 0 };

	for (int i = first_part_that_counts(parts, ids.pod); parts[i] && !*ids.container; i++) {
		const char *id = find_container(parts[i]);

		if (!id)
			continue;
		g_strlcpy(ids.container, id, sizeof(ids.container));
		ids.is_monitor = strstr(parts[i], "conmon");
		ids.is_kubernetes =
			strstr(parts[i], "cri-containerd") || g_str_has_prefix(parts[i], "crio-");
	}
	ids.is_kubernetes |= *ids.pod != '\0';
	return ids;
}

char *cgroup_above_pod(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	char uid[POD_UID_LENGTH + 1] = "";
	int first = first_part_that_counts(parts, uid);
	size_t length = 0;

	for (int i = 0; i < first; i++)
		length += strlen(parts[i]) + 1;
	return *uid ? g_strndup(path, length) : NULL;
}

/* A bare ID lies below a folder that may name the runtime. */
static char *container_name(const char *part, const char *parent)
{
	const char *id = find_container(part), *runtime = part, *colon;

	if (!id)
		return NULL;
	if (id == part)
		return g_strdup_printf("%s:%.*s",
				       g_str_equal(parent, "docker") ? parent : "container",
				       SHORT_ID_LENGTH, id);
	if (g_str_has_prefix(part, "libpod-") && !g_str_has_prefix(part, "libpod-conmon-"))
		return g_strdup_printf("podman:%.*s", SHORT_ID_LENGTH, id);
	colon = memrchr(part, ':', id - 1 - part);
	if (colon)
		runtime = colon + 1;
	return g_strdup_printf("%.*s:%.*s", (int)(id - 1 - runtime), runtime, SHORT_ID_LENGTH, id);
}

/* NULL if the path has neither. */
static char *unit_or_container(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	char uid[POD_UID_LENGTH + 1];
	int first = first_part_that_counts(parts, uid);
	const char *unit = NULL;

	for (int i = 0; parts[i]; i++) {
		char *container =
			i < first ? NULL : container_name(parts[i], i ? parts[i - 1] : "");

		if (container)
			return container;
		if (i >= first && g_str_has_prefix(parts[i], "lxc.payload."))
			return g_strconcat("lxc:", parts[i] + strlen("lxc.payload."), NULL);
		if (g_str_has_suffix(parts[i], ".service") || g_str_has_suffix(parts[i], ".scope"))
			unit = parts[i];
	}
	return g_strdup(unit);
}

char *cgroup_name(const char *path)
{
	return unit_or_container(path) ?: g_strdup(path);
}

/* Such as the 12 or c12 of a session, the r and hex digits of systemd-run, or a part of a UUID. */
static bool is_serial(const char *part, size_t length, bool follows_serial)
{
	size_t letter = length > 1 && g_ascii_isalpha(*part);

	if (!length || strspn(part + letter, HEX) < length - letter)
		return false;
	return strcspn(part, "0123456789") < length ||
	       (follows_serial && g_ascii_isxdigit(*part) && (length == 4 || length == 8));
}

/* A transient unit is named anew for each run: "session-12.scope" gives "session-*.scope". */
static char *without_serials(const char *unit, const char *suffix)
{
	const char *end = suffix, *dash;

	while ((dash = memrchr(unit, '-', end - unit)) &&
	       is_serial(dash + 1, end - dash - 1, end != suffix))
		end = dash;
	/* Older snaps have a dot before their UUID. */
	if (end != suffix && end - unit > UUID_START_LENGTH && end[-UUID_START_LENGTH - 1] == '.' &&
	    is_serial(end - UUID_START_LENGTH, UUID_START_LENGTH, true))
		end -= UUID_START_LENGTH + 1;
	return g_strdup_printf("%.*s%s%s", (int)(end - unit), unit, end != suffix ? "-*" : "",
			       suffix);
}

char *cgroup_workload(const char *path)
{
	/* A unit that runs a Podman container, as Quadlet's do, outlasts the container's id. */
	const char *payload = strstr(path, ".service/libpod-payload-");
	g_autofree char *lasting =
		g_strndup(path, payload ? payload - path + strlen(".service") : strlen(path));
	g_autofree char *name = unit_or_container(lasting);
	const char *suffix, *at;

	if (!name || (!g_str_has_suffix(name, ".scope") && !g_str_has_suffix(name, ".service")))
		return g_steal_pointer(&name);
	suffix = strrchr(name, '.');
	at = strchr(name, '@');
	/* dbus-broker's units have the number of its connection, as in dbus-:1.2-NAME@0.service. */
	if (at && g_str_has_prefix(name, "dbus-:")) {
		const char *rest =
			name + strlen("dbus-:") + strspn(name + strlen("dbus-:"), "0123456789.");

		return g_strdup_printf("dbus%.*s@%s", (int)(at - rest), rest, suffix);
	}
	if (at)
		return g_strdup_printf("%.*s@%s", (int)(at - name), name, suffix);
	if (g_str_equal(suffix, ".scope") || g_str_has_prefix(name, "run-"))
		return without_serials(name, suffix);
	return g_steal_pointer(&name);
}
