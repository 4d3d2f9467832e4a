#include "orchestrator/server/api/mcp/tool_routes.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/channel.h"

struct tool_routes {
    struct session_lookup lookup;
    struct capture_needs needs;
};

json_t *tool_result_of_failure(const struct error *failure) {
    AUTO_FREE char *text = memory_format("Error: %s", failure->message);
    return json_pack("{so sb}", "text", json_clean(text), "isError", true);
}

json_t *tool_result_present(const json_t *result, const char *preface) {
    json_t *content = json_array(),
           *text = json_sprintf("%s%s", preface ?: "", json_text_or(result, "text", ""));
    if (json_string_length(text))
        json_array_append_new(content, json_pack("{ss sO}", "type", "text", "text", text));
    json_decref(text);
    if (json_at(result, "file"))
        json_array_append_new(content, json_pack("{ss sO sO}", "type", "image", "mimeType",
                                                 json_at(result, "file.mimeType"), "data",
                                                 json_at(result, "file.data")));
    return json_pack("{so sb}", "content", content, "isError",
                     json_bool_or(result, "isError", false));
}

static void on_result(void *request, json_t *result, const struct error *failure) {
    if (failure)
        http_reply_error(request, failure);
    else
        http_reply_json(request, 200, tool_result_present(result, NULL));
}

static bool call_tool(void *user, struct request *request, struct error *err) {
    const struct tool_routes *self = user;
    json_auto_t *arguments = http_read_json(request, NULL, err);
    const struct tool_definition *tool =
        arguments ? tool_catalog_find(request->params[1], err) : NULL;
    if (!tool || !tool_catalog_check(tool, arguments, err))
        return false;
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (session)
        tool_runner_call(self->needs.runner, request->principal, session, tool->name, arguments,
                         on_result, request);
    return true;
}

/* The type is chosen here, so that a page which had taken over vitrine-tools could not choose it.
 */
static const char *type_of(const json_t *file) {
    static const char *const types[] = {"image/png", "application/pdf", NULL};
    const char *type = json_text_or(file, "mimeType", "");
    return text_listed(type, types) ? type : "text/markdown; charset=utf-8";
}

static void on_captured(void *request, json_t *file, const struct error *failure) {
    AUTO_BYTES struct bytes content = {.limit = CHANNEL_NOTE_LIMIT};
    struct error err;
    if (failure || !crypto_unbase64(json_span(json_at(file, "data")), &content, &err)) {
        http_reply_error(request, failure ?: &err);
        return;
    }
    AUTO_FREE char *headers = memory_format(
        "Content-Type: %s\r\nContent-Disposition: attachment\r\nVitrine-Session-Id: %s\r\n",
        type_of(file), json_text_at(file, "sessionId"));
    http_reply(request, 200, headers, bytes_span(&content));
}

static bool capture(void *user, struct request *request, struct error *err) {
    json_auto_t *body = http_read_json(request, NULL, err);
    return body && capture_begin(((struct tool_routes *)user)->needs, request->principal, body,
                                 on_captured, request, err);
}

static const struct route routes[] = {
    {"POST", "/v1/sessions/*/tools/*", DRIVERS, call_tool, .flags = ROUTE_SESSION},
    {"POST", "/v1/capture", DRIVERS, capture, .flags = ROUTE_NAMES_IDENTITY},
    {0},
};

void tool_routes_add(struct router *router, struct session_lookup lookup,
                     struct capture_needs needs) {
    struct tool_routes *self = memory_new(sizeof *self);
    *self = (struct tool_routes){lookup, needs};
    router_add(router, routes, self);
}
