#include "orchestrator/session/control.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/text.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/profile.h"
#include "orchestrator/session/steering.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/uploads.h"
#include "orchestrator/session/usage.h"
#include "orchestrator/session/viewers.h"

/* Time for the last notes to leave. Nothing else may keep the process alive. */
#define EXIT_MS 2000

struct control {
    struct session *session;
    struct listener *listener;
    struct channel *channel;
    struct timer *exit;
};

/* A connection that has not yet said what it is. */
struct caller {
    struct control *control;
    struct channel *channel;
};

void control_send(struct control *control, json_t *note) {
    channel_send_note(control->channel, note);
}

void control_answer(struct control *control, const json_t *asked, json_t *answer) {
    json_put(answer, "type", json_string("answer"));
    json_object_set(answer, "ask", json_object_get(asked, "ask"));
    control_send(control, answer);
}

void control_refuse(struct control *control, const json_t *asked, const struct error *why) {
    control_answer(control, asked,
                   json_pack("{si so}", "kind", why->kind, "message", json_clean(why->message)));
}

bool control_has_server(const struct control *control) {
    return control->channel != NULL;
}

static void revoke_key(struct session *session, const char *key) {
    viewers_close(session->viewers, key);
    takeover_revoke(session->takeover, key);
}

static void on_note(void *user, const char *type, json_t *note) {
    struct control *control = user;
    struct session *session = control->session;
    if (text_equals(type, "launch"))
        session_launch(session, json_object_get(note, "plan"));
    else if (text_equals(type, "begin"))
        session_begin(session, note);
    else if (text_equals(type, "end"))
        session_end(session, json_text_or(note, "reason", "released"),
                    json_text_at(note, "message"), json_text_at(note, "key"));
    else if (text_equals(type, "report"))
        control_answer(
            control, note,
            json_pack("{so sO}", "usage", usage_report(session->usage), "files", session->files));
    else if (text_equals(type, "upload"))
        uploads_receive(session->uploads, note);
    else if (text_equals(type, "screen"))
        viewers_show_screen(session->viewers, note);
    else if (text_equals(type, "steer"))
        steering_receive(session, note);
    else if (text_equals(type, "decide"))
        approvals_decide(session->approvals, note);
    else if (text_equals(type, "keyRevoked"))
        revoke_key(session, json_text_or(note, "key", ""));
    else if (text_equals(type, "saved"))
        profile_log_save(session->profile, json_object_get(note, "save"));
    else if (text_equals(type, "checkpointed"))
        profile_checkpointed(session->profile, note);
}

static void on_server_gone(void *user) {
    struct control *control = user;
    control->channel = NULL;
    if (control->session->state < SESSION_RUNNING)
        session_end(control->session, "serverStopped", NULL, NULL);
}

static void on_greeting(void *user, const char *type, json_t *note) {
    static const struct channel_events events = {on_note, NULL, NULL, on_server_gone};
    struct caller caller = *(struct caller *)user;
    struct control *control = caller.control;
    free(user);
    if (text_equals(type, "client")) {
        clients_accept(control->session->clients, caller.channel, note);
    } else if (text_equals(type, "viewer")) {
        viewers_accept(control->session->viewers, caller.channel, note);
    } else if (text_equals(type, "control") && control->listener) {
        channel_close(control->channel);
        control->channel = caller.channel;
        channel_hand_over(caller.channel, &events, control);
        notices_server_joined(control->session->notices);
        clients_resume(control->session->clients);
    } else {
        channel_close(caller.channel);
    }
}

static void on_accept(void *user, int fd) {
    static const struct channel_events events = {on_greeting, NULL, NULL, free};
    struct caller *caller = memory_new(sizeof *caller);
    caller->control = user;
    caller->channel = channel_new(caller->control->session->loop, fd, &events, caller);
}

static void stop_loop(void *user) {
    uv_stop(((struct control *)user)->session->loop);
}

struct control *control_new(struct session *session) {
    struct control *control = memory_new(sizeof *control);
    control->session = session;
    control->listener = listener_new(session->loop, SESSION_SOCKET_FD, on_accept, control);
    control->exit = timer_new(session->loop, stop_loop, control);
    return control;
}

void control_finish(struct control *control) {
    listener_free(control->listener);
    control->listener = NULL;
    channel_finish(control->channel);
    control->channel = NULL;
    timer_start(control->exit, EXIT_MS);
    timer_unref(control->exit);
}

void control_free(struct control *control) {
    timer_free(control->exit);
    free(control);
}
