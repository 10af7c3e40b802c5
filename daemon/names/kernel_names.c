#include "names/kernel_names.h"

#include <string.h>
#include <sys/utsname.h>

#include "common/containers.h"
#include "objects/own_code.h"

/* Anything further from _stext is a BPF program or a trampoline. */
#define MAX_TEXT_SIZE (256 << 20)

struct named_address {
	uint32_t epoch;
	struct frame frame;
};

struct kernel_names {
	struct symbol *unnamed;
	struct object *loaded; /* modules and BPF programs, which are not in the kernel's image */
	GHashTable *addresses;
	GHashTable *symbols; /* since the last expiry, by start and name */
	uint32_t expired_before;
};

static void named_address_destroy(void *element)
{
	symbol_unref(((struct named_address *)element)->frame.symbol);
	g_free(element);
}

struct kernel_names *kernel_names_create(void)
{
	struct kernel_names *names = g_new(struct kernel_names, 1);
	g_autofree char *build_id = own_kernel_build_id();
	struct utsname system;
	struct object kernel = { .kind = OBJECT_KERNEL, .path = "[kernel]", .digest = "loaded" };

	names->loaded = object_create(&kernel);
	uname(&system);
	kernel.build_id = build_id;
	kernel.digest = build_id ?: system.version;
	kernel.advice = "the kernel hides its addresses (kernel.kptr_restrict = 2, or no "
			"CAP_SYSLOG), or has no name for this code";
	names->unnamed = symbol_create_unnamed(&kernel);
	names->addresses = id_table_create(named_address_destroy);
	names->symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					       (GDestroyNotify)symbol_unref);
	return names;
}

void kernel_names_destroy(struct kernel_names *names)
{
	g_hash_table_unref(names->addresses);
	g_hash_table_unref(names->symbols);
	symbol_unref(names->unnamed);
	object_unref(names->loaded);
	g_free(names);
}

static struct symbol *intern(struct kernel_names *names, const struct symbol *model)
{
	g_autofree char *key =
		g_strdup_printf("%" G_GINT64_MODIFIER "x %s", model->offset, model->name);
	struct symbol *symbol = g_hash_table_lookup(names->symbols, key);

	if (!symbol) {
		symbol = symbol_create(model);
		g_hash_table_insert(names->symbols, g_steal_pointer(&key), symbol);
	}
	return symbol;
}

static struct frame parse(struct kernel_names *names, const struct kernel_name_record *record)
{
	g_autofree char *text = g_strndup(record->text, sizeof(record->text));
	struct symbol model = { .object = names->unnamed->object, .name = text };
	char *rest = strstr(text, "+0x");
	uint64_t within;

	if (!rest)
		return (struct frame){ names->unnamed, NO_OFFSET };
	*rest = '\0';
	within = strtoull(rest + 1, &rest, 16);
	model.size = strtoull(rest + (*rest == '/'), &rest, 16);
	if (*rest || record->offset >= MAX_TEXT_SIZE) {
		model.object = names->loaded;
		return (struct frame){ intern(names, &model), NO_OFFSET };
	}
	model.offset = record->offset - within;
	return (struct frame){ intern(names, &model), record->offset };
}

void kernel_names_take(struct kernel_names *names, const struct kernel_name_record *record)
{
	struct named_address named = { record->head.epoch, parse(names, record) };

	model_ref(named.frame.symbol);
	g_hash_table_insert(names->addresses, ID_KEY(record->head.id),
			    g_memdup2(&named, sizeof(named)));
}

void kernel_names_expire(struct kernel_names *names, uint32_t epoch)
{
	if (epoch <= names->expired_before)
		return;
	names->expired_before = epoch;
	HASH_FOR_EACH(const struct named_address, named, iter, names->addresses)
		if (named->epoch < epoch)
			g_hash_table_iter_remove(&iter);
	g_hash_table_remove_all(names->symbols);
}

struct frame kernel_names_find(const struct kernel_names *names, uint64_t id)
{
	const struct named_address *named = g_hash_table_lookup(names->addresses, ID_KEY(id));

	return named ? named->frame : (struct frame){ names->unnamed, NO_OFFSET };
}
