#include "model/pod.h"

#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
/* Kubernetes leaves out vowels, so that what it makes up is never a word. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
/* A Deployment's hash is a number of 32 bits, with one of these for each digit. */
#define HASH_LETTERS "456789bcdf"
#define RANDOM_LENGTH 5
#define LONGEST_HASH 10
#define LONGEST_GENERATED 63
/* A CronJob's Jobs are numbered by the minutes since 1970. */
#define MINUTES_LENGTH 8

static void pod_clear(void *element)
{
	struct pod *pod = element;

	g_free((char *)pod->namespace);
	g_free((char *)pod->name);
	g_free((char *)pod->container);
	g_free((char *)pod->workload);
}

struct pod *pod_create(const struct pod *model)
{
	struct pod copy = { g_strdup(model->namespace), g_strdup(model->name),
			    g_strdup(model->container), g_strdup(model->workload) };

	return g_atomic_rc_box_dup(sizeof(copy), &copy);
}

void pod_unref(struct pod *pod)
{
	if (pod)
		g_atomic_rc_box_release_full(pod, pod_clear);
}

bool pod_is_same(const struct pod *a, const struct pod *b)
{
	return a == b ||
	       (a && b && g_str_equal(a->namespace, b->namespace) &&
		g_str_equal(a->name, b->name) && g_strcmp0(a->container, b->container) == 0);
}

/* Cuts off the last dash and what follows, if that is so many of these letters. */
static bool cut_part(char *name, const char *letters, size_t least, size_t most)
{
	char *dash = strrchr(name, '-');
	size_t length = dash ? strlen(dash + 1) : 0;

	if (dash == name || length < least || length > most || strspn(dash + 1, letters) < length)
		return false;
	*dash = '\0';
	return true;
}

static bool cut_hash(char *name)
{
	return cut_part(name, HASH_LETTERS, 6, LONGEST_HASH) ||
	       cut_part(name, RANDOM_LETTERS, 8, LONGEST_HASH);
}

/* Kubernetes may know the node with a domain that the host's name lacks, or the other way round. */
static bool cut_node(char *name, const char *node)
{
	g_autofree char *label = g_ascii_strdown(node, (gssize)strcspn(node, "."));
	size_t length = strlen(label);

	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
		if (dash != name && g_str_has_prefix(dash + 1, label) &&
		    strcspn(dash + 1, ".") == length) {
			*dash = '\0';
			return true;
		}
	}
	return false;
}

/* To make room for the random letters, a long name loses its last dash, and perhaps more. */
static bool cut_crowded(char *name)
{
	const size_t kept = LONGEST_GENERATED - RANDOM_LENGTH;

	if (strlen(name) != LONGEST_GENERATED || name[kept - 1] == '-' ||
	    strspn(name + kept, RANDOM_LETTERS) != RANDOM_LENGTH)
		return false;
	name[kept] = '\0';
	if (!cut_part(name, HASH_LETTERS, 1, LONGEST_HASH))
		cut_part(name, DIGITS, 1, MINUTES_LENGTH);
	return true;
}

/* NAME-HASH-RANDOM */
static bool cut_deployment(char *name)
{
	g_autofree char *rest = g_strdup(name);

	if (!cut_part(rest, LETTERS DIGITS, RANDOM_LENGTH, RANDOM_LENGTH) || !cut_hash(rest))
		return false;
	name[strlen(rest)] = '\0';
	return true;
}

/* NAME-RANDOM, where a Job may also have minutes, an index or both before the last part. */
static bool cut_generated(char *name)
{
	if (!cut_part(name, RANDOM_LETTERS, RANDOM_LENGTH, RANDOM_LENGTH))
		return false;
	cut_part(name, DIGITS, 1, MINUTES_LENGTH - 1);
	cut_part(name, DIGITS, MINUTES_LENGTH, MINUTES_LENGTH);
	return true;
}

char *pod_name_of_owner(const char *name, const char *node)
{
	char *owner = g_strdup(name);

	if (!(node && cut_node(owner, node)) && !cut_crowded(owner) && !cut_deployment(owner) &&
	    !cut_generated(owner))
		cut_part(owner, DIGITS, 1, MINUTES_LENGTH); /* a StatefulSet's ordinal */
	return owner;
}
