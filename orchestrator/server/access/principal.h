/* Who is asking: an API key however the request presented it, a person who has signed in through
 * the company's provider, or a link to one session. Work that waits keeps a reference,
 * and looks at `role` again before it acts, because the key may be revoked meanwhile.
 * Thread: the event loop. */
#pragma once
#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"

enum role {
    ROLE_AGENT = 1,
    ROLE_OPERATOR = 2,
    ROLE_AUDITOR = 4,
    ROLE_ADMIN = 8,
    ROLE_VIEW_LINK = 16,
    ROLE_CONTROL_LINK = 32,
};

#define DRIVERS (ROLE_AGENT | ROLE_OPERATOR | ROLE_ADMIN)
#define OPERATORS (ROLE_OPERATOR | ROLE_ADMIN)
#define STAFF (ROLE_OPERATOR | ROLE_AUDITOR | ROLE_ADMIN)
#define RECORD_KEEPERS (ROLE_AUDITOR | ROLE_ADMIN) /* a bundle holds the policy, so not agents */
#define EVERYONE (ROLE_AGENT | STAFF)              /* who has a key or a sign-in */
#define LINKS (ROLE_VIEW_LINK | ROLE_CONTROL_LINK)

extern const char *const role_names[]; /* of keys, in that order; ends with NULL */

struct principal {
    size_t references;
    char name[TEXT_NAME_SIZE];
    char issuer[TEXT_NAME_SIZE]; /* the key that made it, or "" */
    struct digest hash;          /* of the key */
    enum role role;              /* 0 once it is revoked */
    const char *role_name;
    char session[TEXT_NAME_SIZE]; /* of a link */
    json_t *identities;           /* an array of the names that it is limited to; may be empty */
};

/* `identities` is copied, and `issuer` may be NULL. */
struct principal *principal_new(const char *name, const char *role_name, const json_t *identities,
                                const char *hash, const char *issuer);
struct principal *principal_ref(struct principal *principal); /* both accept NULL */
void principal_unref(struct principal *principal);

/* Fails unless it has one of `roles` and opens `identity`, which may be NULL. */
bool principal_check(const struct principal *principal, unsigned roles, const char *identity,
                     struct error *err);
bool principal_opens(const struct principal *principal, const char *identity);
/* The identity that it gets by naming none. */
const char *principal_own_identity(const struct principal *principal);
/* Of a session that `owner`, the name of a key, started as `identity`. */
bool principal_may_see(const struct principal *principal, const char *owner, const char *identity);
bool principal_may_connect(const struct principal *principal, const char *owner);
