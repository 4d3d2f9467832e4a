#include "orchestrator/session/cookies/cookie_commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/session/cookies/cookie_edits.h"
#include "orchestrator/session/core/bounded_map.h"

#define QUEUE_LIMIT (256 * MIB) /* of parameters; past it a command fails */
#define MAX_PAUSED 5000
#define MAX_HOSTS 16 /* whose waiting cookies go into the browser for one command */

enum kind { NONE, LIST_ALL, LIST, SET, DELETE, CLEAR_ALL, CLEAR_ORIGIN, RESPOND };

static const char *const methods[] = {
    [LIST_ALL] = "Storage.getCookies Network.getAllCookies",
    [LIST] = "Network.getCookies Page.getCookies",
    [SET] = "Storage.setCookies Network.setCookies Network.setCookie",
    [DELETE] = "Network.deleteCookies Page.deleteCookie",
    [CLEAR_ALL] = "Storage.clearCookies Network.clearBrowserCookies",
    [CLEAR_ORIGIN] = "Storage.clearDataForOrigin Storage.clearDataForStorageKey",
    [RESPOND] = "Fetch.fulfillRequest Fetch.continueResponse",
};

struct call {
    STAILQ_ENTRY(call) link;
    struct cookie_commands *commands;
    struct cdp_ticket *ticket;
    enum kind kind;
    struct cookie_writer writer;
    char method[CDP_METHOD_SIZE], session[CDP_ID_SIZE], target[CDP_ID_SIZE];
    char context[CDP_ID_SIZE]; /* as the jar knows it */
    json_t *params, *result;
    json_t *host; /* of the request that it answers */
    char *error;
    size_t size;
};

struct cookie_commands {
    struct session *session;
    struct jar *jar;
    struct jar_reader *reader;
    struct cookie_loader *loader;
    struct cookie_placeholders *placeholders;
    STAILQ_HEAD(, call) queue; /* the first is under way */
    size_t queued_bytes;
    json_t *paused_hosts; /* of the requests that clients have paused, by Fetch's id */
    struct timer *next;
};

static enum kind kind_of(const char *method) {
    for (enum kind kind = LIST_ALL; kind <= RESPOND; kind++)
        if (text_has_word(methods[kind], method))
            return kind;
    return NONE;
}

bool cookie_commands_lists(const char *method) {
    enum kind kind = kind_of(method);
    return kind == LIST_ALL || kind == LIST;
}

static struct cookie_edit edit_for(const struct call *call) {
    struct jar *jar = call->commands->jar;
    return (struct cookie_edit){jar, call->commands->placeholders,
                                jar_find_context(jar, call->context)};
}

/* Chromium's versions differ on which context these mean on a page's session, so the host sends
 * them to the browser itself, and names the context. */
static bool names_its_context(const struct call *call) {
    return text_starts(call->method, "Storage.") && call->kind != CLEAR_ORIGIN;
}

static void finish(void *user, const struct error *failure) {
    (void)failure; /* of the reading, which the reader tries again */
    struct call *call = user;
    struct cookie_commands *commands = call->commands;
    struct jar_context *context = jar_find_context(commands->jar, call->context);
    if (context)
        context->is_clearing = false;
    cookie_causes_end_command(&commands->jar->causes);
    AUTO_FREE char *result = call->error ? NULL : json_compact(call->result);
    cdp_ticket_forward(call->ticket, &(struct cdp_message){.result = span_of(result),
                                                           .error = span_of(call->error)});
    STAILQ_REMOVE_HEAD(&commands->queue, link);
    commands->queued_bytes -= call->size;
    json_decref(call->params);
    json_decref(call->result);
    json_decref(call->host);
    free(call->error);
    free(call);
    if (!STAILQ_EMPTY(&commands->queue))
        timer_start(commands->next, 0);
}

static void fail(struct call *call, const char *why) {
    call->error = cdp_error_text(CDP_ERROR_SERVER, why);
    finish(call, NULL);
}

static void edit_result(struct call *call) {
    struct cookie_edit edit = edit_for(call);
    json_t *listed = json_object_get(call->result, "cookies");
    if (edit.context && call->kind == LIST_ALL)
        cookie_edits_list_waiting(&edit, listed);
    else if (edit.context && call->kind == SET)
        cookie_edits_keep_overflow(&edit, json_object_get(call->params, "cookies"));
    else if (edit.context && call->kind == CLEAR_ALL)
        cookie_edits_clear_waiting(&edit);
    cookie_placeholders_insert(edit.placeholders, edit.context, listed);
}

static void on_reply(void *user, const struct cdp_message *reply) {
    struct call *call = user;
    struct error err;
    if (reply->error.data) {
        call->error = memory_format("%.*s", (int)reply->error.len, reply->error.data);
    } else if ((call->result = cdp_parse(reply->result, &err))) {
        edit_result(call);
    } else {
        fail(call, "Vitrine: the result could not be checked");
        return;
    }
    if (call->kind == LIST_ALL || call->kind == LIST)
        finish(call, NULL);
    else
        jar_reader_read(call->commands->reader, call->context, finish, call);
}

static bool edit_single_cookie(struct call *call, const struct cookie_edit *edit) {
    json_auto_t *list = json_pack("[o]", take_json(&call->params));
    cookie_edits_list(edit, list);
    call->params = json_incref(json_array_get(list, 0));
    return call->params != NULL;
}

/* False if nothing is left for the browser to do. */
static bool edit_params(struct call *call) {
    struct cookie_edit edit = edit_for(call);
    edit.jar->client = call->writer;
    switch (call->kind) {
    case CLEAR_ALL:
    case CLEAR_ORIGIN:
        if (edit.context)
            edit.context->is_clearing = true;
        return true;
    case RESPOND:
        if (!call->target[0]) /* on the browser's session, the request may be any context's */
            edit.context = NULL;
        cookie_edits_headers(&edit, call->params, json_string_value(call->host));
        return true;
    case DELETE:
        return cookie_edits_may_delete(&edit, call->params);
    case SET:
        if (text_equals(call->method, "Network.setCookie"))
            return edit_single_cookie(call, &edit);
        cookie_edits_list(&edit, json_object_get(call->params, "cookies"));
        return true;
    default:
        return true;
    }
}

static void send_to_browser(void *user) {
    struct call *call = user;
    if (names_its_context(call) && call->context[0])
        json_put(call->params, "browserContextId", json_string(call->context));
    if (!edit_params(call)) {
        call->result = call->kind == SET ? json_pack("{sb}", "success", false) : json_object();
        finish(call, NULL);
        return;
    }
    if (!cdp_call(call->commands->session->pipe, names_its_context(call) ? NULL : call->session,
                  call->method, json_incref(call->params), on_reply, call))
        fail(call, "Vitrine: the browser did not take the command");
}

static void add_host(json_t *hosts, const json_t *param) {
    json_auto_t *scope = cookie_scope_of_param(param);
    const char *domain = json_text_at(scope, "domain");
    if (!domain || json_array_size(hosts) >= MAX_HOSTS)
        return;
    const char *host = *domain == '.' ? domain + 1 : domain;
    if (!json_lists(hosts, host))
        json_array_append_new(hosts, json_string(host));
}

static void add_url(json_t *hosts, json_t *url) {
    json_auto_t *param = json_pack("{sO*}", "url", url);
    add_host(hosts, param);
}

static void load_named_hosts(void *user, const struct error *failure) {
    struct call *call = user;
    if (failure && failure->kind == ERR_UNAVAILABLE) {
        fail(call, "Vitrine: the browser did not give its cookies");
        return;
    }
    json_auto_t *hosts = json_pack("[O*]", call->host);
    size_t index;
    json_t *item;
    add_host(hosts, call->params);
    add_url(hosts, json_at(call->params, "origin") ?: json_at(call->params, "storageKey"));
    json_array_foreach (json_object_get(call->params, "urls"), index, item)
        add_url(hosts, item);
    json_array_foreach (json_object_get(call->params, "cookies"), index, item)
        add_host(hosts, item);
    cookie_loader_serve(call->commands->loader, hosts, send_to_browser, call);
}

static void read_cookies(struct call *call) {
    /* The default context has an id too, which the jar does not know. */
    if (!jar_find_context(call->commands->jar, call->context))
        call->context[0] = '\0';
    jar_reader_read(call->commands->reader, NULL, load_named_hosts, call);
}

static void on_target_info(void *user, const struct cdp_message *reply) {
    struct call *call = user;
    CDP_GET(reply->result, "targetInfo.browserContextId", call->context);
    read_cookies(call);
}

static void run_first(void *user) {
    struct cookie_commands *commands = user;
    struct call *call = STAILQ_FIRST(&commands->queue);
    const char *named = json_text_at(call->params, "browserContextId");
    if (named && names_its_context(call)) {
        TEXT_SET(call->context, named);
        read_cookies(call);
    } else if (!call->target[0] ||
               !cdp_call(commands->session->pipe, NULL, "Target.getTargetInfo",
                         json_pack("{ss}", "targetId", call->target), on_target_info, call)) {
        read_cookies(call);
    }
}

/* Takes `params`. */
static void enqueue(struct cookie_commands *commands, const struct cdp_command *command,
                    json_t *params, struct cdp_ticket *ticket) {
    const struct cdp_message *message = command->message;
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.commands = commands,
                          .ticket = ticket,
                          .kind = kind_of(message->method),
                          .params = params,
                          .size = message->params.len};
    call->host =
        json_incref(json_object_get(commands->paused_hosts, json_text_or(params, "requestId", "")));
    /* A browser that lacks Page.getCookies passes it to the page, which may hang the queue. */
    TEXT_SET(call->method,
             command_is(command, "Page.getCookies") ? "Network.getCookies" : message->method);
    call->writer.cause = call->kind == RESPOND ? CAUSE_RESPONSE : CAUSE_COMMAND;
    TEXT_SET(call->writer.key, command_sender(command)->key);
    TEXT_SET(call->session, command->session);
    TEXT_SET(call->target, command->target);
    commands->queued_bytes += call->size;
    STAILQ_INSERT_TAIL(&commands->queue, call, link);
    if (STAILQ_FIRST(&commands->queue) == call)
        run_first(commands);
}

static bool diverts(void *user, const struct cdp_command *command) {
    (void)user;
    enum kind kind = kind_of(command->message->method);
    return kind == RESPOND ? cookie_edits_has_header(command->message->params) : kind != NONE;
}

static json_t *parse_params(const struct cookie_commands *commands,
                            const struct cdp_command *command, struct error *err) {
    if (commands->queued_bytes + command->message->params.len > QUEUE_LIMIT) {
        error_set(err, ERR_LIMIT, "too many commands on cookies wait; await their replies");
        return NULL;
    }
    return json_incref(command->params) ?: cdp_parse(command->message->params, err);
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    struct cookie_commands *commands = user;
    if (!diverts(commands, command))
        return false;
    struct error err;
    json_t *params = parse_params(commands, command, &err);
    if (params) {
        enqueue(commands, command, params, ticket);
        return true;
    }
    /* The client will not answer its paused request again, so that would wait for ever. */
    char id[CDP_ID_SIZE];
    if (CDP_GET(command->message->params, "requestId", id))
        cdp_call(commands->session->pipe, command->session, "Fetch.failRequest",
                 json_pack("{ss ss}", "requestId", id, "errorReason", "Failed"), NULL, NULL);
    cdp_ticket_reply(ticket, NULL, &err);
    return true;
}

/* Learns which host a client may supply a response for. The start of a URL is never escaped. */
static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    struct cookie_commands *commands = user;
    char id[CDP_ID_SIZE];
    (void)method;
    (void)scratch;
    if (!text_equals(message->method, "Fetch.requestPaused") ||
        !CDP_GET(message->params, "requestId", id))
        return true;
    struct span url = cdp_find(message->params, "request.url");
    if (url.len > 2)
        bounded_map_put(commands->paused_hosts, id,
                        cookie_host_of((struct span){url.data + 1, url.len - 2}), MAX_PAUSED);
    return true;
}

struct cookie_commands *cookie_commands_new(struct session *session, struct jar *jar,
                                            struct jar_reader *reader, struct cookie_loader *loader,
                                            struct cookie_placeholders *placeholders) {
    struct cookie_commands *commands = memory_new(sizeof *commands);
    *commands = (struct cookie_commands){session, jar,          reader,
                                         loader,  placeholders, .paused_hosts = json_object()};
    STAILQ_INIT(&commands->queue);
    commands->next = timer_new(session->loop, run_first, commands);
    return commands;
}

static void destroy(void *user) {
    struct cookie_commands *commands = user;
    json_decref(commands->paused_hosts);
    timer_free(commands->next);
    free(commands);
}

const struct part cookie_commands_part = {.free = destroy};
const struct command_handler cookie_commands_handler = {
    .diverts = diverts, .answer = answer, .filter = filter};
