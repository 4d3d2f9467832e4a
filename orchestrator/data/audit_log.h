/* The server-wide audit log. It is chained like an action log, and each entry is signed. Callers
 * write an act before they do it, and refuse the act if the entry cannot be written. The log syncs
 * its entries to the disk just afterwards, off the loop. Thread: the event loop. */
#pragma once
#include "orchestrator/data/data_folder.h"

#include <uv.h>

struct audit_log;

/* Keeps `data`. Refuses a log that has lost its end; see recorder/evidence/audit_head.h. */
struct audit_log *audit_log_open(uv_loop_t *loop, const struct data_folder *data,
                                 struct error *err);
void audit_log_close(struct audit_log *audit); /* blocks; once the loop has stopped */

/* Takes `fields`. `key` is the name of the API key that acts, or NULL for the server itself. */
bool audit_write(struct audit_log *audit, const char *key, const char *type, json_t *fields,
                 struct error *err);
/* Records that `key` looked at `what` of a session. Repeats within a minute make no further entry,
 * because a video player asks for many ranges. */
bool audit_viewing(struct audit_log *audit, const char *key, const char *session, const char *what,
                   struct error *err);

int64_t audit_size(const struct audit_log *audit);                 /* in bytes */
bool audit_sync(const struct audit_log *audit, struct error *err); /* blocks; for any thread */
