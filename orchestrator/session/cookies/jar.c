#include "orchestrator/session/cookies/jar.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

#define LOGGED_NAME_LIMIT 200

void jar_subscribe(struct jar *jar, const struct jar_events *events, void *user) {
    subscribers_add(&jar->subscribers, events, user);
}

void jar_add_context(struct jar *jar, const char *id) {
    struct jar_context *context = memory_new(sizeof *context);
    TEXT_SET(context->id, id);
    cookie_mirror_init(&context->mirror, jar->cookies);
    context->by_client = json_copy(jar->by_client);
    LIST_INSERT_HEAD(&jar->contexts, context, link);
}

void jar_remove_context(struct jar_context *context) {
    LIST_REMOVE(context, link);
    cookie_mirror_clear(&context->mirror);
    json_decref(context->by_client);
    json_decref(context->loading);
    free(context);
}

struct jar_context *jar_find_context(const struct jar *jar, const char *id) {
    struct jar_context *context;
    LIST_FOREACH (context, &jar->contexts, link)
        if (text_equals(context->id, id))
            break;
    return context;
}

bool jar_has_several_contexts(const struct jar *jar) {
    const struct jar_context *first = LIST_FIRST(&jar->contexts);
    return first && LIST_NEXT(first, link);
}

json_t *jar_context_params(const char *id) {
    return json_pack("{ss*}", "browserContextId", *id ? id : NULL);
}

bool jar_hides(const struct jar *jar, const json_t *by_client, const char *identity,
               const json_t *cookie) {
    if (jar->session->policy->cookies.reveal)
        return false;
    return json_bool_or(cookie, "httpOnly", false) && !json_object_get(by_client, identity);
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

void jar_put(struct jar *jar, const char *identity, json_t *cookie, bool is_by_client) {
    if (is_by_client && is_hidden(jar, identity))
        return;
    json_object_set(jar->cookies, identity, cookie);
    jar_mark(jar->by_client, identity, is_by_client);
    jar->is_changed = true;
    SUBSCRIBERS_EMIT(&jar->subscribers, jar_events, on_put, cookie);
}

void jar_remove(struct jar *jar, const char *identity, bool is_by_client) {
    if (is_by_client && is_hidden(jar, identity))
        return;
    json_object_del(jar->cookies, identity);
    json_object_del(jar->by_client, identity);
    jar->is_changed = true;
}

void jar_expect(struct jar *jar, const struct cookie_writer *writer,
                const struct jar_context *context, json_t *scope) {
    cookie_causes_expect(&jar->causes, writer, context ? context->id : NULL, scope,
                         clock_steady_ms());
    SUBSCRIBERS_EMIT(&jar->subscribers, jar_events, on_write_expected);
}

void jar_log(struct jar *jar, const json_t *cookie, const char *change,
             const struct cookie_writer *writer) {
    struct action action = {cookie_cause_actor(writer->cause), writer->key[0] ? writer->key : NULL,
                            "browser", "cookie"};
    journal_write(jar->session->journal, &action,
                  json_pack("{ss ss so sO}", "change", change, "cause",
                            cookie_cause_name(writer->cause), "name",
                            json_clean_span(json_span(json_at(cookie, "name")), LOGGED_NAME_LIMIT),
                            "domain", json_at(cookie, "domain")));
}

struct jar *jar_new(struct session *session) {
    struct jar *jar = memory_new(sizeof *jar);
    *jar = (struct jar){.session = session, .cookies = json_object(), .by_client = json_object()};
    cookie_causes_init(&jar->causes);
    return jar;
}

static void destroy(void *user) {
    struct jar *jar = user;
    for (struct jar_context *context = LIST_FIRST(&jar->contexts), *next; context; context = next) {
        next = LIST_NEXT(context, link);
        jar_remove_context(context);
    }
    cookie_causes_clear(&jar->causes);
    json_decref(jar->cookies);
    json_decref(jar->by_client);
    free(jar);
}

const struct part jar_part = {.free = destroy};
