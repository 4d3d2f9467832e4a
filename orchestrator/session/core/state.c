#include "orchestrator/session/core/state.h"

#include "base/clock.h"
#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

void session_init(struct session *session, uv_loop_t *loop) {
    json_auto_t *empty_policy = json_object();
    *session = (struct session){.loop = loop};
    session->config.policy = policy_new(empty_policy);
    session->policy = session->config.policy;
    session->secrets.used = json_object();
    session->secrets.basic = json_object();
    crypto_random_hex(session->world, 32);
}

void session_clear(struct session *session) {
    cdp_pipe_free(session->pipe);
    cdp_relay_free(session->relay);
    sandbox_free(session->sandbox);
    launch_plan_clear(&session->plan);
    session_config_clear(&session->config);
    json_decref(session->secrets.used);
    json_decref(session->secrets.basic);
    free(session->ending.reason);
    free(session->ending.message);
    free(session->ending.key);
}

void session_subscribe(struct session *session, const struct session_events *events, void *user) {
    subscribers_add(&session->subscribers, events, user);
}

bool session_configure(struct session *session, const json_t *message, struct error *err) {
    struct session_config config;
    if (!session_config_from_json(message, &config, err))
        return false;
    session_config_clear(&session->config);
    session->config = config;
    session->policy = config.policy;
    session->secrets.allowed = config.policy->secrets;
    session->secrets.values = config.secrets;
    session->is_configured = true;
    SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_configured);
    return true;
}

void session_enter(struct session *session, enum session_state phase) {
    session->state = phase;
    session->awaited = 1;
}

void session_await(struct session *session, enum session_state phase) {
    if (session->state == phase)
        session->awaited++;
}

void session_step(struct session *session, enum session_state phase) {
    if (session->state != phase)
        return;
    session->awaited--;
    if (session->awaited == 0)
        SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_phase_done, phase);
}

static void replace_text(char **place, const char *text) {
    char *copy = text ? memory_text(text) : NULL;
    free(*place);
    *place = copy;
}

void session_replace_end_cause(struct session *session, const char *reason, const char *message) {
    replace_text(&session->ending.reason, reason);
    replace_text(&session->ending.message, message);
}

void session_end(struct session *session, const char *reason, const char *message,
                 const char *key) {
    if (session->state >= SESSION_ENDING)
        return;
    session_replace_end_cause(session, reason, message);
    replace_text(&session->ending.key, key);
    session_enter(session, SESSION_ENDING);
    SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_ending);
    session_step(session, SESSION_ENDING);
}

void session_add_end_message(struct session *session, const char *text) {
    AUTO_FREE char *cause = session->ending.message;
    session->ending.message = cause ? memory_format("%s; %s", cause, text) : memory_text(text);
}

const char *session_end_status(const struct session *session) {
    const char *reason = session->ending.reason;
    if (text_has_word("released clientClosed clientDropped browserClosed serverStopped", reason))
        return "COMPLETED";
    return text_has_word("timeout idle", reason) ? "TIMED_OUT" : "ERROR";
}

void session_note_activity(struct session *session, enum activity activity) {
    SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_activity, activity);
}

void session_note_standby(struct session *session, bool is_beginning) {
    SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_standby, is_beginning);
}

void session_set_holder(struct session *session, const char *key) {
    TEXT_SET(session->holder, key);
    session->holder_has_acted = false;
    cdp_relay_hold(session->relay, key != NULL);
    SUBSCRIBERS_EMIT(&session->subscribers, session_events, on_control_changed);
}

int64_t session_ms(const struct session *session) {
    return session->start_steady_ms ? clock_steady_ms() - session->start_steady_ms : 0;
}

const char *session_key(const struct session *session) {
    return session_config_key(&session->config);
}

const char *session_holder(const struct session *session) {
    return session->holder[0] ? session->holder : NULL;
}

const char *session_acting_holder(const struct session *session) {
    return session->holder_has_acted ? session_holder(session) : NULL;
}

bool session_writes_profile(const struct session *session) {
    return session->start_steady_ms && session->config.profile.has_write_key;
}

bool session_has_secrets(const struct session *session) {
    return session->policy->secrets.count > 0;
}

bool session_restricts_requests(const struct session *session) {
    return policy_judges_requests(session->policy) ||
           json_array_size(session->config.allowed_domains) > 0 || session_has_secrets(session);
}

bool session_is_rerun(const struct session *session) {
    return session_config_rerun(&session->config) != RERUN_NONE;
}

/* What a re-run receives is in an archive already. */
enum archive_mode session_archive_mode(const struct session *session) {
    enum archive_mode mode = session->policy->recording.archive;
    if (!session->config.spool_key.hex[0])
        return ARCHIVE_OFF;
    return mode == ARCHIVE_FULL && session_is_rerun(session) ? ARCHIVE_SENT : mode;
}
