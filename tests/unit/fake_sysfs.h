/* Builds the parts of /sys and /proc that describe a machine's PMUs, in a temporary folder. */
#pragma once

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

#include "pmu/pmu.h"
#include "unit.h"

#define DEVICES "sys/bus/event_source/devices/"

static inline void fake_file(const char *root, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(root, name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *line = g_strconcat(text, "\n", NULL);

	assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
	assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static inline void fake_device_file(const char *root, const char *device, const char *name,
				    const char *text)
{
	g_autofree char *path = g_strconcat(DEVICES, device, "/", name, NULL);

	fake_file(root, path, text);
}

static inline char *fake_root(void)
{
	char *root = g_dir_make_tmp("cachemon-sysfs-XXXXXX", NULL);

	fake_device_file(root, "software", "type", "1");
	return root;
}

/* With no PMU yet, as in a VM. */
static inline char *fake_x86(const char *vendor, int family, int model)
{
	char *root = fake_root();
	g_autofree char *text =
		g_strdup_printf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\n"
				"model name\t: 7 of 9\nflags\t\t: fpu",
				vendor, family, model);

	fake_file(root, "proc/cpuinfo", text);
	return root;
}

static inline void fake_intel_pmu(const char *root, const char *name, const char *type)
{
	fake_device_file(root, name, "type", type);
	fake_device_file(root, name, "caps/max_precise", "3");
	fake_device_file(root, name, "format/event", "config:0-7");
	fake_device_file(root, name, "format/umask", "config:8-15");
	fake_device_file(root, name, "format/inv", "config:23");
	fake_device_file(root, name, "format/ldlat", "config1:0-15");
	fake_device_file(root, name, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
}

static inline char *fake_intel(int model)
{
	char *root = fake_x86("GenuineIntel", 6, model);

	fake_intel_pmu(root, "cpu", "4");
	fake_device_file(root, "cpu", "format/frontend", "config1:0-23");
	return root;
}

static inline char *fake_alder_lake(void)
{
	char *root = fake_x86("GenuineIntel", 6, 0x97);

	fake_intel_pmu(root, "cpu_core", "4");
	fake_device_file(root, "cpu_core", "format/frontend", "config1:0-23");
	fake_device_file(root, "cpu_core", "cpus", "0-15");
	fake_intel_pmu(root, "cpu_atom", "10");
	fake_device_file(root, "cpu_atom", "cpus", "16-23");
	return root;
}

static inline char *fake_amd(int family, int model, bool ibs)
{
	char *root = fake_x86("AuthenticAMD", family, model);

	fake_device_file(root, "cpu", "type", "4");
	fake_device_file(root, "cpu", "caps/max_precise", "0");
	fake_device_file(root, "cpu", "format/event", "config:0-7,32-35");
	fake_device_file(root, "cpu", "format/umask", "config:8-15");
	if (ibs) {
		fake_device_file(root, "ibs_op", "type", "11");
		fake_device_file(root, "ibs_op", "format/cnt_ctl", "config:19");
		fake_device_file(root, "ibs_fetch", "type", "12");
	}
	return root;
}

/* `cpu` alone is online among the PMU's `cpus`. */
static inline void fake_arm_pmu(const char *root, const char *name, const char *type,
				const char *cpus, int cpu, const char *midr)
{
	g_autofree char *id =
		g_strdup_printf("sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);

	fake_file(root, "sys/devices/system/cpu/online", "0-7");
	fake_file(root, id, midr);
	fake_device_file(root, name, "type", type);
	fake_device_file(root, name, "cpus", cpus);
	fake_device_file(root, name, "format/event", "config:0-15");
	fake_device_file(root, name, "events/cpu_cycles", "event=0x0011");
	fake_device_file(root, name, "events/l1d_cache_refill", "event=0x0003");
	fake_device_file(root, name, "events/bus_access", "event=0x0019");
}

static inline int fake_remove(const char *path, const struct stat *status, int kind,
			      struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/* Reads the tree, then deletes it and frees `root`. */
static inline struct pmu_host *fake_host(char *root)
{
	struct pmu_host *host = pmu_host_create(root);

	assert_int_equal(nftw(root, fake_remove, 8, FTW_DEPTH | FTW_PHYS), 0);
	g_free(root);
	return host;
}

static inline struct pmu_host *model_host(const char *id)
{
	struct error error;
	struct pmu_host *host = pmu_host_create_for_cpu(id, &error);

	if (!host)
		fail_msg("%s", error.text);
	return host;
}

static inline struct pmu_event sampled(const struct pmu_host *host, const char *spec)
{
	struct pmu_event event;
	struct error error;

	if (pmu_resolve(host, spec, &event, &error))
		fail_msg("%s", error.text);
	return event;
}

static inline struct pmu_event counted(const struct pmu_host *host, const char *spec)
{
	struct pmu_event event;
	struct error error;

	if (pmu_resolve_counter(host, spec, &event, &error))
		fail_msg("%s", error.text);
	return event;
}

static inline void assert_refused(const struct pmu_host *host, const char *spec, int code,
				  const char *words)
{
	struct pmu_event event;
	struct error error = { "" };

	if (pmu_resolve(host, spec, &event, &error) != -code)
		fail_msg("%s was not refused with %d: %s", spec, code, error.text);
	assert_contains(error.text, words);
}
