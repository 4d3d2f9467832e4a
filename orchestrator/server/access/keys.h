/* The API keys that are valid, each as a principal. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/access/principal.h"
#include "orchestrator/store/config_store.h"
#include "orchestrator/store/key_text.h"

struct key_events {
    /* No request passes with the key any more, and what it began must end. `by` names the key that
     * revoked it. It may fire again for the same key after a restart. */
    void (*on_revoked)(void *user, const char *name, const char *by);
};

/* Keeps its arguments. Call it before the store's `start`. */
struct keys *keys_new(uv_loop_t *loop, struct config_store *store, struct audit_log *audit);
void keys_subscribe(struct keys *keys, const struct key_events *events, void *user);

/* Both borrow, and give NULL unless the key is valid. */
struct principal *keys_find(const struct keys *keys, const char *text);
struct principal *keys_find_by_name(const struct keys *keys, const char *name);

/* An agent key for the default identity, which is never stored. */
struct key_text keys_make_temporary(struct keys *keys);

json_t *keys_list(const struct keys *keys, const struct principal *asker, struct error *err);
/* `options` is {name, role, identities}. The result also has the key's text, this one time. */
void keys_create(struct keys *keys, struct principal *asker, json_t *options, result_fn *on_result,
                 void *user);
void keys_revoke(struct keys *keys, struct principal *asker, const char *name, result_fn *on_result,
                 void *user);
