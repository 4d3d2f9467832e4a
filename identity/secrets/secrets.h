/* A session's secrets: where each may go, and keeping their values out of what comes back.
 * No I/O. */
#pragma once
#include "base/json.h"
#include "base/text.h"

#define SECRET_PLACEHOLDER "VITRINE_SECRET_"
#define SECRETS_BODY_LIMIT ((size_t)64 << 20) /* in base64 it has to fit into one CDP command */

/* An entry of a policy's `secrets`. */
struct secret_rule {
    const char *name;
    struct text_list origins, fields, parameters, headers;
    bool fill, totp;
};

struct secret_rules {
    const struct secret_rule *items;
    size_t count;
};

const struct secret_rule *secret_rules_find(const struct secret_rules *rules, const char *name);

struct secrets {
    struct secret_rules allowed; /* the policy's `secrets` */
    const json_t *values;        /* by name */
    json_t *used;                /* by name, what was last sent or typed */
    /* Maps the HTTP Basic credentials that were sent, in base64, to those with placeholders. */
    json_t *basic;
};

bool secrets_check_origin(json_t *value, struct error *err); /* a schema's `check` */

/* Whether an entry of the secret's `origins` covers the URL, with its path or apart from that. */
bool secrets_url_is_listed(const struct secrets *secrets, const char *name, struct span url);
bool secrets_origin_is_listed(const struct secrets *secrets, const char *name, struct span url);
bool secrets_header_is_listed(const struct secrets *secrets, const char *name, struct span header);
/* The text to send for it now, which for a TOTP seed is a code. Notes it in `used`; borrowed. */
const char *secrets_use(struct secrets *secrets, const char *name, int64_t now_seconds,
                        struct error *err);

/* Turns each value that was used back into its placeholder, in what a site has sent. Returns
 * whether there was any. If the result passes the limit of `text`, it is left without data. */
bool secrets_unswap(const struct secrets *secrets, struct bytes *text);

/* Whether a CDP payload may hold a value that was used; and taking those out of it. A short value
 * is sought only in what describes requests, as it would match by chance everywhere else. */
bool secrets_may_leak(const struct secrets *secrets, const char *method, struct span payload);
bool secrets_conceal(const struct secrets *secrets, const char *method, json_t *payload);
/* Takes every value, used or not, out of the fields of a log entry. */
void secrets_conceal_in_log(const struct secrets *secrets, json_t *fields);
