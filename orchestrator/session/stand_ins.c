#include "orchestrator/session/stand_ins.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"

#define PREFIX "VITRINE_COOKIE_"
#define TABLE_LIMIT 50000 /* of each table; past it, the oldest entry goes */
#define EXPECTED_MS 10000

static void put_bounded(json_t *table, const char *key, json_t *value) {
    if (json_object_size(table) >= TABLE_LIMIT)
        json_object_del(table, json_object_iter_key(json_object_iter(table)));
    json_object_set(table, key, value);
}

static char *stand_in_for(const struct jar_context *context) {
    return memory_format(PREFIX "%s", context && context->id[0] ? context->id : "default");
}

static struct digest key_of(const char *one, const char *other) {
    AUTO_FREE char *both = memory_format("%s;%s", one, other);
    return crypto_digest(span_of(both));
}

/* The browser's list may be newer than the last reading, on which a client's claim rests. */
static bool is_hidden(const struct jar *jar, const struct jar_context *context,
                      const char *identity, const json_t *listed) {
    const json_t *known = !context ? NULL
                                   : json_object_get(context->mirror.held, identity)
                                         ?: json_object_get(context->mirror.waiting, identity);
    bool same = json_equal(json_object_get(known, "value"), json_object_get(listed, "value"));
    return jar_hides(jar, context && same ? context->by_client : NULL, identity, listed);
}

void stand_ins_mask(struct jar *jar, const struct jar_context *context, json_t *cookies) {
    AUTO_FREE char *stand_in = stand_in_for(context);
    size_t index;
    json_t *listed;
    json_array_foreach (cookies, index, listed) {
        struct error err;
        if (!jar_hides(jar, NULL, "", listed))
            continue;
        json_auto_t *cookie = cookie_normalise(listed, &err);
        AUTO_FREE char *identity = cookie_identity(cookie);
        if (!is_hidden(jar, context, identity, listed))
            continue;
        if (cookie)
            put_bounded(jar->stood_in, key_of(stand_in, identity).hex, cookie);
        size_t size = json_string_length(json_at(listed, "name")) + strlen(stand_in);
        json_put(listed, "value", json_string(stand_in));
        json_put(listed, "size", json_integer((json_int_t)size));
    }
}

void stand_ins_follow(struct jar *jar, const struct jar_context *context, const char *identity,
                      json_t *cookie) {
    AUTO_FREE char *stand_in = stand_in_for(context);
    struct digest key = key_of(stand_in, identity);
    if (json_object_get(jar->stood_in, key.hex) &&
        jar_hides(jar, context->by_client, identity, cookie))
        json_object_set(jar->stood_in, key.hex, cookie);
}

static void add_to(json_t *index, const json_t *cookie, const char *site) {
    AUTO_FREE char *key = memory_format("%s;%s", json_text_or(cookie, "name", ""), site);
    if (!json_object_get(index, key))
        json_object_set_new(index, key, json_array());
    json_array_append(json_object_get(index, key), (json_t *)cookie);
}

static void index_hidden(const struct jar *jar, const struct jar_context *context, json_t *cookies,
                         json_t *index) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (cookies, identity, cookie) {
        if (!jar_hides(jar, context->by_client, identity, cookie))
            continue;
        add_to(index, cookie, cookie_site(cookie));
        add_to(index, cookie, ""); /* for a scope whose domain is not known */
    }
}

json_t *stand_ins_index(const struct jar *jar, const struct jar_context *context) {
    json_t *index = json_object();
    const struct jar_context *each;
    LIST_FOREACH (each, &jar->contexts, link) {
        if (context && each != context)
            continue;
        index_hidden(jar, each, each->mirror.held, index);
        index_hidden(jar, each, each->mirror.waiting, index);
    }
    return index;
}

/* Beside a hidden cookie, one of the same name would hide it from the site just as well. */
bool stand_ins_allow(struct jar *jar, const json_t *index, const json_t *scope) {
    AUTO_FREE char *key =
        memory_format("%s;%s", json_text_or(scope, "name", ""), cookie_site(scope));
    size_t at;
    json_t *hidden;
    json_array_foreach (json_object_get(index, key), at, hidden) {
        if (cookie_scopes_overlap(scope, hidden)) {
            jar_log(jar, hidden, "protected", &jar->client);
            return false;
        }
    }
    return true;
}

bool stand_ins_is_one(const json_t *scope) {
    return text_starts(json_text_or(scope, "value", ""), PREFIX);
}

/* One from another session, as in a state file, stands for the present cookie. */
json_t *stand_ins_resolve(struct jar *jar, const struct jar_context *context, const json_t *param) {
    struct error err;
    json_auto_t *named = cookie_normalise(param, &err);
    AUTO_FREE char *identity = cookie_identity(named);
    if (!named || !context || json_int_or(named, "expires", -1) == 1) /* Puppeteer's deletion */
        return NULL;
    json_t *cookie =
        json_object_get(jar->stood_in, key_of(json_text_at(named, "value"), identity).hex);
    const json_t *held = json_object_get(context->mirror.held, identity);
    if (!cookie && !held)
        cookie = json_object_get(jar->cookies, identity);
    if (!cookie || json_equal(json_object_get(cookie, "value"), json_object_get(held, "value")))
        return NULL;
    /* Else a client could tell whether it had guessed the value. */
    json_object_del(jar->expected,
                    key_of(json_text_at(cookie, "name"), json_text_at(cookie, "value")).hex);
    return cookie;
}

static struct digest key_of_scope(const json_t *scope) {
    return key_of(json_text_or(scope, "name", ""), json_text_or(scope, "value", ""));
}

void stand_ins_expect(struct jar *jar, json_t *scope) {
    struct digest key = key_of_scope(scope);
    json_auto_t *sites = json_incref(json_object_get(jar->expected, key.hex)) ?: json_object();
    put_bounded(jar->expected, key.hex, sites);
    json_auto_t *until = json_integer(clock_steady_ms() + EXPECTED_MS);
    put_bounded(sites, cookie_site(scope), until);
}

bool stand_ins_was_written(const struct jar *jar, const json_t *cookie) {
    const json_t *sites = json_object_get(jar->expected, key_of_scope(cookie).hex);
    const json_t *until = json_object_get(sites, cookie_site(cookie)) ?: json_object_get(sites, "");
    return json_integer_value(until) > clock_steady_ms();
}
