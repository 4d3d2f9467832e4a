#include "orchestrator/server/hosts/pool_supply.h"

#include "base/memory.h"
#include "base/os/loop.h"
#include "orchestrator/server/profiles/checkout.h"

struct supplier {
    uv_loop_t *loop;
    const struct sandbox_settings *sandbox;
    struct hosts *hosts;
    const struct identities *identities;
    const struct profiles *profiles;
};

struct disposal {
    const struct hosts *hosts;
    struct host_link *host;
    done_fn *on_done;
    void *user;
};

static struct host_link *start(void *user, const struct launch_settings *settings,
                               struct error *err) {
    return hosts_start(((struct supplier *)user)->hosts, settings, err);
}

static bool remove_files(void *user, struct error *err) {
    (void)err;
    const struct disposal *disposal = user;
    hosts_remove_files(disposal->hosts, disposal->host->id);
    return true;
}

static void on_files_removed(void *user, const struct error *failure) {
    AUTO_FREE struct disposal *disposal = user;
    hosts_release(disposal->hosts, disposal->host);
    disposal->on_done(disposal->user, failure);
}

static void discard(void *user, struct host_link *host, done_fn *on_done, void *done_user) {
    const struct supplier *supplier = user;
    struct disposal *disposal = memory_new(sizeof *disposal);
    *disposal = (struct disposal){supplier->hosts, host, on_done, done_user};
    job_run(supplier->loop, remove_files, on_files_removed, disposal);
}

static struct digest stamp(void *user, enum browser_engine engine) {
    return programs_stamp(((struct supplier *)user)->sandbox, engine);
}

/* If extensions or certificates do not fit, the pool's browsers match no session, and admission
 * says why. */
static void default_settings(void *user, struct launch_settings *out) {
    const struct identity *identity =
        identities_find(((struct supplier *)user)->identities, "default");
    struct error unfit;
    launch_settings_init(out, identity->policy, NULL);
    identities_add_certificates(((struct supplier *)user)->identities, identity, out, &unfit);
    launch_settings_add_extensions(out, identity->name, identity->extensions, &unfit);
}

static bool latest_site(void *user, struct launch_profile *profile) {
    const struct launch_profile names = *profile;
    return checkout_latest_site(((struct supplier *)user)->profiles, names.identity, names.context,
                                profile);
}

static void refill(void *pool) {
    pool_refill(pool);
}

static void on_identity_changed(void *pool, const char *name) {
    (void)name;
    pool_refill(pool);
}

static void on_extensions_changed(void *pool, const char *name) {
    pool_forget(pool, name);
}

static void on_identity_deleted(void *pool, const char *name, const char *by) {
    (void)by;
    pool_forget(pool, name);
}

struct pool *pool_supply_new_pool(uv_loop_t *loop, const struct settings *settings,
                                  struct hosts *hosts, struct identities *identities,
                                  struct profiles *profiles) {
    static const struct pool_supply supply = {start, discard, stamp, default_settings, latest_site};
    static const struct profiles_events profiles_events = {.on_profile_released = refill};
    static const struct identity_events identity_events = {
        .on_changed = on_identity_changed,
        .on_extensions_changed = on_extensions_changed,
        .on_deleted = on_identity_deleted,
        .on_packages_arrived = refill,
    };
    struct supplier *supplier = memory_new(sizeof *supplier);
    *supplier = (struct supplier){loop, &settings->sandbox, hosts, identities, profiles};
    struct pool *pool = pool_new(loop, (size_t)settings->pool, &supply, supplier);
    identities_subscribe(identities, &identity_events, pool);
    profiles_subscribe(profiles, &profiles_events, pool);
    return pool;
}
