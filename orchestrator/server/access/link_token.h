/* The token of a link to a session's live view: link.SESSION.ID.ACCESS.MAC, where ACCESS is "view"
 * or "control". Any node can tell that it is genuine. Only the session's own node knows whether it
 * still holds; see sessions/links.h. */
#pragma once
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/access/principal.h"

#define LINK_TOKEN_START "link."
#define LINK_NAME_START "link:" /* and its id: the name by which logs know a link */

/* `link` is {id, control}. The caller frees the token. */
char *link_token_make(const struct data_folder *data, const char *session, const json_t *link);
/* A new principal, or NULL if the token is not this server's. */
struct principal *link_token_read(const struct data_folder *data, const char *token);
