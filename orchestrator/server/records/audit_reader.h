/* Reads and checks the audit log of this server, or of another node. The log covers every identity,
 * so a key that is limited to some identities is refused. Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/session_store.h"

/* Keeps its arguments. */
struct audit_reader *audit_reader_new(uv_loop_t *loop, const struct data_folder *data,
                                      struct session_store *store);

/* `node` and `instance` may be NULL. `on_open` takes `fd`, which is -1 on failure. */
void audit_reader_open(struct audit_reader *reader, const struct principal *principal,
                       const char *node, const char *instance,
                       void (*on_open)(void *user, int fd, const struct error *failure),
                       void *user);
/* The result is audit_check's report. `head` is NULL, or the hash of an entry that must be there.
 */
void audit_reader_check(struct audit_reader *reader, const struct principal *principal,
                        const char *node, const char *instance, const char *head,
                        result_fn *on_checked, void *user);
