/* How entries reach the action log, and what is kept out of them; see session.h. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/masking.h"
#include "orchestrator/session/notices.h"
#include "orchestrator/session/session.h"
#include "orchestrator/session/syncing.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/typing.h"
#include "orchestrator/session/usage.h"
#include "orchestrator/session/watchdog.h"

#define URL_LIMIT (2 * KIB)

/* Masks go on before the cut, which could otherwise leave the start of a secret. */
json_t *session_text(const struct session *session, struct span text, size_t limit) {
    json_auto_t *longer =
        json_pack("[o]", json_clean_span(text, limit + 3 * (size_t)REDACT_MAX_SECRET));
    masking_apply(session->masking, longer);
    return json_clean_span(json_span(json_array_get(longer, 0)), limit);
}

json_t *session_url(const struct session *session, struct span url) {
    json_auto_t *masked = url_for_log(url, session->masked_parameters);
    return session_text(session, json_span(masked), URL_LIMIT);
}

struct action session_act(const struct session *session, const char *source, const char *type) {
    const char *person = takeover_actor(session->takeover);
    return (struct action){person ? "operator" : "agent", person ? person : session_key(session),
                           source, type};
}

bool session_log(struct session *session, const struct action *action, json_t *fields) {
    static const char *const pictured[] = {"navigate", "click",    "input",    "select", "submit",
                                           "download", "fulfill",  "tab.show", "note",   "approval",
                                           "handoff",  "takeover", "key",      "drag",   NULL};
    struct error err;
    if (!session->start_steady_ms || session->state == SESSION_ENDED ||
        !watchdog_allows(session->watchdog, LIMIT_LOG, session->log.size)) {
        json_decref(fields);
        return false;
    }
    bool worth_a_still =
        text_listed(action->type, pictured) && !text_equals(json_text_at(fields, "frame"), "child");
    if (worth_a_still || text_equals(action->type, "secret")) /* so that typing keeps its place */
        typing_yield(session->typing);
    json_auto_t *given = fields; /* parts of it may be the caller's own */
    fields = json_deep_copy(given);
    masking_apply(session->masking, fields);
    json_auto_t *written = json_incref(fields);
    if (!action_log_append(&session->log, action, clock_wall_ms(), session_ms(session), fields,
                           &err)) {
        session_end(session, "logFailed", err.message, NULL);
        return false;
    }
    syncing_note_change(session->syncing);
    usage_stir(session->usage);
    notices_entry(session->notices, action, written);
    if (worth_a_still)
        capture_want_still(session->capture, session->log.seq, (int)json_int_or(written, "tab", 0),
                           text_equals(action->type, "navigate"));
    return true;
}
