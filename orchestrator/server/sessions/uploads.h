/* Hands a file to a running session, for its pages to upload. The caller first gets a spool, writes
 * the request's body into it, and then delivers that. Thread: the event loop. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/cluster.h"

#define UPLOADS_LIMIT_NAME "the policy's uploads.maxBytes"

struct uploads;

struct uploads *uploads_new(const struct data_folder *data, struct registry *registry,
                            struct cluster *cluster);

/* Returns a file without a name, or -1, and sets the most that the caller may write to it. */
int uploads_open_spool(struct uploads *uploads, const struct principal *principal, const char *id,
                       size_t *limit_bytes, struct error *err);
/* Borrows `spool_fd`. `content_type` may be NULL. If this returns true, `on_file` fires, with the
 * file's description or with the host's refusal, which trying again would not change. */
bool uploads_deliver(struct uploads *uploads, const struct principal *principal, const char *id,
                     int spool_fd, const char *content_type, result_fn *on_file, void *user,
                     struct error *err);
