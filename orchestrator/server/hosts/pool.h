/* Browsers that are started before anyone asks. Each is used once. Launch settings cannot change
 * afterwards, so the pool holds the configured number with those of the default identity, and one
 * for each of the last few other settings that were asked for. A profile's site data is among the
 * settings. It grows for the settings whose sessions keep finding no browser ready, and shrinks
 * again when that stops. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "orchestrator/server/hosts/host_link.h"
#include "orchestrator/wire/launch_plan.h"

#define POOL_OTHER_SETTINGS 8
#define POOL_SPARES_FOR_EACH 3 /* how far it grows, for each browser of its size */

/* Where the pool gets its hosts, and what it needs to know for that. pool_supply.h has the real
 * one. */
struct pool_supply {
    struct host_link *(*start)(void *user, const struct launch_settings *settings,
                               struct error *err);
    /* Takes the link of a host that has gone without a session, and removes its files. */
    void (*discard)(void *user, struct host_link *host, done_fn *on_done, void *done_user);
    struct digest (*stamp)(void *user, enum browser_engine engine); /* see programs_stamp */
    void (*default_settings)(void *user, struct launch_settings *out);
    /* Completes a profile that has only its names. False if its latest version has no site data,
     * or is about to be replaced. */
    bool (*latest_site)(void *user, struct launch_profile *profile);
};

struct pool;

/* Keeps `supply` and `user`. The pool fills once the loop runs. */
struct pool *pool_new(uv_loop_t *loop, size_t size, const struct pool_supply *supply, void *user);

void pool_refill(struct pool *pool); /* looks again at what it should hold */
void pool_shrink(struct pool *pool); /* halves what it has grown by, as it does when left alone */
/* A host with these settings: a ready one if it can, else one that is starting, else a new one. */
struct host_link *pool_take(struct pool *pool, const struct launch_settings *settings,
                            struct error *err);
/* Prepares for more sessions like one that has just taken a host. */
void pool_expect(struct pool *pool, const struct launch_settings *settings, const char *identity,
                 const char *context, bool saves_profile);
void pool_forget(struct pool *pool, const char *identity); /* it is gone, or has other extensions */

size_t pool_ready_count(const struct pool *pool);
bool pool_is_empty(const struct pool *pool); /* also of hosts that are starting or leaving */
/* Ends its hosts, and starts no more. `on_emptied` fires when the last has left, if it has any. */
void pool_stop(struct pool *pool, void (*on_emptied)(void *user), void *user);
