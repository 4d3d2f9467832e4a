#include "orchestrator/session/jar.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookie.h"
#include "orchestrator/session/handover.h"
#include "orchestrator/session/seeding.h"
#include "profiles/store.h"

#define AFTER_ACTIVITY_MS 500
#define WRITER_INTERVAL_MS 2000 /* a script can set a cookie with no sign of it */

struct jar {
    struct session *session;
    json_t *initial; /* the cookies that it started with */
    json_t *saved;   /* {cookies, origins}, as last written */
    json_t *seen;    /* for each context, "" being the default: its cookies by identity */
    json_t *refused; /* names of stored cookies that the browser would not take */
    struct timer *soon, *regular;
};

/* Setting a list of cookies in one context. */
struct filling {
    struct jar *jar;
    struct cdp_ticket *ticket; /* NULL for the default context */
    char context[CDP_ID_SIZE];
    size_t next;
};

static json_t *by_identity(const json_t *cookies) {
    json_t *map = json_object(), *cookie;
    size_t index;
    json_array_foreach (cookies, index, cookie) {
        AUTO_FREE char *identity = cookie_identity(cookie);
        json_object_set(map, identity, cookie);
    }
    return map;
}

static void filled(struct filling *filling) {
    struct jar *jar = filling->jar;
    json_object_set_new(jar->seen, filling->context, by_identity(jar->initial));
    if (filling->ticket)
        cdp_ticket_reply(filling->ticket, json_pack("{ss}", "browserContextId", filling->context),
                         NULL);
    else
        session_step(jar->session, SESSION_STARTING);
    free(filling);
}

static void set_cookies(struct filling *filling, json_t *cookies, cdp_reply_fn *on_reply) {
    json_t *params = json_pack("{so ss*}", "cookies", cookies, "browserContextId",
                               filling->context[0] ? filling->context : NULL);
    if (!cdp_call(filling->jar->session->pipe, NULL, "Storage.setCookies", params, on_reply,
                  filling))
        filled(filling);
}

/* One bad cookie fails a whole list, so then they go one at a time. */
static void one_set(void *user, const struct cdp_message *reply) {
    struct filling *filling = user;
    struct jar *jar = filling->jar;
    if (filling->next && reply->error.data && !filling->ticket)
        json_array_append(jar->refused,
                          json_at(json_array_get(jar->initial, filling->next - 1), "name"));
    if ((!filling->next && !reply->error.data) || filling->next == json_array_size(jar->initial))
        filled(filling);
    else
        set_cookies(filling, json_pack("[O]", json_array_get(jar->initial, filling->next++)),
                    one_set);
}

void jar_fill_context(struct jar *jar, const char *context, struct cdp_ticket *ticket) {
    struct filling *filling = memory_new(sizeof *filling);
    *filling = (struct filling){jar, ticket, "", 0};
    TEXT_SET(filling->context, context);
    if (json_array_size(jar->initial))
        set_cookies(filling, json_incref(jar->initial), one_set);
    else
        filled(filling);
}

bool jar_restore(struct jar *jar, struct error *err) {
    struct session *session = jar->session;
    struct vault_key key;
    if (vault_key_from_json(json_at(session->terms, "profile.jarKey"), &key)) {
        AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_STORED_JAR, O_RDONLY, err);
        json_t *stored = fd < 0 ? NULL : vault_read_json(fd, &key, STORE_JAR, err);
        if (!stored)
            return false;
        json_decref(jar->saved);
        jar->saved = stored;
    }
    jar->initial = cookie_list_storable(json_object_get(jar->saved, "cookies"), session->policy,
                                        clock_wall_ms() / 1000);
    session_await(session, SESSION_STARTING);
    jar_fill_context(jar, NULL, NULL);
    seeding_start(session, json_object_get(jar->saved, "origins"));
    return true;
}

static bool encrypt_saved(void *user, int fd, struct error *err) {
    const struct jar *jar = user;
    struct vault_key key;
    vault_key_from_json(json_at(jar->session->terms, "profile.writeKey"), &key);
    return vault_write_json(fd, &key, STORE_JAR, jar->saved, err);
}

static bool write_out(struct jar *jar, struct error *err) {
    return !json_at(jar->session->terms, "profile.writeKey") ||
           file_replace_unsynced(SESSION_FOLDER_FD, HANDOVER_NEW_JAR, encrypt_saved, jar, err);
}

const json_t *jar_origins(const struct jar *jar) {
    return json_object_get(jar->saved, "origins");
}

bool jar_put_origins(struct jar *jar, json_t *origins, struct error *err) {
    json_put(jar->saved, "origins", origins);
    return write_out(jar, err);
}

bool jar_forget_origins(struct jar *jar, struct error *err) {
    return jar_put_origins(jar, json_array(), err);
}

static void log_cookie(struct jar *jar, const json_t *cookie, const char *change) {
    session_log(jar->session, &(struct action){"page", NULL, "browser", "cookie"},
                json_pack("{ss so so}", "change", change, "name",
                          json_clean_span(json_span(json_at(cookie, "name")), 200), "domain",
                          json_deep_copy(json_at(cookie, "domain"))));
}

static void log_changes(struct jar *jar, const char *context, const json_t *cookies) {
    json_t *before = json_object_get(jar->seen, context), *now = by_identity(cookies), *cookie;
    const char *identity;
    json_object_foreach (now, identity, cookie)
        if (!json_equal(json_at(cookie, "value"),
                        json_at(json_object_get(before, identity), "value")))
            log_cookie(jar, cookie, "set");
    json_object_foreach (before, identity, cookie)
        if (!json_object_get(now, identity))
            log_cookie(jar, cookie, "removed");
    json_object_set_new(jar->seen, context, now);
}

struct reading {
    struct jar *jar;
    char context[CDP_ID_SIZE];
    void (*on_read)(void *user, const struct error *failure);
    void *user;
};

static bool take_cookies(struct jar *jar, const char *context, struct span result,
                         struct error *err) {
    json_auto_t *parsed = cdp_parse(result, err), *cookies = json_array();
    size_t index;
    json_t *given;
    json_array_foreach (json_object_get(parsed, "cookies"), index, given)
        json_array_append_new(cookies, cookie_normalise(given, err));
    if (!parsed)
        return false;
    log_changes(jar, context, cookies);
    if (*context)
        return true;
    json_auto_t *kept = cookie_list_storable(cookies, jar->session->policy, clock_wall_ms() / 1000);
    json_auto_t *before = json_incref(json_object_get(jar->saved, "cookies"));
    if (json_equal(kept, before))
        return true;
    json_object_set(jar->saved, "cookies", kept);
    if (write_out(jar, err))
        return true;
    json_object_set(jar->saved, "cookies", before); /* so that the next reading tries again */
    return false;
}

static void cookies_read(void *user, const struct cdp_message *reply) {
    struct reading *reading = user;
    struct error err = {ERR_UNAVAILABLE, "the browser did not give its cookies"};
    bool ok = reply && !reply->error.data &&
              take_cookies(reading->jar, reading->context, reply->result, &err);
    if (reply && reply->error.data && reading->context[0])
        json_object_del(reading->jar->seen, reading->context); /* it has been disposed of */
    if (reading->on_read)
        reading->on_read(reading->user, ok ? NULL : &err);
    free(reading);
}

static void read_context(struct reading wanted, const char *context) {
    struct reading *reading = memory_new(sizeof *reading);
    *reading = wanted;
    TEXT_SET(reading->context, context);
    if (!cdp_call(wanted.jar->session->pipe, NULL, "Storage.getCookies",
                  json_pack("{ss*}", "browserContextId", *context ? context : NULL), cookies_read,
                  reading))
        cookies_read(reading, NULL);
}

void jar_read(struct jar *jar, void (*on_read)(void *user, const struct error *failure),
              void *user) {
    const char *context;
    json_t *cookies;
    json_object_foreach (jar->seen, context, cookies)
        if (*context)
            read_context((struct reading){.jar = jar}, context);
    read_context((struct reading){jar, "", on_read, user}, "");
}

static void read_soon(void *user) {
    jar_read(user, NULL, NULL);
}

static void read_regularly(void *user) {
    struct jar *jar = user;
    jar_read(jar, NULL, NULL);
    timer_start(jar->regular, WRITER_INTERVAL_MS);
}

void jar_note_activity(struct jar *jar) {
    if (jar->session->state == SESSION_RUNNING)
        timer_ensure(jar->soon, AFTER_ACTIVITY_MS);
}

void jar_start(struct jar *jar) {
    const json_t *profile = json_object_get(jar->session->terms, "profile");
    if (json_int_or(profile, "version", 0))
        session_log(
            jar->session, &(struct action){"system", NULL, "relay", "profile.restore"},
            json_pack("{sO sO sI sO*}", "context", json_at(profile, "context"), "version",
                      json_at(profile, "version"), "cookies",
                      (json_int_t)(json_array_size(jar->initial) - json_array_size(jar->refused)),
                      "skipped", json_array_size(jar->refused) ? jar->refused : NULL));
    if (json_object_get(profile, "writeKey"))
        timer_start(jar->regular, WRITER_INTERVAL_MS);
}

void jar_stop(struct jar *jar) {
    timer_stop(jar->soon);
    timer_stop(jar->regular);
}

struct jar *jar_new(struct session *session) {
    struct jar *jar = memory_new(sizeof *jar);
    *jar = (struct jar){.session = session,
                        .saved = json_pack("{s[] s[]}", "cookies", "origins"),
                        .seen = json_object(),
                        .refused = json_array()};
    jar->soon = timer_new(session->loop, read_soon, jar);
    jar->regular = timer_new(session->loop, read_regularly, jar);
    return jar;
}

void jar_free(struct jar *jar) {
    json_decref(jar->initial);
    json_decref(jar->saved);
    json_decref(jar->seen);
    json_decref(jar->refused);
    timer_free(jar->soon);
    timer_free(jar->regular);
    free(jar);
}
