#include "orchestrator/server/api/mcp/mcp_message.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"

#define META "io.modelcontextprotocol/"

/* What Vitrine uses of MCP is the same in these three. */
static const char *const session_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", NULL};

json_t *mcp_versions(void) {
    return json_pack("[s]", MCP_STATELESS_VERSION);
}

const char *mcp_agree_version(const char *wanted) {
    return text_listed(wanted, session_versions) ? wanted : session_versions[0];
}

json_t *mcp_server_info(void) {
    return json_pack("{ss ss}", "name", "vitrine", "version", VITRINE_VERSION);
}

void mcp_reply(const struct mcp_message *message, const char *headers, json_t *result) {
    if (message->is_stateless) {
        json_put(result, "resultType", json_string("complete"));
        json_put(result, "_meta", json_pack("{so}", META "serverInfo", mcp_server_info()));
    }
    http_reply_json_with(
        message->request, 200, headers,
        json_pack("{ss sO so}", "jsonrpc", "2.0", "id", message->id, "result", result));
}

/* To a client of the older revisions, a 404 would mean that its session is gone. */
static int status_of(const struct mcp_message *message, enum mcp_error_code code) {
    if (!message->is_stateless && (code == MCP_NO_METHOD || code == MCP_INVALID_PARAMS))
        return 200;
    return code == MCP_NO_METHOD ? 404 : 400;
}

/* Takes `data`, which may be NULL. */
static bool refuse(const struct mcp_message *message, enum mcp_error_code code, const char *why,
                   json_t *data) {
    http_reply_json(message->request, status_of(message, code),
                    json_pack("{ss sO? s{si so so*}}", "jsonrpc", "2.0", "id", message->id, "error",
                              "code", code, "message", json_clean(why), "data", data));
    return false;
}

bool mcp_refuse(const struct mcp_message *message, enum mcp_error_code code, const char *why) {
    return refuse(message, code, why, NULL);
}

static bool refuse_version(const struct mcp_message *message, const char *version) {
    return refuse(
        message, MCP_UNSUPPORTED_VERSION, "Vitrine does not speak this revision of MCP",
        json_pack("{so so}", "supported", mcp_versions(), "requested", json_clean(version)));
}

static bool check_header(const struct mcp_message *message, const char *name,
                         const char *expected) {
    struct span given = span_trim(span_of(http_header(message->request, name) ?: ""));
    AUTO_BYTES struct bytes decoded = {.limit = given.len + 1};
    struct error err;
    size_t head = strlen("=?base64?"), marks = head + strlen("?=");
    bool is_wrapped = span_starts(given, "=?base64?") && given.len >= marks &&
                      span_equals(span_from(given, given.len - 2), "?=");
    if (is_wrapped &&
        crypto_unbase64((struct span){given.data + head, given.len - marks}, &decoded, &err))
        given = bytes_span(&decoded);
    AUTO_FREE char *why = memory_format("the header %s must repeat what the body says", name);
    return span_equals(given, expected) || mcp_refuse(message, MCP_HEADER_MISMATCH, why);
}

static bool check_stateless(const struct mcp_message *message, const char *version) {
    if (!version || !json_is_object(json_object_get(json_at(message->params, "_meta"),
                                                    META "clientCapabilities")))
        return mcp_refuse(message, MCP_INVALID_PARAMS,
                          "_meta must have " META "protocolVersion and " META "clientCapabilities");
    if (!check_header(message, "mcp-protocol-version", version))
        return false;
    if (!text_equals(version, MCP_STATELESS_VERSION))
        return refuse_version(message, version);
    return check_header(message, "mcp-method", message->method) &&
           (!text_equals(message->method, "tools/call") ||
            check_header(message, "mcp-name", json_text_or(message->params, "name", "")));
}

bool mcp_read(struct request *request, struct mcp_message *out) {
    struct error err;
    json_t *document = json_read_document(bytes_span(&request->body), &err);
    json_t *id = json_at(document, "id");
    *out = (struct mcp_message){request,
                                document,
                                json_is_string(id) || json_is_number(id) ? id : NULL,
                                json_at(document, "params"),
                                json_text_at(document, "method"),
                                false};
    if (!document)
        return mcp_refuse(out, MCP_PARSE_ERROR, err.message);
    bool is_response = json_at(document, "result") || json_at(document, "error");
    if (!text_equals(json_text_at(document, "jsonrpc"), "2.0") || id != out->id ||
        (!out->method && !is_response))
        return mcp_refuse(out, MCP_INVALID_REQUEST,
                          "send one JSON-RPC 2.0 message, with a method and an id");
    if (!out->id || !out->method)
        return true;
    const char *header = http_header(request, "mcp-protocol-version");
    const char *version =
        json_string_value(json_object_get(json_at(out->params, "_meta"), META "protocolVersion"));
    out->is_stateless = version || text_equals(header, MCP_STATELESS_VERSION) ||
                        text_equals(out->method, "server/discover");
    if (out->is_stateless)
        return check_stateless(out, version);
    return !header || text_listed(header, session_versions) || refuse_version(out, header);
}
