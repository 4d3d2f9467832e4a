#include "orchestrator/tls/tls_context.h"

#include <openssl/err.h>

#define TLS_1_2_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
#define SECURITY_LEVEL 2 /* 112 bits, as in RSA 2048 */

const char *tls_context_take_reason(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ?: "OpenSSL gives no reason";
}

SSL_CTX *tls_context_new(int min_version, struct error *err) {
    /* Another thread may be inside OpenSSL when the server exits. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, min_version) ||
        !SSL_CTX_set_cipher_list(context, TLS_1_2_CIPHERS)) {
        error_set(err, ERR_SYSTEM, "cannot set up TLS (%s); check /etc/ssl/openssl.cnf",
                  tls_context_take_reason());
        SSL_CTX_free(context);
        return NULL;
    }
    if (SSL_CTX_get_security_level(context) < SECURITY_LEVEL)
        SSL_CTX_set_security_level(context, SECURITY_LEVEL);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}
