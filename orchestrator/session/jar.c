#include "orchestrator/session/jar.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "orchestrator/session/cookie_commands.h"
#include "orchestrator/session/cookie_loading.h"
#include "orchestrator/session/jar_state.h"
#include "orchestrator/session/rotation.h"
#include "orchestrator/session/seeding.h"
#include "orchestrator/wire/handover.h"
#include "profiles/profile_folder.h"

#define AFTER_ACTIVITY_MS 500
#define AFTER_ACTIVITY_WITH_TOKEN_MS 100 /* until it is stored, other sessions get a dead token */
#define WRITER_INTERVAL_MS 2000          /* a script can set a cookie with no sign of it */
#define READINGS_AT_ONCE 2

struct jar_context *jar_context(const struct jar *jar, const char *id) {
    struct jar_context *context;
    LIST_FOREACH (context, &jar->contexts, link)
        if (text_equals(context->id, id))
            break;
    return context;
}

static void add_context(struct jar *jar, const char *id) {
    struct jar_context *context = memory_new(sizeof *context);
    TEXT_SET(context->id, id);
    cookie_mirror_init(&context->mirror, jar->cookies);
    context->by_client = json_copy(jar->by_client);
    LIST_INSERT_HEAD(&jar->contexts, context, link);
}

void jar_context_free(struct jar_context *context) {
    cookie_mirror_clear(&context->mirror);
    json_decref(context->by_client);
    json_decref(context->loading);
    free(context);
}

struct filling {
    struct jar *jar;
    struct cdp_ticket *ticket;
    char context[CDP_ID_SIZE];
};

static void filled(void *user) {
    AUTO_FREE struct filling *filling = user;
    cdp_ticket_reply(filling->ticket, json_pack("{ss}", "browserContextId", filling->context),
                     NULL);
}

static void fill(void *user, const struct error *failure) {
    (void)failure; /* the last reading stands */
    struct filling *filling = user;
    add_context(filling->jar, filling->context);
    cookie_loading_fill(filling->jar, filling->context, filled, filling);
}

void jar_fill_context(struct jar *jar, const char *context, struct cdp_ticket *ticket) {
    struct filling *filling = memory_new(sizeof *filling);
    *filling = (struct filling){jar, ticket, ""};
    TEXT_SET(filling->context, context);
    jar_read(jar, fill, filling);
}

static void restored(void *session) {
    session_step(session, SESSION_STARTING);
}

static bool mark_unsaved(struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_UNSAVED, O_WRONLY | O_CREAT, err);
    return fd >= 0;
}

bool jar_restore(struct jar *jar, struct error *err) {
    struct session *session = jar->session;
    struct vault_key key;
    if (vault_key_from_json(json_at(session->terms, "profile.jarKey"), &key)) {
        AUTO_FD int fd = file_open(SESSION_FOLDER_FD, HANDOVER_STORED_JAR, O_RDONLY, err);
        json_t *stored = fd < 0 ? NULL : vault_read_json(fd, &key, PROFILE_FOLDER_JAR, err);
        if (!stored)
            return false;
        json_decref(jar->saved);
        jar->saved = stored;
    }
    json_auto_t *initial = cookie_list_storable(json_object_get(jar->saved, "cookies"),
                                                session->policy, clock_wall_ms() / 1000);
    json_object_update_new(jar->cookies, cookie_list_by_identity(initial));
    jar->restored = json_object_size(jar->cookies);
    jar->changed = true;
    for (size_t i = 0; i < json_array_size(initial); i++)
        jar->has_series |= cookie_series_length(json_array_get(initial, i)) > 0;
    if (!json_at(session->terms, "profile.writeKey"))
        rotation_watch(jar->rotation, jar->cookies);
    else if (!mark_unsaved(err))
        return false;
    session_await(session, SESSION_STARTING);
    add_context(jar, "");
    cookie_loading_fill(jar, "", restored, session);
    seeding_start(session, json_object_get(jar->saved, "origins"));
    return true;
}

static bool encrypt_saved(void *user, int fd, struct error *err) {
    const struct jar *jar = user;
    struct vault_key key;
    vault_key_from_json(json_at(jar->session->terms, "profile.writeKey"), &key);
    return vault_write_json(fd, &key, PROFILE_FOLDER_JAR, jar->saved, err);
}

static bool write_out(struct jar *jar, struct error *err) {
    return !json_at(jar->session->terms, "profile.writeKey") ||
           file_replace_unsynced(SESSION_FOLDER_FD, HANDOVER_NEW_JAR, encrypt_saved, jar, err);
}

bool jar_forget_origins(struct jar *jar, struct error *err) {
    json_put(jar->saved, "origins", json_array());
    return write_out(jar, err);
}

bool jar_save_changes(struct jar *jar, struct error *err) {
    if (!jar->changed || !jar->session->start_steady_ms ||
        !json_at(jar->session->terms, "profile.writeKey"))
        return true;
    json_auto_t *all = cookie_list_of(jar->cookies);
    json_auto_t *kept = cookie_list_storable(all, jar->session->policy, clock_wall_ms() / 1000);
    json_auto_t *before = json_incref(json_object_get(jar->saved, "cookies"));
    json_object_set(jar->saved, "cookies", kept);
    jar->changed = !json_equal(kept, before) && !write_out(jar, err);
    if (jar->changed) /* so that the next reading tries again */
        json_object_set(jar->saved, "cookies", before);
    return !jar->changed;
}

void jar_log(struct jar *jar, const json_t *cookie, const char *change,
             const struct cookie_writer *writer) {
    session_log(jar->session,
                &(struct action){cookie_cause_actor(writer->cause),
                                 writer->key[0] ? writer->key : NULL, "browser", "cookie"},
                json_pack("{ss ss so so}", "change", change, "cause",
                          cookie_cause_name(writer->cause), "name",
                          json_clean_span(json_span(json_at(cookie, "name")), 200), "domain",
                          json_deep_copy(json_at(cookie, "domain"))));
}

void jar_expect(struct jar *jar, const struct cookie_writer *writer,
                const struct jar_context *context, json_t *scope) {
    cookie_causes_expect(&jar->causes, writer, context ? context->id : NULL, scope,
                         clock_steady_ms());
    jar_note_activity(jar);
}

bool jar_hides(const struct jar *jar, const json_t *by_client, const char *identity,
               const json_t *cookie) {
    return json_bool_or(cookie, "httpOnly", false) && !json_object_get(by_client, identity) &&
           !json_bool_or(jar->session->policy, "cookies.reveal", false);
}

static bool is_hidden(const struct jar *jar, const char *identity) {
    return jar_hides(jar, jar->by_client, identity, json_object_get(jar->cookies, identity));
}

void jar_mark(json_t *by_client, const char *identity, bool is_by_client) {
    if (is_by_client)
        json_object_set_new(by_client, identity, json_true());
    else
        json_object_del(by_client, identity);
}

void jar_put(struct jar *jar, const char *identity, json_t *cookie, bool by_client) {
    if (by_client && is_hidden(jar, identity))
        return;
    json_object_set(jar->cookies, identity, cookie);
    jar_mark(jar->by_client, identity, by_client);
    jar->changed = true;
}

void jar_remove(struct jar *jar, const char *identity, bool by_client) {
    if (by_client && is_hidden(jar, identity))
        return;
    json_object_del(jar->cookies, identity);
    json_object_del(jar->by_client, identity);
    jar->changed = true;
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
        timer_ensure(jar->soon, rotation_is_expected(jar->rotation) ? AFTER_ACTIVITY_WITH_TOKEN_MS
                                                                    : AFTER_ACTIVITY_MS);
}

/* Cookies bear no time of change. So what was done in one tab is read before work in another
 * begins. Of tabs that work at once, the order is that of the readings. */
void jar_note_command(struct jar *jar, const char *target) {
    const struct jar_context *first = LIST_FIRST(&jar->contexts);
    if (!*target || text_equals(target, jar->last_target))
        return;
    TEXT_SET(jar->last_target, target);
    if (first && LIST_NEXT(first, link) && jar->readings < READINGS_AT_ONCE)
        jar_read(jar, NULL, NULL);
}

void jar_start(struct jar *jar) {
    const json_t *profile = json_object_get(jar->session->terms, "profile");
    if (json_int_or(profile, "version", 0))
        session_log(jar->session, &(struct action){"system", NULL, "relay", "profile.restore"},
                    json_pack("{sO sO sI sO*}", "context", json_at(profile, "context"), "version",
                              json_at(profile, "version"), "cookies",
                              (json_int_t)(jar->restored - json_array_size(jar->refused)),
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
                        .cookies = json_object(),
                        .by_client = json_object(),
                        .saved = json_pack("{s[] s[]}", "cookies", "origins"),
                        .expected = json_object(),
                        .stood_in = json_object(),
                        .refused = json_array(),
                        .spent = json_object(),
                        .rotation = rotation_new(session)};
    STAILQ_INIT(&jar->servings);
    cookie_causes_init(&jar->causes);
    jar->soon = timer_new(session->loop, read_soon, jar);
    jar->regular = timer_new(session->loop, read_regularly, jar);
    jar->commands = cookie_commands_new(jar);
    return jar;
}

void jar_free(struct jar *jar) {
    for (struct jar_context *context = LIST_FIRST(&jar->contexts), *next; context; context = next) {
        next = LIST_NEXT(context, link);
        jar_context_free(context);
    }
    cookie_commands_free(jar->commands);
    rotation_free(jar->rotation);
    cookie_causes_clear(&jar->causes);
    json_decref(jar->cookies);
    json_decref(jar->by_client);
    json_decref(jar->saved);
    json_decref(jar->expected);
    json_decref(jar->stood_in);
    json_decref(jar->refused);
    json_decref(jar->spent);
    timer_free(jar->soon);
    timer_free(jar->regular);
    free(jar);
}
