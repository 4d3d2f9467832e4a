#include "orchestrator/server/routes.h"

#include "orchestrator/server/api/browserbase/browserbase_gaps.h"
#include "orchestrator/server/api/browserbase/context_routes.h"
#include "orchestrator/server/api/browserbase/debug_routes.h"
#include "orchestrator/server/api/browserbase/project_routes.h"
#include "orchestrator/server/api/cdp/connect_routes.h"
#include "orchestrator/server/api/cdp/discovery_routes.h"
#include "orchestrator/server/api/mcp/mcp_routes.h"
#include "orchestrator/server/api/mcp/tool_routes.h"
#include "orchestrator/server/api/rest/audit_routes.h"
#include "orchestrator/server/api/rest/console_routes.h"
#include "orchestrator/server/api/rest/extension_routes.h"
#include "orchestrator/server/api/rest/identity_routes.h"
#include "orchestrator/server/api/rest/key_routes.h"
#include "orchestrator/server/api/rest/link_routes.h"
#include "orchestrator/server/api/rest/monitor_routes.h"
#include "orchestrator/server/api/rest/operations_routes.h"
#include "orchestrator/server/api/rest/operator_routes.h"
#include "orchestrator/server/api/rest/profile_routes.h"
#include "orchestrator/server/api/rest/record_routes.h"
#include "orchestrator/server/api/rest/retention_routes.h"
#include "orchestrator/server/api/rest/secret_routes.h"
#include "orchestrator/server/api/rest/session_routes.h"
#include "orchestrator/server/api/rest/sign_in_routes.h"
#include "orchestrator/server/api/rest/signing_key_routes.h"
#include "orchestrator/server/api/rest/upload_routes.h"
#include "orchestrator/server/api/rest/viewer_routes.h"

struct router *routes_build(const struct services *all, struct websockets *websockets) {
    const struct settings *settings = all->settings;
    struct cluster *cluster = all->storage->cluster;
    struct session_lookup lookup = {all->registry, all->records, cluster, all->data};
    struct connect_urls urls = {&all->address, all->data};
    struct router *router = router_new((struct router_needs){
        .authentication = {all->keys, all->sign_ins, &all->address, all->data},
        .refresh = {all->storage->config, all->identities},
        .forwarder = {.cluster = cluster, .data = all->data},
        .explain_missing = browserbase_explain_gap,
    });

    console_routes_add(router, settings->frame_origins);
    connect_routes_add(router, lookup, all->starting, websockets);
    discovery_routes_add(router, lookup, urls, all->keys, &settings->sandbox);

    mcp_routes_add(router, all->registry, all->tool_browsers, all->tool_runner);
    tool_routes_add(router, lookup, (struct capture_needs){all->starting, all->tool_runner});

    session_routes_add(router, lookup, urls, all->starting, all->operators, all->reruns);
    operator_routes_add(router, lookup, all->operators);
    viewer_routes_add(router, lookup, websockets, all->storage->audit, settings->sandbox.uid);
    link_routes_add(router, lookup, urls, all->links);
    upload_routes_add(router, all->uploads);
    record_routes_add(router, all->records, all->evidence_reader);
    retention_routes_add(router, all->retention);
    monitor_routes_add(router, all->reviews, all->policy_advice);
    audit_routes_add(router, all->audit_reader);

    sign_in_routes_add(router, all->sign_ins, all->single_sign_on);
    key_routes_add(router, all->keys);
    signing_key_routes_add(router, all->signing_keys);
    identity_routes_add(router, all->identities);
    secret_routes_add(router, all->secrets);
    extension_routes_add(router, all->extensions);
    profile_routes_add(router, all->profiles);
    operations_routes_add(router, (struct operations_routes){&all->address, all->metrics,
                                                             all->capacity, all->pool, cluster});

    context_routes_add(router, all->profiles);
    debug_routes_add(router, lookup, urls, all->links);
    project_routes_add(router, all->identities, all->records, settings->max_sessions);
    return router;
}
