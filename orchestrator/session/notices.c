#include "orchestrator/session/notices.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/takeover.h"
#include "recorder/log/narrate.h"

struct notices {
    struct session *session;
    json_t *unsent;
    json_t *refusals; /* their sentences, as keys */
};

void notices_attention(struct notices *notices) {
    struct session *session = notices->session;
    json_t *note = takeover_describe(session->takeover);
    json_put(note, "type", json_string("attention"));
    json_put(note, "approvals", approvals_list(session->approvals));
    control_send(session->control, note);
}

static void send_unsent(struct notices *notices) {
    if (!control_has_server(notices->session->control))
        return;
    for (size_t i = 0; i < json_array_size(notices->unsent); i++)
        control_send(notices->session->control, json_incref(json_array_get(notices->unsent, i)));
    json_array_clear(notices->unsent);
}

static const char *event_for(const char *type, const json_t *fields) {
    if (text_equals(type, "approval"))
        return text_equals(json_text_at(fields, "verdict"), "wait") ? "approval.requested"
                                                                    : "approval.closed";
    if (text_equals(type, "handoff"))
        return json_at(fields, "change") ? NULL : "handoff.requested";
    return narrate_is_refusal(fields) ? "session.refusal" : NULL;
}

void notices_entry(struct notices *notices, const struct action *action, const json_t *fields) {
    const struct session *session = notices->session;
    const char *event = event_for(action->type, fields);
    bool is_refusal = text_equals(event, "session.refusal");
    if (!event || (is_refusal && json_object_size(notices->refusals) >= NOTICES_MAX_REFUSALS))
        return;
    json_auto_t *entry = json_pack("{sI ss sI ss ss* ss ss}", "seq", (json_int_t)session->log.seq,
                                   "time", clock_format(clock_wall_ms()).text, "ms",
                                   (json_int_t)session_ms(session), "actor", action->actor, "key",
                                   action->key, "source", action->source, "type", action->type);
    json_object_update_missing(entry, (json_t *)fields);
    json_object_del(entry, "body");
    json_object_del(entry, "params");
    AUTO_FREE char *sentence = narrate_entry(entry);
    if (is_refusal && json_object_get(notices->refusals, sentence))
        return;
    if (is_refusal)
        json_object_set_new(notices->refusals, sentence, json_true());
    if (json_array_size(notices->unsent) >= NOTICES_KEPT)
        json_array_remove(notices->unsent, 0);
    json_array_append_new(notices->unsent,
                          json_pack("{ss ss so sO}", "type", "event", "event", event, "summary",
                                    json_clean(sentence), "entry", entry));
    send_unsent(notices);
}

void notices_server_joined(struct notices *notices) {
    if (notices->session->state == SESSION_RUNNING)
        notices_attention(notices);
    send_unsent(notices);
}

struct notices *notices_new(struct session *session) {
    struct notices *notices = memory_new(sizeof *notices);
    *notices = (struct notices){session, json_array(), json_object()};
    return notices;
}

void notices_free(struct notices *notices) {
    json_decref(notices->unsent);
    json_decref(notices->refusals);
    free(notices);
}
