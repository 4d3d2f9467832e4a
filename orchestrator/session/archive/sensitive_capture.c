#include "orchestrator/session/archive/sensitive_capture.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/bounded_map.h"

#define MAX_REMEMBERED 20000 /* a value that was forgotten is only noted again */

struct sensitive_capture {
    struct session *session;
    struct spooler *spooler;
    const struct masking *masking;
    const struct jar *jar;
    json_t *noted; /* as keys: the hashes of values and of whole headers */
};

static bool is_new(struct sensitive_capture *capture, struct span value) {
    if (!value.len)
        return false;
    struct digest hash = crypto_digest(value);
    if (json_object_get(capture->noted, hash.hex))
        return false;
    bounded_map_put(capture->noted, hash.hex, json_true(), MAX_REMEMBERED);
    return true;
}

/* Takes `values`. */
static void note(struct sensitive_capture *capture, const char *kind, json_t *values) {
    json_auto_t *own = values;
    if (json_array_size(own) || json_object_size(own))
        spooler_add_sensitive(capture->spooler, SPOOL_SENSITIVE, json_pack("{sO}", kind, own));
}

static void add_cookie(struct sensitive_capture *capture, struct span value, json_t *values) {
    if (is_new(capture, value))
        json_array_append_new(values, json_clean_span(value, 3 * value.len));
}

static void add_pair(struct sensitive_capture *capture, struct span pair, json_t *values) {
    struct span name = span_cut(&pair, '=');
    add_cookie(capture, span_trim(pair.data ? pair : name), values);
}

void sensitive_capture_headers(struct sensitive_capture *capture, const json_t *headers) {
    json_t *cookies = json_array(), *credentials = json_array(), *value;
    const char *name;
    json_object_foreach ((json_t *)headers, name, value) {
        struct span rest = json_span(value);
        if (!strcasecmp(name, "cookie")) {
            while (rest.len)
                add_pair(capture, span_cut(&rest, ';'), cookies);
        } else if (!strcasecmp(name, "set-cookie")) {
            for (struct span line; rest.len;) {
                line = span_cut(&rest, '\n');
                add_pair(capture, span_cut(&line, ';'), cookies);
            }
        } else if (strcasestr(name, "authorization") && is_new(capture, rest)) {
            json_array_append_new(credentials, json_pack("{ss sO}", "name", name, "value", value));
        }
    }
    note(capture, "cookies", cookies);
    note(capture, "headers", credentials);
}

/* This runs for every request and response, so it parses only the headers that matter. */
static void read_raw_headers(struct sensitive_capture *capture, struct span headers) {
    for (struct cdp_walk walk = cdp_walk_begin(headers); cdp_walk_next(&walk);) {
        char name[24];
        struct error err;
        cdp_string(walk.key, name, sizeof name);
        text_lower(name);
        if (!text_has_word("cookie set-cookie authorization", name) || !is_new(capture, walk.value))
            continue;
        json_auto_t *one = json_pack("{so*}", name, cdp_parse(walk.value, &err));
        sensitive_capture_headers(capture, one);
    }
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct sensitive_capture *capture = user;
    struct error err;
    (void)target;
    if (!spooler_keeps_sent(capture->spooler))
        return;
    if (text_ends(event->method, "ExtraInfo"))
        read_raw_headers(capture, cdp_find(event->params, "headers"));
    else if (text_equals(event->method, "Network.webSocketWillSendHandshakeRequest"))
        read_raw_headers(capture, cdp_find(event->params, "request.headers"));
    else if (text_equals(event->method, "Page.javascriptDialogClosed"))
        note(capture, "texts",
             json_pack("[o*]", cdp_parse(cdp_find(event->params, "userInput"), &err)));
}

static void on_cookie_put(void *user, const json_t *cookie) {
    struct sensitive_capture *capture = user;
    if (!spooler_keeps_sent(capture->spooler))
        return;
    json_t *values = json_array();
    add_cookie(capture, json_span(json_at(cookie, "value")), values);
    note(capture, "cookies", values);
}

static void on_report(void *user, const struct page_report *report) {
    struct sensitive_capture *capture = user;
    const json_t *field = report->fields;
    if (!text_has_word("typed set select value", report->type) ||
        !masking_reason(capture->masking, field))
        return;
    /* A page may fill a field that has no name with anything, and that makes it no secret. */
    if (text_equals(report->type, "value") &&
        text_equals(json_text_at(field, "sensitive"), "unnamed"))
        return;
    AUTO_FREE char *parameter = memory_format("parameter %s", json_text_or(field, "parameter", ""));
    if (json_string_length(json_at(field, "parameter")) && is_new(capture, span_of(parameter)))
        note(capture, "names", json_pack("[O]", json_at(field, "parameter")));
    if (!text_equals(report->type, "typed") && json_text_at(field, "text"))
        note(capture, "texts", json_pack("[O]", json_at(field, "text")));
}

static void on_typed(void *user, int64_t act, const char *run, const json_t *report) {
    spooler_add_sensitive(((struct sensitive_capture *)user)->spooler, SPOOL_TYPED,
                          json_pack("{sI ss ss sb}", "act", (json_int_t)act, "run", run, "text",
                                    json_text_or(report, "text", ""), "byKey",
                                    json_bool_or(report, "byKey", false)));
}

static void on_act_shown(void *user, int64_t act) {
    spooler_add_sensitive(((struct sensitive_capture *)user)->spooler, SPOOL_SHOWN,
                          json_pack("{sI}", "act", (json_int_t)act));
}

/* For a one-time code, what is used differs from what is stored. */
static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct sensitive_capture *capture = user;
    const char *name = json_text_at(entry->fields, "secret");
    json_t *used = name ? json_object_get(capture->session->secrets.used, name) : NULL;
    if (used && is_new(capture, json_span(used)))
        note(capture, "secrets", json_pack("{sO}", name, used));
}

static void start(void *user) {
    struct sensitive_capture *capture = user;
    const struct session *session = capture->session;
    if (!spooler_keeps_sent(capture->spooler))
        return;
    note(capture, "secrets", json_incref(session->config.secrets));
    if (session->plan.connect_token[0])
        note(capture, "texts", json_pack("[s]", session->plan.connect_token));
    json_t *values = json_array(), *cookie;
    const char *identity;
    json_object_foreach (capture->jar->cookies, identity, cookie)
        add_cookie(capture, json_span(json_at(cookie, "value")), values);
    note(capture, "cookies", values);
}

struct sensitive_capture *sensitive_capture_new(struct session *session, struct spooler *spooler,
                                                const struct masking *masking, struct tabs *tabs,
                                                struct observer *observer, struct typing *typing,
                                                struct jar *jar) {
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct observer_events observer_events = {.on_report = on_report};
    static const struct typing_events typing_events = {on_typed, on_act_shown};
    static const struct jar_events jar_events = {.on_put = on_cookie_put};
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    struct sensitive_capture *capture = memory_new(sizeof *capture);
    *capture = (struct sensitive_capture){session, spooler, masking, jar, json_object()};
    tabs_subscribe(tabs, &tabs_events, capture);
    observer_subscribe(observer, &observer_events, capture);
    typing_subscribe(typing, &typing_events, capture);
    jar_subscribe(jar, &jar_events, capture);
    journal_subscribe(session->journal, &journal_events, capture);
    return capture;
}

static void destroy(void *user) {
    struct sensitive_capture *capture = user;
    json_decref(capture->noted);
    free(capture);
}

const struct part sensitive_capture_part = {.start = start, .free = destroy};
