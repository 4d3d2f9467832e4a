/* The SQLite catalog of keys, identities and sessions. Statements run one at a time, in order, off
 * the event loop, so a read sees every write that was asked for before it.
 *
 * `parameters` is an array, which the call takes: strings, integers, booleans and null are bound as
 * they are, objects and arrays as JSON text. The result is an array of objects, one for each row,
 * in which a column whose name ends in "_json" is parsed and loses that ending. */
#pragma once
#include "base/os/callback.h"

#define CATALOG_SCHEMA_VERSION 5
#define CATALOG_FILE "catalog.sqlite"

struct catalog;

/* Unless it `may_be_new`, one that is missing is an error: starting afresh would forget policies
 * and holds. `loop` may be NULL if only the blocking calls are used. */
struct catalog *catalog_open(uv_loop_t *loop, const char *folder, const char *name, bool may_be_new,
                             struct error *err);
/* Takes the connection to another database, which has no other writer, for the calls below. */
struct sqlite3;
struct catalog *catalog_adopt(uv_loop_t *loop, struct sqlite3 *db);
void catalog_close(struct catalog *catalog); /* once the loop has run dry */

/* In these four the callback may be NULL, and a failure is then logged. */
void catalog_run(struct catalog *catalog, const char *sql, json_t *parameters, result_fn *on_rows,
                 void *user);
void catalog_do(struct catalog *catalog, const char *sql, json_t *parameters, done_fn *on_done,
                void *user);
/* These do not wait for the disk, which keeps a session's start fast. A power cut may undo them. */
void catalog_run_unsynced(struct catalog *catalog, const char *sql, json_t *parameters,
                          result_fn *on_rows, void *user);
void catalog_do_unsynced(struct catalog *catalog, const char *sql, json_t *parameters,
                         done_fn *on_done, void *user);

/* Makes statements with the two blocking calls below. If it fails, they are all undone. */
typedef bool catalog_work_fn(void *user, struct catalog *catalog, struct error *err);
/* Runs `work` as one transaction, off the loop and in its turn among the statements. */
void catalog_transact(struct catalog *catalog, catalog_work_fn *work, done_fn *on_done, void *user);

/* These block. Use them inside a transaction's `work`, or at start-up, before anything is queued.
 */
json_t *catalog_run_now(struct catalog *catalog, const char *sql, json_t *parameters,
                        struct error *err);
bool catalog_do_now(struct catalog *catalog, const char *sql, json_t *parameters,
                    struct error *err);
bool catalog_transact_now(struct catalog *catalog, catalog_work_fn *work, void *user,
                          struct error *err);

/* Empties the write-ahead log, in which erased rows would otherwise linger. */
void catalog_scrub(struct catalog *catalog);
/* Gets every finished statement onto the disk, and holds up no other. Blocks; for any thread. */
bool catalog_flush(int data_fd, struct error *err);
/* Copies the catalog as of one moment, also while a server uses it. Blocks. */
bool catalog_copy(const char *data_folder, const char *to_folder, struct error *err);
/* The same for another database in the data folder. */
bool catalog_copy_file(const char *data_folder, const char *to_folder, const char *name,
                       struct error *err);
