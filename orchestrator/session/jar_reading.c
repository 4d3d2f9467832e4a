/* Brings the changes in each browser context to the jar; see jar.h. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/session/jar_state.h"
#include "orchestrator/session/rotation.h"
#include "orchestrator/session/series.h"
#include "orchestrator/session/stand_ins.h"

#define WRITE_TAKES_MS 300   /* at most, from a supplied response to its cookies */
#define JAR_BYTES (16 * MIB) /* past it, only HttpOnly cookies outlast an eviction */

struct taking {
    struct jar *jar;
    struct jar_context *context;
    json_t *evicted; /* identities of those that are not HttpOnly */
};

static void take_set(const struct taking *taking, const char *identity, json_t *cookie) {
    bool by_client = json_object_get(taking->context->by_client, identity) != NULL;
    if (!by_client && !series_follow(taking->jar, identity, cookie))
        return;
    jar_put(taking->jar, identity, cookie, by_client);
    stand_ins_follow(taking->jar, taking->context, identity, cookie);
    if (!by_client)
        rotation_note(taking->jar->rotation, identity, cookie);
}

/* One that has expired here may have been prolonged in another context, and is left to expire. */
static void take_removed(const struct taking *taking, const char *identity, const json_t *cookie) {
    struct jar_context *context = taking->context;
    if (!cookie_has_expired(cookie, clock_wall_ms() / 1000) ||
        json_equal(cookie, json_object_get(taking->jar->cookies, identity)))
        jar_remove(taking->jar, identity,
                   context->clearing || json_object_get(context->by_client, identity));
    json_object_del(context->by_client, identity);
}

/* Chromium holds some under another spelling of their domain or path, so they look new. */
static bool is_being_loaded(const struct jar_context *context, const json_t *cookie) {
    size_t index;
    json_t *loaded;
    json_array_foreach (context->loading, index, loaded)
        if (json_equal(json_object_get(loaded, "name"), json_object_get(cookie, "name")) &&
            json_equal(json_object_get(loaded, "value"), json_object_get(cookie, "value")) &&
            text_equals(cookie_site(loaded), cookie_site(cookie)))
            return true;
    return false;
}

static void log_change(const struct taking *taking, const json_t *cookie, bool is_removed) {
    struct jar *jar = taking->jar;
    const struct jar_context *context = taking->context;
    struct cookie_writer writer = cookie_causes_take(&jar->causes, context->id, cookie, is_removed);
    if (writer.cause == CAUSE_PAGE && !is_removed && is_being_loaded(context, cookie))
        writer.cause = CAUSE_LOADING;
    else if (is_removed && cookie_has_expired(cookie, clock_wall_ms() / 1000))
        writer = (struct cookie_writer){CAUSE_EXPIRY, ""};
    else if (is_removed && context->clearing)
        writer = jar->client;
    jar_log(jar, cookie, is_removed ? "removed" : "set", &writer);
}

static void take_change(void *user, enum cookie_change change, const char *identity,
                        json_t *cookie) {
    const struct taking *taking = user;
    switch (change) {
    case COOKIE_SET:
        jar_mark(taking->context->by_client, identity, stand_ins_was_written(taking->jar, cookie));
        log_change(taking, cookie, false);
        take_set(taking, identity, cookie);
        break;
    case COOKIE_RETOUCHED:
        take_set(taking, identity, cookie);
        break;
    case COOKIE_REMOVED:
        log_change(taking, cookie, true);
        take_removed(taking, identity, cookie);
        break;
    case COOKIE_RESPELLED:
        take_removed(taking, identity, cookie);
        break;
    case COOKIE_EVICTED: /* one that Vitrine takes out is back before a request needs it */
        if (!json_object_get(taking->context->mirror.leaving, identity))
            jar_log(taking->jar, cookie, "evicted", &(struct cookie_writer){CAUSE_EVICTION, ""});
        if (!json_bool_or(cookie, "httpOnly", false))
            json_array_append_new(taking->evicted, json_string(identity));
        break;
    }
}

/* A page can make cookies without end. */
static void limit_evicted(const struct taking *taking) {
    json_t *cookies = taking->jar->cookies, *identity;
    size_t index;
    if (!json_array_size(taking->evicted) ||
        (json_object_size(cookies) <= COOKIE_JAR_LIMIT &&
         json_dumpb(cookies, NULL, 0, JSON_COMPACT) <= JAR_BYTES))
        return;
    json_array_foreach (taking->evicted, index, identity) {
        json_object_del(taking->context->mirror.waiting, json_string_value(identity));
        json_object_del(taking->context->by_client, json_string_value(identity));
        jar_remove(taking->jar, json_string_value(identity), true);
    }
}

static bool take_cookies(struct jar *jar, struct jar_context *context, struct span result,
                         struct error *err) {
    struct digest digest = crypto_digest(result);
    if (text_equals(digest.hex, context->last_reading.hex))
        return true;
    json_auto_t *parsed = cdp_parse(result, err), *cookies = json_array(), *evicted = json_array();
    size_t index;
    json_t *given;
    json_array_foreach (json_object_get(parsed, "cookies"), index, given)
        json_array_append_new(cookies, cookie_normalise(given, err));
    if (!parsed)
        return false;
    struct taking taking = {jar, context, evicted};
    context->last_reading = digest;
    cookie_mirror_update(&context->mirror, cookies, take_change, &taking);
    limit_evicted(&taking);
    return true;
}

struct reading {
    struct jar *jar;
    int awaited;
    int64_t covers_ms; /* every context has had what was written before then; else 0 */
    struct error failure;
    void (*on_read)(void *user, const struct error *failure);
    void *user;
};

struct reading_part {
    struct reading *whole;
    char context[CDP_ID_SIZE];
};

static void step(struct reading *reading) {
    if (--reading->awaited)
        return;
    struct error err;
    reading->jar->readings--;
    if (reading->covers_ms && !reading->failure.kind)
        cookie_causes_forget(&reading->jar->causes, reading->covers_ms);
    if (reading->jar->causes.count)
        jar_note_activity(reading->jar);
    rotation_report(reading->jar->rotation);
    if (!jar_save_changes(reading->jar, &err))
        reading->failure = err;
    if (reading->on_read)
        reading->on_read(reading->user, reading->failure.kind ? &reading->failure : NULL);
    free(reading);
}

static void cookies_read(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct reading_part *part = user;
    struct jar *jar = part->whole->jar;
    struct jar_context *context = jar_context(jar, part->context);
    struct error err = {ERR_UNAVAILABLE, "the browser did not give its cookies"};
    if (context && reply->error.data && context->id[0]) { /* it has been disposed of */
        LIST_REMOVE(context, link);
        jar_context_free(context);
    } else if (context && (reply->error.data || !take_cookies(jar, context, reply->result, &err))) {
        part->whole->failure = err;
    }
    step(part->whole);
}

static void read_part(struct reading *reading, const char *context) {
    struct reading_part *part = memory_new(sizeof *part);
    part->whole = reading;
    TEXT_SET(part->context, context);
    if (cdp_call(reading->jar->session->pipe, NULL, "Storage.getCookies",
                 json_pack("{ss*}", "browserContextId", *context ? context : NULL), cookies_read,
                 part)) {
        reading->awaited++;
        return;
    }
    error_set(&reading->failure, ERR_UNAVAILABLE, "the browser has gone");
    free(part);
}

void jar_read_context(struct jar *jar, const char *id,
                      void (*on_read)(void *user, const struct error *failure), void *user) {
    struct reading *reading = memory_new(sizeof *reading);
    *reading = (struct reading){jar, 1, id ? 0 : clock_steady_ms() - WRITE_TAKES_MS,
                                .on_read = on_read, .user = user};
    jar->readings++;
    const struct jar_context *context;
    LIST_FOREACH (context, &jar->contexts, link)
        if (!id || text_equals(context->id, id))
            read_part(reading, context->id);
    step(reading);
}

void jar_read(struct jar *jar, void (*on_read)(void *user, const struct error *failure),
              void *user) {
    jar_read_context(jar, NULL, on_read, user);
}
