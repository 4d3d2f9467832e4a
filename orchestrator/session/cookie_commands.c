#include "orchestrator/session/cookie_commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/cookie_edits.h"
#include "orchestrator/session/cookie_loading.h"
#include "orchestrator/session/stand_ins.h"

#define QUEUE_LIMIT (256 * MIB) /* of parameters; past it a command fails */
#define PAUSED_LIMIT 5000       /* past it, the oldest request's host is forgotten */
#define HOSTS_LIMIT 16          /* whose waiting cookies go into the browser for one command */

enum kind { LIST_ALL, LIST, SET, DELETE, CLEAR_ALL, CLEAR_ORIGIN, RESPOND };

static const struct method {
    const char *names;
    enum kind kind;
} methods[] = {
    {"Storage.getCookies Network.getAllCookies", LIST_ALL},
    {"Network.getCookies Page.getCookies", LIST},
    {"Storage.setCookies Network.setCookies Network.setCookie", SET},
    {"Network.deleteCookies Page.deleteCookie", DELETE},
    {"Storage.clearCookies Network.clearBrowserCookies", CLEAR_ALL},
    {"Storage.clearDataForOrigin Storage.clearDataForStorageKey", CLEAR_ORIGIN},
    {"Fetch.fulfillRequest Fetch.continueResponse", RESPOND},
};

struct call {
    STAILQ_ENTRY(call) link;
    struct jar *jar;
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
    STAILQ_HEAD(, call) queue;
    size_t queued_bytes;
    json_t *paused; /* hosts, by Fetch's id */
    struct timer *next;
};

static const struct method *find_method(const char *name) {
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_has_word(methods[i].names, name))
            return &methods[i];
    return NULL;
}

bool cookie_commands_claim(const struct cdp_command *command) {
    const struct method *method = find_method(command->message->method);
    return method && (method->kind != RESPOND || cookie_edits_has_header(command->message->params));
}

bool cookie_commands_mask(const char *method) {
    const struct method *found = find_method(method);
    return found && found->kind <= LIST;
}

void cookie_commands_note_event(struct jar *jar, const struct cdp_message *event) {
    json_t *paused = jar->commands->paused;
    char id[CDP_ID_SIZE];
    if (!text_equals(event->method, "Fetch.requestPaused") ||
        !CDP_GET(event->params, "requestId", id))
        return;
    if (json_object_size(paused) >= PAUSED_LIMIT)
        json_object_del(paused, json_object_iter_key(json_object_iter(paused)));
    json_object_set_new(paused, id, cookie_loading_host(event->params));
}

static void call_free(struct call *call) {
    json_decref(call->params);
    json_decref(call->result);
    json_decref(call->host);
    free(call->error);
    free(call);
}

static void finish(void *user, const struct error *failure) {
    (void)failure; /* of the reading, which is tried again */
    struct call *call = user;
    struct cookie_commands *commands = call->jar->commands;
    struct jar_context *context = jar_context(call->jar, call->context);
    if (context)
        context->clearing = false;
    cookie_causes_end_command(&call->jar->causes);
    AUTO_FREE char *result = call->error ? NULL : json_compact(call->result);
    cdp_ticket_forward(call->ticket, &(struct cdp_message){.result = span_of(result),
                                                           .error = span_of(call->error)});
    STAILQ_REMOVE_HEAD(&commands->queue, link);
    commands->queued_bytes -= call->size;
    call_free(call);
    if (!STAILQ_EMPTY(&commands->queue))
        timer_start(commands->next, 0);
}

static void fail(struct call *call, const char *why) {
    call->error = cdp_error_text(CDP_ERROR_SERVER, why);
    finish(call, NULL);
}

static void answered(void *user, const struct cdp_message *reply) {
    struct call *call = user;
    struct jar *jar = call->jar;
    struct jar_context *context = jar_context(jar, call->context);
    struct error err;
    call->result = reply->error.data ? NULL : cdp_parse(reply->result, &err);
    json_t *listed = json_object_get(call->result, "cookies");
    if (reply->error.data) {
        call->error = memory_format("%.*s", (int)reply->error.len, reply->error.data);
    } else if (!call->result) {
        fail(call, "Vitrine: the result could not be checked");
        return;
    } else if (context && call->kind == LIST_ALL) {
        cookie_edits_list_waiting(context, listed);
    } else if (context && call->kind == SET) {
        cookie_edits_keep_overflow(jar, context, json_object_get(call->params, "cookies"));
    } else if (context && call->kind == CLEAR_ALL) {
        cookie_edits_clear_waiting(jar, context);
    }
    stand_ins_mask(jar, context, listed);
    if (call->kind <= LIST)
        finish(call, NULL);
    else
        jar_read_context(jar, call->context, finish, call);
}

/* False if nothing is left for the browser to do. */
static bool edit(struct call *call, struct jar_context *context) {
    struct jar *jar = call->jar;
    json_t *params = call->params;
    jar->client = call->writer;
    if (context && (call->kind == CLEAR_ALL || call->kind == CLEAR_ORIGIN))
        context->clearing = true;
    if (call->kind == RESPOND) /* on the browser's session, the request may be any context's */
        cookie_edits_headers(jar, call->target[0] ? context : NULL, params,
                             json_string_value(call->host));
    if (call->kind == DELETE)
        return cookie_edits_may_delete(jar, context, params);
    if (call->kind != SET)
        return true;
    if (!text_equals(call->method, "Network.setCookie")) {
        cookie_edits_list(jar, context, json_object_get(params, "cookies"));
        return true;
    }
    json_auto_t *list = json_pack("[O]", params);
    cookie_edits_list(jar, context, list);
    call->params = json_incref(json_array_get(list, 0));
    json_decref(params);
    return call->params != NULL;
}

static void send_on(void *user) {
    struct call *call = user;
    struct jar_context *context = jar_context(call->jar, call->context);
    /* Chromium's versions differ on which context these mean on a page's session. */
    bool on_root = text_starts(call->method, "Storage.") && call->kind != CLEAR_ORIGIN;
    if (on_root && call->context[0])
        json_put(call->params, "browserContextId", json_string(call->context));
    if (!edit(call, context)) {
        call->result = call->kind == SET ? json_pack("{sb}", "success", false) : json_object();
        finish(call, NULL);
    } else if (!cdp_call(call->jar->session->pipe, on_root ? NULL : call->session, call->method,
                         json_incref(call->params), answered, call)) {
        fail(call, "Vitrine: the browser did not take the command");
    }
}

static void add_host(json_t *hosts, const json_t *param) {
    json_auto_t *scope = cookie_scope_of_param(param);
    const char *domain = json_text_at(scope, "domain");
    if (domain && json_array_size(hosts) < HOSTS_LIMIT &&
        !json_lists(hosts, domain + (*domain == '.')))
        json_array_append_new(hosts, json_string(domain + (*domain == '.')));
}

static void add_url(json_t *hosts, json_t *url) {
    json_auto_t *param = json_pack("{sO*}", "url", url);
    add_host(hosts, param);
}

static void cookies_read(void *user, const struct error *failure) {
    struct call *call = user;
    json_auto_t *hosts = json_pack("[O*]", call->host);
    size_t index;
    json_t *item;
    if (failure && failure->kind == ERR_UNAVAILABLE) {
        fail(call, "Vitrine: the browser did not give its cookies");
        return;
    }
    add_host(hosts, call->params);
    add_url(hosts, json_at(call->params, "origin") ?: json_at(call->params, "storageKey"));
    json_array_foreach (json_object_get(call->params, "urls"), index, item)
        add_url(hosts, item);
    json_array_foreach (json_object_get(call->params, "cookies"), index, item)
        add_host(hosts, item);
    cookie_loading_serve(call->jar, hosts, send_on, call);
}

/* The default context has an id too, which the jar does not know. */
static void settle_context(struct call *call) {
    if (!jar_context(call->jar, call->context))
        call->context[0] = '\0';
    jar_read(call->jar, cookies_read, call);
}

static void target_found(void *user, const struct cdp_message *reply) {
    struct call *call = user;
    CDP_GET(reply->result, "targetInfo.browserContextId", call->context);
    settle_context(call);
}

static void run_first(void *user) {
    struct call *call = STAILQ_FIRST(&((struct cookie_commands *)user)->queue);
    const char *named = json_text_at(call->params, "browserContextId");
    if (named && text_starts(call->method, "Storage.") && call->kind != CLEAR_ORIGIN)
        TEXT_SET(call->context, named);
    else if (call->target[0] &&
             cdp_call(call->jar->session->pipe, NULL, "Target.getTargetInfo",
                      json_pack("{ss}", "targetId", call->target), target_found, call))
        return;
    settle_context(call);
}

/* The client will not answer again, so the request would stay paused for ever. */
static void refuse(struct jar *jar, const struct cdp_command *command, struct cdp_ticket *ticket,
                   const struct error *why) {
    char id[CDP_ID_SIZE];
    if (CDP_GET(command->message->params, "requestId", id))
        cdp_call(jar->session->pipe, command->session, "Fetch.failRequest",
                 json_pack("{ss ss}", "requestId", id, "errorReason", "Failed"), NULL, NULL);
    cdp_ticket_reply(ticket, NULL, why);
}

void cookie_commands_run(struct jar *jar, const struct cdp_command *command,
                         struct cdp_ticket *ticket) {
    struct cookie_commands *commands = jar->commands;
    const struct cdp_message *message = command->message;
    struct error err = {ERR_LIMIT, "too many commands on cookies wait; await their replies"};
    json_t *params =
        commands->queued_bytes + message->params.len > QUEUE_LIMIT
            ? NULL
            : json_incref(command->params) ?: cdp_parse(message->params, &err);
    if (!params) {
        refuse(jar, command, ticket, &err);
        return;
    }
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){.jar = jar,
                          .ticket = ticket,
                          .kind = find_method(message->method)->kind,
                          .params = params,
                          .size = message->params.len};
    call->host =
        json_incref(json_object_get(commands->paused, json_text_or(params, "requestId", "")));
    /* A browser that no longer has the first would ask the page, which may hang, and the queue too.
     */
    TEXT_SET(call->method, text_equals(message->method, "Page.getCookies") ? "Network.getCookies"
                                                                           : message->method);
    call->writer.cause = call->kind == RESPOND ? CAUSE_RESPONSE : CAUSE_COMMAND;
    TEXT_SET(call->writer.key, ((const struct client *)cdp_client_user(command->client))->key);
    TEXT_SET(call->session, command->session);
    TEXT_SET(call->target, command->target);
    commands->queued_bytes += call->size;
    STAILQ_INSERT_TAIL(&commands->queue, call, link);
    if (STAILQ_FIRST(&commands->queue) == call)
        run_first(commands);
}

struct cookie_commands *cookie_commands_new(struct jar *jar) {
    struct cookie_commands *commands = memory_new(sizeof *commands);
    STAILQ_INIT(&commands->queue);
    commands->paused = json_object();
    commands->next = timer_new(jar->session->loop, run_first, commands);
    return commands;
}

void cookie_commands_free(struct cookie_commands *commands) {
    json_decref(commands->paused);
    timer_free(commands->next);
    free(commands);
}
