/* What every TLS context of the server has in common. Any thread. */
#pragma once
#include "base/error.h"

#include <openssl/ssl.h>

/* For either role, from `min_version` up. It trusts no authority and resumes no session, so every
 * connection proves its certificate anew. */
SSL_CTX *tls_context_new(int min_version, struct error *err);

const char *tls_context_take_reason(void); /* of OpenSSL's failure; empties its queue of errors */
