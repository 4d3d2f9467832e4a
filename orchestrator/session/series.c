#include "orchestrator/session/series.h"

#include "identity/cookies/cookie.h"

#define SPENT_LIMIT 10000 /* past it, the oldest is forgotten */

static struct digest key_of(const json_t *cookie) {
    return crypto_digest(json_span(json_object_get(cookie, "value")));
}

static bool is_spent(const struct jar *jar, const json_t *cookie) {
    return cookie && json_object_get(jar->spent, key_of(cookie).hex);
}

static void hand_round(struct jar *jar, const char *identity, json_t *latest) {
    struct jar_context *context;
    LIST_FOREACH (context, &jar->contexts, link) {
        if (is_spent(jar, json_object_get(context->mirror.waiting, identity))) {
            cookie_mirror_add_waiting(&context->mirror, identity, latest);
        } else if (is_spent(jar, json_object_get(context->mirror.held, identity))) {
            jar_expect(jar, &(struct cookie_writer){CAUSE_LOADING, ""}, context, latest);
            cdp_call(jar->session->pipe, NULL, "Storage.setCookies",
                     json_pack("{s[O] ss*}", "cookies", latest, "browserContextId",
                               context->id[0] ? context->id : NULL),
                     NULL, NULL);
        }
    }
}

bool series_follow(struct jar *jar, const char *identity, json_t *cookie) {
    json_t *present = json_object_get(jar->cookies, identity);
    jar->has_series |= cookie_series_length(cookie) > 0;
    if (!cookie_continues_series(present, cookie) ||
        json_equal(json_object_get(present, "value"), json_object_get(cookie, "value")))
        return true;
    if (is_spent(jar, cookie)) {
        hand_round(jar, identity, present);
        return false;
    }
    if (json_object_size(jar->spent) >= SPENT_LIMIT)
        json_object_del(jar->spent, json_object_iter_key(json_object_iter(jar->spent)));
    json_object_set_new(jar->spent, key_of(present).hex, json_true());
    hand_round(jar, identity, cookie);
    return true;
}

bool series_is_shared(const struct jar *jar) {
    const struct jar_context *first = LIST_FIRST(&jar->contexts);
    return jar->has_series && first && LIST_NEXT(first, link);
}
