/* The SQLite catalog of keys, identities and sessions. Statements run one at a time, in order, off
 * the event loop, so a read sees every write that was asked for before it.
 *
 * `parameters` is an array, which the call takes: strings, integers, booleans and null are bound as
 * they are, objects and arrays as JSON text. `rows` is an array of objects, in which a column whose
 * name ends in "_json" is parsed and loses that ending. */
#pragma once
#include "base/json.h"
#include "base/os/loop.h"

#define CATALOG_SCHEMA_VERSION 4
#define CATALOG_FILE "catalog.sqlite"
/* In SQL: ?1 as a session's number, or the next if that is taken. With null, SQLite chooses. */
#define CATALOG_FREE_NUMBER "?1 + EXISTS (SELECT 1 FROM sessions WHERE number = ?1)"

struct catalog;

/* `rows` is borrowed, and NULL on failure. */
typedef void catalog_done_fn(void *user, json_t *rows, const struct error *failure);

/* Unless it `may_be_new`, one that is missing is an error: starting afresh would forget policies
 * and holds. `loop` may be NULL if only the blocking calls are used. */
struct catalog *catalog_open(uv_loop_t *loop, const char *folder, const char *name, bool may_be_new,
                             struct error *err);
void catalog_close(struct catalog *catalog); /* once the loop has run dry */

/* Without `on_done`, a failure is logged. */
void catalog_run(struct catalog *catalog, const char *sql, json_t *parameters,
                 catalog_done_fn *on_done, void *user);
/* Does not wait for the disk, which keeps a session's start fast. A power cut may undo it. */
void catalog_run_unsynced(struct catalog *catalog, const char *sql, json_t *parameters,
                          catalog_done_fn *on_done, void *user);
/* Blocks: for start-up, before anything else is queued. */
json_t *catalog_run_now(struct catalog *catalog, const char *sql, json_t *parameters,
                        struct error *err);
bool catalog_do_now(struct catalog *catalog, const char *sql, json_t *parameters,
                    struct error *err); /* the same, without rows */

/* Gets every finished statement onto the disk, and holds up no other. Blocks; for any thread. */
bool catalog_flush(int data_fd, struct error *err);
/* The catalog as of one moment, also while a server uses it. Blocks. */
bool catalog_copy(const char *data_folder, const char *to_folder, struct error *err);
