#include "orchestrator/session/cookies/login_rotation.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "identity/cookies/cookie.h"
#include "orchestrator/session/core/bounded_map.h"
#include "orchestrator/wire/messages.h"

#define MAX_PAST_VALUES 10000
#define COOKIES_PER_MESSAGE 1000 /* the others go with the next message */

struct login_rotation {
    struct server_channel *server;
    json_t *reported; /* by identity, each stored HttpOnly cookie as the server last heard of it */
    json_t *unreported; /* by identity */
    json_t *past;       /* as keys, the hashes of the values that those cookies have had */
    bool is_expected;
};

/* False if the cookie has had this value before. A client's placeholder can bring a used token
 * back, which must not take the place of its successor. */
static bool remember_value(struct login_rotation *rotation, const char *identity,
                           const json_t *cookie) {
    AUTO_FREE char *both = memory_format("%s;%s", identity, json_text_or(cookie, "value", ""));
    struct digest hash = crypto_digest(span_of(both));
    if (json_object_get(rotation->past, hash.hex))
        return false;
    bounded_map_put(rotation->past, hash.hex, json_true(), MAX_PAST_VALUES);
    return true;
}

void login_rotation_watch(struct login_rotation *rotation, json_t *stored) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (stored, identity, cookie) {
        if (!json_bool_or(cookie, "httpOnly", false))
            continue;
        json_object_set(rotation->reported, identity, cookie);
        remember_value(rotation, identity, cookie);
        rotation->is_expected |= cookie_series_length(cookie) > 0;
    }
    if (rotation->is_expected)
        server_channel_send(rotation->server, MESSAGE_ROTATED, json_pack("{sb}", "expected", true));
}

bool login_rotation_is_expected(const struct login_rotation *rotation) {
    return rotation->is_expected;
}

void login_rotation_note(struct login_rotation *rotation, const char *identity, json_t *cookie) {
    if (!json_object_get(rotation->reported, identity) || !json_bool_or(cookie, "httpOnly", false))
        return;
    if (remember_value(rotation, identity, cookie))
        json_object_set(rotation->unreported, identity, cookie);
}

void login_rotation_report(struct login_rotation *rotation) {
    if (!json_object_size(rotation->unreported) || !server_channel_is_connected(rotation->server))
        return;
    json_t *list = json_array(), *cookie;
    const char *identity;
    void *next;
    json_object_foreach_safe (rotation->unreported, next, identity, cookie) {
        if (json_array_size(list) == COOKIES_PER_MESSAGE)
            break;
        json_t *before = json_object_get(rotation->reported, identity);
        json_array_append_new(list, json_pack("{sO sO}", "before", before, "after", cookie));
        json_object_set(rotation->reported, identity, cookie);
        json_object_del(rotation->unreported, identity);
    }
    server_channel_send(rotation->server, MESSAGE_ROTATED, json_pack("{so}", "cookies", list));
}

struct login_rotation *login_rotation_new(struct server_channel *server) {
    struct login_rotation *rotation = memory_new(sizeof *rotation);
    *rotation = (struct login_rotation){server, json_object(), json_object(), json_object(), false};
    return rotation;
}

static void destroy(void *user) {
    struct login_rotation *rotation = user;
    json_decref(rotation->reported);
    json_decref(rotation->unreported);
    json_decref(rotation->past);
    free(rotation);
}

const struct part login_rotation_part = {.free = destroy};
