#include "identity/cookies/cookie_mirror.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"

#define SERVED_LIMIT 10000 /* past it, the hosts are forgotten and looked at again */
#define SITE_AFTER_PURGE 150
#define ALL_AFTER_PURGE 3000

/* Chromium gives no sign of an eviction. But it evicts at least 30 of a site at once, down to 150,
 * or 300 of all, down to 3,000. These leave a margin for what a site has deleted since. */
#define SITE_FULL 140
#define SITE_TURNOVER 30
#define ALL_FULL 2900
#define ALL_TURNOVER 250

void cookie_mirror_init(struct cookie_mirror *mirror, const json_t *cookies) {
    *mirror = (struct cookie_mirror){json_object(), json_copy((json_t *)cookies), json_object(),
                                     json_object()};
}

void cookie_mirror_clear(struct cookie_mirror *mirror) {
    json_decref(mirror->held);
    json_decref(mirror->waiting);
    json_decref(mirror->leaving);
    json_decref(mirror->served);
}

void cookie_mirror_add_waiting(struct cookie_mirror *mirror, const char *identity, json_t *cookie) {
    if (json_object_get(mirror->held, identity))
        return;
    json_object_set(mirror->waiting, identity, cookie);
    json_object_clear(mirror->served);
}

static json_int_t count_of(const json_t *counts, const json_t *cookie) {
    return json_integer_value(json_object_get(counts, cookie_site(cookie)));
}

static void count(json_t *counts, const json_t *cookie) {
    json_object_set_new(counts, cookie_site(cookie), json_integer(count_of(counts, cookie) + 1));
}

static bool is_http_only(const json_t *cookie) {
    return json_is_true(json_object_get(cookie, "httpOnly"));
}

/* The result keeps the order of the jar, because that decides the order in the Cookie header. */
static json_t *choose(const struct cookie_mirror *mirror, const char *host, json_int_t site_room) {
    json_auto_t *chosen = json_object(), *counts = json_object();
    json_t *cookie, *list = json_array();
    const char *identity;
    for (int http_only = 1; http_only >= 0; http_only--) {
        json_object_foreach (mirror->held, identity, cookie)
            if (is_http_only(cookie) == http_only && (!host || cookie_is_for_host(cookie, host)))
                count(counts, cookie);
        json_object_foreach (mirror->waiting, identity, cookie) {
            if (is_http_only(cookie) != http_only || (host && !cookie_is_for_host(cookie, host)))
                continue;
            if (count_of(counts, cookie) >= site_room || json_object_size(chosen) >= MIRROR_ROOM)
                continue;
            count(counts, cookie);
            json_object_set(chosen, identity, cookie);
        }
    }
    json_object_foreach (mirror->waiting, identity, cookie)
        if (json_object_get(chosen, identity))
            json_array_append(list, cookie);
    return list;
}

static size_t count_for_host(json_t *cookies, const char *host) {
    size_t found = 0;
    const char *identity;
    json_t *cookie;
    json_object_foreach (cookies, identity, cookie)
        found += cookie_is_for_host(cookie, host);
    return found;
}

/* A host with too many cookies gets fewer than would fit. Otherwise each cookie that it set would
 * make Chromium evict others. */
json_t *cookie_mirror_pick(const struct cookie_mirror *mirror, const char *host) {
    size_t waiting = host ? count_for_host(mirror->waiting, host) : 0;
    if (host && !waiting)
        return json_array();
    bool crowded = host && waiting + count_for_host(mirror->held, host) > MIRROR_SITE_ROOM;
    return choose(mirror, host, crowded ? SITE_AFTER_PURGE : MIRROR_SITE_ROOM);
}

/* Marks cookies of `site`, or of any if that is NULL, until at most `room` would stay. */
static void mark_leaving(struct cookie_mirror *mirror, const char *host, const char *site,
                         size_t room) {
    size_t staying = 0;
    const char *identity;
    json_t *cookie;
    json_object_foreach (mirror->held, identity, cookie)
        staying += !json_object_get(mirror->leaving, identity) &&
                   (!site || text_equals(cookie_site(cookie), site));
    for (int http_only = 0; http_only <= 1; http_only++) {
        json_object_foreach (mirror->held, identity, cookie) {
            if (staying <= room || is_http_only(cookie) != http_only)
                continue;
            if (json_object_get(mirror->leaving, identity) || cookie_is_for_host(cookie, host))
                continue;
            if (site && !text_equals(cookie_site(cookie), site))
                continue;
            json_object_set(mirror->leaving, identity, cookie);
            staying--;
        }
    }
}

json_t *cookie_mirror_make_room(struct cookie_mirror *mirror, const char *host,
                                const json_t *picked) {
    size_t coming = json_array_size(picked);
    json_t *list = json_array(), *cookie;
    const char *identity;
    mark_leaving(mirror, host, cookie_site(json_array_get(picked, 0)),
                 coming < MIRROR_SITE_ROOM ? MIRROR_SITE_ROOM - coming : 0);
    mark_leaving(mirror, host, NULL, ALL_AFTER_PURGE);
    json_object_foreach (mirror->leaving, identity, cookie) {
        json_t *expired = json_copy(cookie);
        json_object_set_new(expired, "expires", json_integer(1));
        json_array_append_new(list, expired);
    }
    return list;
}

void cookie_mirror_end_leaving(struct cookie_mirror *mirror) {
    json_object_clear(mirror->leaving);
}

void cookie_mirror_note_served(struct cookie_mirror *mirror, const char *host) {
    if (json_object_size(mirror->served) >= SERVED_LIMIT)
        json_object_clear(mirror->served);
    json_object_set_new(mirror->served, host, json_true());
}

bool cookie_mirror_lacks(struct cookie_mirror *mirror, const char *host) {
    if (!json_object_size(mirror->waiting) || json_object_get(mirror->served, host))
        return false;
    json_auto_t *picked = cookie_mirror_pick(mirror, host);
    if (!json_array_size(picked))
        cookie_mirror_note_served(mirror, host);
    return json_array_size(picked) > 0;
}

struct update {
    struct cookie_mirror *mirror;
    json_t *before;
    json_t *sizes, *turnover; /* by site: how many it has, and how many came or went */
    size_t all_turnover;
    json_t *unexpected; /* those that came without having waited, by likeness */
    void (*on_change)(void *user, enum cookie_change change, const char *identity, json_t *cookie);
    void *user;
};

static char *likeness(const json_t *cookie) {
    return memory_format("%s;%s;%s", json_text_or(cookie, "name", ""),
                         json_text_or(cookie, "value", ""), cookie_site(cookie));
}

static void count_turnover(struct update *update, const json_t *cookie) {
    count(update->turnover, cookie);
    update->all_turnover++;
}

static void take_held(struct update *update, const char *identity, json_t *cookie) {
    const json_t *held = json_object_get(update->before, identity);
    const json_t *known = held ?: json_object_get(update->mirror->waiting, identity);
    count(update->sizes, cookie);
    if (!held)
        count_turnover(update, cookie);
    if (!known) {
        AUTO_FREE char *key = likeness(cookie);
        json_object_set(update->unexpected, key, cookie);
    }
    if (!json_equal(json_object_get(cookie, "value"), json_object_get(known, "value")))
        update->on_change(update->user, COOKIE_SET, identity, cookie);
    else if (held && !json_equal(cookie, held))
        update->on_change(update->user, COOKIE_RETOUCHED, identity, cookie);
    json_object_del(update->mirror->waiting, identity);
    json_object_del(update->before, identity);
}

/* Chromium escapes a path, and makes a cookie for ".localhost" host-only. */
static bool is_respelling(const json_t *waiting, const json_t *held) {
    const char *domain = json_text_or(waiting, "domain", "");
    if (!held || json_object_get(waiting, "partitionKey"))
        return false;
    if (!cookie_is_for_host(held, domain + (*domain == '.')))
        return false;
    if (json_equal(json_at(waiting, "path"), json_at(held, "path")))
        return *domain == '.';
    return strchr(json_text_or(held, "path", ""), '%') != NULL;
}

static void drop_respelled(struct update *update) {
    const char *identity;
    json_t *cookie;
    void *next;
    json_object_foreach_safe (update->mirror->waiting, next, identity, cookie) {
        AUTO_FREE char *key = likeness(cookie);
        if (!is_respelling(cookie, json_object_get(update->unexpected, key)))
            continue;
        update->on_change(update->user, COOKIE_RESPELLED, identity, cookie);
        json_object_del(update->mirror->waiting, identity);
    }
}

static bool was_evicted(const struct update *update, const json_t *cookie) {
    if (count_of(update->sizes, cookie) >= SITE_FULL &&
        count_of(update->turnover, cookie) >= SITE_TURNOVER)
        return true;
    return json_object_size(update->mirror->held) >= ALL_FULL &&
           update->all_turnover >= ALL_TURNOVER;
}

void cookie_mirror_update(struct cookie_mirror *mirror, const json_t *cookies,
                          void (*on_change)(void *user, enum cookie_change change,
                                            const char *identity, json_t *cookie),
                          void *user) {
    json_auto_t *before = mirror->held, *sizes = json_object(), *turnover = json_object(),
                *unexpected = json_object();
    struct update update = {mirror, before, sizes, turnover, 0, unexpected, on_change, user};
    const char *identity;
    json_t *cookie;
    mirror->held = cookie_list_by_identity(cookies);
    json_object_foreach (mirror->held, identity, cookie)
        take_held(&update, identity, cookie);
    if (json_object_size(unexpected))
        drop_respelled(&update);
    json_object_foreach (before, identity, cookie)
        count_turnover(&update, cookie);
    json_object_foreach (before, identity, cookie) {
        bool evicted = json_object_get(mirror->leaving, identity) || was_evicted(&update, cookie);
        if (evicted)
            cookie_mirror_add_waiting(mirror, identity, cookie);
        on_change(user, evicted ? COOKIE_EVICTED : COOKIE_REMOVED, identity, cookie);
    }
}
