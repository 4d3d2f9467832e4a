#include "orchestrator/session/secret_use.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/echoes.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/uploads.h"

#define MAX_CHALLENGES 5000

struct secret_use {
    struct session *session;
    json_t *challenges; /* by a client's id for the request: its URL, or null if it was rewritten */
    bool lost_track;    /* of which were rewritten */
    json_t *logins; /* by origin, where Chromium keeps a secret as a password: {names, written} */
};

static bool log_uses(struct session *session, json_t *names, struct span url, struct error *err) {
    struct action action = session_act(session, "browser", "secret");
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused)
        if (!session_log(session, &action,
                         json_pack("{ss ss so}", "secret", name, "use", "swap", "url",
                                   session_url(session, url))))
            return error_set(err, ERR_UNAVAILABLE, "the use of a secret cannot be logged");
    return true;
}

static char *origin_of(struct span text) {
    struct url url = url_split(text);
    return memory_format("%.*s://%.*s:%d", (int)url.scheme.len,
                         url.scheme.len ? url.scheme.data : "", (int)url.host.len,
                         url.host.len ? url.host.data : "", url_port(&url));
}

/* Chromium sends a password that a site has accepted to that site's other paths too, unless the
 * request has the header already. So those that the policy does not list get the placeholder. */
static void withhold_login(const struct secret_use *use, const json_t *request, json_t *onward) {
    struct span url = json_span(json_object_get(request, "url"));
    AUTO_FREE char *origin = origin_of(url);
    const json_t *login = json_object_get(use->logins, origin);
    bool is_listed = true;
    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(login, "names"), name, unused)
        is_listed &= secrets_url_is_listed(&use->session->secrets, name, url);
    if (is_listed || request_header(request, "authorization"))
        return;
    if (!json_object_get(onward, "headers"))
        json_put(onward, "headers", request_header_list(json_object_get(request, "headers")));
    json_array_append_new(json_object_get(onward, "headers"),
                          json_pack("{ss so}", "name", "Authorization", "value",
                                    json_sprintf("Basic %s", json_text_at(login, "written"))));
}

/* The challenge comes after the request has been let go, so this cannot wait for it. */
static bool may_be_challenged(const struct secrets *secrets, struct span url) {
    const char *name;
    json_t *rule;
    json_object_foreach ((json_t *)secrets->rules, name, rule)
        if (secrets_header_is_listed(secrets, name, SPAN("Authorization")) &&
            secrets_url_is_listed(secrets, name, url))
            return true;
    return false;
}

bool secret_use_in_request(struct secret_use *use, const json_t *paused, json_t *onward,
                           struct error *err) {
    struct session *session = use->session;
    const json_t *request = json_object_get(paused, "request");
    struct span url = json_span(json_object_get(request, "url"));
    AUTO_BODY struct request_body body = {0};
    AUTO_SWAP struct secrets_swap swap = {0};
    if (!json_object_size(session->secrets.rules))
        return true;
    if (!request_body_read(request, &body, err) ||
        (body.gap_count && secrets_body_needs_swap(&body) &&
         !uploads_fill_gaps(session->uploads, &body, SECRETS_BODY_LIMIT, err)) ||
        !secrets_swap(&session->secrets, request, &body,
                      json_object_get(paused, "redirectedRequestId") != NULL,
                      clock_wall_ms() / 1000, &swap, err) ||
        !log_uses(session, swap.names, url, err))
        return false;
    if (swap.url.data)
        json_put(onward, "url", json_string(swap.url.data));
    if (swap.body.data)
        json_put(onward, "postData", json_base64(swap.body.data, swap.body.len));
    json_object_set(onward, "headers", swap.headers);
    withhold_login(use, request, onward);
    if (echoes_are_expected(session->echoes, paused) || swap.names ||
        may_be_challenged(&session->secrets, url))
        json_put(onward, "interceptResponse", json_true());
    return true;
}

static bool has_room(struct secret_use *use) {
    use->lost_track |= json_object_size(use->challenges) >= MAX_CHALLENGES;
    return !use->lost_track;
}

void secret_use_note_challenge(struct secret_use *use, const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    struct error err;
    if (text_equals(event->method, "Fetch.authRequired") &&
        json_object_size(use->session->secrets.rules) && CDP_GET(event->params, "requestId", id) &&
        !json_object_get(use->challenges, id) &&
        !cdp_string_equals(cdp_find(event->params, "authChallenge.source"), "Proxy") &&
        has_room(use))
        json_object_set_new(use->challenges, id,
                            cdp_parse(cdp_find(event->params, "request.url"), &err));
}

static bool answer_challenge(struct secret_use *use, struct span url, json_t *credentials,
                             struct error *err) {
    struct session *session = use->session;
    AUTO_SWAP struct secrets_swap swap = {0};
    AUTO_FREE char *written = secrets_basic_credentials(credentials), *origin = origin_of(url);
    if (!secrets_swap_credentials(&session->secrets, url, credentials, clock_wall_ms() / 1000,
                                  &swap, err) ||
        !log_uses(session, swap.names, url, err))
        return false;
    if (!swap.names)
        return true;
    json_object_update(swap.names, json_at(json_object_get(use->logins, origin), "names"));
    return json_object_set_new(use->logins, origin,
                               json_pack("{sO ss}", "names", swap.names, "written", written)) == 0;
}

/* A challenge names the URL that the page asked for, and not one that the client put in its place.
 */
bool secret_use_admit(struct secret_use *use, const struct cdp_command *command,
                      struct error *err) {
    struct session *session = use->session;
    const char *method = command->message->method;
    const char *id = json_text_or(command->params, "requestId", "");
    if (!json_object_size(session->secrets.rules))
        return true;
    if (text_equals(method, "Fetch.continueRequest") && json_at(command->params, "url") &&
        strlen(id) < CDP_ID_SIZE && has_room(use))
        json_object_set_new(use->challenges, id, json_null());
    if (!text_equals(method, "Fetch.continueWithAuth"))
        return true;
    json_auto_t *url = use->lost_track ? NULL : json_incref(json_object_get(use->challenges, id));
    if (!json_is_null(url))
        json_object_del(use->challenges, id);
    if (answer_challenge(use, json_span(url), json_at(command->params, "authChallengeResponse"),
                         err))
        return true;
    /* The client will not answer again, so the request would stay paused for ever. */
    network_note_blocked(session->network, json_is_string(url) ? json_string_value(url) : "", NULL,
                         err->message);
    cdp_call(
        session->pipe, command->session, "Fetch.continueWithAuth",
        json_pack("{ss s{ss}}", "requestId", id, "authChallengeResponse", "response", "CancelAuth"),
        NULL, NULL);
    return false;
}

struct secret_use *secret_use_new(struct session *session) {
    struct secret_use *use = memory_new(sizeof *use);
    *use = (struct secret_use){session, .challenges = json_object(), .logins = json_object()};
    return use;
}

void secret_use_free(struct secret_use *use) {
    json_decref(use->challenges);
    json_decref(use->logins);
    free(use);
}
