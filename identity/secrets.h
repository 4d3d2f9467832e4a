/* A session's secrets: where each may go, and the swap of its placeholder for its value. No I/O. */
#pragma once
#include "base/json.h"

#define SECRET_PLACEHOLDER "VITRINE_SECRET_"

struct secrets {
    const json_t *rules;  /* the policy's `secrets` */
    const json_t *values; /* by name */
    json_t *used;         /* name to what was last sent or typed for it */
};

bool secrets_check_origin(json_t *value, struct error *err); /* a shape's `check` */

bool secrets_origin_is_listed(const struct secrets *secrets, const char *name, struct span url);
/* The text to send for it now, which for a TOTP seed is a code. Notes it in `used`; borrowed. */
const char *secrets_use(struct secrets *secrets, const char *name, int64_t now_seconds,
                        struct error *err);

struct secrets_swap {
    json_t *names;     /* of the secrets that went in, as keys; NULL if none did */
    json_t *headers;   /* all of them, as Fetch.continueRequest takes them; NULL if unchanged */
    struct bytes body; /* no data if unchanged */
};

/* `request` is CDP's. Fails if a placeholder stands anywhere but as the whole value of a listed
 * field or header on the way to a listed origin, or if a value that was used is on its way
 * elsewhere. */
bool secrets_swap(struct secrets *secrets, const json_t *request, bool is_redirect,
                  int64_t now_seconds, struct secrets_swap *out, struct error *err);
void secrets_swap_clear(struct secrets_swap *swap);

/* Whether a CDP payload may hold a value that was used; and taking those out of it. A short value
 * is sought only in what describes requests, as it would match by chance everywhere else. */
bool secrets_may_leak(const struct secrets *secrets, const char *method, struct span payload);
bool secrets_conceal(const struct secrets *secrets, const char *method, json_t *payload);
/* Takes every value, used or not, out of the fields of a log entry. */
void secrets_conceal_in_log(const struct secrets *secrets, json_t *fields);
