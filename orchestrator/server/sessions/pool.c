#include "orchestrator/server/sessions/pool.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/sessions/profiles.h"

#include <sys/queue.h>

#define OTHER_SETTINGS 8
#define OTHER_SETTINGS_MS 600000
#define REFILL_DELAY_MS 150 /* to keep out of the way of the session that just began */
#define RETRY_MS 5000

enum stage { STARTING, READY, LEAVING };

struct pooled {
    LIST_ENTRY(pooled) link;
    struct pool *pool;
    struct host_link *host;
    json_t *settings;
    enum stage stage;
};

struct demand {
    json_t *settings; /* of a profile, only its name */
    int64_t asked_steady_ms;
    bool is_repeated;
};

struct pool {
    struct server *server;
    LIST_HEAD(, pooled) hosts;
    struct demand others[OTHER_SETTINGS];
    struct timer *refill;
};

static size_t count(const struct pool *pool, const json_t *settings, enum stage stage) {
    size_t found = 0;
    const struct pooled *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link)
        found += pooled->stage == stage && (!settings || json_equal(pooled->settings, settings));
    return found;
}

size_t pool_ready_count(const struct pool *pool) {
    return count(pool, NULL, READY);
}

size_t pool_count(const struct pool *pool) {
    return count(pool, NULL, STARTING) + count(pool, NULL, READY) + count(pool, NULL, LEAVING);
}

static struct host_link *take_out(struct pooled *pooled) {
    struct host_link *host = pooled->host;
    LIST_REMOVE(pooled, link);
    json_decref(pooled->settings);
    free(pooled);
    return host;
}

static void forget_where(struct pool *pool, const char *path, const char *name) {
    for (size_t i = 0; name && i < OTHER_SETTINGS; i++) {
        if (text_equals(json_text_at(pool->others[i].settings, path), name)) {
            json_decref(pool->others[i].settings);
            pool->others[i] = (struct demand){0};
        }
    }
}

static void on_note(void *user, const char *type, json_t *note) {
    struct pooled *pooled = user;
    if (text_equals(type, "ready") && pooled->stage == STARTING) {
        pooled->stage = READY;
        timer_start(pooled->pool->refill, 0);
    } else if (text_equals(type, "ending") && pooled->stage != LEAVING) {
        log_error("a browser in the pool stopped: %s", json_text_or(note, "ending.message", ""));
        /* A damaged profile would fail again and again. */
        forget_where(pooled->pool, "profile.identity",
                     json_text_at(pooled->settings, "profile.identity"));
        pooled->stage = LEAVING;
    }
}

static bool remove_files(void *user, struct error *err) {
    (void)err;
    const struct host_link *host = ((struct pooled *)user)->host;
    hosts_remove_files(host->server, host->id);
    return true;
}

static void files_removed(void *user, const struct error *failure) {
    (void)failure;
    hosts_free(take_out(user));
}

static void on_gone(void *user) {
    struct pooled *pooled = user;
    pooled->stage = LEAVING;
    timer_start(pooled->pool->refill, RETRY_MS);
    job_run(pooled->pool->server->loop, remove_files, files_removed, pooled);
}

static void start_one(struct pool *pool, json_t *settings) {
    static const struct host_link_events events = {on_note, on_gone};
    struct error err;
    struct host_link *host = hosts_start(pool->server, settings, &err);
    if (!host) {
        log_error("cannot fill the pool: %s", err.message);
        return;
    }
    struct pooled *pooled = memory_new(sizeof *pooled);
    *pooled = (struct pooled){.pool = pool, .host = host, .settings = json_incref(settings)};
    host->events = &events;
    host->user = pooled;
    LIST_INSERT_HEAD(&pool->hosts, pooled, link);
}

static json_t *default_settings(const struct pool *pool) {
    json_auto_t *policy = identities_policy(pool->server, "default");
    return extension_store_launch_settings(pool->server, policy, NULL);
}

/* A user of contexts may have thousands, and use each once a day. */
static json_t *settings_to_keep(const struct pool *pool, const struct demand *demand) {
    const char *context = json_text_at(demand->settings, "profile.context");
    if (clock_steady_ms() - demand->asked_steady_ms >= OTHER_SETTINGS_MS)
        return NULL;
    if (!context)
        return json_incref(demand->settings);
    return demand->is_repeated || text_equals(context, "default")
               ? profiles_next_launch(pool->server, demand->settings)
               : NULL;
}

/* The default identity's come first. */
static json_t *wanted_settings(const struct pool *pool) {
    json_t *wanted = json_array();
    if (!json_int_or(pool->server->settings, "pool", 0) || pool->server->stopping)
        return wanted;
    json_array_append_new(wanted, default_settings(pool));
    for (size_t i = 0; i < OTHER_SETTINGS; i++)
        json_array_append_new(wanted, settings_to_keep(pool, &pool->others[i]));
    return wanted;
}

static bool is_among(const json_t *wanted, const json_t *settings) {
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (json_equal(json_array_get(wanted, i), settings))
            return true;
    return false;
}

/* Admission vets the browser that is installed, so one from before an upgrade gets no session. */
static bool is_current(const struct pooled *pooled) {
    const char *engine = json_text_at(pooled->settings, "engine");
    return text_equals(pooled->host->stamp.hex,
                       programs_stamp(pooled->pool->server->settings, engine).hex);
}

/* Starts one browser at a time, to leave the processors to running sessions. */
static void refill(void *user) {
    struct pool *pool = user;
    json_auto_t *wanted = wanted_settings(pool);
    size_t size = (size_t)json_int_or(pool->server->settings, "pool", 0);
    struct pooled *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link) {
        if (pooled->stage != LEAVING &&
            (!is_among(wanted, pooled->settings) || !is_current(pooled))) {
            pooled->stage = LEAVING;
            channel_send_note(pooled->host->channel, json_pack("{ss}", "type", "end"));
        }
    }
    for (size_t i = 0; i < json_array_size(wanted) && !count(pool, NULL, STARTING); i++)
        if (count(pool, json_array_get(wanted, i), READY) < (i ? 1 : size))
            start_one(pool, json_array_get(wanted, i));
    timer_start(pool->refill, OTHER_SETTINGS_MS);
}

void pool_refill(struct pool *pool) {
    timer_start(pool->refill, 0);
}

void pool_forget(struct pool *pool, const char *identity) {
    forget_where(pool, "identity", identity);
    forget_where(pool, "profile.identity", identity);
    pool_refill(pool);
}

static void note_demand(struct pool *pool, const json_t *settings) {
    json_auto_t *defaults = default_settings(pool);
    if (json_equal(settings, defaults))
        return;
    struct demand *slot = pool->others;
    for (size_t i = 1; i < OTHER_SETTINGS && !json_equal(slot->settings, settings); i++)
        if (json_equal(pool->others[i].settings, settings) ||
            pool->others[i].asked_steady_ms < slot->asked_steady_ms)
            slot = &pool->others[i];
    bool is_repeated = json_equal(slot->settings, settings);
    json_decref(slot->settings);
    *slot = (struct demand){json_deep_copy(settings), clock_steady_ms(), is_repeated};
}

/* A session that saves its profile may leave site data where there was none. */
void pool_expect(struct pool *pool, const json_t *terms) {
    json_auto_t *settings = json_deep_copy(json_at(terms, "launch"));
    bool has_site_data = json_at(settings, "profile") != NULL;
    if (!has_site_data)
        note_demand(pool, settings);
    json_put(settings, "profile",
             json_pack("{sO sO}", "identity", json_at(terms, "session.identity"), "context",
                       json_at(terms, "session.context.id")));
    if (has_site_data || json_bool_or(terms, "session.context.persist", false))
        note_demand(pool, settings);
}

struct host_link *pool_take(struct pool *pool, const json_t *launch_settings, struct error *err) {
    struct digest stamp =
        programs_stamp(pool->server->settings, json_text_at(launch_settings, "engine"));
    struct pooled *best = NULL, *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link)
        if (pooled->stage != LEAVING && json_equal(pooled->settings, launch_settings) &&
            (!best || pooled->stage == READY) && text_equals(pooled->host->stamp.hex, stamp.hex))
            best = pooled;
    /* Later if this session has a launch to wait for, or the next one would still find a browser.
     */
    bool takes_the_last = count(pool, launch_settings, READY) == 1;
    timer_start(pool->refill, takes_the_last ? REFILL_DELAY_MS : 4 * REFILL_DELAY_MS);
    return best ? take_out(best) : hosts_start(pool->server, launch_settings, err);
}

void pool_stop(struct pool *pool) {
    refill(pool); /* a stopping server wants none */
}

struct pool *pool_new(struct server *server) {
    struct pool *pool = memory_new(sizeof *pool);
    pool->server = server;
    pool->refill = timer_new(server->loop, refill, pool);
    return pool;
}
