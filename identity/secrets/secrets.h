/* A session's secrets: where each may go, and the swap of its placeholder for its value. No I/O. */
#pragma once
#include "identity/requests/request_body.h"

#define SECRET_PLACEHOLDER "VITRINE_SECRET_"
#define SECRETS_BODY_LIMIT ((size_t)64 << 20) /* in base64 it has to fit into one CDP command */

struct secrets {
    const json_t *rules;  /* the policy's `secrets` */
    const json_t *values; /* by name */
    json_t *used;         /* name to what was last sent or typed for it */
    json_t
        *basic; /* HTTP Basic credentials that were sent, in base64, to those with placeholders */
};

bool secrets_check_origin(json_t *value, struct error *err); /* a shape's `check` */

/* Whether an entry of the secret's `origins` covers the URL, with its path or apart from that. */
bool secrets_url_is_listed(const struct secrets *secrets, const char *name, struct span url);
bool secrets_origin_is_listed(const struct secrets *secrets, const char *name, struct span url);
bool secrets_header_is_listed(const struct secrets *secrets, const char *name, struct span header);
/* The text to send for it now, which for a TOTP seed is a code. Notes it in `used`; borrowed. */
const char *secrets_use(struct secrets *secrets, const char *name, int64_t now_seconds,
                        struct error *err);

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

/* Turns each value that was used back into its placeholder, in what a site has sent. Returns
 * whether there was any. If the result passes the limit of `text`, it is left without data. */
bool secrets_unswap(const struct secrets *secrets, struct bytes *text);

/* Whether a CDP payload may hold a value that was used; and taking those out of it. A short value
 * is sought only in what describes requests, as it would match by chance everywhere else. */
bool secrets_may_leak(const struct secrets *secrets, const char *method, struct span payload);
bool secrets_conceal(const struct secrets *secrets, const char *method, json_t *payload);
/* Takes every value, used or not, out of the fields of a log entry. */
void secrets_conceal_in_log(const struct secrets *secrets, json_t *fields);
