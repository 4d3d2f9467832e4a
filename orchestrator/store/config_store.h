/* Keys, identities, secrets, extensions and sign-outs. Together they are the config, which every
 * server holds whole in memory; config_edits.h describes it. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "base/subscribers.h"
#include "orchestrator/store/config_edits.h"

/* When one of these fires, `content` has the change already. */
struct config_events {
    /* The entry of that name is new, different or gone. */
    void (*on_key_changed)(void *user, const char *name);
    void (*on_identity_changed)(void *user, const char *name);
    /* These follow the two above. They also fire after `start`, for what this server missed or left
     * unfinished while it was down. `by` names the key that acted. */
    void (*on_key_revoked)(void *user, const char *name, const char *by);
    void (*on_identity_deleted)(void *user, const char *name, const char *by);
    void (*on_packages_fetched)(void *user);
};

struct config_request {
    /* Optional. Runs on the loop once the change has passed its checks against the config in force,
     * and before anything is stored. It writes the audit entry, and false refuses the change. */
    bool (*on_checked)(void *user, struct error *err);
    done_fn *on_done; /* without a failure, the change is stored and in force */
    void *user;
};

struct config_store {
    const struct config_store_ops *ops;
    struct subscribers subscribers; /* of struct config_events */
    const json_t *content;          /* in force; what it holds is valid until the loop goes on */
    const char *admin_key_advice;   /* how to replace the first key, as the end of a sentence */
};

struct config_store_ops {
    /* Once everything has subscribed. What was missed is emitted on the loop's first turn, so it
     * reaches the sessions that have been recovered by then. Blocks. */
    bool (*start)(struct config_store *store, struct error *err);

    /* Copies `change` and `request`. */
    void (*edit)(struct config_store *store, config_edit_fn *edit,
                 const struct config_change *change, const struct config_request *request);
    /* The same for config_install_extension, with the package. `fd` is an unnamed file in the
     * folder of extensions, and stays open until `on_done`. */
    void (*put_package)(struct config_store *store, int fd, const struct config_change *change,
                        const struct config_request *request);
    /* Whether the package has arrived here. In both, `name` is the extension's, for the message. */
    bool (*check_package)(const struct config_store *store, const char *name, const char *sha256,
                          struct error *err);
    int (*open_package)(const struct config_store *store, const char *name, const char *sha256,
                        struct error *err);

    /* Whether a refresh may bring changes that were made elsewhere. */
    bool (*may_be_behind)(const struct config_store *store);
    /* Fires, without a failure, once `content` has what was stored before this call and its
     * packages have arrived, or after a limited time. False, and it never fires, if waiting is of
     * no use. */
    bool (*refresh)(struct config_store *store, done_fn *on_fresh, void *user);
    /* Whether `content` is recent enough for a session to start under it. */
    bool (*check_fresh)(const struct config_store *store, struct error *err);

    /* False, with the remedy, if this server cannot replace its signing key by itself. */
    bool (*check_may_rotate)(const struct config_store *store, struct error *err);
};
