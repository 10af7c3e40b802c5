#include "pmu/cpu.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define INTEL "GenuineIntel"
#define AMD "AuthenticAMD"
#define ARM ""

/* For Arm, `family` is the implementer and the models are part numbers. */
static const struct known_model {
	const char *vendor;
	unsigned int family;
	unsigned int first;
	unsigned int last;
	const char *name;
	uint32_t kind;
	uint32_t small_kind;
	bool server;
} known_models[] = {
	{ INTEL, 6, 0x55, 0x55, "Skylake-SP", CORE_SKYLAKE, 0, true },
	{ INTEL, 6, 0x4e, 0x4e, "Skylake", CORE_SKYLAKE, 0, false },
	{ INTEL, 6, 0x5e, 0x5e, "Skylake", CORE_SKYLAKE, 0, false },
	{ INTEL, 6, 0x8e, 0x8e, "Kaby Lake", CORE_SKYLAKE, 0, false },
	{ INTEL, 6, 0x9e, 0x9e, "Kaby Lake", CORE_SKYLAKE, 0, false },
	{ INTEL, 6, 0xa5, 0xa6, "Comet Lake", CORE_SKYLAKE, 0, false },
	{ INTEL, 6, 0x6a, 0x6a, "Ice Lake-SP", CORE_SUNNY_COVE, 0, true },
	{ INTEL, 6, 0x6c, 0x6c, "Ice Lake-D", CORE_SUNNY_COVE, 0, true },
	{ INTEL, 6, 0x7d, 0x7e, "Ice Lake", CORE_SUNNY_COVE, 0, false },
	{ INTEL, 6, 0x8c, 0x8d, "Tiger Lake", CORE_SUNNY_COVE, 0, false },
	{ INTEL, 6, 0x8f, 0x8f, "Sapphire Rapids", CORE_GOLDEN_COVE, 0, true },
	{ INTEL, 6, 0xcf, 0xcf, "Emerald Rapids", CORE_GOLDEN_COVE, 0, true },
	{ INTEL, 6, 0xad, 0xae, "Granite Rapids", CORE_REDWOOD_COVE, 0, true },
	{ INTEL, 6, 0xaf, 0xaf, "Sierra Forest", CORE_SIERRA_FOREST, 0, false },
	{ INTEL, 6, 0x97, 0x97, "Alder Lake", CORE_GOLDEN_COVE, CORE_GRACEMONT, false },
	{ INTEL, 6, 0x9a, 0x9a, "Alder Lake", CORE_GOLDEN_COVE, CORE_GRACEMONT, false },
	{ INTEL, 6, 0xb7, 0xb7, "Raptor Lake", CORE_GOLDEN_COVE, CORE_GRACEMONT, false },
	{ INTEL, 6, 0xba, 0xba, "Raptor Lake", CORE_GOLDEN_COVE, CORE_GRACEMONT, false },
	{ INTEL, 6, 0xbf, 0xbf, "Raptor Lake", CORE_GOLDEN_COVE, CORE_GRACEMONT, false },
	{ INTEL, 6, 0xaa, 0xaa, "Meteor Lake", CORE_REDWOOD_COVE, CORE_CRESTMONT, false },
	{ INTEL, 6, 0xac, 0xac, "Meteor Lake", CORE_REDWOOD_COVE, CORE_CRESTMONT, false },
	{ AMD, 0x17, 0x30, 0x4f, "Zen 2", CORE_ZEN2, 0, false },
	{ AMD, 0x17, 0x60, 0x7f, "Zen 2", CORE_ZEN2, 0, false },
	{ AMD, 0x19, 0x00, 0x0f, "Zen 3", CORE_ZEN3, 0, false },
	{ AMD, 0x19, 0x20, 0x5f, "Zen 3", CORE_ZEN3, 0, false },
	{ AMD, 0x19, 0x10, 0x1f, "Zen 4", CORE_ZEN4, 0, false },
	{ AMD, 0x19, 0x60, 0xaf, "Zen 4", CORE_ZEN4, 0, false },
	{ AMD, 0x1a, 0x00, 0x2f, "Zen 5", CORE_ZEN5, 0, false },
	{ AMD, 0x1a, 0x40, 0x4f, "Zen 5", CORE_ZEN5, 0, false },
	{ AMD, 0x1a, 0x60, 0x7f, "Zen 5", CORE_ZEN5, 0, false },
	{ ARM, 0x41, 0xd0c, 0xd0c, "Neoverse N1", CORE_N1, 0, false },
	{ ARM, 0x41, 0xd40, 0xd40, "Neoverse V1", CORE_V1, 0, false },
	{ ARM, 0x41, 0xd49, 0xd49, "Neoverse N2", CORE_N2, 0, false },
	{ ARM, 0x41, 0xd4f, 0xd4f, "Neoverse V2", CORE_V2, 0, false },
	{ ARM, 0x41, 0xd8e, 0xd8e, "Neoverse N3", CORE_N3, 0, false },
	{ ARM, 0x41, 0xd84, 0xd84, "Neoverse V3", CORE_V3, 0, false },
	{ ARM, 0x3f, 0x412, 0x412, "Morello", CORE_MORELLO, 0, false },
};

static void look_up(const char *vendor, uint64_t family, uint64_t number, struct cpu_model *model)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_models); i++) {
		const struct known_model *known = &known_models[i];

		if (g_ascii_strcasecmp(known->vendor, vendor) || known->family != family ||
		    number < known->first || number > known->last)
			continue;
		model->name = known->name;
		model->kind = known->kind;
		model->small_kind = known->small_kind;
		model->server = known->server;
		return;
	}
}

static void identify_x86(const char *vendor, uint64_t family, uint64_t number,
			 struct cpu_model *model)
{
	model->kind = CORE_OTHER;
	if (!g_ascii_strcasecmp(vendor, INTEL)) {
		vendor = INTEL;
		model->kind = CORE_OTHER_INTEL;
	} else if (!g_ascii_strcasecmp(vendor, AMD)) {
		vendor = AMD;
		model->kind = CORE_OTHER_AMD;
	}
	g_snprintf(model->id, sizeof(model->id), "%s-%" PRIu64 "-%" PRIX64, vendor, family, number);
	look_up(vendor, family, number, model);
}

static void identify_arm(uint64_t midr, struct cpu_model *model)
{
	model->kind = CORE_OTHER_ARM;
	model->revision = (midr >> 16 & 0xf0) | (midr & 0xf);
	g_snprintf(model->id, sizeof(model->id), "0x%016" PRIx64, midr);
	look_up(ARM, midr >> 24, midr >> 4 & 0xfff, model);
}

/* Letter case, spaces and punctuation do not matter. */
static bool same_name(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " -_");
		b += strspn(b, " -_");
		if (!*a || g_ascii_tolower(*a) != g_ascii_tolower(*b))
			return !*a && !*b;
	}
}

static bool identify_by_name(const char *name, struct cpu_model *model)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known_models); i++) {
		const struct known_model *known = &known_models[i];

		if (!same_name(known->name, name))
			continue;
		if (*known->vendor)
			identify_x86(known->vendor, known->family, known->first, model);
		else
			identify_arm(known->family << 24 | 0xf << 16 | known->first << 4, model);
		return true;
	}
	return false;
}

static bool parse(const char *text, unsigned int base, uint64_t max, uint64_t *number)
{
	return g_ascii_string_to_unsigned(text, base, 0, max, number, NULL);
}

bool cpu_identify(const char *id, struct cpu_model *model)
{
	g_auto(GStrv) parts = g_strsplit(id, "-", 4);
	uint64_t family, number, stepping;

	*model = (struct cpu_model){ .kind = CORE_OTHER };
	if (!g_ascii_strncasecmp(id, "0x", 2) && parse(id + 2, 16, UINT32_MAX, &number)) {
		identify_arm(number, model);
		return true;
	}
	if (g_strv_length(parts) >= 3 && strlen(parts[0]) == strlen(INTEL) &&
	    parse(parts[1], 10, 0x1ff, &family) && parse(parts[2], 16, 0xff, &number) &&
	    (!parts[3] || parse(parts[3], 16, 0xf, &stepping))) {
		identify_x86(parts[0], family, number, model);
		return true;
	}
	return identify_by_name(id, model);
}
