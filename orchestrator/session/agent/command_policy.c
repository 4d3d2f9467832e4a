#include "orchestrator/session/agent/command_policy.h"

#include "base/memory.h"
#include "identity/cookies/cookie_filter.h"
#include "orchestrator/session/cookies/cookie_commands.h"

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    const struct session *session = user;
    if (!command_is(command, "Tracing.start"))
        return true;
    if (!session->policy->cookies.reveal || session_has_secrets(session))
        return error_set(err, ERR_DENIED,
                         "a trace can hold cookies and secrets; it needs an identity with "
                         "cookies.reveal and without secrets");
    return true;
}

static bool may_hold_cookies(const struct session *session, const char *method, bool is_event,
                             struct span payload) {
    if (session->policy->cookies.reveal || !cookie_filter_applies(method, is_event, payload))
        return false;
    return !cookie_commands_lists(method);
}

/* False if the payload could not be cleaned. */
static bool clean(const struct session *session, const char *method, bool is_event,
                  struct span *payload, struct bytes *scratch) {
    bool has_cookies = may_hold_cookies(session, method, is_event, *payload);
    bool may_have_secrets = secrets_may_leak(&session->secrets, method, *payload);
    if (!has_cookies && !may_have_secrets)
        return true;
    struct error err;
    json_auto_t *parsed = cdp_parse(*payload, &err);
    if (!parsed)
        return false;
    if (has_cookies)
        cookie_filter_apply(parsed);
    bool had_secrets = may_have_secrets && secrets_conceal(&session->secrets, method, parsed);
    if (!has_cookies && !had_secrets)
        return true;
    AUTO_FREE char *text = json_compact(parsed);
    scratch->len = 0; /* an earlier filter may have put the payload there, not yet cleaned */
    if (!text || !bytes_add(scratch, span_of(text), &err))
        return false;
    *payload = bytes_span(scratch);
    return true;
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    bool is_event = message->method[0] != '\0';
    struct span *payload = is_event ? &message->params : &message->result;
    if (!payload->data || clean(user, method, is_event, payload, scratch))
        return true;
    if (is_event)
        return false;
    message->error =
        SPAN("{\"code\":-32000,\"message\":\"Vitrine: the result could not be checked\"}");
    return true;
}

const struct command_handler command_policy_commands = {.admit = admit, .filter = filter};
