#include "orchestrator/session/steering.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/rules.h"
#include "cdp/scan.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/hand.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"

struct order {
    struct session *session;
    json_t *note;
    const char *key, *action;
    int tab;
    char cdp_session[CDP_ID_SIZE];
};

static struct order *order_keep(const struct order *order) {
    json_incref(order->note);
    return memcpy(memory_new(sizeof *order), order, sizeof *order);
}

static void order_free(struct order *order) {
    json_decref(order->note);
    free(order);
}

static void ask_browser(const struct order *order, const char *session, const char *method,
                        cdp_reply_fn *on_reply) {
    struct order *kept = order_keep(order);
    if (!cdp_call(order->session->pipe, session, method, NULL, on_reply, kept))
        order_free(kept); /* the session is ending, which answers for it */
}

static void targets_listed(void *user, const struct cdp_message *reply) {
    struct order *order = user;
    struct session *session = order->session;
    struct error err;
    json_auto_t *targets = cdp_parse(cdp_find(reply->result, "targetInfos"), &err);
    json_t *state = takeover_describe(session->takeover);
    json_object_update_new(state, tabs_describe(session->tabs, targets));
    control_answer(session->control, order->note, json_pack("{so}", "state", state));
    order_free(order);
}

void steering_answer(struct session *session, const json_t *asked) {
    ask_browser(&(struct order){.session = session, .note = (json_t *)asked}, NULL,
                "Target.getTargets", targets_listed);
}

/* Takes `params`. */
static void call(const struct order *order, const char *method, json_t *params) {
    cdp_call(order->session->pipe, order->cdp_session, method, params, NULL, NULL);
}

static void navigate(const struct order *order) {
    tabs_expect_navigation(order->session->tabs, order->tab);
    call(order, "Page.navigate", json_pack("{sO}", "url", json_at(order->note, "url")));
}

static void reload(const struct order *order) {
    tabs_expect_navigation(order->session->tabs, order->tab);
    call(order, "Page.reload", NULL);
}

static void audit_replay_read(void *user, const struct cdp_message *reply) {
    struct order *order = user;
    struct error err;
    json_auto_t *history = cdp_parse(reply->result, &err);
    int64_t index =
        json_int_or(history, "currentIndex", 0) + (text_equals(order->action, "back") ? -1 : 1);
    const json_t *entry =
        index < 0 ? NULL : json_array_get(json_at(history, "entries"), (size_t)index);
    if (entry) {
        tabs_expect_navigation(order->session->tabs, order->tab);
        call(order, "Page.navigateToHistoryEntry",
             json_pack("{sO}", "entryId", json_at(entry, "id")));
    }
    order_free(order);
}

static void travel(const struct order *order) {
    ask_browser(order, order->cdp_session, "Page.getNavigationHistory", audit_replay_read);
}

static void new_tab(const struct order *order) {
    tabs_open_beside(order->session->tabs, order->tab);
}

static void show_tab(const struct order *order) {
    call(order, "Page.bringToFront", NULL);
    tabs_show(order->session->tabs, order->tab);
}

static void close_tab(const struct order *order) {
    call(order, "Page.close", NULL);
}

static void answer_dialog(const struct order *order) {
    call(order, "Page.handleJavaScriptDialog",
         json_pack("{sb sO*}", "accept", json_bool_or(order->note, "accept", false), "promptText",
                   json_at(order->note, "text")));
}

static bool find_tab(struct order *order, struct error *err) {
    const struct tabs *tabs = order->session->tabs;
    bool for_dialog = text_equals(order->action, "dialog");
    order->tab = for_dialog ? tabs_with_dialog(tabs)
                            : (int)json_int_or(order->note, "tab", tabs_shown(tabs));
    if (for_dialog && !order->tab)
        return error_set(err, ERR_CONFLICT, "no dialog is open");
    TEXT_SET(order->cdp_session, tabs_cdp_session(tabs, order->tab));
    if (text_equals(order->action, "closeTab") && order->cdp_session[0] && tabs_count(tabs) == 1)
        return error_set(err, ERR_CONFLICT,
                         "this is the last tab; open another first, or end the session");
    return order->cdp_session[0] || text_equals(order->action, "newTab") ||
           error_set(err, ERR_NOT_FOUND, "there is no tab %d; it may have closed", order->tab);
}

static bool act(struct order *order, struct error *err) {
    static const struct {
        const char *action;
        void (*run)(const struct order *order);
    } acts[] = {
        {"navigate", navigate},  {"back", travel},          {"forward", travel},
        {"reload", reload},      {"newTab", new_tab},       {"showTab", show_tab},
        {"closeTab", close_tab}, {"dialog", answer_dialog},
    };
    struct session *session = order->session;
    struct span url = json_span(json_at(order->note, "url"));
    size_t i = 0;
    while (i < COUNT(acts) && !text_equals(acts[i].action, order->action))
        i++;
    if (i == COUNT(acts) || (acts[i].run == navigate && !cdp_url_may_open(url)))
        return error_set(err, ERR_INVALID, "this session's host cannot do that");
    if (!find_tab(order, err) ||
        !takeover_record(session->takeover, order->key, "control",
                         json_pack("{ss si so*}", "action", order->action, "tab", order->tab, "url",
                                   url.data ? session_url(session, url) : NULL),
                         err))
        return false;
    acts[i].run(order);
    return true;
}

static bool type_text(const struct order *order, struct error *err) {
    json_auto_t *params = json_pack("{sO}", "text", json_at(order->note, "text"));
    return hand_input(order->session, order->key, "Input.insertText", params) ||
           error_set(
               err, ERR_CONFLICT,
               "nothing was typed: this key does not have control, or the page takes no input");
}

void steering_receive(struct session *session, json_t *note) {
    struct order order = {.session = session,
                          .note = note,
                          .key = json_text_at(note, "key"),
                          .action = json_text_at(note, "action")};
    struct error err;
    bool ok = true, releases = text_equals(order.action, "release");
    if (session->state != SESSION_RUNNING)
        ok = error_set(&err, ERR_CONFLICT, "the session is not running");
    else if (releases)
        ok = takeover_release(session->takeover, order.key, note, &err);
    else if (text_equals(order.action, "take"))
        ok = takeover_take(session->takeover, order.key, json_bool_or(note, "force", false), &err);
    else if (text_equals(order.action, "type"))
        ok = type_text(&order, &err);
    else if (order.action)
        ok = act(&order, &err);
    if (!ok)
        control_refuse(session->control, note, &err);
    else if (!releases)
        steering_answer(session, note);
}
