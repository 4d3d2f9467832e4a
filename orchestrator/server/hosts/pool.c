#include "orchestrator/server/hosts/pool.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"

#include <sys/queue.h>

#define DEMAND_LASTS_MS 600000
#define REFILL_DELAY_MS 150 /* to keep out of the way of the session that just began */
#define RETRY_MS 5000
#define SHRINK_MS 30000 /* each time that this passes without a miss, the spares are halved */

enum stage { STARTING, READY, LEAVING };

struct pooled {
    LIST_ENTRY(pooled) link;
    struct pool *pool;
    struct host_link *host;
    struct launch_settings settings;
    enum stage stage;
};

/* Settings that a session has asked for. Of a profile they have only the names. */
struct demand {
    struct launch_settings settings;
    int64_t number; /* a later demand has a higher one; 0 marks a free slot */
    int64_t asked_steady_ms;
    bool is_repeated;
};

/* What the pool should hold now. The default identity's settings come first. */
struct wanted {
    struct launch_settings settings[1 + POOL_OTHER_SETTINGS];
    size_t count;
};

struct pool {
    size_t size;
    /* Sessions that find no ready browser make the pool hold more with their settings. */
    struct launch_settings missed;
    size_t spares;
    struct timer *shrink;
    const struct pool_supply *supply;
    void *supply_user;
    LIST_HEAD(, pooled) hosts;
    struct demand demands[POOL_OTHER_SETTINGS];
    int64_t last_demand;
    struct timer *refill;
    void (*on_emptied)(void *user); /* set once it has stopped */
    void *user;
};

/* NULL `settings` match every host. */
static size_t count(const struct pool *pool, const struct launch_settings *settings,
                    enum stage stage) {
    size_t found = 0;
    const struct pooled *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link)
        if (pooled->stage == stage)
            found += !settings || launch_settings_equal(&pooled->settings, settings);
    return found;
}

size_t pool_ready_count(const struct pool *pool) {
    return count(pool, NULL, READY);
}

bool pool_is_empty(const struct pool *pool) {
    return LIST_EMPTY(&pool->hosts);
}

static struct host_link *take_out(struct pooled *pooled) {
    struct host_link *host = pooled->host;
    LIST_REMOVE(pooled, link);
    launch_settings_clear(&pooled->settings);
    free(pooled);
    return host;
}

static void demand_clear(struct demand *demand) {
    launch_settings_clear(&demand->settings);
    *demand = (struct demand){0};
}

static void forget_profiles(struct pool *pool, const char *identity) {
    for (size_t i = 0; i < POOL_OTHER_SETTINGS; i++)
        if (text_equals(pool->demands[i].settings.profile.identity, identity))
            demand_clear(&pool->demands[i]);
}

void pool_forget(struct pool *pool, const char *identity) {
    forget_profiles(pool, identity);
    for (size_t i = 0; i < POOL_OTHER_SETTINGS; i++)
        if (text_equals(pool->demands[i].settings.identity, identity))
            demand_clear(&pool->demands[i]);
    pool_refill(pool);
}

static void on_host_message(void *user, const char *type, json_t *message) {
    struct pooled *pooled = user;
    if (text_equals(type, MESSAGE_READY) && pooled->stage == STARTING) {
        pooled->stage = READY;
        pool_refill(pooled->pool);
    } else if (text_equals(type, MESSAGE_ENDING) && pooled->stage != LEAVING) {
        log_error("a browser in the pool stopped: %s", json_text_or(message, "ending.message", ""));
        if (pooled->settings.has_profile) /* a damaged profile would fail again and again */
            forget_profiles(pooled->pool, pooled->settings.profile.identity);
        pooled->stage = LEAVING;
    }
}

static void on_host_discarded(void *user, const struct error *failure) {
    (void)failure;
    struct pool *pool = ((struct pooled *)user)->pool;
    take_out(user);
    if (pool->on_emptied && pool_is_empty(pool))
        pool->on_emptied(pool->user);
}

static void on_host_gone(void *user) {
    struct pooled *pooled = user;
    struct pool *pool = pooled->pool;
    pooled->stage = LEAVING;
    timer_start(pool->refill, RETRY_MS);
    pool->supply->discard(pool->supply_user, pooled->host, on_host_discarded, pooled);
}

static void start_host(struct pool *pool, const struct launch_settings *settings) {
    static const struct host_link_events events = {on_host_message, on_host_gone};
    struct error err;
    struct host_link *host = pool->supply->start(pool->supply_user, settings, &err);
    if (!host) {
        log_error("cannot fill the pool: %s", err.message);
        return;
    }
    struct pooled *pooled = memory_new(sizeof *pooled);
    *pooled = (struct pooled){.pool = pool, .host = host};
    launch_settings_copy(&pooled->settings, settings);
    host_link_hand_to(host, &events, pooled);
    LIST_INSERT_HEAD(&pool->hosts, pooled, link);
}

/* A user of contexts may have thousands, and use each once a day. So the pool keeps a browser for a
 * named context only after its second session. */
static bool is_worth_a_browser(const struct demand *demand) {
    if (!demand->number || clock_steady_ms() - demand->asked_steady_ms >= DEMAND_LASTS_MS)
        return false;
    return !demand->settings.has_profile || demand->is_repeated ||
           text_equals(demand->settings.profile.context, "default");
}

static void find_wanted(const struct pool *pool, struct wanted *wanted) {
    if (!pool->size || pool->on_emptied)
        return;
    pool->supply->default_settings(pool->supply_user, &wanted->settings[wanted->count++]);
    for (size_t i = 0; i < POOL_OTHER_SETTINGS; i++) {
        if (!is_worth_a_browser(&pool->demands[i]))
            continue;
        struct launch_settings *settings = &wanted->settings[wanted->count];
        launch_settings_copy(settings, &pool->demands[i].settings);
        if (!settings->has_profile ||
            pool->supply->latest_site(pool->supply_user, &settings->profile))
            wanted->count++;
        else
            launch_settings_clear(settings);
    }
}

static bool is_wanted(const struct wanted *wanted, const struct launch_settings *settings) {
    for (size_t i = 0; i < wanted->count; i++)
        if (launch_settings_equal(&wanted->settings[i], settings))
            return true;
    return false;
}

/* The server vets the browser that is installed, so one from before an upgrade gets no session. */
static bool is_current(const struct pool *pool, const struct pooled *pooled) {
    struct digest stamp = pool->supply->stamp(pool->supply_user, pooled->settings.engine);
    return text_equals(pooled->host->stamp.hex, stamp.hex);
}

static void dismiss(struct pooled *pooled) {
    pooled->stage = LEAVING;
    host_link_send(pooled->host, json_pack("{ss}", "type", MESSAGE_END));
}

static void dismiss_surplus(struct pool *pool, const struct launch_settings *settings,
                            size_t target) {
    size_t seen = 0;
    struct pooled *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link)
        if (pooled->stage == READY && launch_settings_equal(&pooled->settings, settings) &&
            ++seen > target)
            dismiss(pooled);
}

/* Starts one browser at a time, to leave the processors to running sessions. */
static void refill(void *user) {
    struct pool *pool = user;
    struct wanted wanted = {0};
    find_wanted(pool, &wanted);
    struct pooled *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link) {
        if (pooled->stage == LEAVING)
            continue;
        if (!is_wanted(&wanted, &pooled->settings) || !is_current(pool, pooled))
            dismiss(pooled);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        const struct launch_settings *settings = &wanted.settings[i];
        size_t target = i == 0 ? pool->size : 1;
        if (launch_settings_equal(settings, &pool->missed))
            target += pool->spares;
        if (i == 0 || !launch_settings_equal(settings, &wanted.settings[0]))
            dismiss_surplus(pool, settings, target);
        if (!count(pool, NULL, STARTING) && count(pool, settings, READY) < target)
            start_host(pool, settings);
    }
    for (size_t i = 0; i < wanted.count; i++)
        launch_settings_clear(&wanted.settings[i]);
    timer_start(pool->refill, DEMAND_LASTS_MS);
}

void pool_refill(struct pool *pool) {
    timer_start(pool->refill, 0);
}

/* The slot that has these settings, or else the one that was asked for longest ago. */
static struct demand *slot_for(struct pool *pool, const struct launch_settings *settings) {
    struct demand *oldest = pool->demands;
    for (size_t i = 0; i < POOL_OTHER_SETTINGS; i++) {
        struct demand *demand = &pool->demands[i];
        if (launch_settings_equal(&demand->settings, settings))
            return demand;
        if (demand->number < oldest->number)
            oldest = demand;
    }
    return oldest;
}

static void add_demand(struct pool *pool, const struct launch_settings *settings) {
    AUTO_LAUNCH_SETTINGS struct launch_settings defaults = {0};
    pool->supply->default_settings(pool->supply_user, &defaults);
    if (launch_settings_equal(settings, &defaults))
        return;
    struct demand *slot = slot_for(pool, settings);
    slot->is_repeated = launch_settings_equal(&slot->settings, settings);
    slot->number = ++pool->last_demand;
    slot->asked_steady_ms = clock_steady_ms();
    launch_settings_clear(&slot->settings);
    launch_settings_copy(&slot->settings, settings);
}

/* A session that saves its profile may leave site data where there was none. */
void pool_expect(struct pool *pool, const struct launch_settings *settings, const char *identity,
                 const char *context, bool saves_profile) {
    if (!settings->has_profile)
        add_demand(pool, settings);
    if (!settings->has_profile && !saves_profile)
        return;
    AUTO_LAUNCH_SETTINGS struct launch_settings with_profile = {0};
    launch_settings_copy(&with_profile, settings);
    with_profile.has_profile = true;
    with_profile.profile = (struct launch_profile){0};
    TEXT_SET(with_profile.profile.identity, identity);
    TEXT_SET(with_profile.profile.context, context);
    add_demand(pool, &with_profile);
}

void pool_shrink(struct pool *pool) {
    pool->spares /= 2;
    if (pool->spares)
        timer_start(pool->shrink, SHRINK_MS);
    pool_refill(pool);
}

static void on_shrink_due(void *pool) {
    pool_shrink(pool);
}

/* The first session with new settings has to miss, which says nothing about their demand. */
static void note_miss(struct pool *pool, const struct launch_settings *settings) {
    if (!launch_settings_equal(settings, &pool->missed)) {
        launch_settings_clear(&pool->missed);
        launch_settings_copy(&pool->missed, settings);
        pool->spares = 0;
    } else if (pool->spares < POOL_SPARES_FOR_EACH * pool->size) {
        pool->spares++;
    }
    timer_start(pool->shrink, SHRINK_MS);
}

struct host_link *pool_take(struct pool *pool, const struct launch_settings *settings,
                            struct error *err) {
    struct digest stamp = pool->supply->stamp(pool->supply_user, settings->engine);
    struct pooled *best = NULL, *pooled;
    LIST_FOREACH (pooled, &pool->hosts, link) {
        if (pooled->stage == LEAVING || !launch_settings_equal(&pooled->settings, settings))
            continue;
        if (text_equals(pooled->host->stamp.hex, stamp.hex) && (!best || pooled->stage == READY))
            best = pooled;
    }
    if (!best || best->stage != READY)
        note_miss(pool, settings);
    /* The refill can wait longer if this session has its own launch to wait for, or if the next one
     * would still find a browser. */
    bool takes_the_last = count(pool, settings, READY) == 1;
    timer_start(pool->refill, takes_the_last ? REFILL_DELAY_MS : 4 * REFILL_DELAY_MS);
    return best ? take_out(best) : pool->supply->start(pool->supply_user, settings, err);
}

void pool_stop(struct pool *pool, void (*on_emptied)(void *user), void *user) {
    pool->on_emptied = on_emptied;
    pool->user = user;
    refill(pool);
}

struct pool *pool_new(uv_loop_t *loop, size_t size, const struct pool_supply *supply, void *user) {
    struct pool *pool = memory_new(sizeof *pool);
    *pool = (struct pool){.size = size, .supply = supply, .supply_user = user};
    pool->refill = timer_new(loop, refill, pool);
    pool->shrink = timer_new(loop, on_shrink_due, pool);
    timer_unref(pool->shrink);
    pool_refill(pool);
    return pool;
}
