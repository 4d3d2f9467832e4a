/* The JSON-RPC envelope of MCP over Streamable HTTP. A request of the revision 2026-07-28 carries
 * its version in `_meta`. Any other is served as 2025-11-25, which begins with `initialize`. */
#pragma once
#include "orchestrator/http/http_reply.h"

#define MCP_STATELESS_VERSION "2026-07-28"

enum mcp_error_code {
    MCP_PARSE_ERROR = -32700,
    MCP_INVALID_REQUEST = -32600,
    MCP_NO_METHOD = -32601,
    MCP_INVALID_PARAMS = -32602,
    MCP_HEADER_MISMATCH = -32020,
    MCP_UNSUPPORTED_VERSION = -32022,
};

struct mcp_message {
    struct request *request;
    json_t *document;    /* owned; the rest is borrowed from it */
    json_t *id, *params; /* either may be NULL */
    const char *method;  /* NULL in a client's response */
    bool is_stateless;
};

/* If it returns false, it has answered the request. Either way, release `out->document`. */
bool mcp_read(struct request *request, struct mcp_message *out);

json_t *mcp_versions(void);
const char *mcp_agree_version(const char *wanted); /* in answer to `initialize` */
json_t *mcp_server_info(void);

/* Takes `result`. `headers` are whole lines. */
void mcp_reply(const struct mcp_message *message, const char *headers, json_t *result);
bool mcp_refuse(const struct mcp_message *message, enum mcp_error_code code,
                const char *why); /* false */
