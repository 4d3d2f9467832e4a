/* Links to a running session's live view, for people without a key. A session's record lists its
 * links as {id, control, key, createdAt, expiresAt, endedAt?}, so they outlast a restart and are
 * part of the evidence. A link ends when it expires, when it or its maker's key is revoked, and
 * with its session. Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/session_store.h"

/* Keeps its arguments. */
struct links *links_new(uv_loop_t *loop, struct registry *registry, struct keys *keys,
                        struct session_store *store, struct audit_log *audit);

/* In these, `session` is from registry_find_running for the same principal, and the link that they
 * return is borrowed. `options` is the body of POST /v1/sessions/ID/links. */
const json_t *links_create(struct links *links, const struct principal *asker,
                           struct active_session *session, json_t *options, struct error *err);
/* A link of the asker's that lasts as long as the session, with control if the asker may give that.
 * It makes one only if there is none. */
const json_t *links_provide(struct links *links, const struct principal *asker,
                            struct active_session *session, struct error *err);
const json_t *links_revoke(struct links *links, const struct principal *asker,
                           struct active_session *session, const char *id, struct error *err);
