#include "orchestrator/session/network/secret_injection.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/secrets/secrets_swap.h"

#define MAX_CHALLENGES 5000

struct secret_injection {
    struct session *session;
    const struct attachments *attachments;
    struct refusals *refusals;
    /* By a client's id for a request: its URL, or null if the client has replaced the URL. */
    json_t *challenges;
    bool has_lost_track; /* of which URLs were replaced */
    /* By the origins for which Chromium keeps a secret as a password: {names, written}, where
     * `written` is the credentials with their placeholders. */
    json_t *logins;
};

static bool log_uses(struct journal *journal, json_t *names, struct span url, struct error *err) {
    struct action action = journal_act(journal, "browser", "secret");
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        json_t *fields = json_pack("{ss ss so}", "secret", name, "use", "swap", "url",
                                   journal_url(journal, url));
        if (!journal_write(journal, &action, fields))
            return error_set(err, ERR_UNAVAILABLE, "the use of a secret cannot be logged");
    }
    return true;
}

static char *origin_of(struct span text) {
    struct url url = url_split(text);
    return memory_format("%.*s://%.*s:%d", (int)url.scheme.len,
                         url.scheme.len ? url.scheme.data : "", (int)url.host.len,
                         url.host.len ? url.host.data : "", url_port(&url));
}

/* Chromium sends a password that a site has accepted to that site's other paths too, unless the
 * request has the header already. So a path that the policy does not list gets the placeholder. */
static void withhold_login(const struct secret_injection *injection,
                           struct paused_request *paused) {
    struct span url = span_of(paused->url);
    AUTO_FREE char *origin = origin_of(url);
    const json_t *login = json_object_get(injection->logins, origin);
    bool is_listed = true;
    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(login, "names"), name, unused)
        is_listed &= secrets_url_is_listed(&injection->session->secrets, name, url);
    if (is_listed || request_header(paused->request, "authorization"))
        return;
    if (!json_object_get(paused->changes, "headers"))
        json_put(paused->changes, "headers",
                 request_header_list(json_object_get(paused->request, "headers")));
    json_array_append_new(json_object_get(paused->changes, "headers"),
                          json_pack("{ss so}", "name", "Authorization", "value",
                                    json_sprintf("Basic %s", json_text_at(login, "written"))));
}

/* A challenge comes only after the request has been let go, too late to ask for its response. */
static bool may_be_challenged(const struct secrets *secrets, struct span url) {
    for (size_t i = 0; i < secrets->allowed.count; i++) {
        const char *name = secrets->allowed.items[i].name;
        if (secrets_header_is_listed(secrets, name, SPAN("Authorization")) &&
            secrets_url_is_listed(secrets, name, url))
            return true;
    }
    return false;
}

static bool inject(struct secret_injection *injection, struct paused_request *paused,
                   struct error *err) {
    struct session *session = injection->session;
    struct span url = span_of(paused->url);
    struct request_body *body = paused_request_body(paused, err);
    if (!body)
        return false;
    /* A changed body is sent anew, so it has to have the files that the browser left out. */
    if (body->gap_count && secrets_body_needs_swap(body) &&
        !attachments_fill_gaps(injection->attachments, body, SECRETS_BODY_LIMIT, err))
        return false;
    AUTO_SWAP struct secrets_swap swap = {0};
    if (!secrets_swap(&session->secrets, paused->request, body, paused->is_redirect,
                      clock_wall_ms() / 1000, &swap, err))
        return false;
    if (!log_uses(session->journal, swap.names, url, err))
        return false;
    if (swap.url.data)
        json_put(paused->changes, "url", json_string(swap.url.data));
    if (swap.body.data)
        json_put(paused->changes, "postData", json_base64(swap.body.data, swap.body.len));
    json_object_set(paused->changes, "headers", swap.headers);
    withhold_login(injection, paused);
    if (swap.names || may_be_challenged(&session->secrets, url))
        paused->may_repeat_secret = paused->wants_response = true;
    return true;
}

static void on_request(void *user, struct paused_request *paused) {
    struct secret_injection *injection = user;
    struct error err;
    if (!session_has_secrets(injection->session) || inject(injection, paused, &err))
        paused_request_pass(paused);
    else
        paused_request_refuse(paused,
                              &(struct request_refusal){"block", "secrets", err.message, true});
}

static bool needs_every_request(void *user) {
    const struct secret_injection *injection = user;
    return session_has_secrets(injection->session);
}

/* Takes `url`. */
static void note_url(struct secret_injection *injection, const char *id, json_t *url) {
    json_auto_t *owned = url;
    if (json_object_size(injection->challenges) >= MAX_CHALLENGES)
        injection->has_lost_track = true;
    if (!injection->has_lost_track)
        json_object_set(injection->challenges, id, owned);
}

/* Notes each site's challenge on its way to a client. */
static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct secret_injection *injection = user;
    char id[CDP_ID_SIZE];
    struct error err;
    (void)method;
    (void)scratch;
    if (!text_equals(message->method, "Fetch.authRequired") ||
        !session_has_secrets(injection->session))
        return true;
    if (cdp_string_equals(cdp_find(message->params, "authChallenge.source"), "Proxy"))
        return true;
    if (CDP_GET(message->params, "requestId", id) && !json_object_get(injection->challenges, id))
        note_url(injection, id, cdp_parse(cdp_find(message->params, "request.url"), &err));
    return true;
}

static bool inject_credentials(struct secret_injection *injection, struct span url,
                               json_t *credentials, struct error *err) {
    struct session *session = injection->session;
    AUTO_SWAP struct secrets_swap swap = {0};
    AUTO_FREE char *written = secrets_basic_credentials(credentials);
    if (!secrets_swap_credentials(&session->secrets, url, credentials, clock_wall_ms() / 1000,
                                  &swap, err))
        return false;
    if (!swap.names)
        return true;
    if (!log_uses(session->journal, swap.names, url, err))
        return false;
    AUTO_FREE char *origin = origin_of(url);
    json_object_update(swap.names, json_at(json_object_get(injection->logins, origin), "names"));
    json_t *login = json_pack("{sO ss}", "names", swap.names, "written", written);
    if (json_object_set_new(injection->logins, origin, login) != 0)
        return error_set(err, ERR_SYSTEM, "the login could not be remembered");
    return true;
}

static bool answer_challenge(struct secret_injection *injection, const struct cdp_command *command,
                             const char *id, struct error *err) {
    json_auto_t *url =
        injection->has_lost_track ? NULL : json_incref(json_object_get(injection->challenges, id));
    if (!json_is_null(url))
        json_object_del(injection->challenges, id);
    if (inject_credentials(injection, json_span(url),
                           json_at(command->params, "authChallengeResponse"), err))
        return true;
    /* The client will not answer again, so the request would otherwise stay paused for ever. */
    refusals_note_request(injection->refusals, json_is_string(url) ? json_string_value(url) : "",
                          NULL, err->message);
    cdp_call(
        injection->session->pipe, command->session, "Fetch.continueWithAuth",
        json_pack("{ss s{ss}}", "requestId", id, "authChallengeResponse", "response", "CancelAuth"),
        NULL, NULL);
    return false;
}

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    struct secret_injection *injection = user;
    if (!session_has_secrets(injection->session))
        return true;
    const char *id = json_text_or(command->params, "requestId", "");
    /* A challenge names the URL that the page asked for, and not one that the client has put in its
     * place. So the challenge to such a request gets no secret. */
    if (command_is(command, "Fetch.continueRequest") && json_at(command->params, "url") &&
        strlen(id) < CDP_ID_SIZE)
        note_url(injection, id, json_null());
    if (command_is(command, "Fetch.continueWithAuth"))
        return answer_challenge(injection, command, id, err);
    return true;
}

struct secret_injection *secret_injection_new(struct session *session,
                                              const struct attachments *attachments,
                                              struct refusals *refusals) {
    struct secret_injection *injection = memory_new(sizeof *injection);
    *injection = (struct secret_injection){session, attachments, refusals,
                                           .challenges = json_object(), .logins = json_object()};
    return injection;
}

static void destroy(void *user) {
    struct secret_injection *injection = user;
    json_decref(injection->challenges);
    json_decref(injection->logins);
    free(injection);
}

const struct part secret_injection_part = {.free = destroy};
const struct request_handler secret_injection_requests = {
    .needs_every_request = needs_every_request, .on_request = on_request};
const struct command_handler secret_injection_commands = {.admit = admit, .filter = filter};
