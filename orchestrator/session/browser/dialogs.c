#include "orchestrator/session/browser/dialogs.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

#define KIND_LIMIT 20
#define LOGGED_TEXT_LIMIT 500
#define SHOWN_TEXT_LIMIT 2000

struct dialogs {
    struct session *session;
    const struct tabs *tabs;
    json_t *open; /* by the host's CDP session, as dialogs_describe gives them */
    struct subscribers subscribers;
};

void dialogs_subscribe(struct dialogs *dialogs, const struct dialogs_events *events, void *user) {
    subscribers_add(&dialogs->subscribers, events, user);
}

const struct target *dialogs_find_tab(const struct dialogs *dialogs) {
    const struct target *target = NULL;
    while ((target = tabs_next(dialogs->tabs, target)))
        if (target->is_tab && json_object_get(dialogs->open, target->session))
            break;
    return target;
}

json_t *dialogs_describe(const struct dialogs *dialogs) {
    const struct target *tab = dialogs_find_tab(dialogs);
    return tab ? json_object_get(dialogs->open, tab->session) : NULL;
}

void dialogs_dismiss_all(struct dialogs *dialogs) {
    struct session *session = dialogs->session;
    for (const struct target *target = NULL; (target = tabs_next(dialogs->tabs, target));) {
        if (json_object_del(dialogs->open, target->session) != 0)
            continue;
        journal_write(session->journal,
                      &(struct action){"system", NULL, "browser", "dialog.dismiss"},
                      json_pack("{si}", "tab", target->tab));
        cdp_call(session->pipe, target->session, "Page.handleJavaScriptDialog",
                 json_pack("{sb}", "accept", false), NULL, NULL);
    }
}

static void on_opening(struct dialogs *dialogs, const struct target *target, const json_t *params) {
    struct journal *journal = dialogs->session->journal;
    json_auto_t *kind = json_clean_span(json_span(json_at(params, "type")), KIND_LIMIT);
    struct span message = json_span(json_at(params, "message"));
    struct span default_text = json_span(json_at(params, "defaultPrompt"));
    journal_write(journal, &(struct action){"page", NULL, "browser", "dialog"},
                  json_pack("{si sO so}", "tab", target->tab, "kind", kind, "message",
                            journal_text(journal, message, LOGGED_TEXT_LIMIT)));
    json_object_set_new(dialogs->open, target->session,
                        json_pack("{si sO so so}", "tab", target->tab, "kind", kind, "message",
                                  journal_text(journal, message, SHOWN_TEXT_LIMIT), "defaultText",
                                  journal_text(journal, default_text, SHOWN_TEXT_LIMIT)));
    SUBSCRIBERS_EMIT(&dialogs->subscribers, dialogs_events, on_opened);
}

static void on_closed(struct dialogs *dialogs, const struct target *target, const json_t *params) {
    struct journal *journal = dialogs->session->journal;
    struct action action = journal_act(journal, "browser", "dialog.answer");
    json_t *fields = json_pack("{si ss}", "tab", target->tab, "answer",
                               json_bool_or(params, "result", false) ? "accepted" : "dismissed");
    if (json_string_length(json_at(params, "userInput"))) {
        json_put(fields, "masked", json_true());
        json_put(fields, "reason", json_string("a prompt does not say what it asks for"));
    }
    journal_write(journal, &action, fields);
    json_object_del(dialogs->open, target->session);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    if (!text_starts(event->method, "Page.javascriptDialog"))
        return;
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (text_equals(event->method, "Page.javascriptDialogOpening"))
        on_opening(user, target, params);
    else if (text_equals(event->method, "Page.javascriptDialogClosed"))
        on_closed(user, target, params);
}

static void on_target_detached(void *user, const struct target *target) {
    struct dialogs *dialogs = user;
    json_object_del(dialogs->open, target->session);
}

struct dialogs *dialogs_new(struct session *session, struct tabs *tabs) {
    static const struct tabs_events events = {.on_detached = on_target_detached,
                                              .on_target_event = on_target_event};
    struct dialogs *dialogs = memory_new(sizeof *dialogs);
    *dialogs = (struct dialogs){.session = session, .tabs = tabs, .open = json_object()};
    tabs_subscribe(tabs, &events, dialogs);
    return dialogs;
}

static void destroy(void *user) {
    struct dialogs *dialogs = user;
    json_decref(dialogs->open);
    free(dialogs);
}

const struct part dialogs_part = {.free = destroy};
