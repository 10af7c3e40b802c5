/*
 * Where the server keeps the tables that it has of sampled files. Only a small part of a large
 * table is ever read, so past a few megabytes those that are read least move to a file with no name
 * in the working directory. When that is full too, those read longest ago are dropped, and their
 * owners must derive them again if they want more of them. One thread's, which never waits for a
 * write.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

/* An eighth would hold too little of a small cap to be worth taking from the database. */
#define SHELF_DISK_BYTES(max_disk) ((max_disk) < (64 << 20) ? 0 : (max_disk) / 8)
/* Large tables stay in memory up to the first, or the second if the disk is full. */
#define SHELF_USUAL_MEMORY (4 << 20)
#define SHELF_FULL_MEMORY (6 << 20)
/* A table is dropped no sooner than this after it comes, unless memory reaches the limit. */
#define SHELF_LEAST_STAY (5 * NS_PER_S)
#define SHELF_MOST_MEMORY (48 << 20)

struct shelf;
struct shelf_item;

struct shelf *shelf_create(uint64_t disk_bytes);
/* Every item must have been removed. */
void shelf_destroy(struct shelf *shelf);
/* Frees the memory of what has been written, and moves or drops more. */
void shelf_tick(struct shelf *shelf, int64_t now);
/* What the large tables take. */
uint64_t shelf_memory(const struct shelf *shelf);
/* Whether in the last few minutes a table was refused, or was wanted after it was dropped. */
bool shelf_is_short(const struct shelf *shelf);

/*
 * Copies of a file, as in containers' images, have equal tables and so equal keys. A build id would
 * not prove that. The caller frees it.
 */
char *shelf_key(const char *kind, const GByteArray *bytes);
/* The owner of the item with this key, or NULL. */
void *shelf_find(const struct shelf *shelf, const char *key);

/*
 * Takes the reference to `bytes`, and empties them. The key must be new. An item with neither key
 * nor owner is never dropped. NULL if there is no room.
 */
struct shelf_item *shelf_put(struct shelf *shelf, const char *key, GByteArray *bytes, void *owner);
/* For bytes with the item's key. Empties and keeps them if the item has been dropped. */
void shelf_item_restore(struct shelf_item *item, GByteArray *bytes);
/* As shelf_put(), for an item that stays in memory, on no shelf. Any thread. */
struct shelf_item *shelf_item_create(GByteArray *bytes);
void shelf_item_destroy(struct shelf_item *item);

size_t shelf_item_memory(const struct shelf_item *item);
/* Whether a read has failed because it was dropped, and it has not been restored since. */
bool shelf_item_is_wanted(const struct shelf_item *item);
/* False if that is not within the item, the item has been dropped, or the disk fails. */
bool shelf_item_read(struct shelf_item *item, size_t at, void *out, size_t size);
