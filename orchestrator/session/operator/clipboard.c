#include "orchestrator/session/operator/clipboard.h"

#include "base/memory.h"
#include "base/text.h"

#include <unistr.h>

#define TEXT_LIMIT (64 * KIB)
#define WAIT_MS 3000

struct clipboard {
    struct session *session;
    struct server_channel *server;
    const struct tabs *tabs;
    struct takeover *takeover;
    json_t *question; /* NULL while no copy is under way */
    int tab;
    struct timer *deadline;
};

static bool log_copy(struct clipboard *self, const char *key, struct span text, struct error *err) {
    if (!text.len)
        return error_set(err, ERR_CONFLICT, "nothing was copied; select text in the page first");
    if (text.len > TEXT_LIMIT)
        return error_set(err, ERR_TOO_LARGE, "the text is over 64 KiB; copy it in parts");
    json_int_t characters = (json_int_t)u8_mbsnlen((const uint8_t *)text.data, text.len);
    return takeover_log_act(self->takeover, key, "copy",
                            json_pack("{si sI}", "tab", self->tab, "characters", characters), err);
}

static void finish(struct clipboard *self, struct span text) {
    json_auto_t *question = take_json(&self->question);
    struct error err;
    timer_stop(self->deadline);
    if (log_copy(self, json_text_at(question, "key"), text, &err))
        server_channel_answer(
            self->server, question,
            json_pack("{s{so}}", "state", "text", json_clean_span(text, TEXT_LIMIT)));
    else
        server_channel_refuse(self->server, question, &err);
}

static void on_deadline(void *user) {
    finish(user, SPAN(""));
}

static void on_report(void *user, const struct page_report *report) {
    struct clipboard *self = user;
    if (self->question && text_equals(report->type, "copied") && report->target->tab == self->tab)
        finish(self, json_span(json_at(report->fields, "text")));
}

static bool refuse_by_policy(struct clipboard *self, const char *key, struct error *err) {
    static const char why[] = "the identity's policy sets clipboard.allow to false";
    json_t *fields = json_pack("{si ss}", "tab", tabs_shown_number(self->tabs), "refused", why);
    return takeover_log_act(self->takeover, key, "copy", fields, err) &&
           error_set(err, ERR_DENIED, "text cannot be copied out, because %s", why);
}

bool clipboard_copy(struct clipboard *self, json_t *message, struct error *err) {
    const char *key = json_text_at(message, "key");
    if (!takeover_check_holder(self->takeover, key, err))
        return false;
    if (!self->session->policy->clipboard.allow)
        return refuse_by_policy(self, key, err);
    /* CDP cannot read the clipboard, but page/takeover_aids.js can read a paste. */
    json_auto_t *params = json_pack("{ss ss s[ss]}", "type", "rawKeyDown", "key", "CrSel",
                                    "commands", "copy", "paste");
    const struct target *tab = tabs_shown(self->tabs);
    if (self->question || !tab ||
        !takeover_send_input(self->takeover, tab->session, "Input.dispatchKeyEvent", params))
        return error_set(err, ERR_CONFLICT, "the page is busy; try again");
    self->question = json_incref(message);
    self->tab = tab->tab;
    timer_start(self->deadline, WAIT_MS);
    return true;
}

struct clipboard *clipboard_new(struct session *session, struct server_channel *server,
                                const struct tabs *tabs, struct observer *observer,
                                struct takeover *takeover) {
    static const struct observer_events events = {.on_report = on_report};
    struct clipboard *self = memory_new(sizeof *self);
    *self = (struct clipboard){session, server, tabs, .takeover = takeover};
    self->deadline = timer_new(session->loop, on_deadline, self);
    observer_subscribe(observer, &events, self);
    return self;
}

static void stop(void *user) {
    timer_stop(((struct clipboard *)user)->deadline);
}

static void destroy(void *user) {
    struct clipboard *self = user;
    timer_free(self->deadline);
    json_decref(self->question);
    free(self);
}

const struct part clipboard_part = {.stop = stop, .free = destroy};
