#include "orchestrator/server/api/route.h"

#include "base/text.h"

const char *route_presented_key(const struct request *request) {
    const char *authorization = http_header(request, "authorization");
    if (authorization && strncasecmp(authorization, "Bearer ", 7) == 0)
        return authorization + 7;
    if (http_header(request, "x-bb-api-key"))
        return http_header(request, "x-bb-api-key");
    /* URLs end up in logs, so a key may stand in one only where clients have no other way. */
    if (!request->is_websocket && !(request->route && request->route->flags & ROUTE_KEY_IN_URL))
        return NULL;
    return http_query(request, "apiKey") ?: http_query(request, "token");
}
