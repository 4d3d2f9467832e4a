#include "orchestrator/session/rotation.h"

#include "base/memory.h"
#include "identity/cookies/cookie.h"
#include "orchestrator/session/control.h"

#define PAST_LIMIT 10000  /* past it, the oldest value is forgotten */
#define REPORT_LIMIT 1000 /* cookies in one note; the others go with the next */

struct rotation {
    struct session *session;
    json_t *reported; /* by identity: each stored HttpOnly cookie, as the server last heard of it */
    json_t *news;     /* by identity */
    json_t *past;     /* hashes of their values so far */
    bool expected;
};

/* A stand-in can bring a used token back, which must not take the place of its successor. */
static bool is_new(struct rotation *rotation, const char *identity, const json_t *cookie) {
    AUTO_FREE char *both = memory_format("%s;%s", identity, json_text_or(cookie, "value", ""));
    struct digest hash = crypto_digest(span_of(both));
    if (json_object_get(rotation->past, hash.hex))
        return false;
    if (json_object_size(rotation->past) >= PAST_LIMIT)
        json_object_del(rotation->past, json_object_iter_key(json_object_iter(rotation->past)));
    json_object_set_new(rotation->past, hash.hex, json_true());
    return true;
}

void rotation_watch(struct rotation *rotation, const json_t *stored) {
    const char *identity;
    json_t *cookie;
    json_object_foreach ((json_t *)stored, identity, cookie) {
        if (!json_bool_or(cookie, "httpOnly", false))
            continue;
        json_object_set(rotation->reported, identity, cookie);
        is_new(rotation, identity, cookie);
        rotation->expected |= cookie_series_length(cookie) > 0;
    }
    if (rotation->expected)
        control_send(rotation->session->control,
                     json_pack("{ss sb}", "type", "rotated", "expected", true));
}

bool rotation_is_expected(const struct rotation *rotation) {
    return rotation->expected;
}

void rotation_note(struct rotation *rotation, const char *identity, json_t *cookie) {
    if (json_object_get(rotation->reported, identity) && json_bool_or(cookie, "httpOnly", false) &&
        is_new(rotation, identity, cookie))
        json_object_set(rotation->news, identity, cookie);
}

void rotation_report(struct rotation *rotation) {
    if (!json_object_size(rotation->news) || !control_has_server(rotation->session->control))
        return;
    json_t *list = json_array(), *cookie;
    const char *identity;
    void *next;
    json_object_foreach_safe (rotation->news, next, identity, cookie) {
        if (json_array_size(list) == REPORT_LIMIT)
            break;
        json_array_append_new(list, json_pack("{sO sO}", "before",
                                              json_object_get(rotation->reported, identity),
                                              "after", cookie));
        json_object_set(rotation->reported, identity, cookie);
        json_object_del(rotation->news, identity);
    }
    control_send(rotation->session->control,
                 json_pack("{ss so}", "type", "rotated", "cookies", list));
}

struct rotation *rotation_new(struct session *session) {
    struct rotation *rotation = memory_new(sizeof *rotation);
    *rotation = (struct rotation){session, json_object(), json_object(), json_object(), false};
    return rotation;
}

void rotation_free(struct rotation *rotation) {
    json_decref(rotation->reported);
    json_decref(rotation->news);
    json_decref(rotation->past);
    free(rotation);
}
