#include "orchestrator/server/sessions/session_record.h"

#include "base/clock.h"
#include "base/memory.h"

#define DAY_MS 86400000

static json_t *time_of(int64_t wall_ms) {
    return json_string(clock_format(wall_ms).text);
}

/* A request may give one side of the viewport alone, and the record shows both. */
static json_t *describe_browser_settings(const struct admitted *admitted) {
    json_t *settings = json_deep_copy(admitted->options->browser_settings);
    if (json_object_get(settings, "viewport")) {
        json_put(settings, "viewport.width", json_integer(admitted->launch.viewport.width));
        json_put(settings, "viewport.height", json_integer(admitted->launch.viewport.height));
    }
    return settings;
}

json_t *session_record_new(const char *id, const struct admitted *admitted) {
    const struct session_options *options = admitted->options;
    int64_t now_ms = clock_wall_ms(), expires_ms = now_ms + admitted->timeout_seconds * 1000;
    json_t *record =
        json_pack("{ss ss ss ss sn sb so sn sn so sb}", "id", id, "identity",
                  admitted->identity->name, "key", admitted->principal->name, "status", "PENDING",
                  "endReason", "sealed", false, "createdAt", time_of(now_ms), "startedAt",
                  "endedAt", "expiresAt", time_of(expires_ms), "keepAlive", options->keep_alive);
    json_object_set_new(record, "userMetadata", json_deep_copy(options->user_metadata));
    json_object_set_new(record, "browserSettings", describe_browser_settings(admitted));
    json_put(record, "usage", json_object());
    if (admitted->is_login)
        json_put(record, "login", json_true());
    if (!admitted->identity->policy->cdp.allow)
        json_put(record, "toolsOnly", json_true());
    if (options->rerun)
        json_put(record, "rerun",
                 json_pack("{so sb sb}", "session",
                           json_clean_span(
                               span_of(json_text_or(options->rerun->about, "session", "?")), 128),
                           "uploaded", options->rerun->is_uploaded, "repeat", options->repeat));
    int64_t days = admitted->identity->policy->recording.retention_days;
    if (days)
        json_put(record, "retainUntil", time_of(expires_ms + days * DAY_MS));
    json_object_set(record, "policyApplied", admitted->identity->applied);
    if (*admitted->principal->issuer)
        json_put(record, "keyIssuer", json_string(admitted->principal->issuer));
    return record;
}

void session_record_mark_started(json_t *record) {
    json_put(record, "status", json_string("RUNNING"));
    json_put(record, "startedAt", time_of(clock_wall_ms()));
}

void session_record_mark_sealed(json_t *record, const json_t *sealed) {
    static const char *const outcome[] = {"status",  "endReason", "endMessage", "startedAt",
                                          "endedAt", "usage",     "browser",    "files",
                                          "context", "sealed",    "archive",    "flags"};
    for (size_t i = 0; i < COUNT(outcome); i++)
        json_object_set(record, outcome[i], json_object_get(sealed, outcome[i]));
}

void session_record_mark_seal_failed(json_t *record, const struct error *failure) {
    json_put(record, "status", json_string("ERROR"));
    json_put(record, "endReason", json_string("sealFailed"));
    json_put(record, "endMessage", json_clean(failure->message));
}

json_t *session_ending_failure(const char *reason, const char *message) {
    return json_pack("{ss ss ss}", "status", "ERROR", "reason", reason, "message", message);
}

json_t *session_ending_crash(void) {
    return session_ending_failure("hostCrashed",
                                  "the session's host process or its machine stopped unexpectedly");
}

json_t *session_ending_at_limit(const struct limits *limits, enum limit limit) {
    AUTO_FREE char *message = limits_message(limits, limit);
    return session_ending_failure(limits_reason(limit), message);
}

void session_ending_add_loss(json_t *ending, const char *loss) {
    if (!text_equals(json_text_at(ending, "status"), "ERROR"))
        json_object_update_new(ending, session_ending_crash());
    const char *cause = json_text_or(ending, "message", "");
    if (!strstr(cause, loss)) /* a seal that failed is tried again with the same ending */
        json_put(ending, "message", json_sprintf("%s%s%s", cause, *cause ? "; " : "", loss));
}
