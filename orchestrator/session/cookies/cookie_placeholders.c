#include "orchestrator/session/cookies/cookie_placeholders.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/session/core/bounded_map.h"

#define PREFIX "VITRINE_COOKIE_"
#define MAP_LIMIT 50000
#define WRITE_ARRIVES_MS 10000 /* at the latest */

/* The keys of both maps are from key_of. */
struct cookie_placeholders {
    const struct jar *jar;
    json_t *originals; /* by placeholder and identity, the cookie as its context last had it */
    json_t *writes; /* by name and value, a map from the site to the time until which it counts */
};

static struct digest key_of(const char *one, const char *other) {
    AUTO_FREE char *both = memory_format("%s;%s", one, other);
    return crypto_digest(span_of(both));
}

static struct digest key_of_write(const json_t *cookie) {
    return key_of(json_text_or(cookie, "name", ""), json_text_or(cookie, "value", ""));
}

static char *placeholder_for(const struct jar_context *context) {
    return memory_format(PREFIX "%s", context && context->id[0] ? context->id : "default");
}

bool cookie_is_placeholder(const json_t *cookie) {
    return text_starts(json_text_at(cookie, "value"), PREFIX);
}

/* The browser's list may be newer than the last reading. That a client gave a value counts only if
 * the cookie still has that value. */
static bool is_hidden(const struct jar *jar, const struct jar_context *context,
                      const char *identity, const json_t *listed) {
    if (!context)
        return jar_hides(jar, NULL, identity, listed);
    const json_t *known = json_object_get(context->mirror.held, identity);
    if (!known)
        known = json_object_get(context->mirror.waiting, identity);
    bool is_same = json_equal(json_object_get(known, "value"), json_object_get(listed, "value"));
    return jar_hides(jar, is_same ? context->by_client : NULL, identity, listed);
}

void cookie_placeholders_insert(struct cookie_placeholders *placeholders,
                                const struct jar_context *context, json_t *cookies) {
    AUTO_FREE char *placeholder = placeholder_for(context);
    size_t index;
    json_t *listed;
    json_array_foreach (cookies, index, listed) {
        struct error err;
        if (!jar_hides(placeholders->jar, NULL, "", listed))
            continue;
        json_auto_t *cookie = cookie_normalise(listed, &err);
        AUTO_FREE char *identity = cookie_identity(cookie);
        if (!is_hidden(placeholders->jar, context, identity, listed))
            continue;
        if (cookie)
            bounded_map_put(placeholders->originals, key_of(placeholder, identity).hex,
                            json_incref(cookie), MAP_LIMIT);
        size_t size = json_string_length(json_at(listed, "name")) + strlen(placeholder);
        json_put(listed, "value", json_string(placeholder));
        json_put(listed, "size", json_integer((json_int_t)size));
    }
}

void cookie_placeholders_follow(struct cookie_placeholders *placeholders,
                                const struct jar_context *context, const char *identity,
                                json_t *cookie) {
    AUTO_FREE char *placeholder = placeholder_for(context);
    struct digest key = key_of(placeholder, identity);
    if (json_object_get(placeholders->originals, key.hex) &&
        jar_hides(placeholders->jar, context->by_client, identity, cookie))
        json_object_set(placeholders->originals, key.hex, cookie);
}

json_t *cookie_placeholders_resolve(struct cookie_placeholders *placeholders,
                                    const struct jar_context *context, const json_t *param) {
    struct error err;
    json_auto_t *named = cookie_normalise(param, &err);
    if (!named || !context)
        return NULL;
    if (json_int_or(named, "expires", -1) == 1) /* this is how Puppeteer deletes a cookie */
        return NULL;
    AUTO_FREE char *identity = cookie_identity(named);
    const json_t *held = json_object_get(context->mirror.held, identity);
    json_t *cookie = json_object_get(placeholders->originals,
                                     key_of(json_text_at(named, "value"), identity).hex);
    /* A placeholder from another session, as in a state file, stands for the present cookie. */
    if (!cookie && !held)
        cookie = json_object_get(placeholders->jar->cookies, identity);
    if (!cookie || json_equal(json_object_get(cookie, "value"), json_object_get(held, "value")))
        return NULL;
    /* If this value still counted as a client's, the client could tell that it had guessed it. */
    json_object_del(placeholders->writes, key_of_write(cookie).hex);
    return cookie;
}

void cookie_placeholders_note_write(struct cookie_placeholders *placeholders, const json_t *scope) {
    struct digest key = key_of_write(scope);
    if (!json_object_get(placeholders->writes, key.hex))
        bounded_map_put(placeholders->writes, key.hex, json_object(), MAP_LIMIT);
    bounded_map_put(json_object_get(placeholders->writes, key.hex), cookie_site(scope),
                    json_integer(clock_steady_ms() + WRITE_ARRIVES_MS), MAP_LIMIT);
}

bool cookie_placeholders_was_written(const struct cookie_placeholders *placeholders,
                                     const json_t *cookie) {
    const json_t *sites = json_object_get(placeholders->writes, key_of_write(cookie).hex);
    const json_t *until = json_object_get(sites, cookie_site(cookie));
    if (!until)
        until = json_object_get(sites, ""); /* the write's domain was not known */
    return json_integer_value(until) > clock_steady_ms();
}

struct cookie_placeholders *cookie_placeholders_new(struct jar *jar) {
    struct cookie_placeholders *placeholders = memory_new(sizeof *placeholders);
    *placeholders = (struct cookie_placeholders){jar, json_object(), json_object()};
    return placeholders;
}

static void destroy(void *user) {
    struct cookie_placeholders *placeholders = user;
    json_decref(placeholders->originals);
    json_decref(placeholders->writes);
    free(placeholders);
}

const struct part cookie_placeholders_part = {.free = destroy};
