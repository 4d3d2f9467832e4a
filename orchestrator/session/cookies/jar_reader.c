#include "orchestrator/session/cookies/jar_reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"

#define AFTER_ACTIVITY_MS 500
#define AFTER_ACTIVITY_WITH_TOKEN_MS 100 /* until it is stored, other sessions get a dead token */
#define WRITER_INTERVAL_MS 2000          /* a script can set a cookie with no sign of it */
#define READINGS_AT_ONCE 2
#define WRITE_TAKES_MS 300   /* at most, from a supplied response to its cookies */
#define JAR_BYTES (16 * MIB) /* past it, only HttpOnly cookies outlast an eviction */

struct jar_reader {
    struct session *session;
    struct jar *jar;
    struct jar_file *file;
    struct cookie_placeholders *placeholders;
    struct remember_me *tokens;
    struct login_rotation *rotation;
    struct timer *soon, *regular;
    int readings;                  /* under way */
    char last_target[CDP_ID_SIZE]; /* of a client's command */
};

/* While one context's list is compared with its mirror. */
struct update {
    struct jar_reader *reader;
    struct jar_context *context;
    json_t *evicted; /* the identities of evicted cookies that are not HttpOnly */
};

static void take_set(const struct update *update, const char *identity, json_t *cookie) {
    struct jar_reader *reader = update->reader;
    bool is_by_client = json_object_get(update->context->by_client, identity) != NULL;
    if (!is_by_client && !remember_me_follow(reader->tokens, identity, cookie))
        return;
    jar_put(reader->jar, identity, cookie, is_by_client);
    cookie_placeholders_follow(reader->placeholders, update->context, identity, cookie);
    if (!is_by_client)
        login_rotation_note(reader->rotation, identity, cookie);
}

/* A cookie that has expired here may have been prolonged in another context, and then it stays. */
static void take_removed(const struct update *update, const char *identity, const json_t *cookie) {
    struct jar *jar = update->reader->jar;
    struct jar_context *context = update->context;
    bool is_by_client = context->is_clearing || json_object_get(context->by_client, identity);
    if (!cookie_has_expired(cookie, clock_wall_ms() / 1000) ||
        json_equal(cookie, json_object_get(jar->cookies, identity)))
        jar_remove(jar, identity, is_by_client);
    json_object_del(context->by_client, identity);
}

/* Chromium holds some cookies under another spelling of their domain or path, so they look new. */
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

static void log_change(const struct update *update, const json_t *cookie, bool is_removed) {
    struct jar *jar = update->reader->jar;
    const struct jar_context *context = update->context;
    struct cookie_writer writer = cookie_causes_take(&jar->causes, context->id, cookie, is_removed);
    if (writer.cause == CAUSE_PAGE && !is_removed && is_being_loaded(context, cookie))
        writer.cause = CAUSE_LOADING;
    else if (is_removed && cookie_has_expired(cookie, clock_wall_ms() / 1000))
        writer = (struct cookie_writer){CAUSE_EXPIRY, ""};
    else if (is_removed && context->is_clearing)
        writer = jar->client;
    jar_log(jar, cookie, is_removed ? "removed" : "set", &writer);
}

static void on_change(void *user, enum cookie_change change, const char *identity, json_t *cookie) {
    const struct update *update = user;
    struct jar_reader *reader = update->reader;
    switch (change) {
    case COOKIE_SET:
        jar_mark(update->context->by_client, identity,
                 cookie_placeholders_was_written(reader->placeholders, cookie));
        log_change(update, cookie, false);
        take_set(update, identity, cookie);
        break;
    case COOKIE_RETOUCHED:
        take_set(update, identity, cookie);
        break;
    case COOKIE_REMOVED:
        log_change(update, cookie, true);
        take_removed(update, identity, cookie);
        break;
    case COOKIE_RESPELLED:
        take_removed(update, identity, cookie);
        break;
    case COOKIE_EVICTED:
        /* A cookie that the loader takes out is back before a request needs it. */
        if (!json_object_get(update->context->mirror.leaving, identity))
            jar_log(reader->jar, cookie, "evicted", &(struct cookie_writer){CAUSE_EVICTION, ""});
        if (!json_bool_or(cookie, "httpOnly", false))
            json_array_append_new(update->evicted, json_string(identity));
        break;
    }
}

/* The jar keeps evicted cookies only while it has room, since a page can make them without end. */
static void limit_evicted(const struct update *update) {
    struct jar *jar = update->reader->jar;
    if (!json_array_size(update->evicted))
        return;
    if (json_object_size(jar->cookies) <= COOKIE_JAR_LIMIT &&
        json_dumpb(jar->cookies, NULL, 0, JSON_COMPACT) <= JAR_BYTES)
        return;
    size_t index;
    json_t *identity;
    json_array_foreach (update->evicted, index, identity) {
        json_object_del(update->context->mirror.waiting, json_string_value(identity));
        json_object_del(update->context->by_client, json_string_value(identity));
        jar_remove(jar, json_string_value(identity), true);
    }
}

static bool take_list(struct jar_reader *reader, struct jar_context *context, struct span result,
                      struct error *err) {
    struct digest digest = crypto_digest(result);
    if (text_equals(digest.hex, context->last_reading.hex))
        return true;
    json_auto_t *parsed = cdp_parse(result, err);
    if (!parsed)
        return false;
    json_auto_t *cookies = json_array(), *evicted = json_array();
    size_t index;
    json_t *listed;
    json_array_foreach (json_object_get(parsed, "cookies"), index, listed)
        json_array_append_new(cookies, cookie_normalise(listed, err));
    struct update update = {reader, context, evicted};
    context->last_reading = digest;
    cookie_mirror_update(&context->mirror, cookies, on_change, &update);
    limit_evicted(&update);
    return true;
}

static void read_soon(void *user) {
    struct jar_reader *reader = user;
    bool has_token = login_rotation_is_expected(reader->rotation);
    if (reader->session->state == SESSION_RUNNING)
        timer_ensure(reader->soon, has_token ? AFTER_ACTIVITY_WITH_TOKEN_MS : AFTER_ACTIVITY_MS);
}

struct reading {
    struct jar_reader *reader;
    int awaited;
    /* For a reading of every context: it finds whatever was written before this time. Else 0. */
    int64_t covers_steady_ms;
    struct error failure;
    void (*on_read)(void *user, const struct error *failure);
    void *user;
};

struct context_reading {
    struct reading *whole;
    char context[CDP_ID_SIZE];
};

static void step(struct reading *reading) {
    struct jar_reader *reader = reading->reader;
    if (--reading->awaited)
        return;
    reader->readings--;
    if (reading->covers_steady_ms && !reading->failure.kind)
        cookie_causes_forget(&reader->jar->causes, reading->covers_steady_ms);
    if (reader->jar->causes.count)
        read_soon(reader);
    login_rotation_report(reader->rotation);
    struct error err;
    if (!jar_file_save_changes(reader->file, &err))
        reading->failure = err;
    if (reading->on_read)
        reading->on_read(reading->user, reading->failure.kind ? &reading->failure : NULL);
    free(reading);
}

static void take_reply(struct reading *reading, struct jar_context *context,
                       const struct cdp_message *reply) {
    struct error err = {ERR_UNAVAILABLE, "the browser did not give its cookies"};
    if (reply->error.data && context->id[0]) /* it has been disposed of */
        jar_remove_context(context);
    else if (reply->error.data || !take_list(reading->reader, context, reply->result, &err))
        reading->failure = err;
}

static void on_listed(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct context_reading *part = user;
    struct jar_context *context = jar_find_context(part->whole->reader->jar, part->context);
    if (context)
        take_reply(part->whole, context, reply);
    step(part->whole);
}

static void read_context(struct reading *reading, const char *context) {
    struct context_reading *part = memory_new(sizeof *part);
    part->whole = reading;
    TEXT_SET(part->context, context);
    if (cdp_call(reading->reader->session->pipe, NULL, "Storage.getCookies",
                 jar_context_params(context), on_listed, part)) {
        reading->awaited++;
        return;
    }
    error_set(&reading->failure, ERR_UNAVAILABLE, "the browser has gone");
    free(part);
}

void jar_reader_read(struct jar_reader *reader, const char *context,
                     void (*on_read)(void *user, const struct error *failure), void *user) {
    struct reading *reading = memory_new(sizeof *reading);
    *reading = (struct reading){.reader = reader, .awaited = 1, .on_read = on_read, .user = user};
    if (!context)
        reading->covers_steady_ms = clock_steady_ms() - WRITE_TAKES_MS;
    reader->readings++;
    const struct jar_context *each;
    LIST_FOREACH (each, &reader->jar->contexts, link)
        if (!context || text_equals(each->id, context))
            read_context(reading, each->id);
    step(reading);
}

static void on_reading_due(void *user) {
    jar_reader_read(user, NULL, NULL, NULL);
}

static void on_regular_reading_due(void *user) {
    struct jar_reader *reader = user;
    jar_reader_read(reader, NULL, NULL, NULL);
    timer_start(reader->regular, WRITER_INTERVAL_MS);
}

/* A cookie bears no time of change. So what was done in one tab is read before work in another
 * begins. For tabs that work at once, the order of the changes is that of the readings. */
static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    struct jar_reader *reader = user;
    (void)err;
    if (!*command->target || text_equals(command->target, reader->last_target))
        return true;
    TEXT_SET(reader->last_target, command->target);
    if (jar_has_several_contexts(reader->jar) && reader->readings < READINGS_AT_ONCE)
        jar_reader_read(reader, NULL, NULL, NULL);
    return true;
}

static void on_activity(void *user, enum activity activity) {
    (void)activity;
    read_soon(user);
}

static void on_standby(void *user, bool is_beginning) {
    struct jar_reader *reader = user;
    if (!session_writes_profile(reader->session) || reader->session->state != SESSION_RUNNING)
        return;
    if (is_beginning) {
        timer_stop(reader->regular);
        jar_reader_read(reader, NULL, NULL, NULL);
    } else {
        timer_start(reader->regular, WRITER_INTERVAL_MS);
    }
}

struct jar_reader *jar_reader_new(struct session *session, struct jar *jar, struct jar_file *file,
                                  struct cookie_placeholders *placeholders,
                                  struct remember_me *tokens, struct login_rotation *rotation) {
    static const struct session_events session_events = {.on_activity = on_activity,
                                                         .on_standby = on_standby};
    static const struct jar_events jar_events = {.on_write_expected = read_soon};
    struct jar_reader *reader = memory_new(sizeof *reader);
    *reader = (struct jar_reader){session, jar, file, placeholders, tokens, .rotation = rotation};
    reader->soon = timer_new(session->loop, on_reading_due, reader);
    reader->regular = timer_new(session->loop, on_regular_reading_due, reader);
    session_subscribe(session, &session_events, reader);
    jar_subscribe(jar, &jar_events, reader);
    return reader;
}

static void start(void *user) {
    struct jar_reader *reader = user;
    if (session_writes_profile(reader->session))
        timer_start(reader->regular, WRITER_INTERVAL_MS);
}

static void stop(void *user) {
    struct jar_reader *reader = user;
    timer_stop(reader->soon);
    timer_stop(reader->regular);
}

static void destroy(void *user) {
    struct jar_reader *reader = user;
    timer_free(reader->soon);
    timer_free(reader->regular);
    free(reader);
}

const struct part jar_reader_part = {.start = start, .stop = stop, .free = destroy};
const struct command_handler jar_reader_commands = {.admit = admit};
