#include "orchestrator/session/operator/server_events.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"
#include "recorder/log/flag.h"
#include "recorder/log/narrate.h"

#define MAX_UNSENT 1000  /* while no server is connected; past it the oldest goes */
#define MAX_REFUSALS 100 /* different ones, since a page can cause any number */
#define REFUSAL_EVENT "session.refusal"

struct server_events {
    struct session *session;
    struct server_channel *server;
    struct usage *usage;
    const struct file_log *files;
    const struct approvals *approvals;
    const struct takeover *takeover;
    json_t *unsent;
    json_t *flags;    /* each as flag_add_brief gives it */
    json_t *refusals; /* as keys, the sentences of those that have been reported */
};

static void send_attention(void *user) {
    struct server_events *events = user;
    json_t *fields = takeover_describe(events->takeover);
    json_put(fields, "approvals", approvals_list(events->approvals));
    json_object_set(fields, "flags", events->flags);
    server_channel_send(events->server, MESSAGE_ATTENTION, fields);
}

static void send_unsent(struct server_events *events) {
    if (!server_channel_is_connected(events->server))
        return;
    for (size_t i = 0; i < json_array_size(events->unsent); i++)
        server_channel_send(events->server, MESSAGE_EVENT,
                            json_incref(json_array_get(events->unsent, i)));
    json_array_clear(events->unsent);
}

/* The webhook's event for an entry, or NULL if it has none. */
static const char *event_for(const struct journal_entry *entry) {
    if (text_equals(entry->action->type, "approval")) {
        bool waits = text_equals(json_text_at(entry->fields, "verdict"), "wait");
        return waits ? "approval.requested" : "approval.closed";
    }
    if (text_equals(entry->action->type, "flag"))
        return MESSAGE_EVENT_FLAG;
    if (text_equals(entry->action->type, "handoff"))
        return json_at(entry->fields, "change") ? NULL : "handoff.requested";
    return narrate_is_refusal(entry->fields) ? REFUSAL_EVENT : NULL;
}

/* The entry as the log has it, but without a request's body or a command's parameters. */
static json_t *describe(const struct session *session, const struct journal_entry *entry) {
    const struct action *action = entry->action;
    json_t *json = json_pack("{sI ss sI ss ss* ss ss}", "seq", (json_int_t)entry->seq, "time",
                             clock_format(clock_wall_ms()).text, "ms",
                             (json_int_t)session_ms(session), "actor", action->actor, "key",
                             action->key, "source", action->source, "type", action->type);
    json_object_update_missing(json, (json_t *)entry->fields);
    json_object_del(json, "body");
    json_object_del(json, "params");
    return json;
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct server_events *events = user;
    const char *event = event_for(entry);
    bool is_refusal = text_equals(event, REFUSAL_EVENT);
    if (!event || (is_refusal && json_object_size(events->refusals) >= MAX_REFUSALS))
        return;
    json_auto_t *described = describe(events->session, entry);
    AUTO_FREE char *sentence = narrate_entry(described);
    if (text_equals(event, MESSAGE_EVENT_FLAG)) {
        flag_add_brief(events->flags, described);
        send_attention(events);
    }
    if (is_refusal) {
        if (json_object_get(events->refusals, sentence))
            return;
        json_object_set_new(events->refusals, sentence, json_true());
    }
    if (json_array_size(events->unsent) >= MAX_UNSENT)
        json_array_remove(events->unsent, 0);
    json_array_append_new(events->unsent, json_pack("{ss so sO}", "event", event, "summary",
                                                    json_clean(sentence), "entry", described));
    send_unsent(events);
}

static void on_server_connected(void *user) {
    struct server_events *events = user;
    if (events->session->state == SESSION_RUNNING)
        send_attention(events);
    send_unsent(events);
}

static void on_report_message(void *user, json_t *message) {
    struct server_events *events = user;
    server_channel_answer(events->server, message,
                          json_pack("{so sO}", "usage", usage_report(events->usage), "files",
                                    file_log_list(events->files)));
}

struct server_events *server_events_new(struct session *session, struct server_channel *server,
                                        struct usage *usage, const struct file_log *files,
                                        struct approvals *approvals, struct handoff *handoff,
                                        const struct takeover *takeover) {
    static const struct session_events session_events = {.on_control_changed = send_attention};
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    static const struct server_channel_events channel_events = {.on_connected =
                                                                    on_server_connected};
    static const struct approvals_events approvals_events = {.on_changed = send_attention};
    static const struct handoff_events handoff_events = {.on_changed = send_attention};
    struct server_events *events = memory_new(sizeof *events);
    *events = (struct server_events){session,  server,       usage,        files,        approvals,
                                     takeover, json_array(), json_array(), json_object()};
    session_subscribe(session, &session_events, events);
    journal_subscribe(session->journal, &journal_events, events);
    server_channel_subscribe(server, &channel_events, events);
    approvals_subscribe(approvals, &approvals_events, events);
    handoff_subscribe(handoff, &handoff_events, events);
    server_channel_on_message(server, MESSAGE_REPORT, on_report_message, events);
    return events;
}

static void destroy(void *user) {
    struct server_events *events = user;
    json_decref(events->unsent);
    json_decref(events->flags);
    json_decref(events->refusals);
    free(events);
}

const struct part server_events_part = {.free = destroy};
