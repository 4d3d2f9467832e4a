/* The console's cookie, as a request presents it. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/access/sign_in.h"

/* A reference to whom the request's cookie stands for. NULL unless the request has the cookie's
 * proof, and comes from the origin that signed in. With `is_link`, the proof may be in the URL.
 * `ended` is set if the cookie is proven, but its sign-in is over. */
struct principal *sign_in_cookie_principal(const struct sign_ins *sign_ins,
                                           const struct request *request, bool is_link,
                                           struct error *ended);
/* The token in the cookie that the request has the proof for; empty if there is none. */
struct span sign_in_cookie_token(const struct sign_ins *sign_ins, const struct request *request,
                                 bool is_link);
