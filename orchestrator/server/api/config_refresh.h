/* Decides which requests wait until the config has been read again. Without that wait, a node would
 * refuse a key or an identity that was made through another node a moment ago. */
#pragma once
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/store/config_store.h"

struct config_refresh {
    struct config_store *config;
    const struct identities *identities;
};

/* Whether a head that met `refusal` should be judged again once its body has come. The server keeps
 * little for an unknown key, so this holds for small bodies alone. */
bool config_refresh_may_help(const struct config_refresh *self, const struct request *request,
                             const struct error *refusal);
/* If this returns true, `on_fresh` gets the request later. */
bool config_refresh_begin(const struct config_refresh *self, struct request *request,
                          done_fn *on_fresh);
