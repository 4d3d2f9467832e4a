#include "orchestrator/session/seeding.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/tabs.h"

struct seeding {
    struct session *session;
    json_t *origins;
    size_t next;
    char tab[CDP_ID_SIZE];
};

static void stop(struct seeding *seeding, bool ok) {
    struct session *session = seeding->session;
    json_decref(seeding->origins);
    free(seeding);
    if (ok)
        session_step(session, SESSION_STARTING);
    else
        session_end(session, "launchFailed",
                    "the imported localStorage could not be written; import less of it, or use "
                    "`vitrine profile rollback`",
                    NULL);
}

/* Takes `params`. Goes on only if the step before went well. */
static void then(struct seeding *seeding, const struct cdp_message *reply, const char *method,
                 json_t *params, cdp_reply_fn *next) {
    if (reply && (reply->error.data || cdp_find(reply->result, "exceptionDetails").data)) {
        json_decref(params);
        stop(seeding, false);
    } else if (!cdp_call(seeding->session->pipe, seeding->tab, method, params, next, seeding)) {
        stop(seeding, false);
    }
}

static void history_cleared(void *user, const struct cdp_message *reply) {
    stop(user, !reply->error.data);
}

static void blank_again(void *user, const struct cdp_message *reply) {
    then(user, reply, "Page.resetNavigationHistory", NULL, history_cleared);
}

static void left(void *user, const struct cdp_message *reply) {
    struct seeding *seeding = user;
    cdp_call(seeding->session->pipe, seeding->tab, "Fetch.disable", NULL, NULL, NULL);
    then(seeding, reply, "Runtime.evaluate", json_pack("{ss}", "expression", "0"), blank_again);
}

static void visit_next(void *user, const struct cdp_message *reply);

static void arrived(void *user, const struct cdp_message *reply) {
    struct seeding *seeding = user;
    AUTO_FREE char *items =
        json_compact(json_at(json_array_get(seeding->origins, seeding->next++), "localStorage"));
    then(
        seeding, reply, "Runtime.evaluate",
        json_pack("{so}", "expression",
                  json_sprintf("for (const item of %s) localStorage.setItem(item.name, item.value)",
                               items)),
        visit_next);
}

static void visit_next(void *user, const struct cdp_message *reply) {
    struct seeding *seeding = user;
    const char *origin = json_text_at(json_array_get(seeding->origins, seeding->next), "origin");
    then(seeding, reply, "Page.navigate", json_pack("{ss}", "url", origin ? origin : "about:blank"),
         origin ? arrived : left);
}

void seeding_start(struct session *session, json_t *origins) {
    if (!json_array_size(origins))
        return;
    struct seeding *seeding = memory_new(sizeof *seeding);
    *seeding = (struct seeding){.session = session, .origins = json_incref(origins)};
    TEXT_SET(seeding->tab, tabs_session(session->tabs, NULL, 0));
    session_await(session, SESSION_STARTING);
    then(seeding, NULL, "Fetch.enable", NULL, visit_next);
}

bool seeding_event(struct session *session, const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    if (!event->session[0] || !text_equals(event->method, "Fetch.requestPaused"))
        return false;
    CDP_GET(event->params, "requestId", id);
    cdp_call(session->pipe, event->session, "Fetch.fulfillRequest",
             json_pack("{ss si s[{ss ss}] ss}", "requestId", id, "responseCode", 200,
                       "responseHeaders", "name", "Content-Type", "value", "text/html", "body", ""),
             NULL, NULL);
    return true;
}
