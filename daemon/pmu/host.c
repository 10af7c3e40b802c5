#include "pmu/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/containers.h"
#include "common/procfs.h"

#define DEFAULT_MAX_STACK 127

/* "" if there is no such file. */
static char *read_text(const char *folder, const char *name)
{
	char *text = procfs_read(AT_FDCWD, "%s/%s", folder, name);

	return text ? g_strstrip(text) : g_strdup("");
}

static unsigned int read_number(const char *folder, const char *name, unsigned int otherwise)
{
	g_autofree char *text = read_text(folder, name);

	return *text ? strtoul(text, NULL, 0) : otherwise;
}

static void read_folder(const char *parent, const char *name, GHashTable *files)
{
	g_autofree char *path = g_build_filename(parent, name, NULL);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	/* A name with a dot, such as EVENT.unit, only describes another file. */
	for (const char *file; folder && (file = g_dir_read_name(folder));)
		if (!strchr(file, '.'))
			g_hash_table_insert(files, g_ascii_strdown(file, -1),
					    read_text(path, file));
}

static void identify_x86(const char *root, struct cpu_model *model)
{
	g_autofree char *path = g_build_filename(root, "proc/cpuinfo", NULL);
	g_autoptr(FILE) file = fopen(path, "re");
	unsigned long family = 0, number = 0;
	char line[256], vendor[16] = "", id[64];

	/* The first CPU's lines are enough, and those of hundreds are slow to produce. */
	while (file && fgets(line, sizeof(line), file) && !g_str_has_prefix(line, "flags")) {
		char *value = strchr(line, ':');

		if (!value)
			continue;
		*value++ = '\0';
		g_strchomp(line);
		if (g_str_equal(line, "vendor_id"))
			g_strlcpy(vendor, g_strstrip(value), sizeof(vendor));
		else if (g_str_equal(line, "cpu family"))
			family = strtoul(value, NULL, 10);
		else if (g_str_equal(line, "model"))
			number = strtoul(value, NULL, 10);
	}
	g_snprintf(id, sizeof(id), "%s-%lu-%lX", vendor, family, number);
	cpu_identify(id, model);
}

/* Takes the first of `cpus` that is online, since only those show their registers. */
static bool identify_arm(const char *root, const char *cpus, struct cpu_model *model)
{
	g_auto(GStrv) ranges = g_strsplit(cpus, ",", -1);

	for (char **range = ranges; *range; range++) {
		char *end;
		unsigned long cpu = strtoul(*range, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : cpu;

		for (; cpu <= last; cpu++) {
			g_autofree char *name = g_strdup_printf(
				"sys/devices/system/cpu/cpu%lu/regs/identification/midr_el1", cpu);
			g_autofree char *midr = read_text(root, name);

			if (*midr)
				return cpu_identify(midr, model);
		}
	}
	return false;
}

static void device_destroy(void *data)
{
	struct pmu_device *device = data;

	g_hash_table_unref(device->formats);
	g_hash_table_unref(device->events);
	g_free(device->cpus);
	g_free(device->name);
	g_free(device);
}

static struct pmu_device *add_device(struct pmu_host *host, const char *name, char *cpus)
{
	struct pmu_device *device = g_new0(struct pmu_device, 1);

	device->name = g_strdup(name);
	device->cpus = cpus;
	device->core = *cpus || g_str_equal(name, "cpu");
	device->model = host->model;
	if (host->model.small_kind && g_str_equal(name, "cpu_atom"))
		device->model.kind = host->model.small_kind;
	/* A guest of a hybrid CPU has one PMU, and cannot know which kind of core is behind it. */
	else if (host->model.small_kind && !g_str_equal(name, "cpu_core"))
		device->model.kind = CORE_OTHER_INTEL;
	device->formats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	device->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_ptr_array_add(host->devices, device);
	if (device->core)
		g_ptr_array_add(host->cores, device);
	return device;
}

static void read_device(struct pmu_host *host, const char *root, const char *parent,
			const char *name)
{
	g_autofree char *folder = g_build_filename(parent, name, NULL);
	struct pmu_device *device = add_device(host, name, read_text(folder, "cpus"));

	device->type = read_number(folder, "type", PERF_TYPE_RAW);
	device->max_precise = read_number(folder, "caps/max_precise", 0);
	device->slots = read_number(folder, "caps/slots", 0);
	if (host->model.kind & CORES_ANY_ARM)
		identify_arm(root, device->cpus, &device->model);
	read_folder(folder, "format", device->formats);
	read_folder(folder, "events", device->events);
}

static int compare_cores(const void *left, const void *right)
{
	const struct pmu_device *a = *(void *const *)left, *b = *(void *const *)right;

	return g_str_equal(b->name, "cpu_core") - g_str_equal(a->name, "cpu_core")
		       ?: strcmp(a->name, b->name);
}

static struct pmu_host *host_create(void)
{
	struct pmu_host *host = g_new0(struct pmu_host, 1);

	host->devices = g_ptr_array_new_with_free_func(device_destroy);
	host->cores = g_ptr_array_new();
	host->max_stack = DEFAULT_MAX_STACK;
	return host;
}

struct pmu_host *pmu_host_create(const char *root)
{
	const char *top = root && *root ? root : "/";
	g_autofree char *parent = g_build_filename(top, "sys/bus/event_source/devices", NULL);
	g_autofree char *online = read_text(top, "sys/devices/system/cpu/online");
	g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
	struct pmu_host *host = host_create();

	if (!identify_arm(top, online, &host->model))
		identify_x86(top, &host->model);
	host->max_stack =
		read_number(top, "proc/sys/kernel/perf_event_max_stack", DEFAULT_MAX_STACK);
	host->smt = read_number(top, "sys/devices/system/cpu/smt/active", 0);
	for (const char *name; folder && (name = g_dir_read_name(folder));)
		read_device(host, top, parent, name);
	g_ptr_array_sort(host->cores, compare_cores);
	if (host->cores->len > PMU_MAX_VARIANTS)
		g_ptr_array_set_size(host->cores, PMU_MAX_VARIANTS);
	return host;
}

static void assume_device(struct pmu_host *host, const char *name, const char *cpus)
{
	struct pmu_device *device = add_device(host, name, g_strdup(cpus));

	device->assumed = true;
	device->type = PERF_TYPE_RAW;
	device->max_precise = device->model.kind & CORES_INTEL ? 3 : 0;
}

struct pmu_host *pmu_host_create_for_cpu(const char *id, struct error *error)
{
	struct cpu_model model;
	struct pmu_host *host;

	if (!cpu_identify(id, &model)) {
		error_format(error,
			     "'%.64s' is not a CPU id: spell it as perf does (GenuineIntel-6-8F, "
			     "AuthenticAMD-25-11, 0x00000000410fd0c0) or give a name such as zen4",
			     id);
		return NULL;
	}
	host = host_create();
	host->model = model;
	if (model.small_kind) {
		assume_device(host, "cpu_core", "0");
		assume_device(host, "cpu_atom", "1");
	} else {
		assume_device(host, "cpu", "");
	}
	if (model.kind & CORES_ZEN) {
		assume_device(host, "ibs_op", "");
		assume_device(host, "ibs_fetch", "");
	}
	return host;
}

void pmu_host_destroy(struct pmu_host *host)
{
	if (!host)
		return;
	g_ptr_array_unref(host->cores);
	g_ptr_array_unref(host->devices);
	g_free(host);
}

const char *pmu_host_cpu(const struct pmu_host *host)
{
	return host->model.id;
}

const char *pmu_host_model(const struct pmu_host *host)
{
	return host->model.name;
}

bool pmu_host_has_counters(const struct pmu_host *host)
{
	return host->cores->len;
}

const struct pmu_device *pmu_host_device(const struct pmu_host *host, const char *name)
{
	ARRAY_FOR_EACH(struct pmu_device, device, i, host->devices)
		if (g_str_equal(device->name, name))
			return device;
	return NULL;
}

bool pmu_device_has_format(const struct pmu_device *device, const char *name)
{
	return device->assumed || g_hash_table_contains(device->formats, name);
}

bool pmu_device_has_event(const struct pmu_device *device, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	return device->assumed || g_hash_table_contains(device->events, lower);
}

int pmu_no_counters(const char *name, struct error *error)
{
	return error_set(error, EOPNOTSUPP,
			 "%s: this host has no hardware counters (no PMU, as on most VMs); sample "
			 "mem-wait, which finds waits on memory without them",
			 name);
}

static const char *refusal_cause(int code)
{
	switch (code) {
	case ENOENT:
	case ENXIO:
	case ENODEV:
	case EINVAL:
	case EOPNOTSUPP:
		return "this CPU, kernel or hypervisor does not offer it; 'cachectl events' lists "
		       "what works, and mem-wait needs no counters";
	case EACCES:
	case EPERM:
		return "cachemond needs CAP_PERFMON, and CAP_SYS_ADMIN where "
		       "kernel.perf_event_paranoid is above 2";
	case EBUSY:
	case ENOSPC:
		return "another program holds the counters; stop it or try later";
	case EMFILE:
	case ENFILE:
		return "raise cachemond's limit on open files (LimitNOFILE=) or name fewer events";
	default:
		return "'cachectl events' lists what works";
	}
}

int pmu_explain_refusal(const char *name, int code, struct error *error)
{
	return error_set(error, code, "%s: the kernel refused it (%s): %s", name, g_strerror(code),
			 refusal_cause(code));
}
