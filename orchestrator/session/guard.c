#include "orchestrator/session/guard.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie_filter.h"
#include "orchestrator/session/cookie_commands.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/traffic.h"
#include "orchestrator/session/uploads.h"

static bool hides_cookies(const struct session *session) {
    return !json_bool_or(session->policy, "cookies.reveal", false);
}

bool guard_supplies_response(const struct cdp_command *command) {
    const char *method = command->message->method;
    return text_equals(method, "Fetch.fulfillRequest") ||
           (text_equals(method, "Fetch.continueResponse") &&
            json_object_size(command->params) > 1) ||
           (text_equals(method, "Fetch.continueRequest") &&
            json_object_get(command->params, "url"));
}

/* The client will not answer again, so the request would stay paused for ever. */
static bool refuse_paused(struct session *session, const struct cdp_command *command,
                          const char *why, struct error *err) {
    char id[CDP_ID_SIZE];
    if (CDP_GET(command->message->params, "requestId", id)) {
        traffic_note_refused(session->traffic, id, why);
        cdp_call(session->pipe, command->session, "Fetch.failRequest",
                 json_pack("{ss ss}", "requestId", id, "errorReason", "BlockedByClient"), NULL,
                 NULL);
    }
    return error_set(err, ERR_DENIED, "%s", why);
}

/* A client that works through an extension may keep a blank, hidden tab as a sign of life. */
static bool admit_page(const struct session *session, const json_t *params, struct error *err) {
    struct span url = json_span(json_object_get(params, "url"));
    if (json_bool_or(params, "hidden", false) &&
        !(extensions_any_driven(session) && span_starts(url, "about:blank")))
        return error_set(err, ERR_DENIED, "such a tab could not be recorded; leave out hidden");
    return !span_starts(url, CDP_EXTENSION_SCHEME) || extensions_driven_at(session, url) ||
           error_set(err, ERR_DENIED, CDP_URL_WHY);
}

bool guard_admit(struct session *session, const struct cdp_command *command, struct error *err) {
    const char *method = command->message->method;
    jar_note_command(session->jar, command->target);
    if (text_equals(method, "Page.navigate") || text_equals(method, "Target.createTarget"))
        return admit_page(session, command->params, err);
    if (text_equals(method, "DOM.setFileInputFiles"))
        return uploads_admit_paths(session->uploads, json_at(command->params, "files"), err);
    if (text_equals(method, "Input.dispatchDragEvent"))
        return uploads_admit_paths(session->uploads, json_at(command->params, "data.files"), err);
    if (guard_supplies_response(command) &&
        !json_bool_or(session->policy, "interception.allow", true))
        return refuse_paused(session, command,
                             "the policy's interception.allow is false, so responses come from the "
                             "sites alone",
                             err);
    struct span verb = json_span(json_object_get(command->params, "method"));
    if (text_equals(method, "Fetch.continueRequest") &&
        (span_equals_nocase(verb, "TRACE") || span_equals_nocase(verb, "TRACK") ||
         span_equals_nocase(verb, "CONNECT")))
        return refuse_paused(session, command, "no page could send that method", err);
    /* Interceptors on one target have no fixed order. On a page, a client's comes before the
     * host's. */
    if (text_equals(method, "Fetch.enable") && !command->target[0] &&
        requests_are_ruled(session->requests))
        return error_set(
            err, ERR_DENIED,
            "it could change a request after the policy has checked it; enable Fetch on "
            "each page's session instead");
    if (text_equals(method, "Fetch.continueRequest") && !command->target[0] &&
        json_object_get(command->params, "postData"))
        return refuse_paused(session, command,
                             "the policy's rules on uploads may have checked this request already; "
                             "change a body from Fetch on the page's session instead",
                             err);
    if (text_equals(method, "Tracing.start") &&
        (hides_cookies(session) || json_object_size(session->secrets.rules)))
        return error_set(
            err, ERR_DENIED,
            "a trace can hold cookies and secrets; it needs an identity with cookies.reveal "
            "and without secrets");
    return true;
}

bool guard_filter(struct session *session, const char *method, struct cdp_message *message,
                  struct bytes *scratch) {
    bool is_event = message->method[0] != '\0';
    struct span *payload = is_event ? &message->params : &message->result;
    cookie_commands_note_event(session->jar, message);
    bool cookies = payload->data && hides_cookies(session) &&
                   cookie_filter_applies(method, is_event, *payload) &&
                   !cookie_commands_mask(method);
    bool secrets = payload->data && secrets_may_leak(&session->secrets, method, *payload);
    if (!cookies && !secrets)
        return true;
    struct error err;
    json_auto_t *parsed = cdp_parse(*payload, &err);
    if (cookies)
        cookie_filter_apply(parsed);
    if (parsed && !(secrets && secrets_conceal(&session->secrets, method, parsed)) && !cookies)
        return true;
    AUTO_FREE char *text = parsed ? json_compact(parsed) : NULL;
    if (text && bytes_add(scratch, span_of(text), &err))
        *payload = bytes_span(scratch);
    else if (!is_event)
        message->error =
            SPAN("{\"code\":-32000,\"message\":\"Vitrine: the result could not be checked\"}");
    else
        return false;
    return true;
}
