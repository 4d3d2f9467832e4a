/* The address by which others reach this server, which may be a reverse proxy's. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

/* The setting publicUrl, else where it listens; without a final slash. The caller frees it. */
char *address_public(const struct server *server);

/* As this client sees it: http(s)://HOST:PORT[/PREFIX], with the port always written and no final
 * slash. It is publicUrl, else Host with X-Forwarded-Proto, -Host, -Port and -Prefix, of which a
 * malformed one is ignored. Anyone can send those, so use it only in the reply to that request.
 * The caller frees it. */
char *address_base(const struct request *request);

bool address_is_public_origin(const struct server *server, const char *origin); /* publicUrl's */

/* Empty, or up to 200 characters of segments that need no escaping and are not . or .. */
bool address_is_prefix(struct span path);
