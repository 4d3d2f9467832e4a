/* Signing in to the console. The cookie holds a random token that stands for the key. Tokens live
 * in memory alone; those of a fleet are fleet/cookie.h's.
 *
 * A browser sends a host's cookies to every port of it, and a server there can forge any header. So
 * a token counts only together with a proof: a MAC of it, which the console keeps in storage that
 * other ports cannot read. Addresses end up in logs and histories, so the proof that goes in one is
 * another, which opens CONSOLE_LINK routes alone. */
#pragma once

#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

#define SIGN_IN_SECONDS (12 * 3600)
#define SIGN_INS_PER_KEY 100

/* The key that the request's cookie stands for, borrowed. NULL unless the request has its proof,
 * and comes from the origin that signed in. */
json_t *sign_in_key(const struct request *request);

bool api_sign_in(struct server *server, struct request *request, struct error *err);
bool api_signed_in(struct server *server, struct request *request, struct error *err);
bool api_sign_out(struct server *server, struct request *request, struct error *err);
