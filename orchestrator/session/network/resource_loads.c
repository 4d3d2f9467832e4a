#include "orchestrator/session/network/resource_loads.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/requests/response.h"
#include "orchestrator/session/core/journal.h"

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
    json_t *params;
    char mark[24]; /* a random fragment, by which the host knows the request */
    char key[SESSION_KEY_SIZE], cdp_session[CDP_ID_SIZE];
    int tab;
    int awaited; /* replies from the browser */
    bool has_response;
    struct paused_request *response; /* while its stream is being taken */
};

/* The browser's stream belongs to the host's session, so a client reads it under another name. */
struct stream_alias {
    LIST_ENTRY(stream_alias) link;
    char name[CDP_ID_SIZE], handle[CDP_ID_SIZE];
    struct paused_request *response; /* stays paused until the client closes the stream */
};

struct resource_loads {
    struct session *session;
    const struct tabs *tabs;
    LIST_HEAD(, load) active;
    LIST_HEAD(, stream_alias) streams;
    size_t stream_count;
};

/* Takes `resource`. */
static void answer_load(struct load *load, json_t *resource) {
    if (load->ticket)
        cdp_ticket_reply(load->ticket, json_pack("{sO}", "resource", resource), NULL);
    load->ticket = NULL;
    json_decref(resource);
}

static void step(struct load *load) {
    if (--load->awaited)
        return;
    answer_load(load, json_pack("{sb si ss}", "success", false, "netError", -2, "netErrorName",
                                "net::ERR_FAILED"));
    LIST_REMOVE(load, link);
    json_decref(load->params);
    free(load);
}

/* Takes `params`. `on_reply` has to call `step`. */
static bool call(struct load *load, const char *cdp_session, const char *method, json_t *params,
                 cdp_reply_fn *on_reply) {
    bool is_sent =
        cdp_call(load->loads->session->pipe, cdp_session, method, params, on_reply, load);
    load->awaited += is_sent;
    return is_sent;
}

/* No page reports a load that Chromium makes by itself. */
static void log_load(const struct load *load, const json_t *resource) {
    struct journal *journal = load->loads->session->journal;
    json_t *status = json_at(resource, "httpStatusCode");
    journal_write(journal, &(struct action){"agent", load->key, "browser", "request"},
                  json_pack("{ss so ss so* sO* sO*}", "method", "GET", "url",
                            journal_url(journal, json_span(json_at(load->params, "url"))),
                            "resource", "Other", "tab", load->tab ? json_integer(load->tab) : NULL,
                            "status", status, "error",
                            status ? NULL : json_at(resource, "netErrorName")));
}

static void on_loaded_by_chromium(void *user, const struct cdp_message *reply) {
    struct load *load = user;
    struct error err = {ERR_INVALID, "the browser could not load it"};
    json_auto_t *result = reply->result.data ? cdp_parse(reply->result, &err) : NULL;
    json_t *resource = json_object_get(result, "resource");
    if (resource) {
        log_load(load, resource);
        answer_load(load, json_incref(resource));
    } else {
        CDP_GET(reply->error, "message", err.message);
        cdp_ticket_reply(load->ticket, NULL, &err);
        load->ticket = NULL;
    }
    step(load);
}

/* If the response was taken, this comes only when its stream is closed. */
static void on_fetch_ended(void *user, const struct cdp_message *reply) {
    (void)reply;
    step(user);
}

static void on_world_created(void *user, const struct cdp_message *reply) {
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
    step(load);
}

static void start_load(struct resource_loads *loads, const struct cdp_command *command,
                       struct cdp_ticket *ticket) {
    const struct target *target = tabs_find(loads->tabs, command->target);
    struct load *load = memory_new(sizeof *load);
    *load = (struct load){.loads = loads,
                          .ticket = ticket,
                          .params = json_incref(command->params),
                          .mark = "#",
                          .tab = target ? target->tab : 0,
                          .awaited = 1};
    crypto_random_hex(load->mark + 1, 20);
    TEXT_SET(load->key, command_sender(command)->key);
    LIST_INSERT_HEAD(&loads->active, load, link);
    if (!session_restricts_requests(loads->session)) {
        call(load, command->session, command->message->method, json_incref(load->params),
             on_loaded_by_chromium);
    } else if (target && loads->stream_count < MAX_STREAMS) {
        TEXT_SET(load->cdp_session, target->session);
        call(load, load->cdp_session, "Page.createIsolatedWorld",
             json_pack("{ss ss}", "frameId", json_text_or(load->params, "frameId", command->target),
                       "worldName", loads->session->world),
             on_world_created);
    }
    step(load);
}

/* A redirect keeps the fragment, unless it brings one of its own. */
static struct load *find_load(const struct resource_loads *loads,
                              const struct paused_request *paused) {
    struct load *load;
    LIST_FOREACH (load, &loads->active, link)
        if (!load->has_response &&
            text_equals(load->mark, json_text_at(paused->request, "urlFragment")))
            break;
    return load;
}

/* A stream goes to the client as it is, so nothing could take a secret out of it. */
static void on_request(void *user, struct paused_request *paused) {
    static const struct request_refusal unchecked = {
        "block", "secrets", "its response may repeat a secret; fetch it from the page instead",
        true};
    struct resource_loads *loads = user;
    bool is_load = find_load(loads, paused) != NULL;
    if (is_load && paused->may_repeat_secret && json_object_size(loads->session->secrets.used)) {
        paused_request_refuse(paused, &unchecked);
        return;
    }
    paused->wants_response |= is_load;
    paused_request_pass(paused);
}

static json_t *headers_by_name(const struct paused_request *response) {
    json_t *headers = json_object(), *header;
    size_t index;
    json_array_foreach (json_object_get(response->params, "responseHeaders"), index, header)
        json_object_set(headers, json_text_at(header, "name"), json_object_get(header, "value"));
    return headers;
}

static void on_stream_taken(void *user, const struct cdp_message *reply) {
    struct load *load = user;
    struct stream_alias *stream = memory_new(sizeof *stream);
    if (CDP_GET(reply->result, "stream", stream->handle)) {
        snprintf(stream->name, sizeof stream->name, STREAM_PREFIX "%s", load->mark + 1);
        stream->response = load->response;
        LIST_INSERT_HEAD(&load->loads->streams, stream, link);
        load->loads->stream_count++;
        answer_load(load, json_pack("{sb si ss so}", "success", true, "httpStatusCode",
                                    stream->response->status, "stream", stream->name, "headers",
                                    headers_by_name(stream->response)));
    } else {
        free(stream);
        paused_request_fail(load->response);
    }
    step(load);
}

static void on_response(void *user, struct paused_request *paused) {
    struct load *load = find_load(user, paused);
    if (!load) {
        paused_request_pass(paused);
        return;
    }
    if (!paused->status || response_is_redirect(paused->params)) {
        paused_request_release(paused);
        return;
    }
    load->has_response = true;
    load->response = paused;
    if (!call(load, NULL, "Fetch.takeResponseBodyAsStream",
              json_pack("{ss}", "requestId", paused->id), on_stream_taken))
        paused_request_fail(paused);
}

static struct stream_alias *find_stream(const struct resource_loads *loads,
                                        const struct cdp_command *command) {
    if (!command_is(command, "IO.read") && !command_is(command, "IO.close"))
        return NULL;
    struct span handle = cdp_find_last(command->message->params, "handle");
    struct stream_alias *stream;
    LIST_FOREACH (stream, &loads->streams, link)
        if (cdp_string_equals(handle, stream->name))
            break;
    return stream;
}

static bool diverts(void *user, const struct cdp_command *command) {
    return find_stream(user, command) != NULL;
}

static void use_stream(struct resource_loads *loads, struct stream_alias *stream,
                       const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct error err;
    struct span size = cdp_find_last(command->message->params, "size");
    json_auto_t *params = json_pack("{ss so*}", "handle", stream->handle, "size",
                                    size.data ? cdp_parse(size, &err) : NULL);
    AUTO_FREE char *text = json_compact(params);
    cdp_ticket_send(ticket, "", span_of(text));
    if (!command_is(command, "IO.close"))
        return;
    paused_request_fulfill(stream->response, json_pack("{si ss}", "responseCode",
                                                       stream->response->status, "body", ""));
    LIST_REMOVE(stream, link);
    loads->stream_count--;
    free(stream);
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct stream_alias *stream = find_stream(user, command);
    if (stream)
        use_stream(user, stream, command, ticket);
    else if (command_is(command, "Network.loadNetworkResource"))
        start_load(user, command, ticket);
    else
        return false;
    return true;
}

struct resource_loads *resource_loads_new(struct session *session, const struct tabs *tabs) {
    struct resource_loads *loads = memory_new(sizeof *loads);
    *loads = (struct resource_loads){.session = session, .tabs = tabs};
    return loads;
}

static void destroy(void *user) {
    struct resource_loads *loads = user;
    for (struct stream_alias *each = LIST_FIRST(&loads->streams), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
    free(loads);
}

const struct part resource_loads_part = {.free = destroy};
const struct request_handler resource_loads_requests = {.on_request = on_request,
                                                        .on_response = on_response};
const struct command_handler resource_loads_commands = {.diverts = diverts, .answer = answer};
