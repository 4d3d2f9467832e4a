/* Replaces the placeholders in one request by the values of their secrets. No I/O. */
#pragma once
#include "identity/requests/request_body.h"
#include "identity/secrets/secrets.h"

struct secrets_swap {
    json_t *names;     /* of the secrets that went in, as keys; NULL if none did */
    json_t *headers;   /* all of them, as Fetch.continueRequest takes them; NULL if unchanged */
    struct bytes body; /* no data if unchanged */
    struct bytes url;  /* the same */
};

/* `request` is CDP's. Fails if a placeholder stands anywhere but as the whole value of a listed
 * field, parameter or header on the way to a listed URL, or if a value that was used is on its way
 * elsewhere. A body with a placeholder must have no gaps. */
bool secrets_swap(struct secrets *secrets, const json_t *request, const struct request_body *body,
                  bool is_redirect, int64_t now_seconds, struct secrets_swap *out,
                  struct error *err);
/* The same for the {username, password} with which a client answers a challenge from `url`, which
 * it changes in place. They count as the header Authorization. */
bool secrets_swap_credentials(struct secrets *secrets, struct span url, json_t *credentials,
                              int64_t now_seconds, struct secrets_swap *out, struct error *err);
char *secrets_basic_credentials(const json_t *credentials);    /* in base64; the caller frees it */
bool secrets_body_needs_swap(const struct request_body *body); /* a file's content never does */
void secrets_swap_clear(struct secrets_swap *swap);
#define AUTO_SWAP __attribute__((cleanup(secrets_swap_clear)))
