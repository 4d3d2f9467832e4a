/* A TLS client certificate with its private key, as one text in PEM. No I/O. */
#pragma once
#include "base/json.h"

#define CLIENT_CERTIFICATE_LIMIT ((size_t)32 << 10)

bool client_certificate_is_meant(struct span text); /* it has both a certificate and a key */

/* {subject, issuer, pkcs12}: the two common names, by which Chromium picks a certificate, and a
 * PKCS #12 file without a password, in base64. It fails unless the key fits a certificate. */
json_t *client_certificate_pack(struct span pem, struct error *err);
