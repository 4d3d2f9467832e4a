#include "orchestrator/session/resource_loads.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/requests/response.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/requests.h"
#include "orchestrator/session/tabs.h"

#include <sys/queue.h>

#define STREAM_PREFIX "vitrine-"
#define MAX_STREAMS 1000

static const char fetch_script[] =
    "(url, mark, options) => fetch(Object.assign(new URL(url), {hash: mark}), {mode: 'no-cors',"
    "  credentials: options.includeCredentials ? 'include' : 'omit',"
    "  cache: options.disableCache ? 'no-store' : 'default'}).then(() => {})";

struct load {
    LIST_ENTRY(load) link;
    struct resource_loads *loads;
    struct cdp_ticket *ticket; /* NULL once it is answered */
    json_t *params, *response;
    char mark[24], key[80], cdp_session[CDP_ID_SIZE]; /* the mark is the URL's fragment */
    int tab, calls;
};

struct resource_loads {
    struct session *session;
    LIST_HEAD(, load) active;
    json_t *streams; /* by the handles that clients have: {handle, requestId, status} */
};

static void answer(struct load *load, json_t *resource) {
    if (load->ticket)
        cdp_ticket_reply(load->ticket, json_pack("{sO}", "resource", resource), NULL);
    load->ticket = NULL;
    json_decref(resource);
}

static void end_call(struct load *load) {
    if (--load->calls)
        return;
    answer(load, json_pack("{sb si ss}", "success", false, "netError", -2, "netErrorName",
                           "net::ERR_FAILED"));
    LIST_REMOVE(load, link);
    json_decref(load->params);
    json_decref(load->response);
    free(load);
}

static void call(struct load *load, const char *session, const char *method, json_t *params,
                 cdp_reply_fn *on_reply) {
    load->calls += cdp_call(load->loads->session->pipe, session, method, params, on_reply, load);
}

static void on_loaded_by_chromium(void *user, const struct cdp_message *reply) {
    struct load *load = user;
    struct session *session = load->loads->session;
    struct error err = {ERR_INVALID, "the browser could not load it"};
    json_auto_t *result = reply->result.data ? cdp_parse(reply->result, &err) : NULL;
    json_t *resource = json_object_get(result, "resource");
    json_t *fields = json_pack(
        "{ss so ss so* sO* sO*}", "method", "GET", "url",
        session_url(session, json_span(json_at(load->params, "url"))), "resource", "Other", "tab",
        load->tab ? json_integer(load->tab) : NULL, "status", json_at(resource, "httpStatusCode"),
        "error", json_at(resource, "httpStatusCode") ? NULL : json_at(resource, "netErrorName"));
    if (resource) {
        session_log(session, &(struct action){"agent", load->key, "browser", "request"}, fields);
        answer(load, json_incref(resource));
    } else {
        json_decref(fields);
        CDP_GET(reply->error, "message", err.message);
        cdp_ticket_reply(load->ticket, NULL, &err);
        load->ticket = NULL;
    }
    end_call(load);
}

/* If the response was taken, this comes only when its stream is closed. */
static void on_fetch_ended(void *user, const struct cdp_message *reply) {
    (void)reply;
    end_call(user);
}

static void on_world_made(void *user, const struct cdp_message *reply) {
    struct load *load = user;
    double context = 0;
    if (cdp_number(cdp_find(reply->result, "executionContextId"), &context) && context > 0 &&
        context < 1e15)
        call(load, load->cdp_session, "Runtime.callFunctionOn",
             json_pack("{ss sI sb s[{sO} {ss} {sO?}]}", "functionDeclaration", fetch_script,
                       "executionContextId", (json_int_t)context, "awaitPromise", true, "arguments",
                       "value", json_at(load->params, "url"), "value", load->mark, "value",
                       json_at(load->params, "options")),
             on_fetch_ended);
    end_call(load);
}

void resource_loads_start(struct session *session, const struct cdp_command *command,
                          struct cdp_ticket *ticket) {
    struct load *load = memory_new(sizeof *load);
    *load = (struct load){.loads = session->resource_loads,
                          .ticket = ticket,
                          .params = json_incref(command->params),
                          .mark = "#",
                          .tab = tabs_number(session->tabs, command->target),
                          .calls = 1};
    crypto_random_hex(load->mark + 1, 20);
    TEXT_SET(load->key, ((struct client *)cdp_client_user(command->client))->key);
    TEXT_SET(load->cdp_session, tabs_session_on(session->tabs, command->target));
    LIST_INSERT_HEAD(&load->loads->active, load, link);
    if (!requests_are_ruled(session->requests))
        call(load, command->session, command->message->method, json_incref(load->params),
             on_loaded_by_chromium);
    else if (load->cdp_session[0] && json_object_size(load->loads->streams) < MAX_STREAMS)
        call(load, load->cdp_session, "Page.createIsolatedWorld",
             json_pack("{ss ss}", "frameId", json_text_or(load->params, "frameId", command->target),
                       "worldName", session->world),
             on_world_made);
    end_call(load);
}

/* A redirect keeps the fragment, unless it brings one of its own. */
static struct load *find(const struct resource_loads *loads, const json_t *paused) {
    struct load *load;
    LIST_FOREACH (load, &loads->active, link)
        if (!load->response && text_equals(load->mark, json_text_at(paused, "request.urlFragment")))
            break;
    return load;
}

bool resource_loads_own(const struct resource_loads *loads, const json_t *paused) {
    return find(loads, paused) != NULL;
}

static void on_stream_taken(void *user, const struct cdp_message *reply) {
    struct load *load = user;
    char handle[CDP_ID_SIZE];
    json_t *headers = json_object(), *header;
    size_t index;
    json_array_foreach (json_object_get(load->response, "responseHeaders"), index, header)
        json_object_set(headers, json_text_at(header, "name"), json_object_get(header, "value"));
    if (CDP_GET(reply->result, "stream", handle)) {
        AUTO_FREE char *name = memory_format(STREAM_PREFIX "%s", load->mark + 1);
        json_object_set_new(load->loads->streams, name,
                            json_pack("{ss sO sO}", "handle", handle, "requestId",
                                      json_object_get(load->response, "requestId"), "status",
                                      json_object_get(load->response, "responseStatusCode")));
        answer(load, json_pack("{sb sO ss sO}", "success", true, "httpStatusCode",
                               json_object_get(load->response, "responseStatusCode"), "stream",
                               name, "headers", headers));
    } else {
        requests_fail(load->loads->session, load->response);
    }
    json_decref(headers);
    end_call(load);
}

void resource_loads_take(struct resource_loads *loads, json_t *paused) {
    struct load *load = find(loads, paused);
    json_t *request = json_pack("{sO}", "requestId", json_object_get(paused, "requestId"));
    if (!json_at(paused, "responseStatusCode") || response_is_redirect(paused)) {
        cdp_call(loads->session->pipe, NULL, "Fetch.continueRequest", request, NULL, NULL);
        return;
    }
    load->response = json_incref(paused);
    call(load, NULL, "Fetch.takeResponseBodyAsStream", request, on_stream_taken);
}

static json_t *stream_of(const struct resource_loads *loads, const struct cdp_command *command,
                         char name[CDP_ID_SIZE]) {
    cdp_string(cdp_find_last(command->message->params, "handle"), name, CDP_ID_SIZE);
    return json_object_get(loads->streams, name);
}

bool resource_loads_divert(const struct resource_loads *loads, const struct cdp_command *command) {
    char name[CDP_ID_SIZE];
    return text_has_word("IO.read IO.close", command->message->method) &&
           stream_of(loads, command, name);
}

void resource_loads_use_stream(struct session *session, const struct cdp_command *command,
                               struct cdp_ticket *ticket) {
    char name[CDP_ID_SIZE];
    const json_t *stream = stream_of(session->resource_loads, command, name);
    struct error err;
    struct span size = cdp_find_last(command->message->params, "size");
    json_auto_t *params = json_pack("{sO so*}", "handle", json_object_get(stream, "handle"), "size",
                                    size.data ? cdp_parse(size, &err) : NULL);
    AUTO_FREE char *text = json_compact(params);
    cdp_ticket_send(ticket, "", span_of(text));
    if (!text_equals(command->message->method, "IO.close"))
        return;
    cdp_call(session->pipe, NULL, "Fetch.fulfillRequest",
             json_pack("{sO si ss}", "requestId", json_object_get(stream, "requestId"),
                       "responseCode", (int)json_int_or(stream, "status", 200), "body", ""),
             NULL, NULL);
    json_object_del(session->resource_loads->streams, name);
}

struct resource_loads *resource_loads_new(struct session *session) {
    struct resource_loads *loads = memory_new(sizeof *loads);
    *loads = (struct resource_loads){session, .streams = json_object()};
    return loads;
}

void resource_loads_free(struct resource_loads *loads) {
    json_decref(loads->streams);
    free(loads);
}
