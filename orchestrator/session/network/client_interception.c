#include "orchestrator/session/network/client_interception.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/bounded_map.h"
#include "orchestrator/session/core/journal.h"

#define MAX_PAUSED 5000

struct client_interception {
    struct session *session;
    struct request_log *log;
    struct refusals *refusals;
    json_t *paused; /* the requests that clients have paused, by Fetch's id: {url, networkId} */
};

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct client_interception *interception = user;
    char id[CDP_ID_SIZE], network_id[CDP_ID_SIZE];
    (void)method;
    (void)scratch;
    if (!text_equals(message->method, "Fetch.requestPaused") ||
        !CDP_GET(message->params, "requestId", id))
        return true;
    struct error err;
    struct span written = cdp_find(message->params, "request.url");
    json_auto_t *url = written.data ? cdp_parse(written, &err) : NULL;
    CDP_GET(message->params, "networkId", network_id);
    bounded_map_put(interception->paused, id,
                    json_pack("{so ss}", "url",
                              journal_url(interception->session->journal, json_span(url)),
                              "networkId", network_id),
                    MAX_PAUSED);
    return true;
}

/* Whether the command has the client supply or change a response, or change where it comes from. */
static bool supplies_response(const struct cdp_command *command) {
    if (command_is(command, "Fetch.continueResponse"))
        return json_object_size(command->params) > 1;
    if (command_is(command, "Fetch.continueRequest"))
        return json_object_get(command->params, "url") != NULL;
    return command_is(command, "Fetch.fulfillRequest");
}

/* Why the client may not answer its paused request in this way, or NULL if it may. */
static const char *objection(const struct session *session, const struct cdp_command *command) {
    if (supplies_response(command) && !session->policy->interception.allow)
        return "the policy's interception.allow is false, so responses come from the sites alone";
    if (!command_is(command, "Fetch.continueRequest"))
        return NULL;
    struct span method = json_span(json_object_get(command->params, "method"));
    if (span_equals_nocase(method, "TRACE") || span_equals_nocase(method, "TRACK") ||
        span_equals_nocase(method, "CONNECT"))
        return "no page could send that method";
    if (!command->target[0] && json_object_get(command->params, "postData"))
        return "the policy's rules on uploads may have checked this request already; change a "
               "body from Fetch on the page's session instead";
    return NULL;
}

/* The client will not answer again, so the request would otherwise stay paused for ever. */
static void fail_request(struct client_interception *interception,
                         const struct cdp_command *command, const char *why) {
    char id[CDP_ID_SIZE];
    if (!CDP_GET(command->message->params, "requestId", id))
        return;
    const json_t *paused = json_object_get(interception->paused, id);
    refusals_note_request(interception->refusals, json_text_or(paused, "url", ""),
                          json_text_at(paused, "networkId"), why);
    cdp_call(interception->session->pipe, command->session, "Fetch.failRequest",
             json_pack("{ss ss}", "requestId", id, "errorReason", "BlockedByClient"), NULL, NULL);
}

static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    struct client_interception *interception = user;
    /* Interceptors on the same target have no fixed order. A client's interceptor on a page comes
     * before the host's on the browser. */
    if (command_is(command, "Fetch.enable") && !command->target[0] &&
        session_restricts_requests(interception->session))
        return error_set(err, ERR_DENIED,
                         "it could change a request after the policy has checked it; enable Fetch "
                         "on each page's session instead");
    const char *why = objection(interception->session, command);
    if (!why)
        return true;
    fail_request(interception, command, why);
    return error_set(err, ERR_DENIED, "%s", why);
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct client_interception *interception = user;
    struct journal *journal = interception->session->journal;
    if (refusal || !supplies_response(command))
        return true;
    struct span params = command->message->params;
    char id[CDP_ID_SIZE];
    cdp_string(cdp_find_last(params, "requestId"), id, sizeof id);
    const json_t *paused = json_object_get(interception->paused, id);
    json_t *fields = json_pack("{ss}", "url", json_text_or(paused, "url", "(unknown)"));
    double status = 0;
    if (cdp_number(cdp_find_last(params, "responseCode"), &status) && status > 0 && status < 1000)
        json_put(fields, "status", json_integer((json_int_t)status));
    const json_t *other_url = json_at(command->params, "url");
    if (other_url)
        json_put(fields, "fetchedFrom", journal_url(journal, json_span(other_url)));
    const char *network_id = json_text_or(paused, "networkId", "");
    if (*network_id)
        request_log_note_supplied(interception->log, network_id);
    struct action action = {"agent", command_sender(command)->key, "relay", "fulfill"};
    return journal_write(journal, &action, fields);
}

struct client_interception *client_interception_new(struct session *session,
                                                    struct request_log *log,
                                                    struct refusals *refusals) {
    struct client_interception *interception = memory_new(sizeof *interception);
    *interception = (struct client_interception){session, log, refusals, json_object()};
    return interception;
}

static void destroy(void *user) {
    struct client_interception *interception = user;
    json_decref(interception->paused);
    free(interception);
}

const struct part client_interception_part = {.free = destroy};
const struct command_handler client_interception_commands = {
    .admit = admit, .on_command = on_command, .filter = filter};
