/* What monitoring and API tools read. */
#include "base/embed.h"
#include "base/memory.h"
#include "base/version.h"
#include "identity/policy/policy.h"
#include "orchestrator/fleet/nodes/overview.h"
#include "orchestrator/fleet/nodes/status_rpc.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/server/events/metrics.h"
#include "orchestrator/server/sessions/session_options.h"

EMBED_TEXT(openapi_document, "docs/openapi.json");

/* The schemas of the two largest bodies come from the tables that check them. */
static bool api_openapi(struct server *server, struct request *request, struct error *err) {
    (void)server;
    json_t *document = json_read_document(span_of(openapi_document), err);
    if (!document)
        return false;
    AUTO_FREE char *base = address_base(request);
    json_put(document, "servers", json_pack("[{ss}]", "url", base));
    json_put(document, "info.version", json_string(VITRINE_VERSION));
    json_put(document, "components.schemas.Policy", policy_schema());
    json_put(document, "components.schemas.SessionOptions", session_options_schema());
    http_reply_json(request, 200, document);
    return true;
}

const struct route operations_routes[] = {
    {"GET", "/metrics", STAFF, api_metrics, NULL},
    {"GET", "/v1/nodes", STAFF, api_nodes, NULL},
    {"GET", "/v1/nodes/self/live", NO_KEY, api_roll_call, NULL},
    {"GET", "/openapi.json", EVERYONE, api_openapi, NULL},
    {0},
};
