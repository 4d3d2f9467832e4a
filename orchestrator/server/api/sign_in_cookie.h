/* The console's cookie, as a request presents it. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/access/sign_in.h"

/* The key that the request's cookie stands for, borrowed. NULL unless the request has the cookie's
 * proof, and comes from the origin that signed in. With `is_link`, the proof may be in the URL. */
struct principal *sign_in_cookie_principal(const struct sign_ins *sign_ins,
                                           const struct request *request, bool is_link);
/* The token in the cookie that the request has the proof for; empty if there is none. */
struct span sign_in_cookie_token(const struct sign_ins *sign_ins, const struct request *request,
                                 bool is_link);
